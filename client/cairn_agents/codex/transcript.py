"""Codex's rollout files, and the index that has its threads' names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from cairnd.transcripts import json_lines
from cairnd.transcripts.files import InputFile
from cairnd.transcripts.formats import Format, read_session
from cairnd.transcripts.long_text import Text, continued, message_texts, plain, spoken_or_none
from cairnd.transcripts.model import Details, Part, Skipped, Transcript
from cairnd.transcripts.sessions import Bookmark, SessionReader, patched_files, without_hook_text
from cairnd.transcripts.values import members, text_or_none, time_or_none, total

_LINE_TYPES = (
    *("session_meta", "turn_context", "response_item", "event_msg", "compacted"),
    *("world_state", "token_usage_record", "inter_agent_communication_metadata"),
)
_BARE_ITEMS = (
    *("message", "reasoning", "function_call", "function_call_output", "local_shell_call"),
    *("custom_tool_call", "custom_tool_call_output", "web_search_call"),
)
_ROLES = ("user", "assistant", "developer", "system")
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions\b|</?image\b[^>]*>\s*\Z|<(?:environment_context"
    r"|user_instructions|INSTRUCTIONS|permissions instructions|turn_aborted|user_shell_command"
    r"|skill|subagent_notification)>)"
)
_ALSO_INJECTED = re.compile(
    r"\s*(?:<(?:recommended_plugins|codex_internal_context|goal_context|hook_prompt)\b"
    r"|Warning: apply_patch was requested via)"
)
_SCRIPTED_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*+)\1""", re.DOTALL)
_OUTCOMES = {"completed": "succeeded", "declined": "denied"}
_INDEX = "session_index.jsonl"
_EXIT_CODE = re.compile(r'(?:Process exited with code|Exit code:|"exit_code":) ?(-?[0-9]+)')
_FAILURE = re.compile(r"[\w ]{0,40}(?:failed|error)\b", re.IGNORECASE)
_FILES_MENTIONED = "# Files mentioned by the user:"
_EDITOR_CONTEXT = "# Context from my IDE setup:"
_REQUEST_HEADING = "## My request for Codex:"


def recognises(line: dict[str, Any]) -> bool:
    return _is_wrapped(line) or line.get("record_type") == "state" or _is_bare_header(line)


class Reader(SessionReader):
    source = "codex"

    def __init__(self, skipped: Skipped, file_stem: str, bookmark: Bookmark | None) -> None:
        super().__init__(skipped, file_stem, bookmark)
        self._prompts: list[str] = []

    def take(self, number: int, line: dict[str, Any]) -> Iterator[Part]:
        kind, payload = _unwrapped(line)
        time, now = time_or_none(line.get("timestamp")), self.now
        if kind is None or _is_strange_message(payload):
            self.skipped.add(f"line {number}")
        elif now.is_subagent and not self._is_own_work(line):
            return
        elif kind == "session_meta":
            # A fork also holds its parent's `session_meta`, after its own.
            now.origin_id = text_or_none(payload.get("id"))
            if not now.session_id:
                now.session_id, self.details.started = now.origin_id, time
                self.work_in(payload.get("cwd"), members(payload.get("git")).get("commit_hash"))
                self.details.forked_from = text_or_none(payload.get("forked_from_id"))
                if "subagent" in members(payload.get("source")):
                    self._begin_subagent(payload)
            elif number == 2 and now.origin_id != now.session_id:
                self.details.forked_from = now.origin_id
        elif kind == "turn_context":
            now.model = text_or_none(payload.get("model"))
            self.work_in(payload.get("cwd"))
        elif kind == "event_msg":
            self._note_event(time, payload)
        elif kind == "response_item" and not now.is_subagent and (blocks := _blocks(payload)):
            role = payload["role"]
            is_user = role == "user"
            texts = message_texts(blocks, _typed if is_user else str)
            if said := next(texts, None):
                known_by = next(message_texts(blocks, _identifying_text), "") if is_user else said
                part_id = json_lines.stand_in_id(number, role, known_by)
                if is_user:
                    self._prompts.append(part_id)
                first = Part(part_id, role, said, time, None if is_user else now.model)
                yield from continued(first, texts, self.skipped)
        elif kind == "response_item" and (call_id := text_or_none(payload.get("call_id"))):
            self._note_call(call_id, time, payload)

    def _begin_subagent(self, meta: dict[str, Any]) -> None:
        """Its "user" is another agent, so only its work counts, for the user's conversation."""
        now, start = self.now, meta.get("subagent_history_start_ordinal")
        now.is_subagent = True
        if start is None and meta.get("history_mode") == "paginated":
            start = None if self.details.forked_from else 0
        if isinstance(start, int) and (conversation := text_or_none(meta.get("session_id"))):
            now.session_id, now.own_work_from = conversation, start
            self.details.forked_from = None

    def _is_own_work(self, line: dict[str, Any]) -> bool:
        start = self.now.own_work_from
        is_after = start is not None and total(line, "ordinal") >= start
        return is_after and line.get("type") != "session_meta"

    def _note_event(self, time: datetime | None, event: dict[str, Any]) -> None:
        if event.get("type") == "thread_name_updated" and not self.now.is_subagent:
            _rename(self.details, [*filter(None, [text_or_none(event.get("thread_name"))])])
        elif event.get("type") == "item_completed":
            self._note_item(time, members(event.get("item")))
        elif event.get("type") == "task_started":
            self.cancel_calls()
        elif event.get("type") == "thread_rolled_back":
            self.require_start()
            for _ in range(min(total(event, "num_turns"), len(self._prompts))):
                self.rewind_to(self._prompts.pop())
        elif usage := members(members(event.get("info")).get("last_token_usage")):
            # The event is repeated, and only the running total tells one reply from the next.
            so_far = total(members(event["info"].get("total_token_usage")), "total_tokens")
            counts = (total(usage, f"{key}_tokens") for key in ("input", "cached_input", "output"))
            self.count_tokens(f"{self.now.origin_id}:{so_far}", time, *counts)

    def _note_item(self, time: datetime | None, item: dict[str, Any]) -> None:
        """The only trace of a call that a script made. That of a direct call has the call's id."""
        kind, call_id = item.get("type"), text_or_none(item.get("id"))
        self.now.has_outcomes |= kind in ("UserMessage", "CommandExecution")
        if not call_id or item.get("source") == "user_shell":
            return
        arguments, edits = members(item.get("arguments")), None
        if kind == "CommandExecution":
            tool, arguments = "exec_command", {"cmd": _without_shell(item.get("command"))}
        elif kind == "FileChange":
            changes = members(item.get("changes"))
            moved = (members(change).get("move_path") for change in changes.values())
            tool, edits = "apply_patch", [*filter(None, map(text_or_none, [*changes, *moved]))]
        elif kind == "McpToolCall":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
        else:
            return
        if call_id not in self.open_calls:
            self.open_call(call_id, time, tool, arguments, edits)
        error = members(item.get("error")).get("message") or members(item.get("result")).get(
            "content"
        )
        output = item.get("aggregated_output") or item.get("stderr") or error
        status = _OUTCOMES.get(str(item.get("status")), "failed")
        has_failed = status == "succeeded" and item.get("exit_code")
        self.close_call(call_id, "failed" if has_failed else status, plain(output))

    def _open_script(self, call_id: str, time: datetime | None, script: str) -> None:
        """Where outcomes are not recorded, its string literals tell what it ran and edited."""
        commands, edits = [], []
        if not self.now.has_outcomes:
            commands = [_unescaped(found[2]) for found in _SCRIPTED_COMMAND.finditer(script)]
            edits = patched_files(_unescaped(script))
        self.open_call(call_id, time, "exec", {"cmd": "\n".join(commands)}, edits or None)

    def _note_call(self, call_id: str, time: datetime | None, item: dict[str, Any]) -> None:
        if "output" in item:
            output = plain(item["output"])
            heading, found, body = output.partition("Output:\n")
            code = _EXIT_CODE.search(heading)
            has_failed = code[1] != "0" if code else _FAILURE.match(output)
            shown = body if found else plain(_parsed(output).get("output")) or output
            is_script = any(step.tool_name == "exec" for step in self.open_calls.get(call_id, ()))
            if is_script and self.now.has_outcomes and not has_failed:
                del self.open_calls[call_id]  # The calls that it made are the steps.
            self.close_call(call_id, "failed" if has_failed else "succeeded", shown)
            return
        arguments = _parsed(item.get("arguments")) or members(item.get("action"))
        patch = plain(item.get("input") or arguments.get("cmd") or arguments.get("command"))
        if item.get("name") == "exec" and "input" in item:
            self._open_script(call_id, time, patch)
        elif edits := patched_files(patch):
            self.open_call(call_id, time, "apply_patch", {}, edits)
        else:
            self.open_call(call_id, time, item.get("name", "shell"), arguments)


def _unwrapped(line: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """A line's kind and payload. Early versions of Codex wrote the payload alone."""
    if _is_wrapped(line):
        return line["type"], line["payload"]
    if _is_bare_header(line):
        return "session_meta", line
    is_item = line.get("type") in _BARE_ITEMS or line.get("record_type") == "state"
    return "response_item" if is_item else None, line


def _is_wrapped(line: dict[str, Any]) -> bool:
    return line.get("type") in _LINE_TYPES and isinstance(line.get("payload"), dict)


def _is_bare_header(line: dict[str, Any]) -> bool:
    return {"id", "timestamp"} <= line.keys() <= {"id", "timestamp", "instructions", "git"}


def _is_strange_message(item: dict[str, Any]) -> bool:
    is_readable = item.get("role") in _ROLES and isinstance(item.get("content"), list)
    return item.get("type") == "message" and not is_readable


def _blocks(item: dict[str, Any]) -> list[Text]:
    if item.get("type") != "message" or item.get("role") not in ("user", "assistant"):
        return []
    return [
        text
        for block in item["content"]
        if isinstance(block, dict) and block.get("type") in ("input_text", "output_text")
        if (text := spoken_or_none(block.get("text")))
    ]


def _typed(text: str) -> str:
    if _ALSO_INJECTED.match(text):
        return ""
    if text.lstrip().startswith(_FILES_MENTIONED) and _REQUEST_HEADING in text:
        text = text.partition(_REQUEST_HEADING)[2].strip()
    return without_hook_text(_identifying_text(text))


def _without_shell(command: object) -> object:
    match command:
        case [_, "-lc" | "-c", line]:
            return line
    return command


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], literal)


def _parsed(text: object) -> dict[str, Any]:
    try:
        return members(json.loads(plain(text)))
    except (ValueError, RecursionError):
        return {}


def _identifying_text(text: str) -> str:
    """Stored messages are known by a hash of this, so a change here would import them twice."""
    if _INJECTED.match(text):
        return ""
    if text.startswith(_EDITOR_CONTEXT) and _REQUEST_HEADING in text:
        return text.partition(_REQUEST_HEADING)[2].strip()
    return text


def _rename(details: Details, names: list[str]) -> None:
    for name in names:
        details.former_titles += filter(None, [details.title])
        details.title = name


def _is_name(line: dict[str, Any]) -> bool:
    return bool(text_or_none(line.get("id"))) and "thread_name" in line


@lru_cache(maxsize=1)
def _names_in(index: Path, _size: int, _time: int) -> dict[str, dict[int, str]]:
    """Each thread's names, by line. The last one counts."""
    names: dict[str, dict[int, str]] = {}
    with InputFile(index, 0, named=False).open(errors="replace") as text:
        for number, line in json_lines.objects(text, Skipped()):
            if _is_name(line) and (name := text_or_none(line["thread_name"])):
                names.setdefault(line["id"], {})[number] = name
    return names


def _names(index: Path) -> dict[str, dict[int, str]]:
    with suppress(OSError):
        return _names_in(index, (status := index.stat()).st_size, status.st_mtime_ns)
    return {}


def _read_rollout(file: InputFile, skipped: Skipped) -> Iterator[Transcript]:
    folders = file.path.absolute().parents
    homes = [one.parent for one in folders if one.name in ("sessions", "archived_sessions")]
    names = _names(homes[0] / _INDEX) if homes else {}

    def then_renamed(transcript: Transcript) -> Iterator[Part]:
        yield from transcript.parts
        _rename(transcript.details, [*names.get(transcript.source_id, {}).values()])

    for transcript in read_session(Reader, file, skipped):
        yield replace(transcript, parts=then_renamed(transcript))


def _read_index(file: InputFile, _skipped: Skipped) -> Iterator[Transcript]:
    """A rename changes no rollout."""
    bookmark = file.bookmark or Bookmark()
    known = bookmark.line
    for thread, names in _names(file.path).items():
        if max(names) > known:
            _rename(details := Details(), [*names.values()])
            yield Transcript(Reader.source, thread, details, iter(()))
            bookmark.line = max(bookmark.line, *names)


FORMATS = [Format(_read_rollout, has_line=recognises), Format(_read_index, has_line=_is_name)]
