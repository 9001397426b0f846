from collections.abc import Iterator

from cairn_agents.base import HookedAgent, Json


class Cursor(HookedAgent):
    name, title = "cursor", "Cursor"

    # Its prompt hook can add no context, and its stop hook can show the user nothing.
    events = {
        "sessionStart": "start",
        "preToolUse": "before_tool",
        "postToolUse": "after_tool",
        "postToolUseFailure": "tool_failed",
        "preCompact": "compact",
    }
    tools = {"read_file": "Read", "write_file": "Write Delete", "execute_command": "Shell"}
    path_keys, folder_keys = ("target_file",), ("working_directory",)
    glob_keys = ("glob_pattern",)

    instruction_names, instruction_files = ("AGENTS.md",), (".cursorrules",)
    rule_folder = ".cursor/rules"

    hooks_file = ".cursor/hooks.json"
    user_servers_file = project_servers_file = ".cursor/mcp.json"
    user_approval = "In Cursor's settings, turn on the MCP server `cairn`."
    project_approval = f"Trust this workspace in Cursor. {user_approval}"
    is_editor = True
    by_hand_key = "cursor"

    def hook_entries(self, command: str) -> Iterator[tuple[str, Json]]:
        for event in self.events:
            yield event, {"type": "command", "command": command, "timeout": 5}

    def hooks_header(self) -> Json:
        return {"version": 1}

    def hook_params(self, event: str, payload: Json) -> Json:
        # It runs a user's hooks in a folder of its own, and names the project in the payload.
        match payload:
            case {"workspace_roots": [root, *_]} if not payload.get("cwd"):
                payload = payload | {"cwd": root}
        conversation = payload.get("conversation_id") or payload.get("session_id")
        return super().hook_params(event, payload | {"session_id": conversation})

    def context(self, event: str, text: str) -> Json:
        return {"additional_context": text}

    def decision(self, event: str, effect: str, reason: str) -> Json:
        return {"permission": effect, "user_message": reason, "agent_message": reason}

    def notice(self, text: str) -> Json:
        return {"user_message": text}


AGENT = Cursor()
