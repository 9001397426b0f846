"""Messages. Once stored, one never changes."""

from typing import Annotated, Literal

from pydantic import Field

from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Fields, Masked, Page, Paged, Params, Row, timestamp
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.credentials import masked
from cairnd.workbench.events import announce
from cairnd.workbench.fields import MessageText
from cairnd.workbench.history import deleted
from cairnd.workbench.history.attachments import Attachment, send_with
from cairnd.workbench.history.conversations import Conversation
from cairnd.workbench.paging import page_by_time
from cairnd.workbench.providers import Provider
from cairnd.workbench.search.word_parts import word_parts

methods = Methods()

Role = Literal["user", "assistant"]
ModelName = Annotated[str, Field(max_length=200)]
Rewound = Annotated[bool, Field(description="The user took it back in their agent.")]


class Message(Row):
    table = "visible_messages"
    noun = "message"

    id: int
    conversation_id: int
    role: Role
    content: str
    provider_id: int | None
    model_name: str | None
    created_at: str
    attachments: list[Attachment]
    rewound: Rewound

    @classmethod
    def complete(cls, db: Snapshot, row: Fields) -> Fields:
        del row["word_parts"]
        row["rewound"] = bool(db.value("SELECT ? IN rewound_messages", (row["id"],)))
        row["attachments"] = db.all(
            "SELECT * FROM attachments WHERE conversation_id = ? AND message_id = ? ORDER BY id",
            (row["conversation_id"], row["id"]),
        )
        return row


class SavedMessage(Masked, Message):
    pass


class NewMessage(Params):
    conversation_id: int
    role: Role
    content: MessageText
    attachment_ids: Annotated[
        list[int] | None, Field(max_length=1000, description="Drafts of this conversation.")
    ] = None
    provider_id: int | None = None
    model_name: ModelName | None = None


class MessageQuery(Paged):
    conversation_id: int
    newest_first: bool = False
    from_id: Annotated[
        int | None, Field(description="Start at this message, such as a search hit.")
    ] = None


@methods.write("messages.append")
def append_message(tx: Transaction, params: NewMessage) -> SavedMessage:
    """Add a message, with credentials masked, and link its attachments in the same transaction."""
    conversation_id = Conversation.load(tx, params.conversation_id).id
    if params.provider_id is not None:
        Provider.load(tx, params.provider_id)
    values, redactions = masked(params.model_dump(exclude={"attachment_ids"}))
    # A clock that was set back must not put a reply before its question.
    latest = tx.value(
        "SELECT max(created_at) FROM messages WHERE conversation_id = ?", (conversation_id,)
    )
    message_id = tx.insert(
        "messages",
        **values,
        word_parts=word_parts(values["content"]),
        created_at=max(timestamp(), latest or ""),
    )
    for attachment_id in dict.fromkeys(params.attachment_ids or []):
        send_with(tx, attachment_id, conversation_id, message_id)
    announce(tx, "messages", "created", message_id, conversation_id=conversation_id)
    return SavedMessage.load(tx, message_id, redactions=redactions)


@methods.read("messages.get")
def get_message(db: Snapshot, params: ById) -> Message:
    """Read one message."""
    return Message.load(db, params.id)


@methods.read("messages.list")
def list_messages(db: Snapshot, params: MessageQuery) -> Page[Message]:
    """List a conversation's messages by `created_at`, then id. A page holds about 8 MiB at most."""
    Conversation.load(db, params.conversation_id)
    if params.from_id is not None and params.cursor is None:
        first = Message.load(db, params.from_id)
        neighbour = first.id + (1 if params.newest_first else -1)
        params = params.model_copy(update={"cursor": f"{first.created_at}|{neighbour}"})
    filters = {"conversation_id = ?": params.conversation_id}
    return page_by_time(db, params, Message, filters, "created_at", params.newest_first)


@methods.write("messages.delete")
def delete_message(tx: Transaction, params: ById) -> Deleted:
    """Delete one message with its attachments, its copies in forks and a title that quotes it."""
    deleted.delete_message(tx, Message.load(tx, params.id).id)
    return Deleted()
