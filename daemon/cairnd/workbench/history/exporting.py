"""Exporting a conversation: as a JSON document to import again, or as Markdown to read."""

import json
import re
from typing import Annotated

from pydantic import Field

from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Paged, Result
from cairnd.rpc.errors import Limit
from cairnd.storage.connection import Snapshot
from cairnd.workbench.history.conversations import Conversation
from cairnd.workbench.history.documents import (
    ConversationDocument,
    ExportedConversation,
    ExportedMessage,
)
from cairnd.workbench.history.messages import Message
from cairnd.workbench.paging import page_by_time

# Measured with every non-ASCII character escaped, so any client can send the document back.
DOCUMENT_BYTES = 31 << 20

_MARKUP = re.compile(r"[\\`*_\[\]<>#&]")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)

methods = Methods()


class ExportQuery(Paged):
    id: int
    limit: Annotated[int, Field(ge=1, le=1000, description="Messages in a page.")] = 1000


class ExportPage(Result):
    document: Annotated[ConversationDocument, Field(description="With this page's messages only.")]
    next_cursor: str | None


class MarkdownPage(Result):
    markdown: str
    next_cursor: str | None


@methods.read("conversations.export")
def export_conversation(db: Snapshot, params: ById) -> ConversationDocument:
    """Return the document that `conversations.import` takes.

    One that would not fit in a frame is a `limit` error: use `conversations.export_page`.
    """
    query = ExportQuery(id=params.id)
    messages = []
    size = 0
    while True:
        page = export_page(db, query)
        messages += page.document.messages
        size += len(json.dumps(page.document.model_dump()))
        if size > DOCUMENT_BYTES:
            raise Limit(
                f"conversation {params.id} is too large for one frame; use `cairn export`,"
                " or conversations.export_page"
            )
        if page.next_cursor is None:
            return page.document.model_copy(update={"messages": messages})
        query.cursor = page.next_cursor


@methods.read("conversations.export_page")
def export_page(db: Snapshot, params: ExportQuery) -> ExportPage:
    """Export in pages. The pages' `messages`, joined, make the whole document."""
    conversation = Conversation.load(db, params.id)
    page = page_by_time(
        db, params, Message, {"conversation_id = ?": params.id}, "created_at", newest_first=False
    )
    providers = dict(db.execute("SELECT id, name FROM providers").fetchall())
    drafts = db.all(
        "SELECT * FROM attachments WHERE conversation_id = ? AND message_id IS NULL ORDER BY id",
        (params.id,),
    )
    document = ConversationDocument.model_validate(
        {
            "format": "cairn-conversation",
            "version": 1,
            "conversation": conversation.model_dump(),
            "draft_attachments": drafts,
            "messages": [
                message.model_dump() | {"provider": providers.get(message.provider_id)}
                for message in page.items
            ],
        }
    )
    return ExportPage(document=document, next_cursor=page.next_cursor)


@methods.read("conversations.export_markdown")
def export_markdown(db: Snapshot, params: ExportQuery) -> MarkdownPage:
    """Export as Markdown, for reading. The pages, joined, make the whole text."""
    page = export_page(db, params)
    heading = _markdown_heading(page.document.conversation) if params.cursor is None else ""
    sections = "".join(map(_markdown_section, page.document.messages))
    return MarkdownPage(markdown=heading + sections, next_cursor=page.next_cursor)


def _markdown_heading(conversation: ExportedConversation) -> str:
    facts = [f"Started: {conversation.created_at}", f"Status: {conversation.status}"]
    if conversation.workspace_root:
        facts.append(f"Project: {_literal(conversation.workspace_root)}")
    return f"# {_literal(conversation.title)}\n\n" + "".join(f"- {fact}\n" for fact in facts)


def _markdown_section(message: ExportedMessage) -> str:
    origin = ", ".join(_literal(name) for name in (message.provider, message.model_name) if name)
    speaker = message.role.capitalize() + (f" ({origin})" if origin else "")
    mark = ", rewound" if message.rewound else ""
    attached = "".join(
        f"\nAttached: {_literal(one.file_name)} ({_literal(one.file_path)})\n"
        for one in message.attachments
    )
    body = _with_fences_closed(message.content.rstrip())
    return f"\n## {speaker}, {message.created_at}{mark}\n\n{body}\n{attached}"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _with_fences_closed(text: str) -> str:
    """A reply that was cut off inside a code block would swallow every message after it."""
    opening = ""
    for fence, rest in _FENCE.findall(text):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not rest.strip():
            opening = ""
    return f"{text}\n{opening}" if opening else text
