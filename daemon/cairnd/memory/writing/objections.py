"""What stands in the way of reaffirming: claims that the code now contradicts."""

from collections.abc import Mapping

from cairnd.memory.evidence.citation import STALE, Citation, CitationVerdict
from cairnd.memory.evidence.errors import NoAnswer
from cairnd.memory.evidence.impacts import add_impacts, impacts_at, questions_of
from cairnd.memory.evidence.references import read_reference
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.reads import Json
from cairnd.memory.records.document import Document
from cairnd.memory.records.record import Record, quoted
from cairnd.memory.records.rendering import claim_line, remark_lines
from cairnd.memory.writing.anchors import SECONDS
from cairnd.memory.writing.parts import DEFAULT_CONFIDENCE
from cairnd.rpc.errors import Busy, Conflict, InvalidParams
from cairnd.text.secrets import mask


def correct_claims(document: Document, corrections: Mapping[str, str]) -> None:
    """Each keeps its source and its quotes. A reason for overruling was about the old words."""
    record = document.record
    claims = {str(claim["ordinal"]): claim for claim in record.claims}
    for number, text in corrections.items():
        if (old := claims.get(number)) is None:
            problem = f"there is no claim {number[:20]}; the record has {len(claims)}"
            raise InvalidParams("corrections", problem)
        ordinal = old["ordinal"]
        source = old["primary_source_id"] or next((s["id"] for s in record.sources), "")
        sure = DEFAULT_CONFIDENCE if old["confidence"] is None else old["confidence"]
        line = claim_line(old["classification"] or "Fact", text, source, old["retrieval_id"], sure)
        document.set_claim(ordinal, line)
        if old["text"] == record.title:
            document.set_title(text)
        document.set_remarks(ordinal, remark_lines(old["quotes"], None))


def judged_claims(
    root: str,
    record: Record,
    verdicts: Mapping[Citation, CitationVerdict],
    chosen: Mapping[str, str],
) -> list[Json]:
    """The claims with their impacts, taking each source to be where the caller has `chosen`."""
    # A citation also holds its claims' text, which a correction has changed since the verdict.
    by_pin = {citation._replace(said=""): verdict for citation, verdict in verdicts.items()}
    sources = []
    for source in record.sources:
        verdict = by_pin.get(Citation.of(source)._replace(said=""), CitationVerdict("unverifiable"))
        if verdict.state in STALE and (place := chosen.get(source["id"])):
            verdict = CitationVerdict("changed", now=read_reference(root, place))
        sources.append((source, verdict))
    claims: list[Json] = [{**claim, "impact": None} for claim in record.claims]
    try:
        with Worktree(root, SECONDS) as tree:
            add_impacts(claims, sources, impacts_at(tree, questions_of(claims, sources)))
    except NoAnswer as cause:
        raise Busy(f"{cause}; try again") from None
    return claims


def settle_contradictions(document: Document, claims: list[Json], reason: str | None) -> None:
    contradicted = [claim for claim in claims if claim["impact"] == "contradicted"]
    if contradicted and reason is None:
        raise Conflict(
            "; ".join(map(_objection, contradicted)),
            contradicted=[claim["ordinal"] for claim in contradicted],
        )
    for claim in contradicted:
        document.set_remarks(claim["ordinal"], remark_lines(claim["quotes"], reason))


def _objection(claim: Json) -> str:
    stated, now = claim["change"]["stated"], claim["change"]["now"]
    fate = f"the code now has {quoted(now)}" if now else "the code no longer has it"
    return mask(f"claim {claim['ordinal']} says {quoted(stated)}, but {fate}")[0]
