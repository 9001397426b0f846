"""The slices and transactions of an import. Its rows stay invisible until the last commits."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cairnd.feature.daemon import Daemon
from cairnd.feature.models import timestamp
from cairnd.rpc.errors import Conflict, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench import deletion
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import announce
from cairnd.workbench.fields import seconds_from_now
from cairnd.workbench.history import titles
from cairnd.workbench.history.conversations import retitle
from cairnd.workbench.history.documents import ExportedAttachment, IncomingMessage
from cairnd.workbench.search.word_parts import word_parts

SLICE_MESSAGES = 250
SLICE_CHARACTERS = 256 << 10
ABANDONED_AFTER_SECONDS = 3600

# Messages that are masked and ready for one short transaction.
Slice = list[dict[str, Any]]

_FREE_TEXT = ("content", "provider", "model_name")
_COLUMNS = ("role", "content", "word_parts", "model_name", "created_at", "source_id")


def sliced(messages: Sequence[IncomingMessage]) -> Iterator[Slice]:
    """Mask the messages and cut them into slices. It is too slow for the writer's thread."""
    ready: Slice = []
    characters = 0
    for message in messages:
        if ready and len(message.content) >= SLICE_CHARACTERS:
            yield ready
            ready, characters = [], 0
        text, redactions = masked({name: getattr(message, name) for name in _FREE_TEXT})
        row = vars(message) | text
        if message.attachments:
            row["attachments"], in_attachments = masked_attachments(message.attachments)
            redactions += in_attachments
        row["redactions"] = redactions
        row["word_parts"] = word_parts(row["content"])
        ready.append(row)
        characters += len(message.content) + len(row["word_parts"]) + 200 * len(message.attachments)
        if len(ready) >= SLICE_MESSAGES or characters >= SLICE_CHARACTERS:
            yield ready
            ready, characters = [], 0
    if ready:
        yield ready


def masked_attachments(
    attachments: Sequence[ExportedAttachment],
) -> tuple[list[dict[str, Any]], int]:
    pairs = [masked(attachment.model_dump()) for attachment in attachments]
    return [values for values, _ in pairs], sum(count for _, count in pairs)


@dataclass(frozen=True)
class StagedImport:
    id: int
    conversation_id: int
    is_new: bool
    after_message_id: int
    received: int
    added: int
    redactions: int
    new_provider_ids: str
    touched_at: str

    @classmethod
    def load(cls, db: Snapshot, import_id: int) -> "StagedImport":
        row = db.one(
            """SELECT * FROM staged_imports WHERE id = ? AND NOT EXISTS (
                SELECT 1 FROM pending_deletions
                WHERE (kind, row_id) IN (VALUES ('import', id), ('conversation', conversation_id)))
            """,
            (import_id,),
        )
        if row is None:
            raise NotFound(
                f"import {import_id} is not open: it was committed, aborted, replaced by another"
                " import of the same transcript, or left for an hour; begin again"
            )
        return cls(**row)


def open_import_of(db: Snapshot, source: str | None, source_id: str | None) -> list[int]:
    return db.column(
        """SELECT staged.id FROM staged_imports AS staged JOIN conversations AS conversation
           ON conversation.id = conversation_id WHERE source = ? AND source_id = ?""",
        (source, source_id),
    )


def begin(tx: Transaction, source: str | None, source_id: str | None) -> int:
    if open_import_of(tx, source, source_id):
        raise Conflict("another client has just begun to import this transcript")
    known = tx.value(
        "SELECT id FROM conversations WHERE source = ? AND source_id = ?", (source, source_id)
    )
    conversation_id = known or tx.insert(
        "conversations", title=titles.UNTITLED, source=source, source_id=source_id
    )
    return tx.insert(
        "staged_imports",
        conversation_id=conversation_id,
        is_new=known is None,
        after_message_id=tx.value("SELECT ifnull(max(id), 0) FROM messages"),
    )


def store(tx: Transaction, import_id: int, piece: Slice) -> None:
    staged = StagedImport.load(tx, import_id)
    fresh = _not_yet_stored(tx, staged.conversation_id, piece)
    if not staged.is_new:
        fresh = [one for one in fresh if not _starts_stored_reply(tx, staged.conversation_id, one)]
    providers = _provider_ids(tx, staged, {one["provider"] for one in fresh} - {None})
    owner = {"conversation_id": staged.conversation_id, "import_id": staged.id}
    rows = [
        {name: one[name] for name in _COLUMNS}
        | owner
        | {"provider_id": providers.get(one["provider"])}
        for one in fresh
    ]
    message_ids = tx.insert_all("messages", rows)
    for message_id, message in zip(message_ids, fresh, strict=True):
        if message["attachments"]:
            _attach(tx, staged, message_id, message["attachments"])
        if message["rewound"]:
            tx.insert("rewound_messages", id=message_id)
    tx.update(
        "staged_imports",
        import_id,
        received=staged.received + len(piece),
        added=staged.added + len(fresh),
        redactions=staged.redactions + sum(message["redactions"] for message in fresh),
        touched_at=timestamp(),
    )


def commit(
    tx: Transaction,
    staged: StagedImport,
    details: dict[str, Any],
    drafts: Sequence[ExportedAttachment],
) -> int:
    """Make the import visible and return its count of redactions.

    `details` are the conversation's columns. One that existed before keeps its own.
    """
    conversation_id = staged.conversation_id
    attachments, redactions = masked_attachments(drafts)
    _attach(tx, staged, None, attachments)
    first, last = tx.execute(
        "SELECT (SELECT min(created_at) FROM messages WHERE conversation_id = ?1),"
        " (SELECT max(created_at) FROM messages WHERE conversation_id = ?1)",
        (conversation_id,),
    ).fetchone()
    if staged.is_new:
        title = details["title"] or titles.opening(tx, conversation_id)
        redactions += retitle(tx, conversation_id, title)
        created_at = details["created_at"] or first or timestamp()
        tx.update(
            "conversations",
            conversation_id,
            status=details["status"],
            workspace_root=details["workspace_root"],
            created_at=created_at,
            updated_at=details.get("updated_at") or max(created_at, last or ""),
        )
    elif staged.added:
        tx.execute(
            "UPDATE conversations SET updated_at = max(updated_at, ?) WHERE id = ?",
            (last, conversation_id),
        )
        titles.drop_quote(tx, conversation_id, titles.UNTITLED)  # It has first words again.
    tx.execute("DELETE FROM staged_imports WHERE id = ?", (staged.id,))
    announce(tx, "conversations", "created" if staged.is_new else "updated", conversation_id)
    for provider_id in json.loads(staged.new_provider_ids):
        announce(tx, "providers", "created", provider_id)
    return staged.redactions + redactions


async def discard(daemon: Daemon, import_id: int) -> None:
    """Remove all that an import has staged. One that is no longer open is left as it is."""

    def close(tx: Transaction) -> tuple[deletion.Kind, int, str] | None:
        staged = tx.one("SELECT * FROM staged_imports WHERE id = ?", (import_id,))
        if staged is None:
            return None
        kind: deletion.Kind = "conversation" if staged["is_new"] else "import"
        row_id = staged["conversation_id"] if staged["is_new"] else import_id
        deletion.schedule(tx, kind, row_id)
        return kind, row_id, staged["new_provider_ids"]

    if closed := await daemon.database.write(close):
        kind, row_id, provider_ids = closed
        await deletion.finish(daemon, kind, row_id)
        await daemon.database.write(lambda tx: _drop_unused_providers(tx, provider_ids))


async def discard_abandoned(daemon: Daemon) -> None:
    stale = "SELECT id FROM staged_imports WHERE touched_at < ?"
    since = seconds_from_now(-ABANDONED_AFTER_SECONDS)
    for import_id in await daemon.database.read(lambda db: db.column(stale, (since,))):
        await discard(daemon, import_id)


def stored_ids(db: Snapshot, table: str, conversation_id: int, source_ids: list[str]) -> list[str]:
    return db.column(
        f"SELECT source_id FROM {table}"
        " WHERE conversation_id = ? AND source_id IN (SELECT value FROM json_each(?))",
        (conversation_id, json.dumps(source_ids)),
    )


def _starts_stored_reply(db: Snapshot, conversation_id: int, message: dict[str, Any]) -> bool:
    """A reply is stored under the id of its last part, which a shorter copy of the file lacks."""
    if message["source_id"] is None or message["role"] != "assistant":
        return False
    sql = """SELECT 1 FROM visible_messages WHERE conversation_id = ?1 AND created_at = ?2
             AND role = 'assistant' AND substr(content, 1, length(?3)) = ?3 LIMIT 1"""
    return bool(
        db.value(sql, (conversation_id, message["created_at"], message["content"] + "\n\n"))
    )


def _not_yet_stored(
    db: Snapshot, conversation_id: int, messages: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    seen = set(stored_ids(db, "messages", conversation_id, [one["source_id"] for one in messages]))
    fresh = []
    for message in messages:
        if message["source_id"] is None or message["source_id"] not in seen:
            seen.add(message["source_id"])
            fresh.append(message)
    return fresh


def _provider_ids(tx: Transaction, staged: StagedImport, names: set[str]) -> dict[str, int]:
    """A provider that this database lacks is added, so that the messages lose nothing."""
    ids = {}
    added = json.loads(staged.new_provider_ids)
    for name in sorted(names):
        ids[name] = tx.value("SELECT id FROM providers WHERE name = ?", (name,))
        if ids[name] is None:
            ids[name] = tx.insert("providers", name=name, display_name=name)
            added.append(ids[name])
            tx.update("staged_imports", staged.id, new_provider_ids=json.dumps(added))
    return ids


def _drop_unused_providers(tx: Transaction, provider_ids: str) -> None:
    tx.execute(
        "DELETE FROM providers WHERE id IN (SELECT value FROM json_each(?))"
        " AND NOT EXISTS (SELECT 1 FROM messages WHERE provider_id = providers.id)",
        (provider_ids,),
    )


def _attach(
    tx: Transaction, staged: StagedImport, message_id: int | None, attachments: list[dict[str, Any]]
) -> None:
    owner = {"conversation_id": staged.conversation_id, "message_id": message_id}
    for attachment in attachments:
        tx.insert("attachments", **owner, **attachment)
