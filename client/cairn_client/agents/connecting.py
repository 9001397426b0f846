"""Puts Cairn's hooks and MCP server into an agent's settings, and takes them out again."""

import hashlib
import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cairn_agents.base import HookedAgent
from cairn_client import hook as hook_script
from cairn_client.agents.settings_text import JsonText, SettingsText, TomlText
from cairn_client.errors import CairnError
from cairn_client.mcp_bridge.setup import has_sdk, program
from cairn_client.replacing import replace_file
from cairn_common.decoding import decode, encode_like
from cairn_common.places import Places

SERVER = "cairn"
# A teammate may have no Cairn, or one from before hooks, whose usage error would block the agent.
_NEVER_FAIL = " 2>/dev/null || true"


@dataclass
class FileChange:
    path: Path
    # None for a file that does not exist.
    before: bytes | None
    after: bytes | None
    summary: list[str]
    # What `--remove` needs in order to restore the file. It holds none of the file's text.
    undo: dict[str, Any] = field(default_factory=dict)


class AgentSettings:
    """Those of one agent: this user's, or the team's in the project at `project`."""

    def __init__(self, agent: HookedAgent, places: Places, project: Path | None = None) -> None:
        self.agent, self._places, self._project = agent, places, project
        self._notes_file = places.home / "setup.json"
        self.hooks_file = self._file(agent.hooks_file)
        self.servers_file = self._file(
            agent.project_servers_file if project else agent.user_servers_file
        )
        self._servers_key = agent.servers_key

    @property
    def hook_command(self) -> str:
        name, home = self.agent.name, self._places.home_name
        if self._project:
            return f"cairn hook {name}{_NEVER_FAIL}"
        quick = shlex.join([sys.executable, "-IS", hook_script.__file__, name, home])
        # The script's path names a version of Python, so it can be gone while `cairn` still works.
        lasting = shlex.join([*program(), "hook", name, "--home", home])
        return f"{quick} 2>/dev/null || {lasting}{_NEVER_FAIL}"

    @property
    def server(self) -> dict[str, Any]:
        if self._project:
            return self.agent.server(["cairn", "mcp"])
        environment = {"CAIRN_HOME": self._places.home_name}
        return self.agent.server([*program(), "mcp"]) | {"env": environment}

    def hook_commands(self) -> list[str]:
        """The commands of Cairn's hooks as they are installed now."""
        settings = self._read(self.hooks_file)[1].value
        return list(dict.fromkeys(hook["command"] for _, hook in self._own_hooks(settings)))

    def has_server(self) -> bool:
        return SERVER in self._servers(self._read(self.servers_file)[1].value)

    def changes(self, *, remove: bool = False) -> list[FileChange]:
        files = dict.fromkeys([self.hooks_file, self.servers_file])
        found = [self._change(path, remove) for path in files]
        return [change for change in found if change.before != change.after]

    def apply(self, changes: list[FileChange]) -> None:
        for change in changes:
            if _bytes_of(change.path) != change.before:
                raise CairnError(f"{change.path} has changed meanwhile; run the command again")
        self._places.prepare()
        for change in changes:
            notes = self._undo_notes()
            earlier = notes.pop(str(change.path), {})
            if change.undo:
                made = [str(up) for up in change.path.parents if not up.exists()]
                notes[str(change.path)] = change.undo | {"folders": earlier.get("folders", made)}
            if change.after is None:
                change.path.unlink()
            else:
                _replace(change.path, change.after, 0o644 if self._project else 0o600)
            _replace(self._notes_file, json.dumps(notes).encode(), 0o600)
            if not change.undo:
                self._remove_folders(earlier, notes, change.path)

    def _remove_folders(self, undo: dict[str, Any], notes: dict[str, Any], path: Path) -> None:
        """Those that were made for the file. One that another file still needs becomes its."""
        for folder in undo.get("folders", ()):
            with suppress(OSError):
                os.rmdir(folder)
        for name, other in notes.items():
            if Path(name).parent == path.parent and undo.get("folders"):
                other["folders"] = undo["folders"]
                _replace(self._notes_file, json.dumps(notes).encode(), 0o600)

    def _file(self, name: str) -> Path:
        if self._project:
            path = (self._project / name).resolve()
            if not path.is_relative_to(self._project):
                raise CairnError(f"{self._project / name} is a link that leads out of the project")
            return path
        return self.users_path(name)

    def users_path(self, name: str) -> Path:
        variable, replaced = self.agent.home_variable or ("", "")
        if moved := os.getenv(variable):
            return Path(moved, name.removeprefix(replaced)).resolve()
        return (Path.home() / name).resolve()

    def _read(self, path: Path) -> tuple[bytes | None, SettingsText]:
        data = _bytes_of(path)
        decoded = decode(data or b"")
        is_toml = path == self.servers_file and self.agent.user_servers_file.endswith(".toml")
        text = (TomlText if is_toml else JsonText)(decoded.text.encode())
        try:
            if decoded.invalid_line:
                raise ValueError(f"line {decoded.invalid_line} is not UTF-8")
            self._check_shape(path, text.value)
        except (ValueError, RecursionError) as error:
            raise CairnError(f"cannot parse {path}: {error}; nothing was changed") from None
        return data, text

    def _check_shape(self, path: Path, settings: dict[str, Any]) -> None:
        if path == self.servers_file and not isinstance(self._servers(settings), dict):
            raise ValueError(f"`{self._servers_key}` is not a table of servers")
        if path == self.hooks_file:
            if not isinstance(hooks := settings.get("hooks", {}), dict):
                raise ValueError("`hooks` is not an object")
            for event in self.agent.events:
                if not isinstance(hooks.get(event, []), list):
                    raise ValueError(f"`hooks.{event}` is not a list")

    def _change(self, path: Path, remove: bool) -> FileChange:
        before, text = self._read(path)
        undo = self._undo_notes().get(str(path), {})
        if not remove and self._is_current(path, text.value, undo):
            return FileChange(path, before, before, [])
        had_ours = self._take_out(path, text, undo)
        is_new = before is None or (had_ours and undo.get("is_new", not undo) and _is_bare(text))
        if remove:
            if not had_ours:
                return FileChange(path, before, before, [])
            after = None if is_new else encode_like(before or b"", text.data.decode())
            return FileChange(path, before, after, ["delete it" if is_new else "take Cairn out"])
        had_server = path == self.servers_file and SERVER in self._servers(text.value)
        try:
            summary = list(self._put_in(path, text))
            text.value  # noqa: B018
        except ValueError as error:  # Such as TOML whose servers are one inline table.
            raise CairnError(f"cannot add to {path}: {error}; nothing was changed") from None
        undo = {
            "hash": hashlib.sha256(text.data).hexdigest(),
            "insertions": text.insertions,
            "is_new": is_new,
            "added_server": not had_server,
        }
        after = encode_like(before or b"", text.data.decode())
        return FileChange(path, before, after if summary else before, summary, undo)

    def _is_current(self, path: Path, settings: dict[str, Any], undo: dict[str, Any]) -> bool:
        if path == self.hooks_file:
            installed = [(place[1], hook["command"]) for place, hook in self._own_hooks(settings)]
            if sorted(installed) != [(e, self.hook_command) for e in sorted(self.agent.events)]:
                return False
        if path == self.servers_file and self._wants_server():
            server = self._servers(settings).get(SERVER)
            if server is None or not isinstance(server, dict):
                return server is not None
            # Keys that the user has added to it are theirs.
            return server == server | self.server or not self._is_own_server(server, undo)
        return True

    def _put_in(self, path: Path, text: SettingsText) -> Iterator[str]:
        if path == self.hooks_file:
            for key, value in self.agent.hooks_header().items():
                if key not in text.value:
                    text.add([key], value)
            for event, entry in self.agent.hook_entries(self.hook_command):
                text.add(["hooks", event, -1], entry)
            yield f"hooks on {', '.join(self.agent.events)}"
            yield f"  which run: {self.hook_command}"
        is_absent = path == self.servers_file and SERVER not in self._servers(text.value)
        if is_absent and self._wants_server():
            text.add([self._servers_key, SERVER], self.server)
            command = shlex.join([self.server["command"], *self.server["args"]])
            yield f"the MCP server `{SERVER}`: {command}"

    def _take_out(self, path: Path, text: SettingsText, undo: dict[str, Any]) -> bool:
        """Returns whether anything of Cairn's was there."""
        before = text.data
        if undo.get("hash") == hashlib.sha256(before).hexdigest():
            for offset, length in reversed(undo["insertions"]):
                text.data = text.data[:offset] + text.data[offset + length :]
            return True
        if path == self.hooks_file:
            for place, _ in reversed(list(self._own_hooks(text.value))):
                _remove_with_empty_parents(text, place)
        server = self._servers(text.value).get(SERVER) if path == self.servers_file else None
        if isinstance(server, dict) and self._is_own_server(server, undo):
            _remove_with_empty_parents(text, [self._servers_key, SERVER])
        return text.data != before

    def _is_own_server(self, server: dict[str, Any], undo: dict[str, Any]) -> bool:
        if "added_server" in undo:
            return bool(undo["added_server"])
        if self._project:  # As on a teammate's machine.
            return server == self.server
        # The note may be in another data folder, which the hooks then name too.
        home = str(env.get("CAIRN_HOME")) if isinstance(env := server.get("env"), dict) else ""
        ending = f" --home {shlex.quote(home)}{_NEVER_FAIL}"
        is_with_hooks = any(command.endswith(ending) for command in self.hook_commands())
        return is_with_hooks and home != str(self._places.home)

    def _own_hooks(self, settings: dict[str, Any]) -> Iterator[tuple[list[Any], dict[str, Any]]]:
        """Each with its place in the settings."""
        is_ours = re.compile(rf"cairn(?:_client)?'? hook {self.agent.name}\b").search
        for event, entries in settings.get("hooks", {}).items():
            for number, entry in enumerate(entries if isinstance(entries, list) else ()):
                place = ["hooks", event, number]
                group = entry.get("hooks") if isinstance(entry, dict) else None
                hooks = [(place, entry)]
                if isinstance(group, list) and len(group) == 1:
                    hooks = [(place, group[0])]  # The group goes with its only hook.
                elif isinstance(group, list):
                    hooks = [([*place, "hooks", n], hook) for n, hook in enumerate(group)]
                for place, hook in hooks:
                    if isinstance(hook, dict) and is_ours(str(hook.get("command"))):
                        yield place, hook

    def _servers(self, settings: dict[str, Any]) -> Any:
        return settings.get(self._servers_key, {})

    def _wants_server(self) -> bool:
        """A team's settings are for other machines too."""
        return self._project is not None or has_sdk()

    def _undo_notes(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._notes_file.read_bytes()))
        return {}


def _remove_with_empty_parents(text: SettingsText, place: list[Any]) -> None:
    while len(place) > 1 and isinstance(text, JsonText):
        parent: Any = text.value
        for key in place[:-1]:
            parent = parent[key]
        if len(parent) > 1:
            break
        place = place[:-1]
    text.remove(place)


def _is_bare(text: SettingsText) -> bool:
    """Nothing is left of a file but what Cairn began it with."""
    return re.sub(rb"\s", b"", text.data) in (b"", b"{}", b'{"version":1}')


def _bytes_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _replace(path: Path, data: bytes, new_mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, [data], path.stat().st_mode & 0o777 if path.exists() else new_mode)
