"""Reaches the verdict on one citation."""

import hashlib
import posixpath
import re
from contextlib import suppress

from cairnd.memory.evidence.citation import Citation, CitationVerdict
from cairnd.memory.evidence.locating import (
    Lines,
    counterpart,
    find_by_hash,
    follow,
    hash_of,
    lines_of,
    similarity,
    span_in,
    text_at,
)
from cairnd.memory.evidence.references import FILE_TYPES, Reference, Span, is_url, read_reference
from cairnd.memory.evidence.worktree import Seen, Unverifiable, Worktree
from cairnd.memory.layout import MEMORY
from cairnd.memory.records.record import NOT_APPLICABLE

RENAME_SIMILARITY = 0.5
MOST_RENAME_CANDIDATES = 500
# Shorter text than this turns up in unrelated files.
DISTINCTIVE_CHARACTERS = 24

# A pattern, a list, or words after a file's or a folder's name.
_MORE_THAN_A_PATH = re.compile(r"[*:]|\{[^{}]*,|[,;/] |\.\w+ ")


def reference_of(root: str, citation: Citation) -> Reference:
    if citation.reference == NOT_APPLICABLE:
        raise Unverifiable("the source names nothing to check")
    if citation.type == "url" or is_url(citation.reference):
        raise Unverifiable("a URL is never fetched")
    if citation.type not in FILE_TYPES:
        is_command = citation.type == "command"
        raise Unverifiable("a command is never run" if is_command else "unknown source type")
    if (reference := read_reference(root, citation.reference)) is None:
        raise Unverifiable("the reference names no file")
    return reference


class CitationChecker:
    def __init__(self, tree: Worktree, citation: Citation, reference: Reference) -> None:
        self.tree = tree
        self.citation = citation
        self.reference = reference
        # What the verdict rests on.
        self.seen: list[Seen] = []
        self.needs_git_state = False
        self._why_no_original = ""
        self._known_revision: str | None = None
        self._original: list[Lines | None] = []

    def verdict(self) -> CitationVerdict:
        data, seen = self.tree.read(self.reference.path)
        self.seen.append(seen)
        try:
            return self._of_absent_file() if data is None else self._of_file(self.reference, data)
        except Unverifiable as reason:
            file = None if data is None else Reference(self.reference.path)
            return CitationVerdict("unverifiable", str(reason), cited=file)

    @property
    def original(self) -> Lines | None:
        """The file as it was cited, if git has it."""
        # Before Python 3.12, `cached_property` would make all checkouts wait for one's git.
        self._original = self._original or [self._read_original()]
        return self._original[0]

    def _read_original(self) -> Lines | None:
        citation, name = self.citation, self.citation.object_name
        try:
            if citation.is_from_dirty_tree and not citation.content_hash:
                raise Unverifiable("the revision is a dirty tree, which git does not keep")
            if name is None:
                raise Unverifiable("unknown revision: the source names no commit")
            self.needs_git_state = True
            data = self.tree.read_at(name, self.reference.path)
            self._known_revision = name
            if data is None:
                raise Unverifiable("the file did not exist at that revision")
        except Unverifiable as reason:
            self._why_no_original = str(reason)
            return None
        # Only an abbreviated or full hash is sure to mean the same tomorrow.
        self.needs_git_state = name.startswith("refs/")
        lines = lines_of(data)
        return lines if not citation.content_hash or self._has_hash(lines, self.reference) else None

    def _has_hash(self, lines: Lines, reference: Reference) -> bool:
        span = span_in(lines, reference)
        return span is not None and hash_of(text_at(lines, span)) == self.citation.content_hash

    def _of_file(self, here: Reference, data: bytes) -> CitationVerdict:
        lines = lines_of(data)
        verdict = self._of_lines(here, data, lines)
        if verdict.cited is None:
            verdict = verdict._replace(cited=Reference(here.path))
        return verdict._replace(span=span_in(lines, here)) if here.symbol else verdict

    def _of_lines(self, here: Reference, data: bytes, lines: Lines) -> CitationVerdict:
        wanted = self.citation.content_hash
        if self._has_hash(lines, here) if wanted else self._is_named_by_revision(data):
            return self._found(here)
        if (old := self.original) is not None:
            return self._compare(old, here, lines)
        if (
            here.symbol
            and not span_in(lines, here)
            and (wanted or not _mentions(data, here.symbol))
        ):
            return CitationVerdict("missing", f"the file no longer defines {here.symbol}")
        if wanted:
            span = here.span and find_by_hash(lines, wanted, here.span)
            return self._found(here._replace(span=span)) if span else self._changed(here)
        if (file_hash := self.citation.file_hash) and (file_hash[0] or len(file_hash[1]) == 64):
            if here.span or here.symbol:
                raise Unverifiable("the file's hash differs, and cannot tell about a part of it")
            return self._changed(here)
        raise Unverifiable(self._why_no_original)

    def _compare(self, old: Lines, here: Reference, lines: Lines) -> CitationVerdict:
        if (old_span := span_in(old, self.reference)) is None:
            if not here.symbol:
                raise Unverifiable(f"the file had only {len(old)} lines at that revision")
            if not _mentions(b"\n".join(lines), here.symbol):
                return CitationVerdict("missing", f"the file does not mention {here.symbol}")
            if old == lines:
                return self._found(here)
            raise Unverifiable(f"found no definition of {here.symbol} at that revision")
        if here.span:
            if span := follow(old, old_span, lines):
                return self._found(here if span == old_span else here._replace(span=span))
            span = counterpart(old, old_span, lines)
            return self._changed(here._replace(span=span) if span else None)
        if (span := span_in(lines, here)) is None:
            return CitationVerdict("missing", f"the file no longer defines {here.symbol}")
        is_same = text_at(lines, span) == text_at(old, old_span)
        return self._found(here) if is_same else self._changed(here)

    def _found(self, now: Reference) -> CitationVerdict:
        if now == self.reference:
            return CitationVerdict("unchanged", cited=now)
        return CitationVerdict("moved", now=now)

    def _changed(self, now: Reference | None) -> CitationVerdict:
        return CitationVerdict("changed", None if now else "the cited lines were deleted", now)

    def _is_named_by_revision(self, data: bytes) -> bool:
        if (file_hash := self.citation.file_hash) is None:
            return False
        algorithm, digest = file_hash
        algorithm = algorithm or {32: "md5", 40: "sha1"}.get(len(digest), "sha256")
        with_line_feeds = data.replace(b"\r\n", b"\n")
        as_blob = b"blob %d\0%s" % (len(with_line_feeds), with_line_feeds)
        return any(
            hashlib.new(algorithm, form, usedforsecurity=False).hexdigest().startswith(digest)
            for form in (data, with_line_feeds, as_blob)
        )

    def _of_absent_file(self) -> CitationVerdict:
        if self.original is not None or self.citation.content_hash:
            if renamed := self._in_renamed_file():
                return renamed
        elif not _looks_like_a_path(self.reference):
            raise Unverifiable("the reference names no file")
        self.needs_git_state = True
        return CitationVerdict("missing", "the file is gone")

    def _in_renamed_file(self) -> CitationVerdict | None:
        old, best, best_rank = self.original, None, (False, 0.0)
        symbol = self.reference.symbol
        for path in self._rename_candidates():
            self.tree.git.check_time()
            with suppress(Unverifiable):
                data, seen = self.tree.read(path)
                likeness = similarity(old, lines_of(data)) if old and data else 0.0
                if data is None or not (likeness if old else _mentions(data, symbol or "")):
                    continue
                verdict = self._of_file(self.reference._replace(path=path), data)
                is_intact = verdict.state == "moved" and self._is_distinctive(verdict, data)
                if (is_intact or likeness >= RENAME_SIMILARITY) and (
                    rank := (verdict.state == "moved", likeness)
                ) > best_rank:
                    best, best_rank = (verdict, seen), rank
                    if is_intact and (likeness == 1 or not old):
                        break
        if best is None:
            return None
        self.seen.append(best[1])
        return best[0]

    def _is_distinctive(self, moved: CitationVerdict, data: bytes) -> bool:
        assert moved.now
        lines = lines_of(data)
        text = text_at(lines, span_in(lines, moved.now) or Span(1, 0))
        has_same_name = posixpath.basename(moved.now.path) == posixpath.basename(
            self.reference.path
        )
        size = sum(len(line.strip()) for line in text)
        return size >= DISTINCTIVE_CHARACTERS or (has_same_name and size > 0)

    def _rename_candidates(self) -> list[str]:
        path = self.reference.path
        folder, name, suffix = *posixpath.split(path), posixpath.splitext(path)[1]

        def unlikeliness(other: str) -> tuple[bool, bool, bool]:
            other_folder, other_name = posixpath.split(other)
            return other_name != name, not other.endswith(suffix), other_folder != folder

        added = self.tree.files_added_since(self._known_revision)
        # A record may quote the very lines that it cites.
        others = (other for other in added if other.startswith(MEMORY) == path.startswith(MEMORY))
        return sorted(others, key=unlikeliness)[:MOST_RENAME_CANDIDATES]


def _mentions(data: bytes, symbol: str) -> bool:
    """Whether the symbol's own name is there. Prose is no symbol, and cannot be missing."""
    name = symbol.replace("::", ".").replace("#", ".").rpartition(".")[2]
    return " " in symbol or name.encode() in data


def _looks_like_a_path(reference: Reference) -> bool:
    path = reference.path
    if " " in path.partition("/")[0] and not reference.span:
        return False  # A command line such as `pytest tests/`, or prose.
    return not _MORE_THAN_A_PATH.search(path) and bool(reference.span or "/" in path or "." in path)
