"""Sending one conversation to the daemon, in chunks that keep both processes small."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import chain, groupby
from typing import Any, TypeVar

from cairnd.rpc.errors import InvalidParams, RpcError
from cairnd.transcripts.connection import DaemonConnection, DaemonGone
from cairnd.transcripts.model import Export, Part, Transcript, Unreadable

CHUNK_ITEMS = 1000
CHUNK_CHARACTERS = 1 << 20
ID_LENGTH = 500
MODEL_NAME_LENGTH = 200
DETAIL_LENGTH = 10_000

T = TypeVar("T")


@dataclass
class Sent:
    conversation_id: int | None = None
    is_new: bool = True
    added: int = 0
    known: int = 0
    redactions: int = 0


class Sender:
    def __init__(
        self,
        cairn: DaemonConnection,
        dry_run: bool,
        on_progress: Callable[[], None],
        is_following: bool = False,
    ) -> None:
        self._is_following = is_following
        self._is_admitted = cache(self._ask_if_admitted)
        self._cairn = cairn
        self._dry_run = dry_run
        self._on_progress = on_progress
        # The same for one file in each try of an import, so that an export is stored only once.
        self.retry_key: str | None = None

    def send(self, conversation: Transcript | Export) -> Sent | None:
        """None for a transcript in which nobody said anything."""
        sent = Sent()
        if isinstance(conversation, Export):
            chunks = self._chunks(conversation.messages, lambda one: len(json.dumps(one)))
            self._stage(chunks, {}, lambda: {"document": conversation.head}, sent)
            return sent
        source = {"source": conversation.source, "source_id": conversation.source_id[:ID_LENGTH]}
        chunks = self._unknown_messages(conversation, source, sent)
        if first := next(chunks, None):
            self._stage(chain([first], chunks), source, lambda: _details(conversation), sent)
        if not self._dry_run:
            self._send_activity(conversation, source)
        return sent if sent.added or sent.known else None

    def _ask_if_admitted(self, source: str, source_id: str, folder: str | None) -> bool:
        place = {"source": source, "source_id": source_id, "folder": folder}
        return not self._is_following or self._cairn.call("imports.admits", place)["admitted"]

    def _ask_known(self, source: dict[str, str], ids: list[str]) -> Any:
        asked = {"message_source_ids": ids, "keep_deleted": self._is_following}
        return self._cairn.call("imports.known", source | asked)

    def _send_activity(self, transcript: Transcript, source: dict[str, str]) -> None:
        details = transcript.details
        steps = (
            vars(step)
            for step in details.steps.values()
            if self._is_admitted(*source.values(), step.folder)
            and (not step.path or self._is_admitted(*source.values(), os.path.dirname(step.path)))
        )
        title = details.title and details.title[:DETAIL_LENGTH]
        params = source | {"title": title, "keep_deleted": self._is_following}
        params["forked_from"] = parent = details.forked_from and details.forked_from[:ID_LENGTH]
        chunks = self._chunks(steps, lambda step: len(step["subject"]) + len(step["output"]))
        for chunk in chunks if details.steps else [[]] * bool(title or parent):
            self._add_activity(params | {"steps": chunk})

    def _add_activity(self, activity: dict[str, Any]) -> None:
        self._cairn.call("imports.add_activity", activity)

    def _stage(
        self,
        chunks: Iterable[list[Any]],
        source: dict[str, str],
        ending: Callable[[], dict[str, Any]],
        sent: Sent,
    ) -> None:
        if self._dry_run:
            for chunk in chunks:
                sent.redactions += self._offer("imports.preview", {}, chunk, sent)["redactions"]
            document = ending().get("document")
            self._cairn.call("imports.preview", {"messages": [], "document": document})
            return

        def once(step: object) -> dict[str, Any]:
            if source or not self.retry_key:  # A transcript's messages are known by their ids.
                return {}
            key = hashlib.sha256(os.fsencode(f"{self.retry_key}:{step}"))
            return {"idempotency_key": key.hexdigest()}

        staged = {"id": self._cairn.call("imports.begin", source | once("begin"))["id"]}
        try:
            for chunk in chunks:
                self._offer("imports.append", staged | once(sent.added), chunk, sent)
            stored = self._cairn.call("imports.commit", staged | once("commit") | ending())
        except BaseException:
            with suppress(RpcError, DaemonGone):  # The daemon discards it after an hour anyway.
                self._cairn.call("imports.abort", staged)
            raise
        sent.conversation_id, sent.is_new = stored["id"], stored["is_new"]
        sent.known += sent.added - stored["messages_added"]
        sent.added, sent.redactions = stored["messages_added"], stored["redactions"]

    def _offer(self, method: str, staged: dict[str, Any], chunk: list[Any], sent: Sent) -> Any:
        try:
            reply = self._cairn.call(method, staged | {"offset": sent.added, "messages": chunk})
        except InvalidParams as error:
            raise _in_file_terms(error, sent.added) from None
        sent.added += len(chunk)
        return reply

    def _unknown_messages(
        self, transcript: Transcript, source: dict[str, str], sent: Sent
    ) -> Iterator[list[dict[str, Any]]]:
        admitted = (
            one for one in transcript.parts if self._is_admitted(*source.values(), one.folder)
        )
        replies = (list(parts) for _, parts in groupby(admitted, _message_key))
        latest: datetime | None = None
        for chunk in self._chunks(replies, lambda parts: sum(len(one.text) for one in parts)):
            ids = [part.id[:ID_LENGTH] for parts in chunk for part in parts]
            stored = self._ask_known(source, ids)
            sent.conversation_id = stored["conversation_id"]
            sent.is_new = sent.conversation_id is None
            known = set(stored["known"])
            times = (part.time for parts in chunk for part in parts if part.time)
            latest = latest or next(times, None) or transcript.details.started or datetime.now(UTC)
            messages = []
            for parts in chunk:
                # Messages are ordered by time, and the file's order is the true one.
                latest = max(latest, parts[0].time or latest)
                # A new version stands late in the file, and belongs where the first one stood.
                own_time = parts[0].time if transcript.details.has_versions else None
                if fresh := _after_last_known(parts, known):
                    messages.append(_message(fresh, own_time or latest))
            sent.known += len(chunk) - len(messages)
            if messages:
                yield messages

    def _chunks(self, items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
        chunk: list[T] = []
        total = 0
        for item in items:
            self._on_progress()
            size = size_of(item)
            if chunk and total + size > CHUNK_CHARACTERS:
                yield chunk
                chunk, total = [], 0
            chunk.append(item)
            total += size
            # Before the next is read, so that a long message is not sent while another is held.
            if len(chunk) == CHUNK_ITEMS or total > CHUNK_CHARACTERS:
                yield chunk
                chunk, total = [], 0
        if chunk:
            yield chunk


def _message_key(part: Part) -> str:
    return part.reply_id or part.id


def _after_last_known(parts: list[Part], known: set[str]) -> list[Part]:
    """A message is stored under its last part's id, so a reply that has grown adds its rest."""
    stored = [number for number, part in enumerate(parts, 1) if part.id[:ID_LENGTH] in known]
    return parts[max(stored, default=0) :]


def _message(parts: list[Part], time: datetime) -> dict[str, Any]:
    last = parts[-1]
    return {
        "source_id": last.id[:ID_LENGTH],
        "role": last.role,
        # A line that was written twice has one id.
        "content": "\n\n".join({(part.id, part.text): part.text for part in parts}.values()),
        "model_name": last.model and last.model[:MODEL_NAME_LENGTH],
        "created_at": time.isoformat(),
    }


def _details(transcript: Transcript) -> dict[str, Any]:
    details = transcript.details
    return {
        "transcript": {
            "title": details.title and details.title[:DETAIL_LENGTH],
            "folder": details.folder and details.folder[:DETAIL_LENGTH],
            "status": "archived" if details.archived else "active",
            "created_at": details.started and details.started.isoformat(),
            "has_versions": details.has_versions,
        }
    }


def _in_file_terms(error: InvalidParams, offset: int) -> Exception:
    """The daemon names a place in the chunk, which the user has never seen."""
    field: str = error.data.get("field", "")
    _, index, *inside = [*field.split("."), ""]
    if not index.isdigit():
        return error
    problem = error.message.removeprefix(f"{field}: ")
    if "message_number" not in error.data:
        problem += f", in message {offset + int(index) + 1}"
    place = ".".join(filter(None, inside))
    return Unreadable(f"{place}: {problem}" if place else problem)
