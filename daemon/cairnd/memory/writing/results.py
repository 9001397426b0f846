"""What a write answers with. These are rows, so that a retry reads them again from the index."""

import hashlib
from typing import Any, Self, cast

from pydantic import Field, model_validator

from cairnd.feature.models import Row
from cairnd.memory.answers.models import Claim, EvidenceCheck, PrimarySource, RecordSummary
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.index.reads import Index
from cairnd.memory.records.record import Source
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
                "claims": record.owned("claims"),
                "sources": record.owned("sources"),
            }
        return None


class SimilarRecord(IndexedRecord):
    call_fields = ("similarity",)
    similarity: float = Field(description="From 0 to 1: the share of their words in common.")


class WrittenRecord(IndexedRecord):
    call_fields = ("similar", "checks")
    claims: list[Claim]
    sources: list[PrimarySource]
    similar: list[SimilarRecord] = Field(
        default=[], description="For a new record: others that may already say the same."
    )
    # By `check_key`. A retry gets the first answer's checks, for the sources that are still so.
    checks: dict[str, EvidenceCheck] = Field(default={}, exclude=True)

    @model_validator(mode="after")
    def _give_sources_their_checks(self) -> Self:
        for source in self.sources:
            source.check = self.checks.get(check_key(citation_of(source)))
        return self


def citation_of(source: PrimarySource) -> Citation:
    return Citation.of(cast(Source, dict(source)))


def check_key(citation: Citation) -> str:
    """A hash, because a receipt must not keep a URL or a command."""
    return hashlib.sha256(ascii(tuple(citation)).encode()).hexdigest()[:16]
