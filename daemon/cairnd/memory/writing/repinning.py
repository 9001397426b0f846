"""Pins a record's sources again: it follows the code, or refuses.

What is written depends on the cited text and its history alone, and not on today's date or on
HEAD. So two people who reaffirm the same text write the same bytes, and git merges them.
"""

from collections.abc import Mapping
from contextlib import suppress

from cairnd.code.source import Piece
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.differences import change_of
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.locating import code_in, pieces_in
from cairnd.memory.evidence.references import FILE_TYPES, Reference, read_reference, read_source
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.reads import StoredRecord
from cairnd.memory.records.document import CannotEdit, Document
from cairnd.memory.records.record import NOT_APPLICABLE, Source
from cairnd.memory.writing.anchors import SECONDS, Anchors, is_pinned_alike
from cairnd.memory.writing.parts import today
from cairnd.rpc.errors import Busy, Conflict, InvalidParams

SEARCHED_COMMITS = 50


def pin_again(
    root: str,
    record: StoredRecord,
    verdicts: Mapping[Citation, CitationVerdict],
    chosen: Mapping[str, str],
    document: Document,
    anchors: Anchors,
) -> None:
    """`chosen` says, by source id, where the caller wants a source to point."""
    if not record.sources:
        raise CannotEdit("it has no sources to reaffirm")
    if len(record.sources) != len(document.record.sources):
        raise CannotEdit("it changed while it was read")
    updated = record.summary["updated"] or ""
    anchors.said = "\n".join(claim["text"] for claim in document.record.claims)
    with Worktree(root, SECONDS) as tree:
        for position, source in enumerate(record.sources):
            if place := chosen.get(source["id"]):
                fields = anchors.pin(place, "references")
                fields |= {} if source["type"] in FILE_TYPES else {"type": "repository"}
            else:
                fields = followed(tree, anchors, source, verdicts[Citation.of(source)])
            if not fields:
                continue
            is_stale = verdicts[Citation.of(source)].state in STALE
            if _is_pinned_so(source, fields) and not is_stale:
                del fields["revision"]
            else:
                fields |= _revision_and_date(tree, source, fields, anchors.said)
                updated = max(updated, fields.get("retrieved", ""))
            for key, value in (fields | {"freshness": "current"}).items():
                if source.get(key) != value:
                    document.set_in_source(position, key, value, after="revision")
    if document.has("updated") and updated != (record.summary["updated"] or ""):
        document.set("updated", updated)


def followed(
    tree: Worktree, anchors: Anchors, source: Source, verdict: CitationVerdict
) -> dict[str, str]:
    """The keys that pin a source to where its text is now; none when it names no such place."""
    if (cited := read_source(tree.root, source)) is None:
        return {}
    if isinstance(verdict, NotKnownYet):
        raise Busy(f"{source['reference']} could not be checked ({verdict.reason}); try again")
    if verdict.state in ("moved", *STALE):
        return anchors.pin(str(_place_now(tree, source, verdict)), "references")
    try:
        fields = anchors.pin(source["reference"], "references")
    except InvalidParams as error:
        if verdict.state == "unverifiable" and cited.symbol and Citation.of(source).content_hash:
            raise _refusal(source, f"which cannot be pinned ({error.message})", None) from None
        return {}  # Such as prose in place of a symbol, or a range that overshoots the file.
    commit = Citation.of(source).object_name
    if verdict.state == "unverifiable" and cited.span and commit and "/" not in commit:
        raise _refusal(source, f"which cannot be followed ({verdict.reason})", cited)
    return fields | {"reference": source["reference"]}  # It stays as it was spelled.


def _place_now(tree: Worktree, source: Source, verdict: CitationVerdict) -> Reference:
    if verdict.state == "moved" and verdict.now:
        return verdict.now
    citation = Citation.of(source)
    change = change_of(tree, citation, verdict)
    doubt, now = change.doubt(citation), change.verdict.now
    if doubt or not now:
        raise _refusal(source, doubt, now)
    return now


def _refusal(source: Source, why: str, guess: Reference | None) -> Conflict:
    reason = f"{source['id']} cites {source['reference']}, {why}"
    return Conflict(
        f"{reason}; supersede the record, or say where the code is now",
        source_id=source["id"],
        reason=reason,
        guess=guess and str(guess),
    )


def _is_pinned_so(source: Source, fields: Mapping[str, str]) -> bool:
    is_same = all(source.get(key) == fields[key] for key in ("reference", "content_hash"))
    was_dirty = Citation.of(source).is_from_dirty_tree or source["revision"] == NOT_APPLICABLE
    return is_same and (not was_dirty or fields["revision"].endswith("-dirty"))


def _revision_and_date(
    tree: Worktree, source: Source, fields: Mapping[str, str], said: str
) -> dict[str, str]:
    """The commit since which the cited text has stood there. Uncommitted text gets the last."""
    reference = read_reference(tree.root, fields["reference"])
    if reference is None or fields["revision"] == NOT_APPLICABLE:
        return {"retrieved": today()}
    is_dirty, path = fields["revision"].endswith("-dirty"), reference.path
    found = {}
    with suppress(Unverifiable, NoAnswer):
        now, most = _pieces(reference, tree.read(path)[0]), 1 if is_dirty else SEARCHED_COMMITS
        for commit, day in tree.git.commits_to(tree.real_path(path), most):
            then = now if is_dirty else _pieces(reference, tree.read_at(commit, path))
            if not (now and then and is_pinned_alike(then[0], now[0], reference, said)):
                break
            found = {"revision": f"{commit}-dirty" if is_dirty else commit, "retrieved": day}
    if found.get("retrieved", "") <= (source["retrieved_at"] or ""):
        found.pop("retrieved", None)
    return found


def _pieces(reference: Reference, data: bytes | None) -> list[Piece]:
    return pieces_in(code_in(reference.path, data or b""), reference)
