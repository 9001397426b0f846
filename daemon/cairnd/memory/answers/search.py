"""Searching."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.memory.answers.models import InCheckout, Packet
from cairnd.memory.answers.packet import Choice, Draft
from cairnd.memory.answers.view import quick_view
from cairnd.memory.index.reads import Index
from cairnd.memory.search.filters import RecordFilters
from cairnd.memory.search.ordering import in_final_order
from cairnd.memory.search.plan import Plan, plan_for, plan_for_fts5
from cairnd.memory.search.retrieval import Corpus, IndexCache, Search
from cairnd.rpc.envelope import Encoded
from cairnd.text.excerpts import Marker

MOST_RESULTS = 1000
MOST_COUNTED = 1000
MOST_CACHED_RESULTS = 50
LONGEST_CACHED_QUERY = 500

methods = Methods()


class Question(InCheckout, RecordFilters):
    query: str
    limit: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 10
    syntax: Literal["plain", "fts5"] = "plain"
    prefix: Annotated[bool, Field(description="The last word is still being typed.")] = False

    def plan(self) -> Plan:
        if self.syntax == "fts5":
            return plan_for_fts5(self.query)
        return plan_for(self.query, self.prefix)


class MemorySearch(Question):
    max_tokens: Annotated[
        int | None, Field(ge=1, description="A budget for the packet's JSON, at 4 bytes a token.")
    ] = None
    wait_ms: Annotated[
        int | None, Field(ge=0, description="How long to wait for indexing before answering.")
    ] = None


@methods.action("memory.search", writes=False)
async def search(call: Call, params: MemorySearch) -> Encoded[Packet]:
    """Answer a question with the matching records, their claims and the state of their evidence."""
    wait = None if params.wait_ms is None else params.wait_ms / 1000
    view = await quick_view(call, params.root, wait)
    draft = await view.read(partial(draft_answer, params))
    return await draft.packet(view, "full-text", params.query, params.limit, params.max_tokens)


class Selection(NamedTuple):
    choices: list[Choice]
    marker: Marker
    omissions: list[str]


# Editors and agents often ask again. Records and evidence are still read afresh each time.
_selections = IndexCache[Selection](most=256)


def draft_answer(params: Question, index: Index) -> Draft:
    corpus = Corpus.of(index.db, index.checkout_id)
    select = partial(_select, params, index, corpus)
    if params.limit <= MOST_CACHED_RESULTS and len(params.query) <= LONGEST_CACHED_QUERY:
        selection = _selections.get(corpus.generation, params.model_dump_json(), select)
    else:
        selection = select()
    draft = Draft(index, corpus, selection.choices, selection.marker)
    draft.omissions += selection.omissions
    return draft


def _select(params: Question, index: Index, corpus: Corpus) -> Selection:
    found = Search(index.db, corpus, params.plan())
    hits = in_final_order(index, found, params.query, params.limit, params)
    choices = [
        Choice(hit.file_id, hit.rank_score, hit.score.best_passages())
        for hit in hits[: params.limit]
    ]
    omissions = list(_omissions(params, found, len(hits)))
    return Selection(
        choices, Marker([one for unit in found.units for one in unit.spellings]), omissions
    )


def _omissions(params: Question, found: Search, hits: int) -> Iterator[str]:
    if hits > params.limit:
        yield f"More records match; the results were cut at the limit of {params.limit}."
    if hidden := found.count_filtered_out(params, MOST_COUNTED):
        count = f"{hidden}{'+' * (hidden == MOST_COUNTED)}"
        yield f"Matching records filtered out by {', '.join(params.conditions())}: {count}."
    matched = {unit.typed for unit in found.admitting}
    if absent := dict.fromkeys(u.typed for u in found.plan.units if u.typed not in matched):
        yield f"These words matched nothing: {_listed(word.strip('?!.,;:') for word in absent)}."
    if not found.plan.units:
        yield "The query has no words to search for."
    elif wordless := dict.fromkeys(found.plan.wordless):
        yield f"These terms have no word to search for: {_listed(wordless)}."
    if found.plan.is_cut:
        yield "The query is very long, and only its first words were used."


def _listed(words: Iterable[str]) -> str:
    return ", ".join(json.dumps(word[:80], ensure_ascii=False) for word in words)
