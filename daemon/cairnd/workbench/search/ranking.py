"""Finding the rows that match, and putting them in order.

A row scores for each word that it holds, more for a rare one, and for words that stand close
together. BM25 only breaks ties: it cannot compare three tables, and in a short history it gives
no weight to a word that half the rows hold.
"""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cairnd.storage.connection import Snapshot
from cairnd.text.query import any_of
from cairnd.workbench.paging import SqlConditions, where
from cairnd.workbench.search.terms import Terms

# Of the rows that hold a word more common than this, only the newest are ranked.
RANKED_PER_WORD = 2000
NEIGHBOUR_WEIGHT = 0.5


@dataclass(frozen=True)
class SearchedTable:
    """A table to search. Its filters may use the names that `joins` brings in."""

    kind: str
    table: str
    joins: str
    filters: SqlConditions
    # Later rows are left out, so that new ones do not shift the pages of a search.
    last_id: int
    boost: float = 1.0

    def matching(self, columns: str = "rowid", joins: str = "") -> str:
        index = f"{self.table}_fts"
        return (
            f"SELECT {columns} FROM {index} AS found {joins}"
            f" WHERE {index} MATCH ? AND found.rowid <= {self.last_id}"
        )


@dataclass(frozen=True)
class Match:
    kind: str
    id: int
    score: float
    bm25: float


@dataclass(frozen=True)
class Ranking:
    matches: list[Match]
    unmatched_words: list[str]
    is_cut: bool


def rank(db: Snapshot, sources: Sequence[SearchedTable], terms: Terms) -> Ranking:
    expressions = [*terms.words, *terms.phrases]
    counts = [
        {one: db.value(source.matching("count(*)"), (one,)) for one in expressions}
        for source in sources
    ]
    rows = sum(source.last_id for source in sources)
    weights = {
        one: math.log(1 + (rows + 1) / (1 + sum(count[one] for count in counts)))
        for one in expressions
    }
    matches: list[Match] = []
    matched: set[str] = set()
    is_cut = False
    for source, count in zip(sources, counts, strict=True):
        ids, cut = _candidates(db, source, terms, count)
        is_cut |= cut
        if ids:
            present = {one: weight for one, weight in weights.items() if count[one]}
            matches += _scored(db, source, ids, present, terms.neighbours, matched)
    matches.sort(key=lambda match: (-match.score, match.bm25, match.kind, -match.id))
    found = {word for one, word in terms.words.items() if one in matched}
    unmatched = [word for word in dict.fromkeys(terms.words.values()) if word not in found]
    return Ranking(matches, unmatched, is_cut)


def _candidates(
    db: Snapshot, source: SearchedTable, terms: Terms, count: dict[str, int]
) -> tuple[set[int], bool]:
    """The rows worth scoring, and whether some that match were left out."""
    rare = [word for word in terms.words if 0 < count[word] <= RANKED_PER_WORD]
    common = [word for word in terms.words if count[word] > RANKED_PER_WORD]
    wanted = [[word] for word in rare]
    if len(common) > 1:
        wanted.append(common)
    if terms.phrases:
        wanted = [[*terms.phrases, *words] for words in [*wanted, []]]
    elif common:
        wanted.append([any_of(common)])
    conditions, values = where(source.filters)
    newest = (
        f"{source.matching('found.rowid', source.joins)} AND {conditions}"
        f" ORDER BY found.rowid DESC LIMIT {RANKED_PER_WORD + 1}"
    )
    found = [db.column(newest, [" AND ".join(needed), *values]) for needed in wanted]
    return set().union(*found), any(len(ids) > RANKED_PER_WORD for ids in found)


def _scored(
    db: Snapshot,
    source: SearchedTable,
    ids: set[int],
    weights: dict[str, float],
    neighbours: list[str],
    matched: set[str],
) -> list[Match]:
    """Adds the expressions that some row holds to `matched`."""
    # With the plus, FTS5 walks its list once and does not run the query again for each id.
    among = " AND found.rowid >= ? AND +found.rowid IN (SELECT value FROM json_each(?))"
    bounds = (min(ids), json.dumps(list(ids)))
    closeness = NEIGHBOUR_WEIGHT * min(weights.values()) / max(len(neighbours), 1)
    scores: Counter[int] = Counter()
    for expression, weight in (dict.fromkeys(neighbours, closeness) | weights).items():
        holders = db.column(source.matching() + among, (expression, *bounds))
        scores.update(dict.fromkeys(holders, round(1000 * weight * source.boost)))
        if holders:
            matched.add(expression)
    ties = db.execute(
        source.matching(f"rowid, bm25({source.table}_fts)") + among, (any_of(weights), *bounds)
    )
    return [Match(source.kind, one, scores[one] / 1000, bm25) for one, bm25 in ties.fetchall()]
