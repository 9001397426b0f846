"""Storing many short transcripts in few transactions, as a first follow of a folder needs."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.storage.connection import Transaction
from cairnd.workbench.fields import Name, Title
from cairnd.workbench.history import activity, deleted, exclusions, importing, staging
from cairnd.workbench.history.activity import NewActivity

# A transaction's work is counted in rows. These take about as long as one.
CHARACTERS_PER_ROW = 1000
ROWS_PER_CONVERSATION = 5
SLICE_ROWS = 150

methods = Methods()


class WholeTranscript(Params):
    source: Name
    source_id: Title
    folders: Annotated[list[str | None], Field(description="Everywhere that the agent worked.")]
    messages: Annotated[importing.Messages, Field(max_length=staging.SLICE_MESSAGES)]
    transcript: importing.TranscriptDetails
    activity: NewActivity | None = None


class NewTranscripts(Params):
    transcripts: Annotated[list[WholeTranscript], Field(max_length=1000)]


class StoredTranscript(Result):
    id: Annotated[int, Field(description="The conversation's.")]
    is_new: bool
    messages_added: int
    redactions: int


class StoredTranscripts(Result):
    stored: Annotated[list[bool], Field(description="For each transcript, in order.")]
    items: Annotated[list[StoredTranscript | None], Field(description="The same, with details.")]


@dataclass
class _Prepared:
    whole: WholeTranscript
    slices: list[staging.Slice]
    steps: list[dict[str, Any]]

    @property
    def rows(self) -> int:
        rows = [*self.steps, *(message for piece in self.slices for message in piece)]
        characters = sum(len(row["content"]) for row in rows)
        return ROWS_PER_CONVERSATION + len(rows) + characters // CHARACTERS_PER_ROW


@methods.action("imports.add_new", writes=True)
async def add_new(call: Call, params: NewTranscripts) -> StoredTranscripts:
    """Store short transcripts, each whole or not at all.

    One is passed over if it was ever imported, if it repeats a deleted message, or if
    `imports.admits` refuses any of its folders.
    """
    items: list[StoredTranscript | None] = []
    for group in await anyio.to_thread.run_sync(_grouped, params.transcripts):
        items += await call.daemon.database.write(partial(_store_all, group), "bulk")
    return StoredTranscripts(stored=[one is not None for one in items], items=items)


def _grouped(transcripts: list[WholeTranscript]) -> list[list[_Prepared]]:
    groups: list[list[_Prepared]] = []
    rows = 0
    for whole in transcripts:
        one = _Prepared(
            whole,
            importing.prepared(whole.messages, "messages", 0),
            activity.prepared(whole.activity.steps if whole.activity else []),
        )
        if not groups or rows + one.rows > SLICE_ROWS:
            groups.append([])
            rows = 0
        groups[-1].append(one)
        rows += one.rows
    return groups


def _store_all(group: list[_Prepared], tx: Transaction) -> list[StoredTranscript | None]:
    return [_store(tx, one) for one in group]


def _store(tx: Transaction, one: _Prepared) -> StoredTranscript | None:
    whole, source = one.whole, (one.whole.source, one.whole.source_id)
    for table in ("conversations", "deleted_imports"):
        if tx.value(f"SELECT 1 FROM {table} WHERE source = ? AND source_id = ?", source):
            return None
    ids = [message["source_id"] for piece in one.slices for message in piece]
    if deleted.among(tx, *source, ids, whole.activity.forked_from if whole.activity else None):
        return None
    if any(exclusions.find(exclusions.listed(tx), folder) for folder in whole.folders):
        return None
    import_id = staging.begin(tx, *source)
    for piece in one.slices:
        staging.store(tx, import_id, piece)
    stored = importing.commit(tx, import_id, whole.transcript)
    if whole.activity:
        activity.store(tx, whole.activity, one.steps)
    return StoredTranscript(**stored.model_dump(include=set(StoredTranscript.model_fields)))
