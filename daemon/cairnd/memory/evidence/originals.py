"""Gets cited text back from git, as it was when it was cited."""

import hashlib
from contextlib import suppress

from cairnd.code.names import split_symbol
from cairnd.code.source import Code, Piece, Span
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.context import as_cited
from cairnd.memory.evidence.errors import GitFailed, Unverifiable
from cairnd.memory.evidence.locating import code_in, find_by_hash, hash_of, pieces_in
from cairnd.memory.evidence.matching import fingerprint_of
from cairnd.memory.evidence.references import Reference
from cairnd.memory.evidence.worktree import Worktree

SEARCHED_COMMITS = 50
# Of these, the newest few are parsed even if no single run of their lines has the hash.
PARSED_COMMITS = 5
MOST_HASHED_LINES = 100_000


def cited_piece(code: Code, citation: Citation, reference: Reference) -> Piece | None:
    """The cited text in the file of the source's revision. None if it was another text."""
    pieces, wanted = pieces_in(code, reference), citation.content_hash
    if wanted and (same := [piece for piece in pieces if hash_of(piece.lines) == wanted]):
        is_other = citation.is_from_dirty_tree and not _has_context(same[0], citation, reference)
        return None if is_other else same[0]
    # The hash may be of other lines than the symbol's. The revision still has the right ones.
    if wanted and (citation.is_from_dirty_tree or not lines_pinned_for(code, reference, wanted)):
        return None
    if len(pieces) > 1:  # Nobody said which, so a change to any of them counts.
        return Piece(code, tuple(sorted(extent for piece in pieces for extent in piece.extents)))
    return pieces[0] if pieces else None


def committed_since(
    tree: Worktree, citation: Citation, reference: Reference
) -> tuple[str, Piece] | None:
    """Text cited in a dirty tree, or before a squash, has usually been committed since.

    It comes with the last commit that has it.
    """
    if not (wanted := citation.content_hash):
        return None
    # Git fails here before the first commit, and in a clone without the old trees.
    with suppress(Unverifiable, GitFailed):
        path, recorded = tree.real_path(reference.path), citation.fingerprint
        for age, (commit, _) in enumerate(tree.git.commits_to(path, SEARCHED_COMMITS)):
            code = code_in(reference.path, tree.read_at(commit, path) or b"")
            place = reference
            if reference.span:
                if not (span := find_by_hash(code.lines, wanted, reference.span)):
                    continue
                place = reference._replace(span=span)
            is_older = reference.symbol and age >= PARSED_COMMITS
            if is_older and not lines_pinned_for(code, reference, wanted):
                continue
            for piece in pieces_in(code, place):
                if hash_of(piece.lines) != wanted or not _has_context(piece, citation, place):
                    continue
                # The same lines may be a twin, or the start of a function that has grown.
                is_comparable = recorded and recorded.rules == code.rules and reference.span
                if not is_comparable or fingerprint_of(piece, place) == recorded:
                    return commit, piece
    return None


def _has_context(piece: Piece, citation: Citation, reference: Reference) -> bool:
    context = None if piece.is_key else citation.context
    return not (context and context.difference(as_cited(piece, reference)))


def lines_pinned_for(code: Code, reference: Reference, wanted: str) -> Span | None:
    """The lines with this hash that other rules for finding a symbol may have taken for it."""
    if not reference.symbol:
        return None
    name = (split_symbol(reference.symbol) or (reference.symbol,))[-1].encode()
    lines, digest, hashed = code.lines, wanted.removeprefix("sha256:"), 0
    for first, line in enumerate(lines):
        is_decorator = line.lstrip().startswith((b"@", b"#[", b"[", b"template"))
        if name in line or (is_decorator and name in b"".join(lines[first : first + 20])):
            running = hashlib.sha256(line)
            for last in range(first + 1, len(lines) + 1):
                if running.hexdigest() == digest:
                    return Span(first + 1, last)
                running.update(b"\n" + b"".join(lines[last : last + 1]))
            if (hashed := hashed + len(lines) - first) > MOST_HASHED_LINES:
                break
    return None
