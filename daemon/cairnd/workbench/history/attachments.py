"""Attachments: references to files, drafts until a message is sent with them."""

import os
from typing import Annotated

from pydantic import Field

from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Masked, Page, Paged, Params, Row
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import Change, announce
from cairnd.workbench.fields import Count, FilePath, Name, UpdateParams
from cairnd.workbench.history.conversations import Conversation
from cairnd.workbench.paging import page_by_id

methods = Methods()


class Attachment(Row):
    table = "attachments"
    noun = "attachment"

    id: int
    conversation_id: int
    message_id: Annotated[int | None, Field(description="Null while it is a draft.")]
    file_name: str
    file_path: str
    size: int | None
    mime_type: str | None


class SavedAttachment(Masked, Attachment):
    pass


class NewAttachment(Params):
    conversation_id: int
    file_path: Annotated[FilePath, Field(description="Cairn never opens the file.")]
    file_name: Annotated[FilePath | None, Field(description="By default, the path's end.")] = None
    size: Count | None = None
    mime_type: Name | None = None


class AttachmentChanges(UpdateParams):
    clearable = ("size", "mime_type")

    file_path: FilePath | None = None
    file_name: FilePath | None = None
    size: Count | None = None
    mime_type: Name | None = None


class AttachmentQuery(Paged):
    conversation_id: int
    message_id: int | None = None
    draft: Annotated[bool | None, Field(description="Only drafts, or only sent ones.")] = None


@methods.write("attachments.create")
def create_attachment(tx: Transaction, params: NewAttachment) -> SavedAttachment:
    """Add a draft attachment, to be named in the `attachment_ids` of `messages.append`."""
    Conversation.load(tx, params.conversation_id)
    name = params.file_name or os.path.basename(params.file_path) or params.file_path
    values, redactions = masked(params.model_dump() | {"file_name": name})
    attachment = SavedAttachment.load(tx, tx.insert("attachments", **values), redactions=redactions)
    _announce(tx, attachment, "created")
    return attachment


@methods.read("attachments.get")
def get_attachment(db: Snapshot, params: ById) -> Attachment:
    """Read one attachment."""
    return Attachment.load(db, params.id)


@methods.read("attachments.list")
def list_attachments(db: Snapshot, params: AttachmentQuery) -> Page[Attachment]:
    """List a conversation's attachments, oldest first."""
    Conversation.load(db, params.conversation_id)
    is_visible = "EXISTS (SELECT 1 FROM visible_messages WHERE id = message_id)"
    filters = {
        "conversation_id = ?": params.conversation_id,
        "message_id = ?": params.message_id,
        "message_id IS NULL": params.draft is True,
        "message_id IS NOT NULL": params.draft is False,
        f"(message_id IS NULL OR {is_visible})": True,
    }
    return page_by_id(db, params, Attachment, filters)


@methods.write("attachments.update")
def update_attachment(tx: Transaction, params: AttachmentChanges) -> SavedAttachment:
    """Change a draft. A sent attachment stays as it is."""
    _announce(tx, _draft(tx, params.id), "updated")
    values, redactions = masked(params.changes())
    tx.update("attachments", params.id, **values)
    return SavedAttachment.load(tx, params.id, redactions=redactions)


@methods.write("attachments.delete")
def delete_attachment(tx: Transaction, params: ById) -> Deleted:
    """Remove a draft. A sent attachment goes only with its message."""
    draft = _draft(tx, params.id)
    tx.execute("DELETE FROM attachments WHERE id = ?", (params.id,))
    _announce(tx, draft, "deleted")
    return Deleted()


def send_with(tx: Transaction, attachment_id: int, conversation_id: int, message_id: int) -> None:
    draft = _draft(tx, attachment_id)
    if draft.conversation_id != conversation_id:
        raise Conflict(f"attachment {draft.id} belongs to conversation {draft.conversation_id}")
    tx.update("attachments", draft.id, message_id=message_id)
    _announce(tx, draft, "updated")


def _draft(db: Snapshot, attachment_id: int) -> Attachment:
    attachment = Attachment.load(db, attachment_id)
    if attachment.message_id is not None:
        raise Conflict(
            f"attachment {attachment_id} is no draft: it was sent with message"
            f" {attachment.message_id}"
        )
    return attachment


def _announce(tx: Transaction, attachment: Attachment, change: Change) -> None:
    announce(tx, "attachments", change, attachment.id, conversation_id=attachment.conversation_id)
