"""What a write answers with. These are rows, so that a retry reads them again from the index."""

from typing import Any

from pydantic import Field

from cairnd.feature.models import Row
from cairnd.memory.answers.flags import flags_of
from cairnd.memory.answers.models import Claim, PrimarySource, RecordSummary
from cairnd.memory.index.reads import Index
from cairnd.storage.connection import Snapshot

_AT_FILE = """
    SELECT c.id, c.root, f.id FROM checkouts c CROSS JOIN memory_files f
        ON f.checkout_id = c.id AND f.path = substr(?1, length(c.root) + 2)
    WHERE substr(?1, 1, length(c.root) + 1) = c.root || '/' AND f.record_id IS NOT NULL
    ORDER BY length(c.root) DESC LIMIT 1
"""


class IndexedRecord(Row, RecordSummary):
    table, noun, key_field = "memory_files", "record at", "file"

    @classmethod
    def fetch(cls, db: Snapshot, key: Any) -> dict[str, Any] | None:
        for checkout_id, root, file_id in db.execute(_AT_FILE, (key,)).fetchall():
            record = Index(db, checkout_id, root).records([file_id])[0]
            return record.summary | {
                "flags": flags_of(record, sources=(), successors=()),  # Completed by the write.
                "claims": record.owned("claims"),
                "sources": record.owned("sources"),
            }
        return None


class SimilarRecord(IndexedRecord):
    call_fields = ("similarity",)
    similarity: float = Field(description="From 0 to 1: the share of their words in common.")


class WrittenRecord(IndexedRecord):
    call_fields = ("similar",)
    claims: list[Claim]
    sources: list[PrimarySource]
    similar: list[SimilarRecord] = Field(
        default=[], description="For a new record: others that may already say the same."
    )
