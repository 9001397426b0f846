"""Where the workbench keeps masked text. What is used again, such as a prompt, is never masked."""

import os
from typing import Any

from cairnd.feature.declare import MaskedTable
from cairnd.storage.connection import Snapshot
from cairnd.text.secrets import MASK
from cairnd.workbench.fields import TITLE_LENGTH
from cairnd.workbench.history.titles import opening
from cairnd.workbench.search.word_parts import word_parts


def _of_title(db: Snapshot, old: dict[str, Any], new: dict[str, str]) -> dict[str, str]:
    title = (old | new)["title"][:TITLE_LENGTH]  # The mask may be longer than the secret.
    if old["title"].endswith("…"):
        # A title of first words may end inside a secret, which only the message shows to be one.
        words = opening(db, old["id"])
        shared = os.path.commonprefix([old["title"], words])  # noqa: RUF071 - They are no paths.
        rest = words.removeprefix(shared).removesuffix("…")
        if rest and MASK.startswith(rest[: len(MASK)]):
            title = words
    return {"title": title, "word_parts": word_parts(title)} if title != old["title"] else {}


def _of_content(_db: Snapshot, old: dict[str, Any], new: dict[str, str]) -> dict[str, str]:
    return {"word_parts": word_parts(new["content"])} if "content" in new else {}


MASKED_TABLES = (
    MaskedTable("messages", ["content"], _of_content),
    MaskedTable("conversations", ["title"], _of_title),
    MaskedTable("attachments", ["file_name", "file_path"]),
    MaskedTable("activity", ["content", "edited"], _of_content),
    MaskedTable("agent_steps", ["group_key", "arguments", "observation"]),
    MaskedTable("agent_runs", ["error", "final_content"]),
    MaskedTable("approvals", ["group_key", "path", "command", "reason"]),
    MaskedTable("agent_tasks", ["title", "description", "report"]),
    MaskedTable("agent_task_steps", ["title", "result"]),
    MaskedTable("debt_items", ["title", "location", "note"]),
)
