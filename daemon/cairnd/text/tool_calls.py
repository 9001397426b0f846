"""Agents' tool calls in Cairn's terms: which tool it is, what it runs, and which files it uses."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cairn_agents import AGENTS
from cairnd.text.shell import CommandLine, FileUse, parse_command_line, path_from

READ_TOOLS = frozenset({"read_file", "list_directory", "search_files"})
WRITE_TOOLS = frozenset({"write_file", "edit_file"})

_AGENTS = AGENTS.values()
_OUR_NAMES = {
    name: ours for a in _AGENTS for ours, names in a.tools.items() for name in names.split()
}
_PATCH_TOOLS = {name for a in _AGENTS for name in a.patch_tools}
# The keys that tools commonly use, and then each agent's own.
_PATH_KEYS = ("file_path", "path", "paths", *sorted({k for a in _AGENTS for k in a.path_keys}))
_FOLDER_KEYS = ("workdir", "cwd", *sorted({k for a in _AGENTS for k in a.folder_keys}))
# The arguments whose globs pick the files that a tool prints. `Glob` prints only their names.
_GLOB_KEYS = ("glob", "include", *sorted({k for a in _AGENTS for k in a.glob_keys}))
_IN_BACKGROUND = [pair for a in _AGENTS for pair in a.background_arguments.items()]
_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to):(.+)", re.M)


class ToolPath(NamedTuple):
    """A path that a tool is given, and which of our tools would do the same to it."""

    tool: str
    path: str


@dataclass(frozen=True)
class ToolUse:
    # As the agent names it, and as Cairn does. They are the same for a tool that is not known.
    name: str
    tool: str
    paths: list[ToolPath]
    # Each of its commands knows the folder that it runs in.
    command_line: CommandLine | None
    # It prints the files that these pick, below each of its paths or else the working directory.
    globs: list[str] = field(default_factory=list)
    # If the agent asks about this call, a yes may lift its sandbox.
    may_leave_sandbox: bool = False

    def files(self) -> list[FileUse]:
        """The files that the call certainly reads or edits. A shell's globs are not expanded."""
        commands = self.command_line.commands if self.command_line else []
        files = [file for command in commands for file in command.files if file.access != "name"]
        for tool, path in self.paths:
            if tool in WRITE_TOOLS or tool == "read_file":
                files.append(FileUse(path, "read" if tool == "read_file" else "edit"))
        return list(dict.fromkeys(files))


def our_tool_name(name: str) -> str:
    return _OUR_NAMES.get(name, name)


def agents_tool_names(tool: str) -> list[str]:
    return [name for name, ours in _OUR_NAMES.items() if ours == tool]


def read_tool_call(
    name: str, arguments: Mapping[str, Any], cwd: str = "", agent: str = ""
) -> ToolUse:
    """Relative paths are joined to `cwd`. An argument of an unexpected type is passed over."""
    tool = our_tool_name(name)
    if name in _PATCH_TOOLS:
        patched = [one for text in _texts(arguments, *arguments) for one in _patched(text, cwd)]
        if patched:
            return ToolUse(name, tool, patched, None)

    folder = cwd
    if tool == "execute_command":
        folder = path_from(cwd, next(iter(_texts(arguments, *_FOLDER_KEYS)), ""))
    paths = [
        ToolPath(tool, path_from(cwd, path))
        for path in _texts(arguments, *_PATH_KEYS)
        if tool != "execute_command" or path == arguments.get("path")
    ]
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    # An editing tool's command, such as `str_replace`, is not for a shell.
    if not isinstance(command, str) or tool in READ_TOOLS | WRITE_TOOLS:
        return ToolUse(name, tool, paths, None, _globs(name, tool, arguments))

    line = parse_command_line(command, folder)
    line.is_plain &= name != "PowerShell"  # Its quotes and escapes are not bash's.
    line.runs_on |= any(arguments.get(key) == value for key, value in _IN_BACKGROUND)
    for one in line.commands:
        if one.words[:1] == ["apply_patch"]:
            one.files += [FileUse(path, "edit") for _, path in _patched(command, one.folder)]
    return ToolUse(name, tool, paths, line, may_leave_sandbox=_may_leave_sandbox(agent, arguments))


def _globs(name: str, tool: str, arguments: Mapping[str, Any]) -> list[str]:
    if name == "read_many_files":
        return _texts(arguments, "include", "paths")
    if tool != "search_files" or name.lower() == "glob":
        return []
    # Claude Code takes several in one text: `*.ts *.tsx`, or `*.ts,*.tsx`.
    several = [re.split(r"\s+|,(?![^{]*\})", text) for text in _texts(arguments, *_GLOB_KEYS)]
    return [glob for globs in several for glob in globs if glob and not glob.startswith("!")]


def _may_leave_sandbox(agent: str, arguments: Mapping[str, Any]) -> bool:
    is_implied = agent in AGENTS and AGENTS[agent].asks_to_leave_sandbox
    return is_implied or any(each.leaves_sandbox(arguments) for each in _AGENTS)


def _texts(arguments: Mapping[str, Any], *keys: str) -> list[str]:
    values = [arguments.get(key) for key in keys]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, str)]


def _patched(patch: str, folder: str) -> list[ToolPath]:
    return [
        ToolPath(
            "edit_file" if change == "Update File" else "write_file",
            path_from(folder, path.strip()),
        )
        for change, path in _PATCHED_FILE.findall(patch)
    ]
