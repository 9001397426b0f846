"""Conversations."""

from typing import Annotated, Literal

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Masked, Page, Paged, Params, Row
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.workbench.deletion import delete_in_slices, withdraw_approvals
from cairnd.workbench.events import announce
from cairnd.workbench.fields import TITLE_LENGTH, FilePath, Scope, ScopeFilter, Title, UpdateParams
from cairnd.workbench.paging import page_by_time
from cairnd.workbench.search.word_parts import word_parts

methods = Methods()

ConversationStatus = Literal["active", "archived"]


class Conversation(Row):
    table = "visible_conversations"
    noun = "conversation"

    id: int
    title: str
    status: ConversationStatus
    workspace_root: Annotated[str | None, Field(description="Its project; null if unscoped.")]
    source: Annotated[str | None, Field(description="The tool that it was imported from.")]
    source_id: str | None
    created_at: str
    updated_at: str


class SavedConversation(Masked, Conversation):
    pass


class NewConversation(Params):
    title: Title
    workspace_root: Scope = None
    root: Annotated[FilePath | None, Field(description="The same as `workspace_root`.")] = None


class ConversationChanges(UpdateParams):
    clearable = ("workspace_root",)

    title: Title | None = None
    status: ConversationStatus | None = None
    workspace_root: Scope = None


class ConversationQuery(Paged):
    root: ScopeFilter = None
    status: ConversationStatus | None = None
    source: str | None = None
    worked_in: Annotated[
        bool, Field(description="With `root`, also those that began elsewhere and worked there.")
    ] = False


@methods.write("conversations.create")
def create_conversation(tx: Transaction, params: NewConversation) -> SavedConversation:
    """Start a conversation."""
    if params.root and params.workspace_root:
        raise InvalidParams("root", "give either it or `workspace_root`")
    project = project_or_folder(params.root) or project_or_folder(
        params.workspace_root, "workspace_root"
    )
    title, redactions = masked_title(params.title)
    conversation_id = tx.insert(
        "conversations", title=title, word_parts=word_parts(title), workspace_root=project
    )
    announce(tx, "conversations", "created", conversation_id)
    return SavedConversation.load(tx, conversation_id, redactions=redactions)


@methods.read("conversations.get")
def get_conversation(db: Snapshot, params: ById) -> Conversation:
    """Read one conversation, without its messages."""
    return Conversation.load(db, params.id)


@methods.read("conversations.list")
def list_conversations(db: Snapshot, params: ConversationQuery) -> Page[Conversation]:
    """List conversations, the most recently updated first."""
    filters = {
        worked_in("visible_conversations")
        if params.worked_in
        else "workspace_root = ?": project_or_folder(params.root),
        "status = ?": params.status,
        "+source = ?": params.source,
    }
    return page_by_time(db, params, Conversation, filters, "updated_at", newest_first=True)


@methods.write("conversations.update")
def update_conversation(tx: Transaction, params: ConversationChanges) -> SavedConversation:
    """Rename, archive, restore or re-scope a conversation."""
    Conversation.load(tx, params.id)
    changes = params.changes()
    redactions = retitle(tx, params.id, changes.pop("title")) if params.title else 0
    if params.workspace_root:
        changes["workspace_root"] = project_or_folder(params.workspace_root, "workspace_root")
    tx.update("conversations", params.id, **changes)
    announce(tx, "conversations", "updated", params.id)
    return SavedConversation.load(tx, params.id, redactions=redactions)


@methods.action("conversations.delete", writes=True)
async def delete_conversation(call: Call, params: ById) -> Deleted:
    """Delete a conversation with its messages, attachments, runs and tasks.

    `db.compact` then clears their text from the database's files.
    """

    def release(tx: Transaction) -> None:
        Conversation.load(tx, params.id)
        note_deleted(tx, params.id, [""])
        # Its transcript can be imported anew while the slices are still running.
        tx.update("conversations", params.id, source=None, source_id=None)
        withdraw_approvals(tx, "conversation_id", params.id)

    await delete_in_slices(call.daemon, "conversation", params.id, release)
    return Deleted()


def worked_in(conversation: str) -> str:
    """SQL that is true of a conversation that began or worked in the project `?`."""
    return f"""? IN (SELECT {conversation}.workspace_root UNION ALL SELECT project
                    FROM agent_runs INDEXED BY agent_runs_imported
                    WHERE conversation_id = {conversation}.id AND is_imported)"""


def note_deleted(tx: Transaction, conversation_id: int | None, parts: list[str | None]) -> None:
    """Keep following from importing these messages or steps again; "" is the whole conversation."""
    tx.executemany(
        "INSERT OR IGNORE INTO deleted_imports"
        " SELECT source, source_id, ? FROM conversations WHERE id = ? AND source IS NOT NULL",
        [(part, conversation_id) for part in parts if part is not None],
    )
    tx.executemany(
        "INSERT OR IGNORE INTO deleted_imports VALUES ('', '', ?)",
        [(part,) for part in parts if part],
    )


def masked_title(title: str) -> tuple[str, int]:
    """Cut after masking: a credential that is cut first would no longer be recognised."""
    title, redactions = mask(title)
    return title[:TITLE_LENGTH], redactions


def retitle(tx: Transaction, conversation_id: int, title: str) -> int:
    """Return the count of redactions."""
    title, redactions = masked_title(title)
    tx.update("conversations", conversation_id, title=title)
    tx.update("conversations", conversation_id, word_parts=word_parts(title))
    return redactions
