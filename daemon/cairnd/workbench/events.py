"""The workbench's topics. An event says what changed; the subscriber reads the row itself."""

from typing import Literal

from cairnd.feature.declare import Topic
from cairnd.storage.connection import Transaction

Change = Literal["created", "updated", "deleted"]

_SHAPE = "`data` has `change` (`created`, `updated` or `deleted`) and `id`"

TOPICS = [
    Topic("conversations", f"Keyed by conversation. {_SHAPE}. An import is one event."),
    Topic("messages", f"Keyed by conversation. {_SHAPE}, and `conversation_id`."),
    Topic("attachments", f"Drafts, keyed by conversation. {_SHAPE}, and `conversation_id`."),
    Topic("prompts", f"Keyed by prompt. {_SHAPE}."),
    Topic("providers", f"Keyed by provider. {_SHAPE}."),
    Topic("agent_runs", f"Keyed by run; each step updates it. {_SHAPE}, and mostly `status`."),
    Topic("permissions", f"Keyed by rule. {_SHAPE}."),
    Topic("approvals", f"Keyed by approval. {_SHAPE}, and `status`."),
    Topic("tasks", f"Keyed by task; steps and locks update it. {_SHAPE}."),
    Topic("debt", f"Keyed by item. {_SHAPE}. An audit is one event whose `id` is null."),
]


def announce(
    tx: Transaction, topic: str, change: Change, row_id: int | None, **details: object
) -> None:
    """An event that names a `conversation_id` is keyed by it, and any other by its row."""
    key = details.get("conversation_id", row_id)
    data = {"change": change, "id": row_id, **details}
    tx.publish(topic if key is None else f"{topic}:{key}", data)
