import re
from collections.abc import Mapping, Sequence
from typing import Any

from cairn_agents.base import HookedAgent, Json
from cairn_agents.own_tools import HISTORY, SERVER

_ALLOW_ALL = {"--allow-all-tools", "--allow-all", "--yolo"}


class Copilot(HookedAgent):
    name, title = "copilot", "Copilot CLI"

    # Under these names, its events have Claude Code's fields and names of tools. Its
    # `PermissionRequest` is left out: an `allow` there would override the user's own rules.
    events = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PostToolUse": "after_tool",
        "PostToolUseFailure": "after_tool",
        "PreCompact": "compact",
        "Stop": "stop",
    }
    can_ask, approves_at = True, "before_tool"
    runs_reads_unasked, keeps_start_text = True, False
    tool_prefix = f"{SERVER}-"
    other_changing_tools = "Read|Write|Edit|Bash|read_bash|write_bash|.*-.*"
    tools = {
        "read_file": "view",
        "search_files": "grep glob",
        "write_file": "create",
        "edit_file": "edit apply_patch",
        "execute_command": "bash",
    }
    background_arguments = {"mode": "async"}

    transcripts, transcript_name = ".copilot/session-state", "events.jsonl"
    beside_transcript = ("files", "research", "checkpoints", "rewind-file-snapshots")

    instruction_names = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
    instruction_files = (".github/copilot-instructions.md", ".claude/CLAUDE.md")
    rule_folder = ".github/instructions"
    follows_imports, names_without_imports = True, ("GEMINI.md",)

    hooks_file, project_hooks_file = ".copilot/hooks/cairn.json", ".github/hooks/cairn.json"
    hooks_off = {"disableAllHooks": True}
    switch_files = (".copilot/config.json", ".copilot/settings.json")
    user_servers_file, project_servers_file = ".copilot/mcp-config.json", ".github/mcp.json"
    home_variable = ("COPILOT_HOME", ".copilot/")
    user_approval = "Start Copilot CLI again."
    project_approval = "Trust this folder in Copilot CLI."

    def server(self, command: Sequence[str]) -> Json:
        return {"type": "stdio", **super().server(command), "tools": ["*"], "deferTools": "never"}

    def hook_entry(self, command: str) -> Json:
        return {"type": "command", "command": command, "timeoutSec": 5}

    def hooks_header(self) -> Json:
        return {"version": 1}

    def lets_hook_approve(self, tool: str, command: Sequence[str], cwd: str, home: str) -> bool:
        # It does not look at `--deny-tool` for a call that a hook has allowed.
        return bool(command) and not _is_named("--deny-tool", tool, command)

    def needs_question(self, tool: str, command: Sequence[str]) -> bool:
        is_decided = any(_is_named(each, tool, command) for each in ("--allow-tool", "--deny-tool"))
        return tool in HISTORY and not (is_decided or _ALLOW_ALL.intersection(command))

    def event_of(self, payload: Json) -> str | None:
        event = super().event_of(payload)
        return None if event == "Stop" and payload.get("agent_id") else event

    def hook_params(self, event: str, payload: Json) -> Json:
        # A patch comes as bare text, under the name of an edit.
        if isinstance(patch := payload.get("tool_input"), str):
            payload = payload | {"tool_name": "apply_patch", "tool_input": {"input": patch}}
        # A subagent's events have its own id for the conversation's.
        conversation = payload.get("parent_agent_id") or payload.get("session_id")
        return super().hook_params(event, payload | {"session_id": conversation})

    def context(self, event: str, text: str) -> Json:
        return {"additionalContext": text}

    def decision(self, event: str, effect: str, reason: str) -> Json:
        return {"permissionDecision": effect, "permissionDecisionReason": reason}

    def notice(self, text: str) -> Json:
        return {"type": "progress", "message": text}

    def reply(self, event: str, answer: Mapping[str, Any]) -> str:
        """A line for the user is an object of its own, before the answer."""
        notice = super().reply(event, {"notice": answer.get("notice")})
        return notice + super().reply(event, {**answer, "notice": None})


def _is_named(option: str, tool: str, command: Sequence[str]) -> bool:
    """Whether that option on its command line covers one of Cairn's tools."""
    values = re.findall(rf"{option}[= ](.*?)(?= -|$)", " ".join(command))
    ours = rf"(?<![\w(-]){SERVER}(?:\((?:{tool}|\*)?\)|(?![\w(-]))"
    return any(re.search(ours, each) for each in values)


AGENT = Copilot()
