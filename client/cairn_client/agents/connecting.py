"""Puts Cairn's hooks and MCP server into an agent's settings, and takes them out again."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cairn_agents.base import HookedAgent, Json
from cairn_agents.own_tools import APPROVED, SERVER
from cairn_client.agents import commands
from cairn_client.agents.saving import bytes_of, save_all
from cairn_client.agents.settings_text import JsonText, SettingsText, TomlText
from cairn_client.errors import CairnError
from cairn_client.installation import program
from cairn_client.mcp_bridge.setup import has_sdk
from cairn_common.decoding import decode, encode_like
from cairn_common.places import Places

# The first line of a file that is Cairn's alone, after the sign that starts a comment.
OWN_FILE = "Written by `cairn setup`, which replaces this file whole. `--remove` deletes it."
APPROVAL = "your approval of the tools that read or write the memory of the project that it is in"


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
        self.agent, self._places, self.project = agent, places, project
        self._notes_file = places.home / "setup.json"
        self.hooks_file = self._file((project and agent.project_hooks_file) or agent.hooks_file)
        self.servers_file = self._file(
            agent.project_servers_file if project else agent.user_servers_file
        )
        self._servers_key = agent.servers_key.split(".")
        self._has_plugin = agent.plugin("") is not None

    @property
    def hook_command(self) -> str:
        if self.project:
            return commands.project_hook(self.agent)
        return commands.user_hook(self.agent, self._places)

    @property
    def server(self) -> dict[str, Any]:
        if self.project:
            return self.agent.server(["cairn", "mcp"])
        environment = {"CAIRN_HOME": self._places.home_name}
        server = self.agent.server([*program(), "mcp"])
        return server | {self.agent.environment_key: environment}

    def hook_commands(self) -> list[str]:
        """The commands of Cairn's hooks as they are installed now."""
        if self._has_plugin:
            command = self.agent.plugin_command(decode(bytes_of(self.hooks_file) or b"").text)
            return [command] if command else []
        settings = self._read(self.hooks_file)[1].value
        return list(dict.fromkeys(hook["command"] for _, hook in self._own_hooks(settings)))

    def hook_entries(self) -> dict[str, Json]:
        """By event, as they are installed now, without others' hooks in the same group."""
        if self._has_plugin:
            return {event: {} for event in self.agent.events} if self.hook_commands() else {}
        return self._own_entries(self._read(self.hooks_file)[1].value)

    def has_server(self) -> bool:
        return SERVER in self._servers(self._read(self.servers_file)[1].value)

    def installed_server(self) -> Json:
        server = self._servers(self._read(self.servers_file)[1].value).get(SERVER)
        return server if isinstance(server, dict) else {}

    def values_in(self, name: str) -> tuple[Path, Json]:
        """Where one of the agent's settings files is, and what it holds."""
        return (path := self._file(name)), self._read(path)[1].value

    def changes(self, *, remove: bool = False, approve: bool | None = None) -> list[FileChange]:
        """Without `approve`, the user's earlier choice holds, or else yes."""
        found = []
        for path in dict.fromkeys([self.hooks_file, self.servers_file]):
            is_plugin = self._has_plugin and path == self.hooks_file
            found.append(self._plugin_change(remove) if is_plugin else self._change(path, remove))
        found += self._approval_changes(remove, approve)
        return [change for change in found if change.before != change.after]

    def news(self) -> Iterator[str]:
        """What setting up again would do, for `cairn doctor`."""
        changed = {change.path for change in self.changes()}
        settings = {} if self._has_plugin else self._read(self.hooks_file)[1].value
        if self.hooks_file in changed and (self._has_plugin or not self._has_hooks(settings)):
            yield f"renew the hooks in {self.hooks_file}"
        if self.servers_file in changed:
            servers = self._read(self.servers_file)[1].value
            if not self.has_server() and self._wants_server():
                yield f"add the MCP server to {self.servers_file}"
            elif self.has_server() and self.installed_server() != self._wanted_server(servers):
                yield f"renew the MCP server's settings in {self.servers_file}"
        if changed - {self.hooks_file, self.servers_file}:
            yield "let the agent use this project's memory tools without asking you"

    def _plugin_change(self, remove: bool) -> FileChange:
        text = None if remove else f"// {OWN_FILE}\n{self.agent.plugin(self.hook_command)}"
        summary = [f"a plugin with hooks on {', '.join(self.agent.events)}"]
        return _own_change(self.hooks_file, text, [*summary, f"  which run: {self.hook_command}"])

    def _approval_changes(self, remove: bool, approve: bool | None) -> Iterator[FileChange]:
        """An approval is the user's own, so nothing in a repository gives it."""
        agent, home = self.agent, self._places.home_name
        if self.project or not agent.takes_approval:
            return
        if approve is None:
            approve = agent.approval(home) is not False
        summary = [f"{APPROVAL}:", f"  {', '.join(APPROVED)}", "  (--no-approve declines this)"]
        for name, text in agent.approval_files().items():
            wanted = f"# {OWN_FILE}\n{text}" if approve and not remove else None
            yield _own_change(
                self._file(name), wanted, ["a policy that applies the approval below"]
            )
        if remove:
            answer, summary = None, ["delete it"]
        elif approve:
            answer = b"yes\n"
        else:
            answer, summary = b"no\n", ["that you do not approve Cairn's tools; --approve does"]
        note = Path(agent.approval_note(home))
        yield FileChange(note, bytes_of(note), answer, summary)

    def apply(self, changes: list[FileChange]) -> None:
        notes, spare_folders = self._undo_notes(), []
        for change in changes:
            if bytes_of(change.path) != change.before:
                raise CairnError(f"{change.path} has changed meanwhile; run the command again")
            earlier = notes.pop(str(change.path), {})
            if change.undo:
                made = [str(up) for up in change.path.parents if not up.exists()]
                notes[str(change.path)] = change.undo | {"folders": earlier.get("folders", made)}
            else:
                spare_folders += earlier.get("folders", [])
        self._places.prepare()
        files = {each.path: (each.after, 0o644 if self.project else 0o600) for each in changes}
        save_all(files | {self._notes_file: (json.dumps(notes).encode(), 0o600)})
        for folder in sorted(spare_folders, reverse=True):
            with suppress(OSError):  # Something else is in it by now.
                os.rmdir(folder)

    def _file(self, name: str) -> Path:
        if self.project:
            path = (self.project / name).resolve()
            if not path.is_relative_to(self.project):
                raise CairnError(f"{self.project / name} is a link that leads out of the project")
            return path
        return self.users_path(name)

    def users_path(self, name: str) -> Path:
        variable, replaced = self.agent.home_variable or ("", "")
        if name.startswith(".local/share/"):
            variable, replaced = "XDG_DATA_HOME", ".local/share/"
        if moved := os.getenv(variable):
            return Path(moved, name.removeprefix(replaced)).resolve()
        return (Path.home() / name).resolve()

    def _read(self, path: Path) -> tuple[bytes | None, SettingsText]:
        data = bytes_of(path)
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
            raise ValueError(f"`{self.agent.servers_key}` is not a table of servers")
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
        installed = text.value
        had_ours = self._take_out(path, text, undo)
        is_new = before is None or (had_ours and undo.get("is_new", not undo) and _is_bare(text))
        if remove:
            if not had_ours:
                return FileChange(path, before, before, [])
            after = None if is_new else encode_like(before or b"", text.data.decode())
            return FileChange(path, before, after, ["delete it" if is_new else "take Cairn out"])
        had_server = path == self.servers_file and SERVER in self._servers(text.value)
        try:
            summary = list(self._put_in(path, text, installed))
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
        if path == self.hooks_file and not self._has_hooks(settings):
            return False
        if path == self.servers_file and self._wants_server():
            server = self._servers(settings).get(SERVER)
            if server is None or not isinstance(server, dict):
                return server is not None
            return server == self._wanted_server(settings) or not self._is_own_server(server, undo)
        return True

    def _has_hooks(self, settings: Json) -> bool:
        """Whether they are today's, one for each event."""
        events = sorted(place[1] for place, _ in self._own_hooks(settings))
        is_complete = events == sorted(self.agent.events)
        return is_complete and self._own_entries(settings) == self._wanted_entries(settings)

    def _wanted_entries(self, settings: Json) -> dict[str, Json]:
        """Today's hooks, with what the user has added to those that are installed."""
        installed, wanted = self._own_entries(settings), {}
        for event, entry in self.agent.hook_entries(self.hook_command):
            if old := installed.get(event):
                old_hook, hook = _hook_of(old), _hook_of(old) | _hook_of(entry)
                kept = commands.with_users_text(self.agent, old_hook["command"], hook["command"])
                hook["command"] = kept or hook["command"]
                if "timeout" in old_hook:
                    hook["timeout"] = old_hook["timeout"]
                group = old if "hooks" in old else {}
                entry = group | entry | {"hooks": [hook]} if "hooks" in entry else hook
            wanted[event] = entry
        return wanted

    def _wanted_server(self, settings: Json) -> Json:
        """Today's server, with the user's own keys, variables and options."""
        old = self._servers(settings).get(SERVER)
        old = old if isinstance(old, dict) else {}
        server = _merged(old, self.server)
        server |= _merged(self.agent.server_defaults, server)
        key = "args" if "args" in self.server else "command"
        if isinstance(words := old.get(key), list) and "mcp" in words[:-1]:
            server[key] = server[key][: server[key].index("mcp")] + words[words.index("mcp") :]
        return server

    def _put_in(self, path: Path, text: SettingsText, installed: Json) -> Iterator[str]:
        """`installed` is what the file held before Cairn's parts were taken out."""
        if path == self.hooks_file:
            for key, value in self.agent.hooks_header().items():
                if key not in text.value:
                    text.add([key], value)
            entries = self._wanted_entries(installed)
            for event, entry in entries.items():
                text.add(["hooks", event, -1], entry)
            yield f"hooks on {', '.join(entries)}"
            for command in dict.fromkeys(_hook_of(entry)["command"] for entry in entries.values()):
                yield f"  which run: {command}"
            for old in dict.fromkeys(hook["command"] for _, hook in self._own_hooks(installed)):
                if commands.with_users_text(self.agent, old, "") is None:
                    yield f"  in place of your own: {old}"
        is_absent = path == self.servers_file and SERVER not in self._servers(text.value)
        # Also without the SDK, if it was there: it may hold settings of the user's.
        if is_absent and (self._wants_server() or SERVER in self._servers(installed)):
            text.add([*self._servers_key, SERVER], server := self._wanted_server(installed))
            command = shlex.join(self.agent.server_command(server))
            yield f"the MCP server `{SERVER}`: {command}"
            if self.agent.server_defaults:
                yield "  and a question before each tool that gives past conversations"
            setting = self.agent.servers_setting
            if setting and not self.project and setting.split()[0] not in text.value:
                text.add_first_line(setting)
                yield f"  and, so that it waits for the server: {setting.partition('  #')[0]}"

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
            _remove_with_empty_parents(text, [*self._servers_key, SERVER])
        if path == self.servers_file and self.agent.servers_setting:
            text.remove_line(self.agent.servers_setting)
        return text.data != before

    def _is_own_server(self, server: dict[str, Any], undo: dict[str, Any]) -> bool:
        if "added_server" in undo:
            return bool(undo["added_server"])
        if self.project:  # As on a teammate's machine.
            wanted = self._wanted_server({})
            return server == {key: wanted.get(key) for key in server}
        # The note may be in another data folder, which the hooks then name too.
        environment = server.get(self.agent.environment_key)
        home = str(environment.get("CAIRN_HOME")) if isinstance(environment, dict) else ""
        option = f" --home {shlex.quote(home)} "
        is_with_hooks = any(option in command for command in self.hook_commands())
        return is_with_hooks and home != str(self._places.home)

    def _own_hooks(self, settings: dict[str, Any]) -> Iterator[tuple[list[Any], dict[str, Any]]]:
        """Each with its place in the settings."""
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
                    command = hook.get("command") if isinstance(hook, dict) else None
                    if isinstance(command, str) and commands.is_hook(self.agent, command):
                        yield place, hook

    def _own_entries(self, settings: Json) -> dict[str, Json]:
        entries = {}
        for (_, event, number, *_), hook in self._own_hooks(settings):
            entry = settings["hooks"][event][number]
            entries[event] = hook if entry is hook else entry | {"hooks": [hook]}
        return entries

    def _servers(self, settings: dict[str, Any]) -> Any:
        for key in self._servers_key:
            if not isinstance(settings := settings.get(key, {}), dict):
                break
        return settings

    def _wants_server(self) -> bool:
        """A team's settings are for other machines too."""
        return self.project is not None or has_sdk()

    def _undo_notes(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._notes_file.read_bytes()))
        return {}


def _own_change(path: Path, text: str | None, summary: list[str]) -> FileChange:
    """For a file that is Cairn's alone. Without `text`, it is deleted."""
    before = bytes_of(path)
    if before is not None and OWN_FILE.encode() not in before:
        if text is not None:
            raise CairnError(f"{path} is not from `cairn setup`, so move it; nothing was changed")
        return FileChange(path, before, before, [])
    if text is None:
        return FileChange(path, before, None, ["delete it"])
    if before is not None:
        summary = [*summary, "in place of all that it holds"]
    return FileChange(path, before, text.encode(), summary, {"is_new": True})


def _hook_of(entry: Json) -> Json:
    """An entry is a hook, or a group with one."""
    return dict(entry.get("hooks", [entry])[0])


def _merged(old: Json, new: Json) -> Json:
    tables = [key for key in new if isinstance(new[key], dict) and isinstance(old.get(key), dict)]
    return old | new | {key: _merged(old[key], new[key]) for key in tables}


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
