"""Searching."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from cairn_common.wording import first_few
from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Unvalidated
from cairnd.memory.answers.models import Meaning, Packet, Reading
from cairnd.memory.answers.packet import Choice, Draft
from cairnd.memory.answers.view import quick_view
from cairnd.memory.index.reads import Corpus, Index, Json
from cairnd.memory.search.browsing import coverage
from cairnd.memory.search.filters import RecordFilters
from cairnd.memory.search.fusion import FusedSearch
from cairnd.memory.search.ordering import Placed, in_final_order
from cairnd.memory.search.plan import Plan, Role, plan_for, plan_for_fts5, texts_to_embed
from cairnd.memory.search.ranking import Score
from cairnd.memory.search.retrieval import Search
from cairnd.memory.vectors.nearness import LEAST_COSINE, Comparison, Nearness
from cairnd.memory.watching.checkout import Checkout
from cairnd.text.excerpts import Marker
from cairnd.text.terms import TOKEN, needle_for, words_of

MOST_RESULTS = 1000
MOST_COUNTED = 1000
SELECTIONS_KEPT = 256
MOST_CACHED_RESULTS = 50
LONGEST_CACHED_QUERY = 500
MOST_SHOWN = 3
# With `wait_ms: 0`, a model that is already running still has time to answer.
SHORTEST_MODEL_WAIT = 0.05

_PUNCTUATION = "?!.,;:"
_MEANING_CAVEATS = {
    "behind": "Some records have no vectors yet, so only their words could find them.",
    "unavailable": "The model did not answer in time, so only words were searched.",
}

methods = Methods()


class Question(Reading, RecordFilters):
    query: str
    limit: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 10
    syntax: Literal["plain", "fts5"] = "plain"
    prefix: Annotated[bool, Field(description="The last word is still being typed.")] = False
    confident: Annotated[
        bool, Field(description="Return only what is likely to bear on the query, or nothing.")
    ] = False
    semantic: Annotated[bool, Field(description="Search by meaning too, if that is set up.")] = True

    async def nearness(self, checkout: Checkout, seconds: float | None = None) -> Comparison:
        is_wanted = self.semantic and self.syntax == "plain" and not self.prefix
        if is_wanted and checkout.vectors.is_on and (texts := texts_to_embed(self.query)):
            return await checkout.vectors.compare(checkout.id, texts, seconds)
        return "off"

    def search(self, index: Index, nearness: Comparison) -> Search:
        if isinstance(nearness, Nearness):
            return FusedSearch(index, self.plan(), nearness)
        return Search(index, self.plan())

    def plan(self) -> Plan:
        if self.syntax == "fts5":
            return plan_for_fts5(self.query)
        return plan_for(self.query, self.prefix)


class MemorySearch(Question):
    max_tokens: Annotated[
        int | None,
        Field(
            ge=1,
            description="A budget for the packet's JSON, at 4 bytes a token. Whole records are"
            " dropped from the end, and a long `query` is echoed only in part.",
        ),
    ] = None
    wait_ms: Annotated[
        int | None,
        Field(ge=0, description="How long to wait for indexing, and then for the model."),
    ] = None


@methods.action("memory.search", writes=False)
async def search(call: Call, params: MemorySearch) -> Unvalidated[Packet]:
    """Answer a question with the matching records, their claims and the state of their evidence."""
    wait = None if params.wait_ms is None else params.wait_ms / 1000
    view = await quick_view(call, params.root, wait)
    seconds = None if wait is None else max(wait, SHORTEST_MODEL_WAIT)
    nearness = await params.nearness(view.checkout, seconds)
    draft = await view.read(partial(draft_answer, params, nearness=nearness))
    return await draft.packet(view, "full-text", params.query, params.limit, params.max_tokens)


class Selection(NamedTuple):
    choices: list[Choice]
    omissions: list[str]
    respellings: list[Json]


def select(params: Question, index: Index, nearness: Comparison) -> Selection:
    """Editors and agents often ask again. Records and evidence are still read afresh each time."""
    work_out = partial(_select, params, index, nearness)
    if params.limit > MOST_CACHED_RESULTS or len(params.query) > LONGEST_CACHED_QUERY:
        return work_out()
    version = nearness.version if isinstance(nearness, Nearness) else ""
    key = f"{params.model_dump_json()}{version}"
    return index.remembered("selection", work_out, key, SELECTIONS_KEPT)


def draft_answer(params: Question, index: Index, nearness: Comparison = "off") -> Draft:
    selection, meaning = select(params, index, nearness), meaning_used(nearness, index.corpus)
    draft = Draft(index, selection.choices)
    draft.of_search |= {"meaning": meaning, "respellings": selection.respellings}
    draft.omissions += selection.omissions
    if caveat := _MEANING_CAVEATS.get(meaning):
        draft.omissions.append(caveat)
    is_weak = all(choice.is_weak for choice in selection.choices)
    if is_weak and index.corpus.records and not params.confident:
        draft.of_search["coverage"] = index.remembered("coverage", partial(coverage, index))
    return draft


def meaning_used(nearness: Comparison, corpus: Corpus) -> Meaning:
    if not isinstance(nearness, Nearness):
        return nearness
    return "behind" if len(nearness.files) < corpus.records else "used"


def _select(params: Question, index: Index, nearness: Comparison) -> Selection:
    found = params.search(index, nearness)
    hits = in_final_order(found, params.query, params.limit, params, params.confident)
    marker = Marker([spelling for unit in found.units for spelling in unit.spellings])
    choices = [_choice(hit, marker) for hit in hits[: params.limit]]
    respellings = _respellings(index, found)
    omissions = list(_omissions(params, found, len(hits), respellings))
    return Selection(choices, omissions, respellings)


def _choice(hit: Placed, marker: Marker) -> Choice:
    nearest = hit.score.nearest_passage
    passages = hit.score.best_passages()
    return Choice(
        hit.file_id,
        hit.rank_score,
        passages if nearest is None else [*passages, nearest],
        marker,
        is_weak=hit.is_weak,
        found_by=found_by(hit.score),
    )


def found_by(score: Score) -> list[Literal["words", "meaning"]]:
    ways: list[Literal["words", "meaning"]] = ["words"] if score.matched else []
    return [*ways, "meaning"] if (score.cosine or 0) >= LEAST_COSINE else ways


def _respellings(index: Index, found: Search) -> list[Json]:
    return [
        {
            "typed": unit.typed.strip(_PUNCTUATION),
            "searched": [_as_written(term, index, found) for term in unit.spellings[:MOST_SHOWN]],
        }
        for unit in found.respelled
    ]


def _as_written(term: str, index: Index, found: Search) -> str:
    """A term is a stem, such as `kubernet`, so a record's own word is shown in its place."""
    [hit] = found.scored([found.first_with(term)])
    if (at := hit.words.find(needle_for(term))) < 0:
        return term  # It is part of a name.
    passage = index.records([hit.file_id])[0].passage(hit.words.count("\n", 0, at))
    return next((word for word in TOKEN.findall(passage.text) if words_of(word) == term), term)


def _omissions(
    params: Question, found: Search, hits: int, respellings: list[Json]
) -> Iterator[str]:
    if hits > params.limit:
        yield f"More records match; the results were cut at the limit of {params.limit}."
    if hidden := found.count_filtered_out(params, MOST_COUNTED):
        count = f"{hidden}+" if hidden == MOST_COUNTED else hidden
        yield f"Matching records filtered out by {', '.join(params.conditions())}: {count}."
    for one in respellings:
        yield f"No record has {_listed([one['typed']])}; searched for {_listed(one['searched'])}."
    matched = {u.typed for u, count in found.counts.items() if count and u.role is not Role.PIECE}
    absent = dict.fromkeys(u.typed for u in found.plan.units if u.typed not in matched)
    if absent and not found.plan.is_page:
        words = [word.strip(_PUNCTUATION) for word in absent]
        yield f"These words matched nothing: {_listed(words)}."
    if not found.plan.units:
        yield "The query has no words to search for."
    elif wordless := [*dict.fromkeys(found.plan.wordless)]:
        yield f"These terms have no word to search for: {_listed(wordless)}."
    if found.plan.is_cut:
        yield "The query is very long, and only some of its words were used."


def _listed(words: list[str]) -> str:
    return first_few([json.dumps(word[:80], ensure_ascii=False) for word in words])
