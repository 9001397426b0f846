"""A tool call taken apart into the things that it does, with its paths looked up on disk."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import bracex

from cairnd.text.shell import Command, CommandLine, FileUse
from cairnd.text.tool_calls import WRITE_TOOLS, ToolUse
from cairnd.workbench.permissions.targets import Locator, Target, enclosing_projects

MOST_FILES_OF_A_GLOB = 200
# Deeper globs may walk a whole disk while the agent waits.
MOST_WILD_LEVELS = 2
# Agents draw the lines between tools elsewhere: Cursor's Write also edits, and Grep prints a file.
_SIMILAR_TOOLS = {
    "write_file": ["edit_file"],
    "edit_file": ["write_file"],
    "search_files": ["read_file"],
}


@dataclass(frozen=True)
class Action:
    """One thing for the rules to judge: a tool, on one reading of a path, in one command."""

    tool: str
    # The names that a rule may know it by.
    tool_names: tuple[str, ...]
    target: Target | None
    command: Command | None = None
    # What the call amounts to, as `cat .env` to `read_file`. It can stop a call, never allow one.
    is_implied: bool = False
    # The path may be no file at all, so only a rule that names paths stops it.
    is_guess: bool = False


@dataclass(frozen=True)
class LocatedUse:
    project: str | None
    enclosing_projects: set[str]
    command_line: CommandLine | None
    # The command line with its spacing evened out.
    whole_line: str
    actions: list[Action]

    @property
    def targets(self) -> list[Target]:
        """The readings of the paths that the tool itself is given."""
        own = [action.target for action in self.actions if not action.is_implied]
        return list(dict.fromkeys(filter(None, own)))

    @property
    def projects(self) -> set[str]:
        """All whose rules may have a say."""
        targets = filter(None, (action.target for action in self.actions))
        return self.enclosing_projects | {
            project for target in targets for project, _ in target.checkouts
        }


def locate(use: ToolUse, locator: Locator) -> LocatedUse:
    line = use.command_line
    commands: list[Command | None] = [*line.commands] if line and line.commands else [None]
    own: list[tuple[str, Target | None]] = [
        (tool, target) for tool, path in use.paths for target in locator.targets(path)
    ]
    actions = [
        Action(tool, (use.name, tool), target, command)
        for tool, target in own or [(use.tool, None)]
        for command in commands
    ]
    if use.name != use.tool:
        actions += [
            Action(tool, (use.name, tool, *similar), target, is_implied=True, is_guess=True)
            for tool, target in own
            if (similar := _SIMILAR_TOOLS.get(tool))
        ]
    for command in line.commands if line else []:
        for file in dict.fromkeys(command.files):
            tools = WRITE_TOOLS if file.access == "edit" else {"read_file"}
            names = (use.name, use.tool, *tools)
            actions += [
                Action(use.tool, names, target, command, True, is_guess=file.access == "name")
                for path in _paths_meant(file, locator.folder)
                for target in locator.targets(path)
            ]
    whole_line = " ".join(re.sub(r"\|+", r" \g<0> ", line.text).split()) if line else ""
    return LocatedUse(
        locator.project, enclosing_projects(locator.folder), line, whole_line, actions
    )


def _paths_meant(file: FileUse, folder: str) -> Iterator[str]:
    """The path with its braces and globs expanded, unless it is evidently other text."""
    if len(file.path) > 4096 or "\0" in file.path:
        return
    paths = [file.path]
    if "{" in file.path:
        with suppress(bracex.ExpansionLimitException):
            paths += bracex.expand(file.path, limit=MOST_FILES_OF_A_GLOB)
    for path in dict.fromkeys(paths):
        is_there = os.path.lexists(os.path.join(folder, os.path.expanduser(path)))
        if is_there or file.access != "name" or _looks_like_a_file(path, folder):
            yield path
        wild_levels = sum(bool(re.search(r"[*?\[]", name)) for name in path.split("/"))
        if not is_there and 0 < wild_levels <= MOST_WILD_LEVELS:
            found = glob.iglob(os.path.expanduser(path), root_dir=folder)
            yield from islice(found, MOST_FILES_OF_A_GLOB)


def _looks_like_a_file(path: str, folder: str) -> bool:
    written = path.removeprefix(folder.rstrip("/") + "/")
    return bool(re.search("[./]", written)) and not re.search(r"\s", written)
