import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cairn_agents.base import HookedAgent, Json
from cairn_agents.own_tools import FOR_THE_LOOP, SERVER


def as_typed(prompt: str) -> str:
    """`opencode run` puts quotation marks around an argument with a space, and escapes its own.

    Marks around only a part of the prompt stay, since the user may be citing that part.
    """
    inside = prompt[1:-1].replace('\\"', '"')
    is_wrapped = " " in inside and prompt == '"' + inside.replace('"', '\\"') + '"'
    return inside if is_wrapped else prompt


class OpenCode(HookedAgent):
    name, title = "opencode", "OpenCode"

    # As `plugin.js` names them. The brief comes with the first prompt.
    events = {
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "PreCompact": "compact",
        "Stop": "stop",
    }
    can_ask = runs_tools_unasked = True
    tool_prefix, other_changing_tools = f"{SERVER}_", ".*_.*"
    tools = {
        "read_file": "read",
        "search_files": "grep glob",
        "write_file": "write",
        "edit_file": "edit patch",
        "execute_command": "shell bash",
    }
    background_arguments = {"background": True}
    patch_tools, path_keys = ("patch",), ("filePath",)

    transcripts, transcript_name = ".local/share/opencode", "opencode*.db"
    beside_transcript = (
        *("auth.json", "mcp-auth.json", "bin", "log", "repos", "shell", "snapshot", "storage"),
        *("tool-output", "worktree"),
    )
    source_with_unique_ids = "opencode"

    instruction_names = ("AGENTS.md",)

    hooks_file = ".config/opencode/plugins/cairn.js"
    project_hooks_file = ".opencode/plugins/cairn.js"
    user_servers_file, project_servers_file = ".config/opencode/opencode.json", "opencode.json"
    servers_key, environment_key = "mcp.servers", "environment"
    home_variable = ("XDG_CONFIG_HOME", ".config/")
    user_approval = project_approval = "Start OpenCode again. Cairn needs its version 2."

    def server(self, command: Sequence[str]) -> Json:
        return {"type": "local", "command": [*command]}

    def plugin(self, command: str) -> str:
        constants = {
            "COMMAND": command,
            "FIRST_TOOLS": [self.tool_prefix + tool for tool in FOR_THE_LOOP],
            "AFTER_TOOLS": self.after_tools(),
        }
        lines = [f"const {name} = {json.dumps(value)};\n" for name, value in constants.items()]
        with open(os.path.join(os.path.dirname(__file__), "plugin.js"), encoding="utf-8") as source:
            return "".join([*lines, "\n", source.read()])

    def plugin_command(self, plugin: str) -> str | None:
        found = re.search(r'(?m)^const COMMAND = (".*");\r?$', plugin)
        return json.loads(found[1]) if found else None

    def hook_params(self, event: str, payload: Json) -> Json:
        prompt = as_typed(str(payload.get("prompt") or ""))
        params = super().hook_params(event, payload | {"prompt": prompt})
        # A plugin's tool may never check a permission, and then nobody would be asked.
        checks = params["tool"] in " ".join(self.tools.values()).split()
        params["can_ask"] = checks or bool(self.own_tool(params["tool"]))
        return params | {"can_send_back": not params["subagent"]}

    def reply(self, event: str, answer: Mapping[str, Any]) -> str:
        return json.dumps({key: value for key, value in answer.items() if value}) + "\n"


AGENT = OpenCode()
