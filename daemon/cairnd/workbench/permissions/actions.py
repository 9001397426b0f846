"""A tool call taken apart into the things that it does, with its paths looked up on disk."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

import bracex

from cairnd.text.shell import Access, Command, CommandLine, FileUse, path_from
from cairnd.text.tool_calls import WRITE_TOOLS, ToolUse
from cairnd.workbench.permissions.patterns import matches_path, without_braces
from cairnd.workbench.permissions.targets import Locator, Target

MOST_FILES_OF_A_GLOB = 200
# Deeper globs may walk a whole disk while the agent waits.
MOST_WILD_LEVELS = 2
MOST_FILES_BELOW = 2000
# A folder with one of these holds only what a tool has installed or built.
_MADE_BY_A_TOOL = {"pyvenv.cfg", "CACHEDIR.TAG"}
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
    # The projects that the command runs in, after `cd` or by an option such as `-C`.
    runs_in: frozenset[str] = frozenset()
    # What it does to all that is in the target, if that is a folder.
    inside: Literal["search", "remove"] | None = None
    # The paths below the target that it also reaches. Those of folders end in a slash.
    below: tuple[str, ...] = ()


@dataclass(frozen=True)
class LocatedUse:
    project: str | None
    enclosing_projects: frozenset[str]
    command_line: CommandLine | None
    # The command line with its spacing evened out.
    whole_line: str
    actions: list[Action]
    # The commands that are sent to work outside the project.
    sent_elsewhere: set[Command]
    # Whether a pattern matches a command, which is asked again for each of the command's files.
    matched: dict[tuple[str, Command | None], bool] = field(default_factory=dict)

    @property
    def targets(self) -> list[Target]:
        """The readings of the paths that the tool itself is given."""
        own = [action.target for action in self.actions if not action.is_implied]
        return list(dict.fromkeys(filter(None, own)))

    @property
    def projects(self) -> set[str]:
        """All whose rules may have a say."""
        targets = filter(None, (action.target for action in self.actions))
        return {
            *self.enclosing_projects,
            *(project for action in self.actions for project in action.runs_in),
            *(project for target in targets for project, _ in target.checkouts),
        }


def locate(use: ToolUse, locator: Locator) -> LocatedUse:
    line = use.command_line
    own: list[tuple[str, Target | None]] = [
        (tool, target) for tool, path in use.paths for target in locator.targets(path)
    ]
    own = own or [(use.tool, None)]
    actions = [*_of_similar_tools(use, own), *_of_a_search(use, locator)]
    sent_elsewhere = set()
    for command in line.commands if line else []:
        here, *others = map(locator.projects_around, [command.folder, *command.other_folders])
        if any(locator.project not in around for around in (here, *filter(None, others))):
            sent_elsewhere.add(command)
        action = Action(use.tool, (use.name, use.tool), None, command, runs_in=here.union(*others))
        actions += [replace(action, tool=tool, target=target) for tool, target in own]
        actions += _on_files(command, replace(action, is_implied=True), locator)
    if not (line and line.commands):
        actions += [Action(tool, (use.name, tool), target) for tool, target in own]
    whole_line = " ".join(re.sub(r"\|+", r" \g<0> ", line.text).split()) if line else ""
    around = locator.projects_around(locator.folder)
    return LocatedUse(locator.project, around, line, whole_line, actions, sent_elsewhere)


def _of_similar_tools(use: ToolUse, own: list[tuple[str, Target | None]]) -> Iterator[Action]:
    for tool, target in own:
        if use.name != use.tool and (similar := _SIMILAR_TOOLS.get(tool)):
            yield Action(tool, (use.name, tool, *similar), target, is_implied=True, is_guess=True)


def _of_a_search(use: ToolUse, locator: Locator) -> Iterator[Action]:
    """The folders that a tool searches, and the files that its globs pick there."""
    is_search = use.tool == "search_files"
    if not (is_search or use.globs):
        return
    names = (use.name, use.tool) if use.name == use.tool else (use.name, use.tool, "read_file")
    action = Action(use.tool, names, None, is_implied=True, is_guess=True, inside="search")
    folders = [path for _, path in use.paths if is_search] or [locator.folder]
    globs = [one for written in use.globs for one in without_braces(written)]
    for folder in folders:
        yield from (replace(action, target=target) for target in locator.targets(folder))
        for pattern in globs[:MOST_FILES_OF_A_GLOB]:
            # `**/.env*` asks for `.env`, and `*.pem` for what a rule on `*.pem` names.
            spelled = pattern.replace("**/", "")
            for path in {spelled, spelled.replace("*", "")}:
                targets = locator.targets(path_from(folder, path))
                yield from (replace(action, target=target) for target in targets)
            # To search `*.py` is to search less than the whole folder, which no rule stops.
            if not (is_search and os.path.basename(pattern).startswith("*")):
                yield from _picked(pattern, folder, action, locator, at_any_depth=is_search)


def _picked(
    pattern: str, folder: str, action: Action, locator: Locator, at_any_depth: bool
) -> Iterator[Action]:
    start = os.path.dirname(re.split(r"[*?\[]", pattern)[0])
    rest = pattern.removeprefix(start).lstrip("/")
    if not at_any_depth:
        rest = f"/{rest or '*'}"
    for target in locator.targets(path_from(folder, start)):
        picked = [
            name
            for name in _below(target.absolute)
            if matches_path(rest, name, as_folder=False, ignore_case=False)
        ]
        yield replace(action, target=target, inside=None, below=tuple(picked))


def _on_files(command: Command, action: Action, locator: Locator) -> Iterator[Action]:
    reading = replace(action, tool_names=(*action.tool_names, "read_file"))
    writing = replace(action, tool_names=(*action.tool_names, *WRITE_TOOLS))

    def targets(path: str, access: Access) -> list[Target]:
        paths = _paths_meant(FileUse(path, access), locator.folder)
        return [target for one in paths for target in locator.targets(one)]

    for path, access in dict.fromkeys(command.files):
        kind = writing if access == "edit" else reading
        for target in targets(path, access):
            yield replace(kind, target=target, is_guess=access == "name")
    for path in dict.fromkeys(command.changed):
        for target in targets(path, "name"):
            if os.path.isdir(os.path.dirname(target.absolute)):
                yield replace(writing, target=target, is_guess=True)
    for path in dict.fromkeys(command.searched):
        for target in targets(path, "read"):
            if target.is_directory:
                yield replace(reading, target=target, is_guess=True, inside="search")
    removed = [
        target for path in dict.fromkeys(command.removed) for target in targets(path, "edit")
    ]
    for target in removed:
        if target.is_directory:
            below = _below(target.absolute)
            yield replace(writing, target=target, is_guess=True, inside="remove", below=below)
            # A project that goes with the folder has rules of its own.
            tops = [name.removesuffix("/.git") for name in below if name.endswith("/.git")]
            removed += [locator.targets(f"{target.absolute}/{top}")[0] for top in tops]


def _below(folder: str) -> tuple[str, ...]:
    """What is in a folder, nearest first, without what tools have installed or built there."""
    found: list[str] = []
    folders = [""]
    for start in folders:
        with suppress(OSError, ValueError), os.scandir(os.path.join(folder, start)) as listing:
            entries = list(islice(listing, MOST_FILES_BELOW - len(found)))
            if f"{folder}/{start}".rstrip("/").endswith("/node_modules") or any(
                entry.name in _MADE_BY_A_TOOL for entry in entries
            ):
                continue
            for entry in entries:
                if entry.name != ".git" and entry.is_dir(follow_symlinks=False):
                    folders.append(f"{start}{entry.name}/")
                    found.append(folders[-1])
                else:
                    found.append(start + entry.name)
        if len(found) >= MOST_FILES_BELOW:
            break
    return tuple(found)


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
