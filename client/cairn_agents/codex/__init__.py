from cairn_agents.base import HookedAgent


class Codex(HookedAgent):
    name, title = "codex", "Codex"

    events = {
        "SessionStart": "start",
        "SubagentStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PermissionRequest": "asking",
        "PostToolUse": "after_tool",
        "Stop": "stop",
    }

    hooks_file = ".codex/hooks.json"
    user_servers_file = project_servers_file = ".codex/config.toml"
    servers_key = "mcp_servers"
    transcripts = ".codex/sessions"
    home_variable = ("CODEX_HOME", ".codex/")
    user_approval = "In Codex, approve each of Cairn's hooks in `/hooks`. Until then none runs."
    project_approval = f"Trust this project in Codex. {user_approval}"


AGENT = Codex()
