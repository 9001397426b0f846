"""What all checkouts know between them, since a repository's worktrees have the same sources."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from cairnd.memory.evidence.checker import reference_of
from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.worktree import Worktree

# A record's hash, and what it cites.
Sources = tuple[str, tuple[Citation, ...]]


class SharedCitations:
    def __init__(self) -> None:
        # The digest of a file in which each was found unchanged.
        self.intact_in: dict[Citation, bytes] = {}
        self._copies: dict[Sources, Sources] = {}

    def one_copy(self, content_hash: str, citations: Iterable[Citation]) -> Sources:
        sources = content_hash, (*citations,)
        return self._copies.setdefault(sources, sources)

    def keep_only(self, in_use: Iterable[Sources]) -> None:
        self._copies = {each: each for each in in_use}
        cited = {citation for _, citations in self._copies for citation in citations}
        self.intact_in = {c: digest for c, digest in self.intact_in.items() if c in cited}

    def unchanged(self, root: str, citations: list[Citation]) -> dict[Citation, CitationVerdict]:
        """Those whose file has the very bytes that it had in another checkout. It reads files."""
        tree, verdicts = Worktree(root, 0), {}
        digest_of = cache(lambda path: tree.read(path)[1].digest)
        for citation in citations:
            if digest := self.intact_in.get(citation):
                with suppress(Unverifiable):
                    reference = reference_of(root, citation)
                    if digest_of(reference.path) == digest:
                        verdicts[citation] = CitationVerdict("unchanged", cited=reference)
        return verdicts
