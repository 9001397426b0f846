"""OpenCode 2's database, which holds all its sessions, and its credentials too.

SQLite itself refuses to read any table but those of sessions and messages. Each query fetches few
rows and ends, since an open reader would keep OpenCode's write-ahead log growing.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from cairn_agents.opencode import as_typed
from cairnd.transcripts.files import InputFile
from cairnd.transcripts.formats import SQLITE_START, Format
from cairnd.transcripts.long_text import continued, message_texts, plain
from cairnd.transcripts.model import Part, Skipped, Transcript, Unreadable, Unrecognised
from cairnd.transcripts.sessions import Bookmark, SessionReader, patched_files, without_hook_text
from cairnd.transcripts.values import members, objects_in, text_or_none, time_or_none, total

PAGE_ROWS = 20

_READABLE = ("session_v2", "session_message", "session_part", "sqlite_master")
_BOOKKEEPING = (
    *("system", "synthetic", "skill", "shell", "compaction", "idle"),
    *("agent-switched", "model-switched"),
)
_EDITORS = ("edit", "write")
_UNTITLED = "New session - "

_SESSIONS = """
    SELECT id, parent_id, fork_session_id, directory, title, time_created, time_updated,
        time_archived, (SELECT max(seq) FROM session_message WHERE session_id = session.id) AS last
    FROM session_v2 AS session ORDER BY time_created, id"""
_MESSAGES = """SELECT id, type, seq, time_created, data FROM session_message
               WHERE session_id = ? AND seq > ? ORDER BY seq LIMIT ?"""
_PARTS = "SELECT data FROM session_part WHERE message_id = ? ORDER BY ordinal"
_NEXT_MOVE = """SELECT data FROM session_message
                WHERE session_id = ? AND type = 'location-switched' AND seq > ? ORDER BY seq"""
_LAST_OF_AGENT = """SELECT max(seq) FROM session_message
                    WHERE session_id = ? AND type IN ('assistant', 'idle')"""


class Reader(SessionReader):
    """Reads one session. A "line" is a message's row, with its `data` parsed."""

    source = "opencode"

    def take(self, number: int, line: dict[str, Any]) -> Iterator[Part]:
        kind, data = line["type"], line["data"]
        # A fork's copy of a message has a new id, but keeps these two.
        message_id, time = f"{line['time_created']}.{number}", time_or_none(line["time_created"])
        said: list[object] = []
        if kind == "user" and "text" in data:
            said = [as_typed(text_or_none(data["text"]) or "")]
        elif kind == "assistant" and isinstance(data.get("content"), list):
            self._note_work(message_id, time, data)
            blocks = objects_in(data["content"])
            said = [block.get("text") for block in blocks if block.get("type") == "text"]
        elif kind == "location-switched":
            self.work_in(_directory(data))
        elif kind not in _BOOKKEEPING:
            self.skipped.add(f"message {number} of {self.now.session_id}")
        typed, model = (without_hook_text, None) if kind == "user" else (str, self.now.model)
        texts = message_texts([*filter(None, map(text_or_none, said))], typed)
        if not self.now.is_subagent and (text := next(texts, None)):
            yield from continued(Part(message_id, kind, text, time, model), texts, self.skipped)

    def _note_work(self, message_id: str, time: datetime | None, reply: dict[str, Any]) -> None:
        self.now.model = text_or_none(members(reply.get("model")).get("id")) or self.now.model
        if tokens := members(reply.get("tokens")):
            cache = members(tokens.get("cache"))
            given = total(tokens, "input") + total(cache, "read", "write")
            counts = given, total(cache, "read"), total(tokens, "output", "reasoning")
            self.count_tokens(message_id, time, *counts)
        for call in objects_in(reply["content"]):
            if call.get("type") == "tool":
                self._note_call(f"{message_id}:{call.get('id')}", time, call)

    def _note_call(self, call_id: str, time: datetime | None, call: dict[str, Any]) -> None:
        tool, state = call.get("name"), members(call.get("state"))
        arguments = members(state.get("input"))
        if tool in ("patch", "apply_patch"):
            patch = plain(arguments.get("patchText"))
            self.open_call(call_id, time, tool, {}, patched_files(patch))
        else:
            arguments |= {"file_path": arguments.get("path") or arguments.get("filePath")}
            self.open_call(call_id, time, tool, arguments, () if tool in _EDITORS else None)
        error, status = members(state.get("error")), "cancelled"
        if str(error.get("type")).startswith("permission"):
            status = "denied"
        elif state.get("status") == "error" or members(state.get("metadata")).get("exit"):
            status = "failed"
        elif state.get("status") == "completed":
            status = "succeeded"
        self.close_call(call_id, status, plain(error.get("message") or state.get("content")))


def _read(file: InputFile, skipped: Skipped) -> Iterator[Transcript]:
    marks = (file.bookmark or Bookmark()).sessions
    with closing(_connect(file.path)) as db:
        has_parts = "session_part" in _tables(db)
        tops: dict[str, str] = {}
        for session in db.execute(_SESSIONS).fetchall():
            # A subagent's work belongs to the conversation that started it.
            top = tops[session["id"]] = tops.get(session["parent_id"], session["id"])
            mark = marks.setdefault(session["id"], [-1, None])
            if session["last"] is None or mark == [session["last"], session["time_updated"]]:
                continue
            reader = Reader(skipped, top, None)
            reader.now.session_id, reader.now.is_subagent = top, bool(session["parent_id"])
            _describe(reader, session, is_resumed=mark[0] >= 0)
            move = db.execute(_NEXT_MOVE, (session["id"], mark[0])).fetchone()
            earlier = move and _directory(members(_parsed(move["data"]).get("previous")))
            reader.work_in(earlier or session["directory"])
            parts = _parts(db, session, reader, mark, has_parts)
            yield Transcript(reader.source, top, reader.details, parts)


def _describe(reader: Reader, session: sqlite3.Row, is_resumed: bool) -> None:
    details, title = reader.details, text_or_none(session["title"])
    details.is_resumed, details.started = is_resumed, time_or_none(session["time_created"])
    if not reader.now.is_subagent:
        details.title = None if title and title.startswith(_UNTITLED) else title
        details.archived = bool(session["time_archived"])
        details.forked_from = text_or_none(session["fork_session_id"])


def _parts(
    db: sqlite3.Connection, session: sqlite3.Row, reader: Reader, mark: list[Any], has_parts: bool
) -> Iterator[Part]:
    """`mark` moves on with them: the last message that was read, and the session's time."""
    [[latest]] = db.execute(_LAST_OF_AGENT, (session["id"],)).fetchall()
    while rows := db.execute(_MESSAGES, (session["id"], mark[0], PAGE_ROWS)).fetchall():
        for row in rows:
            data = _parsed(row["data"])
            is_open = row["type"] == "assistant" and "completed" not in members(data.get("time"))
            if data and is_open and row["seq"] >= (latest or 0):
                return  # It is still being written.
            # A reply that was broken off has its blocks in a table of their own.
            if has_parts and (blocks := db.execute(_PARTS, (row["id"],)).fetchall()):
                data["content"] = [_parsed(block["data"]) for block in blocks]
            for part in reader.take(row["seq"], dict(row) | {"data": data}):
                part.folder = reader.now.folder
                yield part
            mark[0] = row["seq"]
    mark[1] = session["time_updated"]


def _connect(path: Path) -> sqlite3.Connection:
    # Without its log, nobody has it open. SQLite would then make one, or on macOS fail.
    path = path.resolve()
    options = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    db = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda data: data.decode(errors="replace")
    db.set_authorizer(_authorize)
    return db


def _authorize(action: int, table: str | None, *_more: str | None) -> int:
    if action == sqlite3.SQLITE_READ:
        return sqlite3.SQLITE_OK if table in _READABLE else sqlite3.SQLITE_DENY
    is_query = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION)
    return sqlite3.SQLITE_OK if is_query else sqlite3.SQLITE_DENY


def _tables(db: sqlite3.Connection) -> set[str]:
    tables = {row["name"] for row in db.execute("SELECT name FROM sqlite_master")}
    if "session_v2" in tables:
        return tables
    if tables >= {"session", "message", "part"}:
        raise Unreadable("it is a database of OpenCode 1; Cairn reads those of OpenCode 2")
    raise Unrecognised("it is an SQLite database, but not OpenCode's")


def _directory(entry: dict[str, Any]) -> object:
    return members(entry.get("location")).get("directory")


def _parsed(text: Any) -> dict[str, Any]:
    try:
        return members(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        return {}


FORMATS = [Format(_read, start=SQLITE_START)]
