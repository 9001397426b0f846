"""Gemini CLI's session files. A message is written again, whole, each time that it changes."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from cairn_common.decoding import decode
from cairnd.transcripts.files import InputFile
from cairnd.transcripts.formats import Format, read_session
from cairnd.transcripts.json_stream import JsonStream
from cairnd.transcripts.long_text import Text, continued, message_texts, plain, spoken_or_none
from cairnd.transcripts.model import Part, Skipped, Transcript
from cairnd.transcripts.sessions import SessionReader, without_hook_text
from cairnd.transcripts.values import members, objects_in, text_or_none, time_or_none, total

_ROLES = {"user": "user", "gemini": "assistant"}
_NOTICES = ("info", "warning", "error")
_AMENDMENTS = ("$set", "$patch", "$rewindTo")
_EDITORS = ("replace", "write_file")
_ENDINGS = {"success": "succeeded", "error": "failed", "cancelled": "cancelled"}
_BAD_EXIT = re.compile(r"^Exit Code: [1-9]", re.MULTILINE)
_WRAPPING = re.compile(r"</?untrusted_context>|^Process Group PGID: .*", re.MULTILINE)
_INJECTED = ("<session_context>", "<state_snapshot>")
_ATTACHED_FILES = "--- Content from referenced files ---"


def recognises(line: dict[str, Any]) -> bool:
    return {"sessionId", "projectHash"} <= line.keys() and "messages" not in line


def project_of(file: Path) -> str | None:
    """Gemini names it in a file beside the `chats` folder."""
    for folder in file.absolute().parents[1:3]:
        with suppress(OSError):
            return text_or_none(decode((folder / ".project_root").read_bytes()).text.strip())
    return None


class Reader(SessionReader):
    source = "gemini"

    def take(self, number: int, line: dict[str, Any]) -> Iterator[Part]:
        if recognises(line):
            self.now.session_id = text_or_none(line["sessionId"])
            self.now.is_subagent = line.get("kind") == "subagent"
            self.details.started = time_or_none(line.get("startTime"))
        elif any(key in line for key in _AMENDMENTS):
            if rewound := text_or_none(line.get("$rewindTo")):
                self.require_start()
                self.rewind_to(rewound[:400])
            # What was only dropped from the model's context was still said.
            changes = members(line.get("$set"))
            self.details.title = text_or_none(changes.get("summary")) or self.details.title
            for message in objects_in(changes.get("messages")):
                yield from self.take(number, message)
        elif str(line.get("type")) in _ROLES and (message_id := text_or_none(line.get("id"))):
            yield from self._message(message_id[:400], line)
        elif line.get("type") not in _NOTICES:
            self.skipped.add(f"line {number}")

    def _message(self, message_id: str, line: dict[str, Any]) -> Iterator[Part]:
        role, time = _ROLES[line["type"]], time_or_none(line.get("timestamp"))
        self.standing.setdefault(message_id, [])  # A rewind may name one that has no text.
        model = text_or_none(line.get("model"))
        self.now.model = model or self.now.model
        if tokens := members(line.get("tokens")):
            counts = total(tokens, "input"), total(tokens, "cached")
            self.count_tokens(message_id, time, *counts, total(tokens, "output", "thoughts"))
        for call in objects_in(line.get("toolCalls")):
            self._note_call(message_id, time, call)
        blocks: list[Text] = []
        content = line.get("content")
        for block in content if isinstance(content, list) else [content]:
            if isinstance(block, dict):
                block = None if block.get("thought") else block.get("text")
            if isinstance(block, str) and block.strip().startswith(_ATTACHED_FILES):
                break
            blocks += filter(None, [spoken_or_none(block)])
        texts = message_texts(blocks, _typed if role == "user" else str)
        if not self.now.is_subagent and (text := next(texts, None)):
            self.details.has_versions = True
            for part in continued(Part(message_id, role, text, time, model), texts, self.skipped):
                version = hashlib.sha256(part.text.encode()).hexdigest()[:12]
                yield replace(part, id=f"{part.id}#v:{version}")

    def _note_call(self, message_id: str, time: datetime | None, call: dict[str, Any]) -> None:
        if not (status := _ENDINGS.get(str(call.get("status")))):
            return
        call_id, tool = f"{message_id}:{call.get('id')}", call.get("name")
        output = ""
        for result in objects_in(call.get("result")):
            response = members(members(result.get("functionResponse")).get("response"))
            output += plain(response.get("error") or response.get("output"))
        if tool == "run_shell_command" and _BAD_EXIT.search(output):
            status = "failed"
        edits = () if tool in _EDITORS else None
        self.open_call(call_id, time, tool, members(call.get("args")), edits)
        self.close_call(call_id, status, _WRAPPING.sub("", output))


class DocumentReader(Reader):
    """Earlier versions wrote one JSON document, which holds the same header and messages."""

    def lines(self, text: IO[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        header: dict[str, Any] = {}
        with closing(JsonStream(text)) as stream:
            for key in stream.members():
                if key == "messages" and stream.at_array:
                    yield 0, header
                    for number, _ in enumerate(stream.elements(), 1):
                        yield number, members(stream.value())
                else:
                    header[key] = stream.value()
        yield 0, {"$set": header}


def _typed(text: str) -> str:
    return "" if text.lstrip().startswith(_INJECTED) else without_hook_text(text)


def _read_lines(file: InputFile, skipped: Skipped) -> Iterator[Transcript]:
    return read_session(Reader, file, skipped, project_of(file.path))


def _read_document(file: InputFile, skipped: Skipped) -> Iterator[Transcript]:
    whole = replace(file, bookmark=None)
    return read_session(DocumentReader, whole, skipped, project_of(file.path))


FORMATS = [
    Format(_read_lines, has_line=recognises),
    Format(_read_document, keys=frozenset({"projectHash", "messages"})),
]
