"""How each agent speaks to its hooks, and where it keeps its settings.

Every hook waits for this import, so these are plain classes.
"""

from typing import ClassVar


class Dialect:
    """The defaults are Claude Code's protocol, which the others follow more or less."""

    title: str
    # The agent's events, each with the moment that it is for the daemon.
    events: ClassVar[dict[str, str]]
    # The events that count only with this `trigger`.
    matchers: ClassVar[dict[str, str]] = {}
    # Whether a hook can make the agent ask its user about a tool call.
    can_ask = False
    # What the agent itself waits for a hook, in its own unit. Cairn gives up sooner.
    timeout = 5
    # Whether an event lists its hooks directly, and not in groups with a matcher.
    is_flat = False
    # Files, from the home folder or the top of the project.
    hooks_file: str
    user_servers_file: str
    project_servers_file: str
    # Where the agent keeps its conversations, if Cairn can read them.
    transcripts: str | None = None
    # What the server needs besides `mcp`.
    server_arguments: tuple[str, ...] = ()
    server_fields: ClassVar[dict[str, str]] = {}
    # The variable that moves the user's files, and the part of their path that it replaces.
    home_variable: tuple[str, str] | None = None
    # What the user must still do in the agent.
    user_approval: str
    project_approval: str

    def context(self, event: str, text: str) -> dict[str, object]:
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}

    def decision(self, event: str, effect: str, reason: str) -> dict[str, object]:
        fields: dict[str, object] = {"hookEventName": event}
        if event == "PermissionRequest":
            message = {"message": reason} if effect == "deny" else {}
            fields["decision"] = {"behavior": effect, **message}
        else:
            fields |= {"permissionDecision": effect, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": fields}

    def notice(self, text: str) -> dict[str, object]:
        return {"systemMessage": text}


_COMMON_EVENTS = {
    "SessionStart": "start",
    "SubagentStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PermissionRequest": "asking",
    "PostToolUse": "after_tool",
    "Stop": "stop",
}


class Claude(Dialect):
    title = "Claude Code"
    # A command that fails may have changed files too.
    events = _COMMON_EVENTS | {"PostToolUseFailure": "after_tool"}
    can_ask = True
    hooks_file = ".claude/settings.json"
    user_servers_file = ".claude.json"
    project_servers_file = ".mcp.json"
    transcripts = ".claude/projects"
    home_variable = ("CLAUDE_CONFIG_DIR", ".claude/")
    user_approval = "Start Claude Code again. It asks once before it uses each of Cairn's tools."
    project_approval = "In Claude Code, trust this folder and approve the server `cairn`."


class Codex(Dialect):
    title = "Codex"
    events = _COMMON_EVENTS
    hooks_file = ".codex/hooks.json"
    user_servers_file = project_servers_file = ".codex/config.toml"
    transcripts = ".codex/sessions"
    home_variable = ("CODEX_HOME", ".codex/")
    user_approval = "In Codex, approve each of Cairn's hooks in `/hooks`. Until then none runs."
    project_approval = f"Trust this project in Codex. {user_approval}"


class Gemini(Dialect):
    title = "Gemini CLI"
    events: ClassVar = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before_tool",
        "AfterTool": "after_tool",
        "PreCompress": "compact",
        "AfterAgent": "stop",
    }
    # With the trigger `auto` it fires before every request, whether or not anything is compressed.
    matchers: ClassVar = {"PreCompress": "manual"}
    timeout = 5000
    hooks_file = user_servers_file = project_servers_file = ".gemini/settings.json"
    transcripts = ".gemini/tmp"
    home_variable = ("GEMINI_CLI_HOME", "")
    user_approval = "Start Gemini CLI again, in a folder that you have told it to trust."
    project_approval = "Trust this folder in Gemini CLI. It warns once about the new hooks."

    def decision(self, event: str, effect: str, reason: str) -> dict[str, object]:
        return {"decision": effect, "reason": reason}


class Cursor(Dialect):
    title = "Cursor"
    # Its prompt hook can add no context, and its stop hook can show the user nothing.
    events: ClassVar = {
        "sessionStart": "start",
        "preToolUse": "before_tool",
        "postToolUse": "after_tool",
        "postToolUseFailure": "tool_failed",
        "preCompact": "compact",
    }
    is_flat = True
    hooks_file = ".cursor/hooks.json"
    user_servers_file = project_servers_file = ".cursor/mcp.json"
    # An editor's own working directory need not be the project's.
    server_arguments = ("--root", "${workspaceFolder}")
    server_fields: ClassVar = {"type": "stdio"}
    user_approval = "In Cursor's settings, turn on the MCP server `cairn`."
    project_approval = f"Trust this workspace in Cursor. {user_approval}"

    def context(self, event: str, text: str) -> dict[str, object]:
        return {"additional_context": text}

    def decision(self, event: str, effect: str, reason: str) -> dict[str, object]:
        return {"permission": effect, "user_message": reason, "agent_message": reason}

    def notice(self, text: str) -> dict[str, object]:
        return {"user_message": text}


DIALECTS = {"claude": Claude(), "codex": Codex(), "gemini": Gemini(), "cursor": Cursor()}
