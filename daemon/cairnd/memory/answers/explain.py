"""Says why a record ranked where it did."""

from functools import partial
from typing import Literal

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.models import Meaning
from cairnd.memory.answers.search import MOST_RESULTS, Question, found_by, meaning_used
from cairnd.memory.answers.view import complete_view
from cairnd.memory.index.reads import Index, Json
from cairnd.memory.layout import checkout_path, default_id
from cairnd.memory.search.ordering import in_final_order
from cairnd.memory.search.strength import Strength
from cairnd.memory.vectors.nearness import Comparison
from cairnd.rpc.errors import NotFound

methods = Methods()


class Explain(Question):
    id: str


class ExplainedTerm(Result):
    typed: str
    term: str = Field(description="What was looked up, after stemming.")
    records: int = Field(description="How many records have it.")
    value: float = Field(description="Its weight in the score; rarer is more.")
    matched: bool


class Explanation(Result):
    id: str
    returned: bool
    rank: int | None
    reason: str
    score: float
    score_parts: dict[str, float]
    terms: list[ExplainedTerm]
    found_by: list[Literal["words", "meaning"]]
    meaning: Meaning
    cosine: float | None = Field(description="Of its nearest passage, if meaning was used.")


@methods.action("memory.explain", writes=False)
async def explain(call: Call, params: Explain) -> Explanation:
    """Say why a record ranked where it did for a query, or why it was not returned."""
    view = await complete_view(call, params.root)
    nearness = await params.nearness(view.checkout)
    return await view.read(partial(_explanation, params, nearness))


def _is_named(problem: Json, name: str) -> bool:
    """A skipped file's own id is unknown, but records are usually named after theirs."""
    path = checkout_path(problem["path"])
    by_path = default_id(path)
    return name in (problem["path"], problem["file"], path, by_path, by_path.rpartition("/")[2])


def _explanation(params: Explain, nearness: Comparison, index: Index) -> Explanation:
    try:
        record = index.get(params.id)
    except NotFound:
        for problem in index.problems():
            if _is_named(problem, params.id) and index.find(problem["file"]) is None:
                raise NotFound("{path} is not indexed: {reason}".format_map(problem)) from None
        raise
    found = params.search(index, nearness)
    returned = in_final_order(found, params.query, params.limit, params, params.confident)
    del returned[params.limit :]
    [scored] = found.scored([record.file_id])
    score = scored.score
    ranked = returned
    if all(hit.file_id != record.file_id for hit in returned):
        ranked = in_final_order(found, params.query, MOST_RESULTS, params)
    rank, hit = next(
        ((rank, hit) for rank, hit in enumerate(ranked, 1) if hit.file_id == record.file_id),
        (None, None),
    )
    failed = params.failed_by(index.db, record.file_id)
    terms = {unit: count for unit, count in found.counts.items() if unit.needles}
    share = f"it has {len(score.matched)} of the query's {len(terms)} terms"
    if score.cosine is not None:
        share += f", and its nearest passage has a cosine of {score.cosine:.2f}"
    if failed:
        reason = f"It is filtered out by {', '.join(failed)}."
    elif hit is None and not found_by(score):
        far = "" if score.cosine is None else ", and is far from its meaning"
        reason = f"It has none of the query's words{far}."
    elif hit is None and not found.matches(record.file_id):
        if params.syntax == "fts5":
            reason = "It fails the FTS5 expression."
        elif found.quoted:
            reason = "It lacks the quoted phrase."
        else:
            reason = "It has only pieces of the query's words."
    elif hit is None:
        reason = f"It ranks far below the limit of {params.limit}: {share}."
    elif params.confident and ranked is not returned and not Strength(found).is_strong(scored):
        reason = f"It matches too weakly for `confident`: {share}."
    elif ranked is not returned and rank and rank <= params.limit:
        reason = f"It would rank {rank}, but a limit of {params.limit} scores too few candidates."
    else:
        below = "" if ranked is returned else f", below the limit of {params.limit}"
        reason = f"It ranks {rank}{below}: {hit.placed_because or share}."
    return Explanation(
        id=record.id,
        returned=ranked is returned,
        rank=rank,
        reason=reason,
        score=round(score.total, 4),
        score_parts={
            name: round(getattr(score, name), 4)
            for name in ("record", "passage", "nearness", "meaning")
            if name != "meaning" or score.meaning
        },
        found_by=found_by(score),
        meaning=meaning_used(nearness, found.corpus),
        cosine=score.cosine and round(score.cosine, 4),
        terms=[
            ExplainedTerm(
                typed=unit.typed,
                term=unit.spellings[0],
                records=count,
                value=round(found.values.get(unit, 0), 4),
                matched=unit in score.matched,
            )
            for unit, count in terms.items()
        ],
    )
