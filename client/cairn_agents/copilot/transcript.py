"""Copilot CLI's `events.jsonl`. Its subagents' events stand among its own."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from cairnd.transcripts import json_lines
from cairnd.transcripts.files import InputFile
from cairnd.transcripts.formats import Format
from cairnd.transcripts.long_text import continued, message_texts, plain, spoken_or_none
from cairnd.transcripts.model import Part, Skipped, Transcript
from cairnd.transcripts.sessions import SessionReader, patched_files, without_hook_text
from cairnd.transcripts.values import members, text_or_none, time_or_none, total

_ROLES = {"user.message": "user", "assistant.message": "assistant"}
# An event's type starts with its subject. There are over a hundred types, and most say nothing.
_SUBJECTS = (
    *("session", "user", "assistant", "system", "model", "tool", "hook", "permission", "abort"),
    *("skill", "subagent", "user_input", "elicitation", "sampling", "external_tool", "command"),
    *("commands", "mcp", "mcp_app", "exit_plan_mode", "auto_mode_switch", "pending_messages"),
)
_EDITORS = ("edit", "create")
_REFUSALS = ("denied", "rejected")


def recognises(line: dict[str, Any]) -> bool:
    return line.get("type") in ("session.start", *_ROLES) and isinstance(line.get("data"), dict)


class Reader(SessionReader):
    source = "copilot"

    def take(self, number: int, line: dict[str, Any]) -> Iterator[Part]:
        kind, data = str(line.get("type")), members(line.get("data"))
        time, call_id = time_or_none(line.get("timestamp")), text_or_none(data.get("toolCallId"))
        is_own = not (line.get("agentId") or data.get("parentToolCallId"))
        if kind.partition(".")[0] not in _SUBJECTS or (kind in _ROLES and "content" not in data):
            self.skipped.add(f"line {number}")
        elif kind in _ROLES:
            if kind == "assistant.message":
                self._note_reply(line, time, data)
            if is_own:
                yield from self._message(number, line, time, data)
        elif kind == "session.usage_record":
            self._note_reply(line, time, members(data.get("usage")))
        elif kind == "tool.execution_start" and call_id:
            self._open(f"{self.now.session_id}:{call_id}", time, data)
        elif kind == "tool.execution_complete" and call_id:
            self._close(f"{self.now.session_id}:{call_id}", data)
        elif is_own:
            self._note_session(kind, time, data)

    def _note_session(self, kind: str, time: datetime | None, data: dict[str, Any]) -> None:
        if kind == "session.start":
            self.now.session_id, self.details.started = text_or_none(data.get("sessionId")), time
        if kind in ("session.start", "session.resume", "session.context_changed"):
            place = members(data.get("context")) or data
            self.work_in(place.get("cwd"), place.get("branch"))
        if kind in ("abort", "session.resume", "session.shutdown"):
            self.cancel_calls()
        model = text_or_none(data.get("newModel") or data.get("selectedModel"))
        self.now.model = model or self.now.model

    def _message(
        self, number: int, line: dict[str, Any], time: datetime | None, data: dict[str, Any]
    ) -> Iterator[Part]:
        role = _ROLES[line["type"]]
        is_user = role == "user"
        # A skill, a hook or another agent may speak in the user's role. It is then the source.
        if is_user and (
            data.get("isAutopilotContinuation") or data.get("source", "user") != "user"
        ):
            return
        blocks = [*filter(None, [spoken_or_none(data["content"])])]
        texts = message_texts(blocks, without_hook_text if is_user else str)
        if text := next(texts, None):
            part_id = text_or_none(line.get("id")) or json_lines.stand_in_id(number, role, text)
            first = Part(part_id, role, text, time, None if is_user else self.now.model)
            yield from continued(first, texts, self.skipped)

    def _note_reply(self, line: dict[str, Any], time: datetime | None, use: dict[str, Any]) -> None:
        """Earlier versions give only the output's tokens, and in the message itself."""
        self.now.model = text_or_none(use.get("model")) or self.now.model
        reply_id = text_or_none(use.get("apiCallId") or line.get("id"))
        is_counted = f"{self.source}:{reply_id}" in self.details.steps
        if reply_id and ("inputTokens" in use or ("outputTokens" in use and not is_counted)):
            keys = ("inputTokens", "cacheReadTokens", "outputTokens")
            self.count_tokens(reply_id, time, *(total(use, key) for key in keys))

    def _open(self, call_id: str, time: datetime | None, data: dict[str, Any]) -> None:
        tool, given = data.get("toolName"), data.get("arguments")
        arguments = members(given)
        if tool == "apply_patch":
            patch = arguments.get("input") or arguments.get("patch") or given
            self.open_call(call_id, time, tool, {}, patched_files(plain(patch)))
        else:
            arguments = arguments | {"file_path": arguments.get("path")}
            self.open_call(call_id, time, tool, arguments, () if tool in _EDITORS else None)

    def _close(self, call_id: str, data: dict[str, Any]) -> None:
        error = members(data.get("error"))
        status = "succeeded"
        if error.get("code") in _REFUSALS:
            status = "denied"
        elif not data.get("success") or members(data.get("shellExecution")).get("exitCode"):
            status = "failed"
        output = error.get("message") or members(data.get("result")).get("content")
        self.close_call(call_id, status, plain(output))


def _title_of(file: Path) -> str | None:
    with suppress(OSError, yaml.YAMLError):
        about = yaml.load(file.with_name("workspace.yaml").read_bytes(), yaml.BaseLoader)
        return text_or_none(members(about).get("name") or members(about).get("summary"))
    return None


def _read(file: InputFile, skipped: Skipped) -> Iterator[Transcript]:
    session = Reader(skipped, file.path.absolute().parent.name, file.bookmark)
    session.details.title = _title_of(file.path)
    with file.open(errors="replace") as text:
        yield from session.read(text)


FORMATS = [Format(_read, has_line=recognises)]
