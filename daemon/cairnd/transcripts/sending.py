"""Sending one conversation to the daemon, in chunks that keep both processes small."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby, islice
from typing import Any, TypeVar

from cairnd.process.lanes import DaemonGone
from cairnd.rpc.errors import InvalidParams, Limit, RpcError
from cairnd.transcripts.connection import DaemonConnection
from cairnd.transcripts.model import Details, Export, Part, Transcript, Unreadable
from cairnd.transcripts.values import time_or_none

CHUNK_ITEMS = 1000
CHUNK_CHARACTERS = 1 << 20
ID_LENGTH = 500
MODEL_NAME_LENGTH = 200
DETAIL_LENGTH = 10_000
# Of a transcript that is sent whole, together with others.
WHOLE_MESSAGES = 250
WHOLE_STEPS = 100

T = TypeVar("T")


@dataclass
class Sent:
    conversation_id: int | None = None
    is_new: bool = True
    added: int = 0
    known: int = 0
    redactions: int = 0

    def note(self, stored: dict[str, Any]) -> None:
        """Of the messages that were sent, the daemon may have had some already."""
        self.conversation_id, self.is_new = stored["id"], stored["is_new"]
        self.known += self.added - stored["messages_added"]
        self.added, self.redactions = stored["messages_added"], stored["redactions"]


@dataclass
class Sender:
    cairn: DaemonConnection
    has_exclusions: bool = False
    # What was said before this time is left out.
    since: datetime | None = None
    is_following: bool = True
    dry_run: bool = False
    on_progress: Callable[[], None] = lambda: None
    # The same for one file in each try of an import, so that an export is stored only once.
    retry_key: str | None = None
    # How often an excluded project was met.
    excluded: int = 0
    _admitted: dict[tuple[str, str | None, bool], bool] = field(default_factory=dict)
    # The transcripts that a dry run would have stored.
    _previewed: set[str] = field(default_factory=set)

    def send(self, conversation: Transcript | Export) -> Callable[[], Sent] | None:
        """Read it to its end. None for a transcript in which nobody said anything.

        The function that is returned makes the last requests, and needs the file no more.
        """
        sent = Sent()
        if isinstance(conversation, Export):
            chunks = self._chunks(conversation.messages, lambda one: len(json.dumps(one)))
            self._stage(chunks, {}, lambda: {"document": conversation.head}, sent)
            return lambda: sent
        source, details = _source(conversation), conversation.details
        if self.is_following and not self.cairn.call("imports.admits", source)["admitted"]:
            return None
        chunks = self._messages(conversation, partial(self._known, conversation, sent), sent)
        unsent = [*islice(chunks, 2)]
        if len(unsent) > 1:
            self._stage(chain(unsent, chunks), source, lambda: _details(details), sent)
            unsent = []
        ending, activities = _details(details), self._activities(conversation)

        def finish() -> Sent:
            if unsent and not self._add_new(source | ending, unsent[0], sent):
                self._stage(unsent, source, lambda: ending, sent)
            for activity in activities:
                self.cairn.call("imports.add_activity", activity)
            return sent

        if unsent or sent.added or sent.known:
            if self.dry_run:
                self._previewed.add(conversation.source_id)
            return finish
        finish()
        return None

    def adds_activity(self, transcript: Transcript) -> bool:
        """Whether one without messages, such as a subagent's, counts for a stored conversation."""
        if not (transcript.details.steps or transcript.details.title):
            return False
        if transcript.source_id in self._previewed:
            return True
        self._known(transcript, sent := Sent(), [])
        return not sent.is_new

    def _add_new(self, transcript: dict[str, Any], messages: list[Any], sent: Sent) -> bool:
        """Try to store a short one by one request and one commit, where staging takes three."""
        if self.dry_run or self.is_following or not sent.is_new or len(messages) > WHOLE_MESSAGES:
            return False
        whole = transcript | {"folders": [], "messages": messages}
        try:
            [stored] = self.cairn.call("imports.add_new", {"transcripts": [whole]})["items"]
        except (InvalidParams, Limit):
            return False  # Staging names the fault.
        if stored:
            sent.added = len(messages)
            sent.note(stored)
        return bool(stored)

    def _activities(self, transcript: Transcript) -> list[dict[str, Any]]:
        """The params of each `imports.add_activity`."""
        if self.dry_run or not (activity := self._activity(transcript)):
            return []
        chunks = self._chunks(activity["steps"], lambda one: len(one["subject"] + one["output"]))
        return [activity | {"steps": chunk} for chunk in chunks] or [activity]

    def whole(self, transcript: Transcript) -> dict[str, Any] | None:
        """All of a short transcript, as `imports.add_new` takes it. None for any other."""
        messages = [*chain.from_iterable(self._messages(transcript, lambda _ids: set(), Sent()))]
        activity = self._activity(transcript)
        if not 0 < len(messages) <= WHOLE_MESSAGES or len(transcript.details.steps) > WHOLE_STEPS:
            return None
        whole = {"folders": [], "messages": messages, "activity": activity}
        return _source(transcript) | whole | _details(transcript.details)

    def _admits(self, details: Details, folder: str | None, path: str | None = None) -> bool:
        """Whether work in the folder, on the file if there is one, may be imported."""
        if not self.has_exclusions:
            return True
        for place in filter(None, [folder, path and os.path.dirname(path)]):
            revision = details.revisions.get(folder)
            # A running agent's folder was judged while it was still there.
            key = (place, revision, not details.is_resumed)
            if key not in self._admitted:
                asked = dict(zip(("folder", "revision", "may_guess"), key, strict=True))
                self._admitted[key] = self.cairn.call("imports.screen", asked)["admitted"]
            if not self._admitted[key]:
                self.excluded += 1
                return False
        return True

    def _is_early(self, details: Details, time: datetime | None) -> bool:
        return bool(self.since and (time or details.started or self.since) < self.since)

    def _known(self, transcript: Transcript, sent: Sent, ids: list[str]) -> set[str]:
        asked = {"message_source_ids": ids, "keep_deleted": self.is_following}
        stored = self.cairn.call("imports.known", _origin(transcript) | asked)
        sent.conversation_id = stored["conversation_id"]
        sent.is_new = sent.conversation_id is None
        return set(stored["known"])

    def _activity(self, transcript: Transcript) -> dict[str, Any] | None:
        details = transcript.details
        if not (details.steps or details.title or details.forked_from or details.rewound):
            return None
        return _origin(transcript) | {
            "title": _title(details),
            "former_titles": [one[:DETAIL_LENGTH] for one in details.former_titles],
            "keep_deleted": self.is_following,
            "rewound": [one[:ID_LENGTH] for one in details.rewound],
            "steps": [
                vars(step)
                for step in details.steps.values()
                if not self._is_early(details, time_or_none(step.created_at))
                and self._admits(details, step.folder, step.path)
            ],
        }

    def _stage(
        self,
        chunks: Iterable[list[Any]],
        source: dict[str, str],
        ending: Callable[[], dict[str, Any]],
        sent: Sent,
    ) -> None:
        if self.dry_run:
            for chunk in chunks:
                sent.redactions += self._offer("imports.preview", {}, chunk, sent)["redactions"]
            document = ending().get("document")
            self.cairn.call("imports.preview", {"messages": [], "document": document})
            return

        def once(step: object) -> dict[str, Any]:
            if source or not self.retry_key:  # A transcript's messages are known by their ids.
                return {}
            key = hashlib.sha256(os.fsencode(f"{self.retry_key}:{step}"))
            return {"idempotency_key": key.hexdigest()}

        staged = {"id": self.cairn.call("imports.begin", source | once("begin"))["id"]}
        try:
            for chunk in chunks:
                self._offer("imports.append", staged | once(sent.added), chunk, sent)
            stored = self.cairn.call("imports.commit", staged | once("commit") | ending())
        except BaseException:
            with suppress(RpcError, DaemonGone):  # The daemon discards it after an hour anyway.
                self.cairn.call("imports.abort", staged)
            raise
        sent.note(stored)

    def _offer(self, method: str, staged: dict[str, Any], chunk: list[Any], sent: Sent) -> Any:
        try:
            reply = self.cairn.call(method, staged | {"offset": sent.added, "messages": chunk})
        except InvalidParams as error:
            raise _in_file_terms(error, sent.added) from None
        sent.added += len(chunk)
        return reply

    def _messages(
        self, transcript: Transcript, known_among: Callable[[list[str]], set[str]], sent: Sent
    ) -> Iterator[list[dict[str, Any]]]:
        """Those that are wanted and not known, in chunks."""
        details = transcript.details
        wanted = (
            one
            for one in transcript.parts
            if not self._is_early(details, one.time) and self._admits(details, one.folder)
        )
        replies = (list(parts) for _, parts in groupby(wanted, _message_key))
        latest: datetime | None = None
        for chunk in self._chunks(replies, lambda parts: sum(len(one.text) for one in parts)):
            known = known_among([part.id[:ID_LENGTH] for parts in chunk for part in parts])
            if latest is None and chunk[0][0].id in known:
                details.known_opening = " ".join(chunk[0][0].text[:DETAIL_LENGTH].split())
            times = (part.time for parts in chunk for part in parts if part.time)
            latest = latest or next(times, None) or details.started or datetime.now(UTC)
            messages = []
            for parts in chunk:
                # Messages are ordered by time, and the file's order is the true one.
                latest = max(latest, parts[0].time or latest)
                # A new version stands late in the file, and belongs where the first one stood.
                own_time = parts[0].time if details.has_versions else None
                if fresh := _after_last_known(parts, known):
                    messages.append(_message(fresh, own_time or latest))
            sent.known += len(chunk) - len(messages)
            if messages:
                yield messages

    def _chunks(self, items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
        chunk: list[T] = []
        total = 0
        for item in items:
            self.on_progress()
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


def _source(transcript: Transcript) -> dict[str, Any]:
    return {"source": transcript.source, "source_id": transcript.source_id[:ID_LENGTH]}


def _origin(transcript: Transcript) -> dict[str, Any]:
    parent = transcript.details.forked_from
    return _source(transcript) | {"forked_from": parent and parent[:ID_LENGTH]}


def _title(details: Details) -> str | None:
    """None if it only quotes a known first message, which the user may have deleted."""
    title = " ".join((details.title or "")[:DETAIL_LENGTH].split())
    return None if details.known_opening.startswith(title.rstrip("…. ")) else title


def _details(details: Details) -> dict[str, Any]:
    return {
        "transcript": {
            "title": _title(details),
            "folder": details.folder and details.folder[:DETAIL_LENGTH],
            "status": "archived" if details.archived else "active",
            "created_at": details.started and details.started.isoformat(),
            "has_versions": details.has_versions,
        }
    }


def _in_file_terms(error: InvalidParams, offset: int) -> Exception:
    """The daemon names a place in the chunk, which the user has never seen."""
    faulty: str = error.data.get("field", "")
    _, index, *inside = [*faulty.split("."), ""]
    if not index.isdigit():
        return error
    problem = error.message.removeprefix(f"{faulty}: ")
    if "message_number" not in error.data:
        problem += f", in message {offset + int(index) + 1}"
    place = ".".join(filter(None, inside))
    return Unreadable(f"{place}: {problem}" if place else problem)
