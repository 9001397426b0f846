"""Gives each claim of a stale source its impact: gets both versions, and masks what is shown."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import anyio.to_thread

from cairnd.memory.evidence.checker import reference_of
from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict, NotKnownYet
from cairnd.memory.evidence.differences import CONTEXT_LINES, Change, change_of, ignored_among
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.locating import Lines
from cairnd.memory.evidence.service import Evidence
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.impact.judging import Comparison, impact_by_quotes
from cairnd.memory.impact.verdict import CANNOT_TELL, WORST_FIRST, ChangedLine, ClaimImpact, Impact
from cairnd.memory.records.record import Source
from cairnd.text.secrets import MASK, mask

MOST_CACHED = 2000
LONGEST_LINE = 200

Judged = Sequence[tuple[Source, CitationVerdict]]


class Said(NamedTuple):
    text: str
    quotes: tuple[str, ...] = ()

    @classmethod
    def of(cls, claim: Mapping[str, Any]) -> "Said":
        return cls(claim["text"], tuple(claim["quotes"]))


class Question(NamedTuple):
    citation: Citation
    verdict: CitationVerdict
    said: Said


Impacts = Mapping[tuple[Citation, Said], ClaimImpact]
_Known = dict[tuple[Citation, Said], tuple[CitationVerdict, ClaimImpact]]

# Each with the verdict that it was reached under. `Evidence` gives that very object again for as
# long as the files stay the same.
_known: WeakKeyDictionary[Evidence, _Known] = WeakKeyDictionary()
_lock = threading.Lock()


def impacts_in(change: Change, claims: Sequence[Said]) -> dict[Said, ClaimImpact]:
    before, after = change.before, change.after
    sides = [side for side in (before, after) if side]
    if not (after and (new := after.piece)) or any(
        side.is_binary or side.is_ignored for side in sides
    ):
        return dict.fromkeys(claims, CANNOT_TELL)
    if not (before and before.piece):
        return {said: _masked(impact_by_quotes(*said, new), [], after.file) for said in claims}
    comparison = Comparison(before.piece, new)
    return {said: _masked(comparison.impact_on(*said), before.file, after.file) for said in claims}


def questions_of(claims: Sequence[Mapping[str, Any]], sources: Judged) -> list[Question]:
    return [
        Question(Citation.of(source), verdict, Said.of(claim))
        for claim in claims
        for source, verdict in _stale_under(claim, claims, sources)
    ]


async def judge_claims(evidence: Evidence, questions: list[Question], seconds: float) -> Impacts:
    """Those that there is no time for are left out."""
    known = _known.setdefault(evidence, {})
    found, unknown = _recalled(known, questions)
    left = [q for q in unknown if q.verdict.now and not isinstance(q.verdict, NotKnownYet)]

    def judge() -> None:
        with Worktree(evidence.root, seconds) as tree:
            tree.last_read = evidence.verdicts.last_read
            for (citation, verdict), claims in _by_source(left):
                with suppress(NoAnswer):
                    tree.git.check_time()
                    answers = _answers(tree, citation, verdict, claims)
                    found.update(_kept(known, citation, verdict, answers))

    if left:
        await anyio.to_thread.run_sync(judge, abandon_on_cancel=True)
    return found


def impacts_at(
    tree: Worktree, questions: list[Question], evidence: Evidence | None = None
) -> Impacts:
    """In any tree. `evidence` remembers them. Raises `NoAnswer` when git gives none."""
    known = _known.setdefault(evidence, {}) if evidence else {}
    found, unknown = _recalled(known, questions)
    for (citation, verdict), claims in _by_source(unknown):
        found |= _kept(known, citation, verdict, _answers(tree, citation, verdict, claims))
    return found


def _recalled(
    known: _Known, questions: list[Question]
) -> tuple[dict[tuple[Citation, Said], ClaimImpact], list[Question]]:
    """The answers that still hold, and the other questions."""
    found, unknown = {}, []
    for citation, verdict, said in questions:
        if (kept := known.get((citation, said))) and kept[0] is verdict:
            found[citation, said] = kept[1]
        else:
            unknown.append(Question(citation, verdict, said))
    return found, unknown


def _by_source(
    questions: list[Question],
) -> list[tuple[tuple[Citation, CitationVerdict], list[Said]]]:
    """Sources of one file go together, while its parse is at hand."""
    claims: dict[tuple[Citation, CitationVerdict], list[Said]] = {}
    for citation, verdict, said in questions:
        claims.setdefault((citation, verdict), []).append(said)
    return sorted(claims.items(), key=lambda each: each[0][0].reference)


def _answers(
    tree: Worktree, citation: Citation, verdict: CitationVerdict, claims: list[Said]
) -> dict[Said, ClaimImpact]:
    change = change_of(tree, citation, verdict, is_shown=False)
    if isinstance(change.verdict, NotKnownYet):
        raise NoAnswer(f"{citation.reference} could not be checked ({change.verdict.reason})")
    found = impacts_in(change, claims)
    if verdict.now and any(each.lines or each.stated for each in found.values()):
        paths = [reference_of(tree.root, citation).path, verdict.now.path]
        with suppress(Unverifiable):
            if not ignored_among(tree, paths):
                return found
        return dict.fromkeys(claims, CANNOT_TELL)  # Git ignores a file to keep it private.
    return found


def add_impacts(claims: list[dict[str, Any]], sources: Judged, impacts: Impacts) -> Impact:
    """Fills in each claim's `impact` and `change`, and returns the stale record's own."""
    for claim in claims:
        each_source = [
            (impacts.get((Citation.of(source), Said.of(claim)), CANNOT_TELL), source)
            for source, _ in _stale_under(claim, claims, sources)
        ]
        if each_source:
            (worst, source), *rest = sorted(
                each_source, key=lambda e: WORST_FIRST.index(e[0].impact)
            )
            others = [_change_in(*each) for each in rest if each[0].impact != "elsewhere"]
            claim["impact"] = worst.impact
            claim["change"] = _change_in(worst, source)
            claim["change"] |= {"others": others, "stated": worst.stated, "now": worst.now}
    found: list[Impact] = [claim["impact"] for claim in claims if claim["impact"]]
    return min(found, key=WORST_FIRST.index, default=CANNOT_TELL.impact)


def _change_in(found: ClaimImpact, source: Source) -> dict[str, Any]:
    return {
        "source_id": source["id"],
        "reference": source["reference"],
        "impact": found.impact,
        "lines": [line._asdict() for line in found.lines],
        "more_lines": found.more_lines,
    }


def _stale_under(
    claim: Mapping[str, Any], claims: Sequence[Mapping[str, Any]], sources: Judged
) -> Judged:
    """A source that no claim names supports them all, and a claim that names none rests on all."""
    own, named = claim["primary_source_id"], {each["primary_source_id"] for each in claims}
    return [
        (source, verdict)
        for source, verdict in sources
        if verdict.state in STALE and (own in (None, source["id"]) or source["id"] not in named)
    ]


def _kept(
    known: _Known, citation: Citation, verdict: CitationVerdict, answers: dict[Said, ClaimImpact]
) -> Impacts:
    found = {(citation, said): impact for said, impact in answers.items()}
    with _lock:
        known.update((key, (verdict, impact)) for key, impact in found.items())
        for oldest in [*islice(known, max(len(known) - MOST_CACHED, 0))]:
            del known[oldest]
    return found


def _masked(found: ClaimImpact, old: Lines, new: Lines) -> ClaimImpact:
    lines = [_masked_line(line, old if line.side == "old" else new) for line in found.lines]
    has_secret = any(a.text != b.text for a, b in zip(lines, found.lines, strict=True))
    now = found.now
    # Only what the masked lines show is known to be no secret.
    if now and not any(now in line.text for line in lines):
        now = MASK if has_secret and "\n" not in now else None
    return found._replace(lines=tuple(map(_shortened, lines)), now=now and now[:LONGEST_LINE])


def masked_text(file: Lines, number: int) -> str:
    """Of one line. Some secrets are known only by the lines above them."""
    above = file[max(number - 1 - CONTEXT_LINES, 0) : number]
    return mask(b"\n".join(above).decode(errors="replace"))[0].rpartition("\n")[2]


def _masked_line(line: ChangedLine, file: Lines) -> ChangedLine:
    text = masked_text(file, line.line)
    return line if text == line.text else line._replace(text=text, marks=[])


def _shortened(line: ChangedLine) -> ChangedLine:
    """A long line keeps the part around its first mark."""
    if len(line.text) <= LONGEST_LINE:
        return line
    start = max(line.marks[0][0] - LONGEST_LINE // 4, 0) if line.marks else 0
    end = start + LONGEST_LINE
    marks = [(a - start, min(b, end) - start) for a, b in line.marks if a < end]
    text = "…" + line.text[start + 1 : end] if start else line.text[:end]
    return line._replace(text=text + "…" if end < len(line.text) else text, marks=marks)
