"""The export document. Nexora's is read by the same models: its ids are simply left out."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cairnd.feature.models import faults_in
from cairnd.rpc.errors import InvalidParams
from cairnd.workbench.fields import Count, FilePath, MessageText, Name, Time, Title
from cairnd.workbench.history.conversations import ConversationStatus
from cairnd.workbench.history.messages import ModelName, Rewound, Role


class DocumentPart(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class ExportedAttachment(DocumentPart):
    file_name: FilePath
    file_path: FilePath
    size: Count | None = None
    mime_type: Name | None = None


class ExportedMessage(DocumentPart):
    role: Role
    content: MessageText
    provider: Annotated[Name | None, Field(description="The provider's name.")] = None
    model_name: ModelName | None = None
    created_at: Time
    attachments: list[ExportedAttachment] = Field(default_factory=list, max_length=1000)
    rewound: Rewound = False


class ExportedConversation(DocumentPart):
    title: Title
    status: ConversationStatus = "active"
    workspace_root: FilePath | None = None
    created_at: Time | None = None
    updated_at: Time | None = None


class DocumentHead(DocumentPart):
    format: Literal["cairn-conversation", "nexora-conversation"]
    version: Literal[1]
    conversation: ExportedConversation
    draft_attachments: list[ExportedAttachment] = []


class ConversationDocument(DocumentHead):
    messages: list[ExportedMessage]


class IncomingMessage(ExportedMessage):
    """A transcript's messages also have the id that their source gave them."""

    source_id: Title | None = None


def read_head(document: dict[str, Any], field: str) -> DocumentHead:
    try:
        return DocumentHead.model_validate(document)
    except ValidationError as error:
        place, problem = faults_in(error)[0]
        if place == "version" and isinstance(document.get("version"), int):
            problem = "this Cairn reads only version 1; upgrade it"
        raise InvalidParams(f"{field}.{place}", f"{problem}; nothing was imported") from None


def read_messages(entries: Sequence[Any], field: str, before: int) -> list[IncomingMessage]:
    """`before` is how many messages of the conversation came in earlier chunks."""
    messages = []
    for index, entry in enumerate(entries):
        try:
            messages.append(IncomingMessage.model_validate(entry))
        except ValidationError as error:
            place, problem = faults_in(error)[0]
            number = before + index + 1
            own_id = entry.get("id") if isinstance(entry, dict) else None
            also = f" (id {own_id})" if isinstance(own_id, int) else ""
            raise InvalidParams(
                f"{field}.{index}.{place}".rstrip("."),
                f"{problem}, in message {number}{also}; nothing was imported",
                message_number=number,
            ) from None
    return messages
