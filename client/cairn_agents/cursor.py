from cairn_agents.base import HookedAgent, Json
from cairn_common.characters import storable


class Cursor(HookedAgent):
    name, title = "cursor", "Cursor"

    # Its prompt hook can add no context, and its stop hook can show the user nothing.
    events = {
        "sessionStart": "start",
        "preToolUse": "before_tool",
        "postToolUse": "after_tool",
        "postToolUseFailure": "tool_failed",
        "preCompact": "compact",
        "stop": "stop",
    }
    tools = {"read_file": "Read", "write_file": "Write Delete", "execute_command": "Shell"}
    path_keys, folder_keys = ("target_file",), ("working_directory",)
    glob_keys = ("glob_pattern",)
    tool_prefix, other_changing_tools = "MCP:", "MCP:.*"

    instruction_names, instruction_files = ("AGENTS.md",), (".cursorrules", "CLAUDE.md")
    rule_folder, rule_suffix = ".cursor/rules", ".mdc"

    hooks_file = ".cursor/hooks.json"
    user_servers_file = project_servers_file = ".cursor/mcp.json"
    user_approval = "In Cursor's settings, turn on the MCP server `cairn`."
    project_approval = f"Trust this workspace in Cursor. {user_approval}"
    is_editor = True
    by_hand_key = "cursor"

    def hook_entry(self, command: str) -> Json:
        return {"type": "command", "command": command, "timeout": 5}

    def hooks_header(self) -> Json:
        return {"version": 1}

    def hook_params(self, event: str, payload: Json) -> Json:
        # It runs a user's hooks in a folder of its own, and names the project in the payload.
        roots = listed if isinstance(listed := payload.get("workspace_roots"), list) else []
        roots = [storable(root) for root in map(str, roots) if root.startswith("/")]
        cwd = payload.get("cwd") or next(iter(roots), "")
        conversation = payload.get("conversation_id") or payload.get("session_id")
        params = super().hook_params(event, payload | {"session_id": conversation, "cwd": cwd})
        is_done = payload.get("status") == "completed" and not payload.get("loop_count")
        return params | {"workspace": roots, "can_send_back": is_done}

    def send_back(self, event: str, text: str) -> Json:
        return {"followup_message": text}

    def context(self, event: str, text: str) -> Json:
        return {"additional_context": text}

    def decision(self, event: str, effect: str, reason: str) -> Json:
        return {"permission": effect, "user_message": reason, "agent_message": reason}

    def notice(self, text: str) -> Json:
        return {"user_message": text}


AGENT = Cursor()
