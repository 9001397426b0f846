from cairn_agents.base import HookedAgent, Json


class Claude(HookedAgent):
    name, title = "claude", "Claude Code"

    events = {
        "SessionStart": "start",
        "SubagentStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PermissionRequest": "asking",
        "PostToolUse": "after_tool",
        "Stop": "stop",
        # A command that fails may have changed files too.
        "PostToolUseFailure": "after_tool",
    }
    can_ask = True

    hooks_file = ".claude/settings.json"
    user_servers_file, project_servers_file = ".claude.json", ".mcp.json"
    transcripts = ".claude/projects"
    home_variable = ("CLAUDE_CONFIG_DIR", ".claude/")
    user_approval = "Start Claude Code again. It asks once before it uses each of Cairn's tools."
    project_approval = "In Claude Code, trust this folder and approve the server `cairn`."

    def event_of(self, payload: Json) -> str | None:
        # Cursor also runs Claude Code's hooks, with payloads of its own.
        return None if "cursor_version" in payload else super().event_of(payload)


AGENT = Claude()
