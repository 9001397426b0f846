import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from cairn_agents import turns
from cairn_agents.base import HookedAgent, Json
from cairn_agents.own_tools import APPROVED, SERVER


class Gemini(HookedAgent):
    name, title = "gemini", "Gemini CLI"

    events = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "PreCompress": "compact",
        "AfterAgent": "stop",
    }
    # It joins that text to the first prompt, and on resuming drops both.
    keeps_start_text = False
    tools = {
        "read_file": "read_file read_many_files",
        "search_files": "glob grep_search search_file_content",
        "write_file": "write_file",
        "edit_file": "replace",
        "execute_command": "run_shell_command",
    }
    path_keys, folder_keys = ("absolute_path", "dir_path"), ("dir_path", "directory")
    glob_keys = ("include_pattern",)
    background_arguments = {"is_background": True}
    tool_prefix, other_changing_tools = f"mcp_{SERVER}_", "mcp_.*"

    instruction_names = ("GEMINI.md",)
    follows_imports = True

    hooks_file = user_servers_file = project_servers_file = ".gemini/settings.json"
    hooks_off, switch_files = {"hooksConfig.enabled": False}, (hooks_file,)
    transcripts = ".gemini/tmp"
    has_own_notes = True
    home_variable = ("GEMINI_CLI_HOME", "")
    user_approval = "Start Gemini CLI again, in a folder that you have told it to trust."
    project_approval = "Trust this folder in Gemini CLI. It warns once about the new hooks."

    preset = [
        *("gemini", "--output-format", "json"),
        ["{if_writes}", "--approval-mode", "auto_edit"],
        ["-m", "{model}"],
        ["--resume", "{session_id}"],
    ]

    def hook_entries(self, command: str) -> Iterator[tuple[str, Json]]:
        for event, entry in super().hook_entries(command):
            yield event, {"matcher": "manual", **entry} if event == "PreCompress" else entry

    def hook_entry(self, command: str) -> Json:
        return {"hooks": [{"type": "command", "command": command, "timeout": 5000}]}

    def approval_files(self) -> Mapping[str, str]:
        # The user's rules come first: by priority, and among equals by their file's name.
        # Plan mode stays as it is.
        rule = {"mcpName": SERVER, "toolName": APPROVED, "decision": "allow", "priority": 0}
        rule["modes"] = ("default", "autoEdit")
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in rule.items()]
        return {".gemini/policies/zz-cairn.toml": "".join(["[[rule]]\n", *lines])}

    def send_back(self, event: str, text: str) -> Json:
        return self.decision(event, "deny", text)

    def event_of(self, payload: Json) -> str | None:
        event = super().event_of(payload)
        # With the trigger `auto` it comes before every request, compressed or not.
        return None if event == "PreCompress" and payload.get("trigger") != "manual" else event

    def own_notes(self, transcripts: str, project: str, is_in: Callable[[str], bool]) -> list[str]:
        # Each folder that it was started in has a short name, and two places say which.
        paths: dict[str, str] = {}
        with suppress(OSError, ValueError), open(f"{transcripts}/../projects.json", "rb") as file:
            listed = turns.members(turns.members(json.load(file)).get("projects"))
            paths = {str(name): path for path, name in listed.items()}
        names = []
        with suppress(OSError):
            names = sorted(os.listdir(transcripts))
        for name in names:
            marker = f"{transcripts}/{name}/.project_root"
            with suppress(OSError, ValueError), open(marker, encoding="utf-8") as text:
                paths[name] = text.read().strip()
        return [f"{transcripts}/{name}/memory" for name in names if is_in(paths.get(name, ""))]

    def decision(self, event: str, effect: str, reason: str) -> Json:
        return {"decision": effect, "reason": reason}

    def read_turn(self, printed: list[Json]) -> turns.AgentOutput | None:
        result = turns.last_result(printed)
        if not result.keys() >= {"stats", "response"}:
            return None
        output = turns.AgentOutput(turns.text(result["response"]))
        output.session_id = turns.session_id(result.get("session_id"))
        if error := turns.members(result.get("error")):
            output.error = turns.text(error.get("message")) or turns.NO_REASON
        models = turns.members(turns.members(result["stats"]).get("models")).values()
        counts = [turns.total(turns.members(each).get("tokens"), "total") for each in models]
        output.tokens = min(sum(filter(None, counts)), turns.LARGEST_AMOUNT) or None
        return output


AGENT = Gemini()
