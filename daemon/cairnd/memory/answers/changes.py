"""What a branch does to the records: each claim that it touches, and what its author did then."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, NamedTuple

from pydantic import Field

from cairnd.feature.models import Result
from cairnd.memory.answers.models import ClaimChange
from cairnd.memory.evidence.citation import STALE, CitationVerdict
from cairnd.memory.evidence.impacts import Judged, add_impacts, impacts_at, questions_of
from cairnd.memory.evidence.service import Evidence
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.impact.verdict import WORST_FIRST, Impact
from cairnd.memory.index.reads import Json
from cairnd.memory.layout import packet_path
from cairnd.memory.records.record import Record

Outcome = Literal["left", "reaffirmed", "corrected", "superseded", "deleted", "added"]
MOST_URGENT_FIRST: tuple[Outcome, ...] = (
    *("left", "reaffirmed", "corrected"),
    *("superseded", "deleted", "added"),
)


class CitedPlace(Result):
    reference: str = Field(description="As the source spelled it before the change.")
    reason: str | None = Field(description="Such as that the file is gone.")
    file: str | None = Field(description="Where the code is now, as an absolute path.")
    line: int | None = Field(description="The first changed line that bears on the claim.")


class ChangedClaim(Result):
    text: str = Field(description="As it was before the change, unless it was added.")
    line: int | None = Field(description="In the record now. Null when it is no longer there.")
    outcome: Outcome = Field(description="`left`: its code changed, and nobody has settled that.")
    now: str | None = Field(description="Its text now, if it was corrected.")
    overruled: str | None = Field(description="Why it was reaffirmed against the code.")
    impact: Impact | None = Field(description="Of the change, on `text`. Null if there is none.")
    change: ClaimChange | None
    place: CitedPlace | None = Field(description="Given with `impact`.")


class ChangedRecord(Result):
    id: str
    title: str
    path: str
    file: str
    superseded_by: list[str]
    claims: list[ChangedClaim]


class Version(NamedTuple):
    record: Record
    # Those of its sources in whose verdict the change has a part, as judged after the change.
    sources: Judged


def changed_record(
    evidence: Evidence,
    tree: Worktree,
    path: str,
    before: Version | None,
    after: Version | None,
    successors: list[str] | None,
) -> ChangedRecord | None:
    """`successors` is None unless the change supersedes the record."""
    old, new = (_judged_claims(evidence, tree, each) for each in (before, after))
    claims = []
    for was, now in _paired(old, new):
        outcome = _outcome(was, now) if successors is None else "superseded" if was else None
        if outcome:
            # What is left to settle is the change since the record was last pinned.
            shown = now if now and (outcome == "left" or not was) else was or {}
            fields = {
                "line": now and now["line"],
                "outcome": outcome,
                "now": now["text"] if now and outcome == "corrected" else None,
                "overruled": now and now["overruled"],
            }
            claims.append(ChangedClaim.model_validate(shown | fields))
    if not claims or (version := after or before) is None:
        return None
    return ChangedRecord(
        id=version.record.id,
        title=version.record.title,
        path=packet_path(path),
        file=f"{tree.root}/{path}",
        superseded_by=successors or [],
        claims=sorted(claims, key=urgency),
    )


def urgency(claim: ChangedClaim) -> tuple[bool, int, int]:
    impact = WORST_FIRST.index(claim.impact) if claim.impact else len(WORST_FIRST)
    return claim.impact == "elsewhere", MOST_URGENT_FIRST.index(claim.outcome), impact


def _outcome(was: Json | None, now: Json | None) -> Outcome | None:
    if now is None:
        return "deleted"
    if was and was["text"] != now["text"]:
        return "corrected"
    if now["impact"]:
        return "left"
    if was is None:
        return "added"
    return "reaffirmed" if was["impact"] else None


def _judged_claims(evidence: Evidence, tree: Worktree, version: Version | None) -> list[Json]:
    if version is None:
        return []
    unjudged = {"impact": None, "change": None, "place": None}
    claims: list[Json] = [{**claim, **unjudged} for claim in version.record.claims]
    stale = [(source, verdict) for source, verdict in version.sources if verdict.state in STALE]
    add_impacts(claims, stale, impacts_at(tree, questions_of(claims, stale), evidence))
    for claim in claims:
        for source, verdict in stale:
            if claim["change"] and claim["change"]["source_id"] == source["id"]:
                claim["place"] = _place(tree.root, source["reference"], verdict, claim["change"])
    return claims


def _place(root: str, reference: str, verdict: CitationVerdict, change: Json) -> Json:
    place = verdict.now or verdict.cited
    span = verdict.span or (verdict.now and verdict.now.span)
    changed = (each["line"] for each in change["lines"] if each["side"] == "new")
    return {
        "reference": reference,
        "reason": verdict.reason,
        "file": place and f"{root}/{place.path}",
        "line": next(changed, span and span.first),
    }


def _paired(old: Sequence[Json], new: Sequence[Json]) -> Iterator[tuple[Json | None, Json | None]]:
    """Claims have no ids. Equal texts go together, then the most alike, then the rest in order."""
    left, unpaired = [*new], []
    for claim in old:
        if same := next((each for each in left if each["text"] == claim["text"]), None):
            left.remove(same)
            yield claim, same
        else:
            unpaired.append(claim)
    if len(unpaired) != len(left):
        for claim in [*unpaired]:
            scores = [_likeness(claim["text"], each["text"]) for each in left]
            if max(scores, default=0) >= 0.5:
                unpaired.remove(claim)
                yield claim, left.pop(scores.index(max(scores)))
    yield from zip_longest(unpaired, left)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.split(), other.split()).quick_ratio()
