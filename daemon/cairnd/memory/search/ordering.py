"""Reorders hits: one asked for by id is first, and a superseded one follows its successor."""

import json
from typing import NamedTuple

from cairnd.memory.search.filters import RecordFilters
from cairnd.memory.search.ranking import Score
from cairnd.memory.search.retrieval import Hit, Search
from cairnd.memory.search.strength import Strength

# A superseded record with no successor ranks below a live record that matches equally well.
SUPERSEDED_FACTOR = 0.8
# The best record that only a respelling found scores this share of the worst exact one.
RESPELLED_FACTOR = 0.99
LONGEST_SUCCESSION = 100

_SUCCESSORS = """
    SELECT r.target, f.id FROM json_each(?) CROSS JOIN memory_relations r
        ON r.checkout_id = ? AND r.target = value AND r.predicate = 'supersedes'
    CROSS JOIN memory_files f ON f.id = r.file_id WHERE {where} ORDER BY f.path
"""


class Placed(NamedTuple):
    file_id: int
    score: Score
    # Never higher than that of the result before it.
    rank_score: float
    placed_because: str | None
    # A successor takes this from the record that it supersedes.
    is_weak: bool


def in_final_order(
    search: Search,
    query: str,
    limit: int,
    filters: RecordFilters,
    strong_only: bool = False,
) -> list[Placed]:
    """At most `limit` + 1, which tells that there are more."""
    if not search.corpus.records:
        return []  # Rows that a rebuild has yet to purge are no results.
    hits = search.hits(limit, filters)
    successors = _successors(search, hits, filters)
    lowered = _lowered_for_respelling(search, hits)
    ranks = {hit.file_id: hit.score.total for hit in hits} | lowered
    for hit in hits:
        if not hit.in_force and hit.record_id not in successors:
            ranks[hit.file_id] *= SUPERSEDED_FACTOR
    hits.sort(key=lambda hit: -ranks[hit.file_id])
    because = dict.fromkeys(lowered, "it has only a respelled word, and exact words come first")
    if named := _named(search, query, filters):
        ranks[named.file_id] = max([named.score.total, *ranks.values()])
        because[named.file_id] = "the query is its id"
        successors |= _successors(search, [named], filters)
        hits.insert(0, named)
    placed: list[Placed] = []
    seen: set[int] = set()

    strength = Strength(search)

    def place(hit: Hit, rank_score: float, depth: int, is_weak: bool) -> None:
        seen.add(hit.file_id)
        for successor in successors.get(hit.record_id, ()):
            because[hit.file_id] = f"it is superseded by {successor.record_id}"
            if successor.file_id not in seen and depth < LONGEST_SUCCESSION:
                because[successor.file_id] = f"it supersedes {hit.record_id}, which matches"
                place(successor, rank_score, depth + 1, is_weak)
        placed.append(Placed(hit.file_id, hit.score, rank_score, because.get(hit.file_id), is_weak))

    for hit in hits:
        if hit.file_id not in seen and len(placed) <= limit:
            # Whoever asks is content with a record that has every word. An offer needs more.
            is_sure = hit is named or (not strong_only and strength.has_every_word(hit))
            is_weak = not (is_sure or strength.is_strong(hit))
            if not (is_weak and strong_only):
                place(hit, ranks[hit.file_id], 0, is_weak)
    return placed[: limit + 1]


def _lowered_for_respelling(search: Search, hits: list[Hit]) -> dict[int, float]:
    """New scores for those that only a respelling found. Meaning's part is left as it is."""
    if not search.respelled:
        return {}
    exact, guessed = [], {}
    for hit in hits:
        by_words = hit.score.total - hit.score.meaning
        if any(unit in search.exact for unit in hit.score.matched):
            exact.append(by_words)
        elif any(unit in search.respelled for unit in hit.score.matched):
            guessed[hit.file_id] = by_words, hit.score.meaning
    if not (exact and guessed) or (best := max(guessed.values())[0]) < min(exact):
        return {}
    factor = RESPELLED_FACTOR * min(exact) / best
    return {file_id: factor * words + meaning for file_id, (words, meaning) in guessed.items()}


def _named(search: Search, query: str, filters: RecordFilters) -> Hit | None:
    where, arguments = filters.where()
    file_id = search.db.value(
        "SELECT id FROM memory_files f WHERE checkout_id = ? AND declared_id = ?"
        f" AND {where} ORDER BY path LIMIT 1",
        (search.index.checkout_id, query.strip().strip('"`'), *arguments),
    )
    return None if file_id is None else search.scored([file_id])[0]


def _successors(search: Search, hits: list[Hit], filters: RecordFilters) -> dict[str, list[Hit]]:
    """By the id of the record that they supersede, along whole chains."""
    where, arguments = filters.where()
    sql, arguments = _SUCCESSORS.format(where=where), [search.index.checkout_id, *arguments]
    successors: dict[str, list[Hit]] = {}
    for _ in range(LONGEST_SUCCESSION):
        record_ids = json.dumps(list({hit.record_id for hit in hits} - successors.keys()))
        if not (pairs := search.db.execute(sql, (record_ids, *arguments)).fetchall()):
            break
        hits = search.scored(list({file_id for _, file_id in pairs}))
        by_file = {hit.file_id: hit for hit in hits}
        for target, file_id in pairs:
            successors.setdefault(target, []).append(by_file[file_id])
    return successors
