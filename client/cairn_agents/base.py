"""What an agent's file can say. All but its name and title may be left out."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from cairn_agents.own_tools import SERVER
from cairn_agents.turns import AgentOutput
from cairn_common.characters import storable

PROMPT_CHARACTERS = 20_000
# For an answer to travel and be printed before the hook gives up.
MARGIN_SECONDS = 0.2
# The text that a tool writes is long, and no answer depends on it.
_WRITTEN_TEXT = {
    *("content", "contents", "file_text", "new_source"),
    *("old_string", "new_string", "old_str", "new_str", "oldString", "newString"),
}

Json = dict[str, Any]
# A word, or a group of words, is left out when a placeholder in it has no value.
Template = list[str | list[str]]


class Agent:
    name: str
    title: str

    # Its tools' names, by the tool of Cairn's that does the same. Rules and hooks know every
    # agent's names and keys in any call, since agents borrow each other's.
    tools: Mapping[str, str] = {}
    patch_tools: Sequence[str] = ()
    # Its own keys for arguments: paths, a command's folder, and globs of files to print.
    path_keys: Sequence[str] = ()
    folder_keys: Sequence[str] = ()
    glob_keys: Sequence[str] = ()
    # Arguments of a shell call, each with the value that lets the command outlast the call.
    background_arguments: Json = {}
    # It asks about a command in order to run it unconfined, and its event does not say so.
    asks_to_leave_sandbox = False

    # The files that it loads by itself: in any folder, at the top only, and rules with globs.
    instruction_names: Sequence[str] = ()
    instruction_files: Sequence[str] = ()
    rule_folder: str | None = None
    rule_suffix = ".md"
    # Names and files that it loads only where it finds none of those above.
    fallback_instructions: Sequence[str] = ()
    # If false, it looks no deeper than the folder that it starts in.
    loads_nested_instructions = True
    loads_rules_without_globs = False
    # Such as `@docs/style.md`, in its instructions.
    follows_imports = False
    names_without_imports: Sequence[str] = ()

    # Its MCP settings. Files are named from the home folder, or from the top of the project.
    user_servers_file: str
    project_servers_file: str
    # With dots, if it is nested.
    servers_key = "mcpServers"
    environment_key = "env"
    # A line of TOML that the server needs at the top of the user's file, unless they set that key.
    servers_setting: str | None = None
    # Keys for the server's entry, which the user may give other values.
    server_defaults: Json = {}
    is_editor = False
    # Its key in `cairn mcp --setup --json`, and its own command for adding a server.
    by_hand_key: str | None = None
    add_server_command: str | None = None

    # Where it keeps its conversations. Its folder then has a `transcript.py` that reads them.
    transcripts: str | None = None
    # What is beside that folder, and is followed with it.
    transcript_companions: Sequence[str] = ()
    # A pattern for its transcripts' name, and what lies beside such a file and is never opened.
    transcript_name: str | None = None
    beside_transcript: Sequence[str] = ()
    # Files beside them that look like transcripts, and only list them.
    transcript_lists: Sequence[str] = ()
    # The `source` of its conversations, if its messages' ids are unique over all of them, and a
    # fork keeps them. What is deleted from one fork then stays out of the others.
    source_with_unique_ids: str | None = None

    # Whether it writes a memory of its own, which `own_notes` finds.
    has_own_notes = False

    # Its command line for a turn of a pipeline.
    preset: Template | None = None
    # For an agent that has no effort `off`.
    least_effort = "off"
    # From this version on, the cost that it prints includes the turns that it resumed.
    running_cost_since: tuple[int, ...] | None = None

    def leaves_sandbox(self, arguments: Mapping[str, Any]) -> bool:
        """Whether a shell call's arguments ask for that."""
        return False

    def own_notes(self, transcripts: str, project: str, is_in: Callable[[str], bool]) -> list[str]:
        """The folders of its own memory of a project, given the folder of its `transcripts`.

        `is_in` tells whether a path belongs to the project, as another worktree does.
        """
        return []

    def server(self, command: Sequence[str]) -> Json:
        """The entry in its settings that starts `command`."""
        program, *arguments = command
        if not self.is_editor:
            return {"command": program, "args": arguments}
        # An editor's own working directory need not be the project's.
        arguments += ["--root", "${workspaceFolder}"]
        return {"type": "stdio", "command": program, "args": arguments}

    def server_command(self, server: Json) -> list[str]:
        """The words of an entry in its settings."""
        program, arguments = server.get("command"), server.get("args", ())
        return [*map(str, program if isinstance(program, list) else [program, *arguments])]

    def read_turn(self, printed: list[Json]) -> AgentOutput | None:
        """None unless the objects that a pipeline's command printed have this agent's shape."""
        return None


class HookedAgent(Agent):
    """One with hooks. The defaults are Claude Code's protocol, which most others follow."""

    # Its events, each with the moment that it is for `hooks.handle`.
    events: Mapping[str, str] = {
        "SessionStart": "start",
        "SubagentStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before_tool",
        "PermissionRequest": "asking",
        "PostToolUse": "after_tool",
        "Stop": "stop",
    }
    # Whether a hook can make it ask its user about a tool call.
    can_ask = False
    # Whether what it is told at a start is still there when the conversation is resumed.
    keeps_start_text = True
    # What it puts before the names of Cairn's tools.
    tool_prefix = f"mcp__{SERVER}__"
    # A pattern for other tools that may change files, as any over MCP may, or wait for a command.
    other_changing_tools = "mcp__.*"
    # The moment at which a hook's `allow` spares the user a question.
    approves_at: str | None = None
    # By default it asks about no MCP tool.
    runs_tools_unasked = False
    # By default it asks about none that only reads.
    runs_reads_unasked = False
    hooks_file: str
    project_hooks_file: str | None = None
    # Dotted keys, each with the value that switches every hook off, and the files that may hold it.
    hooks_off: Mapping[str, bool] = {}
    switch_files: Sequence[str] = ()
    # The variable that moves the user's files, and the part of their path that it replaces.
    home_variable: tuple[str, str] | None = None
    # What the user must still do in the agent, after `cairn setup` and after `--project`.
    user_approval: str
    project_approval: str

    def hook_entries(self, command: str) -> Iterator[tuple[str, Json]]:
        """What to add to each event's list in `hooks_file`. Cairn gives up before the timeout."""
        for event, moment in self.events.items():
            # Before a tool there is none, since a rule that is added later may name any tool.
            is_after = moment in ("after_tool", "tool_failed")
            matcher = {"matcher": self.after_tools()} if is_after else {}
            yield event, matcher | self.hook_entry(command)

    def hook_entry(self, command: str) -> Json:
        return {"hooks": [{"type": "command", "command": command, "timeout": 5}]}

    def after_tools(self) -> str:
        """A pattern for the tools after which there may be something to say."""
        kinds = ("read_file", "write_file", "edit_file", "execute_command")
        names = [name for kind in kinds for name in self.tools.get(kind, "").split()]
        return f"^({'|'.join([*map(re.escape, names), self.other_changing_tools])})$"

    def plugin(self, command: str) -> str | None:
        """The whole of `hooks_file`, if that is a program and not a list of hooks."""
        return None

    def plugin_command(self, plugin: str) -> str | None:
        return None

    def approval_files(self) -> Mapping[str, str]:
        """Files of Cairn's own among the user's settings that approve its tools, by name."""
        return {}

    @property
    def takes_approval(self) -> bool:
        """Whether `cairn setup` can decide if it asks about Cairn's tools."""
        return bool(self.approves_at or self.runs_tools_unasked or self.approval_files())

    def lets_hook_approve(self, tool: str, command: Sequence[str], cwd: str, home: str) -> bool:
        """False where an `allow` would override its user.

        `command` started it, and `home` is the value of its `home_variable`. Either may be empty.
        """
        return True

    def needs_question(self, tool: str, command: Sequence[str]) -> bool:
        """Whether a hook must ask about a tool that is not approved, since it would not."""
        return self.runs_tools_unasked

    def own_tool(self, name: str) -> str | None:
        """Which of Cairn's tools this is."""
        return name.removeprefix(self.tool_prefix) if name.startswith(self.tool_prefix) else None

    def hooks_header(self) -> Json:
        """The keys that `hooks_file` needs beside `hooks`."""
        return {}

    def sender(self, payload: Json) -> "HookedAgent":
        """Other agents may run this one's hooks too."""
        return self

    def event_of(self, payload: Json) -> str | None:
        """Which of its `events` this is. None for a payload that is to get no answer."""
        event = str(payload.get("hook_event_name"))
        return event if event in self.events else None

    def hook_params(self, event: str, payload: Json) -> Json:
        """The params of `hooks.handle`. `cwd` may be relative to the hook's own."""

        def text(key: str, most: int = 200) -> str:
            return storable(str(payload.get(key) or "")[:most])

        arguments = payload.get("tool_input")
        return {
            "agent": self.name,
            "moment": self.events[event],
            "conversation": text("session_id"),
            "subagent": text("agent_id"),
            "cwd": text("cwd", 4096),
            "source": text("source"),
            "prompt": text("prompt", PROMPT_CHARACTERS),
            "tool": text("tool_name"),
            "input": _telling(arguments) if isinstance(arguments, dict) else {},
            "call_id": text("tool_use_id"),
            "can_ask": self.can_ask,
            "can_send_back": not payload.get("stop_hook_active"),
            "takes_text": self.keeps_start_text,
        }

    def context(self, event: str, text: str) -> Json:
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}

    def send_back(self, event: str, text: str) -> Json:
        """At a stop, so that it goes on."""
        return {"decision": "block", "reason": text}

    def decision(self, event: str, effect: str, reason: str) -> Json:
        fields: Json = {"hookEventName": event}
        if self.events[event] == "asking":
            message = {"message": reason} if effect == "deny" else {}
            fields["decision"] = {"behavior": effect, **message}
        else:
            fields |= {"permissionDecision": effect, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": fields}

    def notice(self, text: str) -> Json:
        return {"systemMessage": text}

    def read(self, payload: str, hook_cwd: str, ends_at: float) -> tuple[str, Json] | None:
        """The event in what a hook was given, and the params of `hooks.handle` for it.

        The reply is to be that of the params' `agent`.
        """
        try:
            fields = json.loads(payload.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise ValueError("its input is not a JSON object")
        sender = self.sender(fields)
        if (event := sender.event_of(fields)) is None:
            return None
        params = sender.hook_params(event, fields)
        params["cwd"] = os.path.normpath(os.path.join(hook_cwd, params["cwd"]))
        params["sent_at"] = now = time.time()
        params["wait_ms"] = max(int((ends_at - now - MARGIN_SECONDS) * 1000), 0)
        return event, params

    def reply(self, event: str, answer: Mapping[str, Any]) -> str:
        """What a hook prints for an answer of `hooks.handle`."""
        output: Json = {}
        if answer.get("effect"):
            return json.dumps(self.decision(event, answer["effect"], answer["reason"])) + "\n"
        if answer.get("context"):
            give = self.send_back if self.events[event] == "stop" else self.context
            output |= give(event, answer["context"])
        if answer.get("notice"):
            output |= self.notice(answer["notice"])
        return json.dumps(output) + "\n" if output else ""

    def approval_note(self, home: str) -> str:
        """A file that says `yes` or `no`: whether the user has approved Cairn's tools in it."""
        return f"{home}/approval-{self.name}"

    def approval(self, home: str) -> bool | None:
        try:
            with open(self.approval_note(home), "rb") as note:
                return note.read().strip() == b"yes"
        except OSError:
            return None

    def run_note(self, home: str) -> str:
        """An empty file, whose time says when its hook last ran in a project with a memory."""
        return f"{home}/logs/hook-{self.name}"


def _telling(arguments: Json) -> Json:
    """The daemon refuses a NUL or half an emoji, and a refusal would let the call pass."""
    kept: Json = {}
    for key in sorted(arguments.keys() - _WRITTEN_TEXT):
        if isinstance(value := arguments[key], str):
            kept[storable(key)] = storable(value)
        elif isinstance(value, list):
            kept[storable(key)] = [storable(item) for item in value if isinstance(item, str)]
        elif isinstance(value, bool | dict):  # Rules ask only whether these are set.
            kept[storable(key)] = bool(value)
    return kept
