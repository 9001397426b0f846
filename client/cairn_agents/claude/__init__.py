from collections.abc import Callable, Mapping
from typing import Any

from cairn_agents import turns
from cairn_agents.base import HookedAgent, Json
from cairn_agents.copilot import AGENT as COPILOT


class Claude(HookedAgent):
    name, title = "claude", "Claude Code"

    # A command that fails may have changed files too.
    events = {**HookedAgent.events, "PostToolUseFailure": "after_tool"}
    can_ask, approves_at = True, "before_tool"
    other_changing_tools = "TaskOutput|BashOutput|mcp__.*"
    tools = {
        "read_file": "Read NotebookRead",
        "list_directory": "LS",
        "search_files": "Grep Glob",
        "write_file": "Write",
        "edit_file": "Edit MultiEdit NotebookEdit",
        "execute_command": "Bash PowerShell Monitor",
    }
    path_keys = ("notebook_path",)
    background_arguments = {"run_in_background": True}

    instruction_names = ("CLAUDE.md", "CLAUDE.local.md")
    instruction_files = (".claude/CLAUDE.md",)
    fallback_instructions = ("AGENTS.md", ".claude/AGENTS.md")
    rule_folder = ".claude/rules"
    loads_rules_without_globs = follows_imports = True

    hooks_file = ".claude/settings.json"
    hooks_off = {"disableAllHooks": True}
    switch_files = (hooks_file, ".claude/settings.local.json")
    user_servers_file, project_servers_file = ".claude.json", ".mcp.json"
    transcripts, transcript_lists = ".claude/projects", ("history.jsonl",)
    has_own_notes = True
    source_with_unique_ids = "claude-code"
    home_variable = ("CLAUDE_CONFIG_DIR", ".claude/")
    user_approval = "Start Claude Code again."
    project_approval = "In Claude Code, trust this folder and approve the server `cairn`."
    by_hand_key, add_server_command = "claude_code", "claude mcp add cairn --"

    preset = [
        *("claude", "-p", "--output-format", "json"),
        ["--model", "{model}"],
        ["--effort", "{effort}"],
        ["{if_writes}", "--permission-mode", "acceptEdits"],
        ["--tools", "{tools}"],
        ["--disallowedTools", "{disabled_tools}"],
        ["--resume", "{session_id}"],
    ]
    least_effort = "low"
    running_cost_since = (2, 1, 277)

    def sender(self, payload: Json) -> HookedAgent:
        # Copilot CLI runs a project's. It adds a time, and names its transcript only at a stop.
        is_copilots = "stop_reason" in payload or "transcript_path" not in payload
        return COPILOT if is_copilots and "timestamp" in payload else self

    def send_back(self, event: str, text: str) -> Json:
        return self.context(event, text)  # A `block` would be shown as an error.

    def event_of(self, payload: Json) -> str | None:
        # Cursor also runs Claude Code's hooks, with payloads of its own.
        return None if "cursor_version" in payload else super().event_of(payload)

    def own_notes(self, transcripts: str, project: str, is_in: Callable[[str], bool]) -> list[str]:
        from cairn_agents.claude import notes  # Here, because commands never need its imports.

        return notes.folders(transcripts, project)

    def leaves_sandbox(self, arguments: Mapping[str, Any]) -> bool:
        return bool(arguments.get("dangerouslyDisableSandbox"))

    def read_turn(self, printed: list[Json]) -> turns.AgentOutput | None:
        result = turns.last_result(printed)
        if not result.keys() & {"result", "is_error"}:
            return None
        reply, usage = turns.text(result.get("result")), result.get("usage")
        error = reply or turns.text(result.get("subtype")) or turns.NO_REASON
        cached = ("cache_read_input_tokens", "cache_creation_input_tokens")
        return turns.AgentOutput(
            reply=reply,
            error=error if result.get("is_error") else None,
            session_id=turns.session_id(result.get("session_id")),
            tokens=turns.total(usage, "input_tokens", "output_tokens"),
            context_tokens=turns.total(usage, "input_tokens", *cached),
            cost_micro_usd=turns.total(result, "total_cost_usd", scale=1_000_000),
        )


AGENT = Claude()
