"""Importing a conversation: a whole document in one call, or anything larger in chunks."""

import os
from functools import partial
from typing import Annotated, Any, Self

import anyio.to_thread
from pydantic import Field, model_validator

from cairnd.feature.call import Call
from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Params, Result
from cairnd.rpc.errors import Conflict, InvalidParams, RpcError
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.errors import StorageError
from cairnd.workbench.fields import Count, Name, Note, Time, Title
from cairnd.workbench.history import deleted, staging, versions
from cairnd.workbench.history.conversations import Conversation, ConversationStatus
from cairnd.workbench.history.documents import DocumentHead, read_head, read_messages
from cairnd.workbench.history.staging import Slice, StagedImport, sliced

methods = Methods()

Messages = Annotated[
    list[Any], Field(description="As in an export; a transcript's also have a `source_id`.")
]
Offset = Annotated[Count, Field(description="How many of its messages precede these.")]
Head = Annotated[
    dict[str, Any] | None, Field(description="An export document without its `messages`.")
]


class ImportedConversation(Conversation):
    call_fields = ("redactions", "is_new", "messages_added")

    redactions: int
    is_new: bool
    messages_added: int


class OpenImport(Result):
    id: int
    received: Annotated[int, Field(description="Messages sent so far.")]


class KnownMessages(Result):
    conversation_id: Annotated[int | None, Field(description="Null if it was never imported.")]
    known: list[str]


class ImportPreview(Result):
    redactions: int


class WholeDocument(Params):
    document: Annotated[dict[str, Any], Field(description="A Cairn or Nexora export.")]


class ImportSource(Params):
    source: Annotated[Name | None, Field(description="The tool that wrote a transcript.")] = None
    source_id: Annotated[Title | None, Field(description="Its id for the conversation.")] = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.source is None) != (self.source_id is None):
            raise ValueError("give both `source` and `source_id`, or neither")
        return self


class ImportChunk(ById):
    offset: Offset
    messages: Messages


class TranscriptDetails(Params):
    title: Annotated[Note | None, Field(description="By default, the first words.")] = None
    status: ConversationStatus = "active"
    folder: Annotated[Note | None, Field(description="Where the agent worked.")] = None
    created_at: Time | None = None
    has_versions: Annotated[
        bool, Field(description="A message `ID#v:VERSION` replaces the earlier ones of its `ID`.")
    ] = False


class ImportEnd(ById):
    document: Head = None
    transcript: TranscriptDetails | None = None


class KnownQuery(Params):
    source: Name
    source_id: Title
    message_source_ids: Annotated[list[Title], Field(max_length=10_000)]
    keep_deleted: Annotated[bool, Field(description="What the user deleted is known.")] = False
    forked_from: Annotated[Title | None, Field(description="Its parent's `source_id`.")] = None


class PreviewQuery(Params):
    messages: Messages
    offset: Offset = 0
    document: Head = None


@methods.action("conversations.import", writes=True)
async def import_conversation(call: Call, params: WholeDocument) -> ImportedConversation:
    """Import an export as a new conversation: all of it or, naming the faulty message, nothing."""
    head = read_head(params.document, "document")
    entries = params.document.get("messages")
    if not isinstance(entries, list):
        raise InvalidParams("document.messages", "must be a list; nothing was imported")
    slices = await anyio.to_thread.run_sync(prepared, entries, "document.messages", 0)
    import_id = await call.daemon.database.write(lambda tx: staging.begin(tx, None, None))
    try:
        await _store(call.daemon, import_id, slices)
        return await call.commit(lambda tx: commit(tx, import_id, head))
    except (RpcError, StorageError):
        await staging.discard(call.daemon, import_id)
        raise


@methods.action("imports.begin", writes=True)
async def begin_import(call: Call, params: ImportSource) -> OpenImport:
    """Open an import of one conversation, invisible until `imports.commit`.

    With a `source` that was imported before, it adds to that conversation, and replaces an
    import of it that is still open. An import that gets no chunk for an hour is discarded.
    """
    source = (params.source, params.source_id)
    for earlier in await call.daemon.database.read(lambda db: staging.open_import_of(db, *source)):
        await staging.discard(call.daemon, earlier)
    return await call.commit(lambda tx: OpenImport(id=staging.begin(tx, *source), received=0))


@methods.action("imports.append", writes=True)
async def append_to_import(call: Call, params: ImportChunk) -> OpenImport:
    """Stage the next messages. A known `source_id` is passed over. A fault aborts the import.

    Messages that were received already are passed over too, so a chunk can be sent again.
    """
    staged = await call.daemon.database.read(partial(StagedImport.load, import_id=params.id))
    if params.offset > staged.received:
        raise Conflict(
            f"import {params.id} has received {staged.received} messages; send the next ones",
            received=staged.received,
        )
    entries = params.messages[staged.received - params.offset :]
    try:
        slices = await anyio.to_thread.run_sync(prepared, entries, "messages", staged.received)
        await _store(call.daemon, params.id, slices)
    except (RpcError, StorageError):
        await staging.discard(call.daemon, params.id)
        raise
    return OpenImport(id=params.id, received=staged.received + len(entries))


@methods.write("imports.commit")
def commit_import(tx: Transaction, params: ImportEnd) -> ImportedConversation:
    """Make an import visible, all at once. Give `document` for an export, else `transcript`."""
    if params.document is None:
        return commit(tx, params.id, params.transcript or TranscriptDetails())
    if not StagedImport.load(tx, params.id).is_new:
        raise Conflict("an export is always a new conversation; begin without a `source`")
    return commit(tx, params.id, read_head(params.document, "document"))


@methods.action("imports.abort", writes=True)
async def abort_import(call: Call, params: ById) -> Deleted:
    """Discard what an import has staged. It does nothing to one that is no longer open."""
    await staging.discard(call.daemon, params.id)
    return Deleted()


@methods.read("imports.known")
def find_known(db: Snapshot, params: KnownQuery) -> KnownMessages:
    """Say which of a transcript's messages are stored already, so that they need not be sent."""
    conversation_id = db.value(
        "SELECT id FROM visible_conversations WHERE source = ? AND source_id = ?",
        (params.source, params.source_id),
    )
    known = staging.stored_ids(db, "visible_messages", conversation_id, params.message_source_ids)
    source = (params.source, params.source_id)
    if params.keep_deleted:
        known += deleted.among(db, *source, params.message_source_ids, params.forked_from)
    if conversation_id is not None:
        known += versions.unwanted(db, source, params.message_source_ids, params.keep_deleted)
    return KnownMessages(conversation_id=conversation_id, known=known)


@methods.read("imports.preview")
def preview_import(_db: Snapshot, params: PreviewQuery) -> ImportPreview:
    """Validate a chunk as an import would and count its credentials, storing nothing."""
    if params.document is not None:
        read_head(params.document, "document")
    slices = prepared(params.messages, "messages", params.offset)
    return ImportPreview(redactions=sum(one["redactions"] for piece in slices for one in piece))


def prepared(entries: list[Any], field: str, before: int) -> list[Slice]:
    return list(sliced(read_messages(entries, field, before)))


async def _store(daemon: Daemon, import_id: int, slices: list[Slice]) -> None:
    for piece in slices:
        await daemon.database.write(
            partial(staging.store, import_id=import_id, piece=piece), "bulk"
        )


def commit(
    tx: Transaction, import_id: int, end: DocumentHead | TranscriptDetails
) -> ImportedConversation:
    staged = StagedImport.load(tx, import_id)
    replaced = 0
    if isinstance(end, DocumentHead):
        details, drafts = end.conversation.model_dump(), end.draft_attachments
    else:
        if end.has_versions:
            replaced = versions.replace_earlier(tx, staged)
        title = " ".join((end.title or "").split())
        # A transcript may come from another machine, even from Windows.
        is_local = end.folder and os.path.isabs(end.folder)
        project = project_or_folder(end.folder) if is_local else None
        details, drafts = end.model_dump() | {"title": title, "workspace_root": project}, []
    return ImportedConversation.load(
        tx,
        staged.conversation_id,
        redactions=staging.commit(tx, staged, details, drafts),
        is_new=bool(staged.is_new),
        messages_added=staged.added - replaced,
    )
