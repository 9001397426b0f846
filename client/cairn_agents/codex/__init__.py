import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cairn_agents import turns
from cairn_agents.base import HookedAgent, Json
from cairn_agents.own_tools import HISTORY, SERVER

_TURN_EVENTS = ("thread.started", "turn.completed", "turn.failed")


class Codex(HookedAgent):
    name, title = "codex", "Codex"

    tools = {"edit_file": "apply_patch", "execute_command": "Bash shell exec_command"}
    patch_tools = ("apply_patch",)
    asks_to_leave_sandbox = True
    approves_at, runs_reads_unasked = "asking", True

    instruction_names = ("AGENTS.md",)
    loads_nested_instructions = False

    hooks_file = ".codex/hooks.json"
    user_servers_file = project_servers_file = ".codex/config.toml"
    hooks_off = {"features.hooks": False, "features.codex_hooks": False}
    switch_files = (user_servers_file,)
    servers_key = "mcp_servers"
    server_defaults = {"tools": {tool: {"approval_mode": "prompt"} for tool in HISTORY}}
    # By default it waits one second for a server, and then starts without its tools.
    servers_setting = "mcp_optional_startup_grace_ms = 10000  # From `cairn setup`."
    transcripts, transcript_lists = ".codex/sessions", ("history.jsonl", "session_index.jsonl")
    transcript_companions = ("archived_sessions", "session_index.jsonl")
    home_variable = ("CODEX_HOME", ".codex/")
    user_approval = "In Codex, approve each of Cairn's hooks in `/hooks`. Until then none runs."
    project_approval = f"Trust this project in Codex. {user_approval}"
    by_hand_key, add_server_command = "codex", "codex mcp add cairn --"

    preset = [
        *("codex", "exec", "--json", "--sandbox", "{sandbox}", "--cd", "{directory}"),
        ["-m", "{model}"],
        ["-c", "model_reasoning_effort={effort}"],
        ["resume", "{session_id}"],
        "-",
    ]
    least_effort = "low"

    def server(self, command: Sequence[str]) -> Json:
        # It can defer all of a server's tools, or none.
        return super().server(command) | {"omit_tools_from": ["deferred"]}

    def lets_hook_approve(self, tool: str, command: Sequence[str], cwd: str, home: str) -> bool:
        # It asks a hook also where its user has chosen to be asked, in any layer of its settings.
        home = home or os.path.expanduser("~/.codex")
        profiles = re.findall(r"\0(?:-p|--profile)[\0=]?([\w.-]+)", "\0".join(command))
        files = ["/etc/codex/config.toml", f"{home}/config.toml"]
        files += [f"{home}/{profile}.config.toml" for profile in profiles]
        while (folder := cwd) != (cwd := os.path.dirname(cwd)):
            files.append(f"{folder}/{self.project_servers_file}")
        option = rf"\b{SERVER}\b.*\b(?:{tool}\W+|default_tools_)approval_mode\W+(\w+)"
        modes = [mode for word in command for mode in re.findall(option, word)]
        modes += [_approval_mode(file, tool) for file in files if os.path.isfile(file)]
        return not any(mode in ("prompt", "writes") for mode in modes)

    def leaves_sandbox(self, arguments: Mapping[str, Any]) -> bool:
        keys = ("with_escalated_permissions", "additional_permissions")
        permissions = arguments.get("sandbox_permissions")
        return any(map(arguments.get, keys)) or permissions not in (None, "use_default")

    def read_turn(self, printed: list[Json]) -> turns.AgentOutput | None:
        if not any(event.get("type") in _TURN_EVENTS for event in printed):
            return None
        output = turns.AgentOutput(tokens_are_cumulative=True)
        output.error = "its output ended before its turn did"
        for event in printed:
            item = turns.members(event.get("item"))
            match event.get("type"), item.get("type"):
                case "thread.started", _:
                    output.session_id = turns.session_id(event.get("thread_id"))
                case "item.completed", "agent_message":
                    output.reply = turns.text(item.get("text"))
                case "item.completed", "command_execution":
                    output.tool_calls.append(turns.text(item.get("command")))
                case "turn.completed", _:
                    # An earlier `error` was one that it got over, such as a dropped connection.
                    output.error = None
                    output.tokens = turns.total(event.get("usage"), "input_tokens", "output_tokens")
                case "turn.failed" | "error", _:
                    error = turns.members(event.get("error"))
                    reason = error.get("message") or event.get("message")
                    output.error = turns.text(reason) or turns.NO_REASON
        return output


def _approval_mode(settings: str, tool: str) -> object:
    import tomllib  # Only here, since a hook that gets no answer loads this module.

    try:
        with open(settings, "rb") as file:
            servers = turns.members(tomllib.load(file).get(Codex.servers_key))
    except (OSError, ValueError, RecursionError):
        return None
    server = turns.members(servers.get(SERVER))
    own = turns.members(turns.members(server.get("tools")).get(tool))
    return own.get("approval_mode") or server.get("default_tools_approval_mode")


AGENT = Codex()
