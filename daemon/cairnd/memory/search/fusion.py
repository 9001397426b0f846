"""Ranks by words and by meaning together."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import islice

from cairnd.memory.search.filters import RecordFilters
from cairnd.memory.search.plan import Role
from cairnd.memory.search.ranking import rarity
from cairnd.memory.search.retrieval import SMALLEST_POOL, Hit, Search
from cairnd.memory.vectors.nearness import Nearness

# The best match by words counts 1, and the cosine of a record's nearest passage this many times.
MEANING_WEIGHT = 2.4
# A best match that scores under this share of the query's value is a chance one, and counts less.
FAIR_MATCH = 1.0
MOST_VALUED = 6
FILTERED_AT_ONCE = 50


@dataclass
class FusedSearch(Search):
    nearness: Nearness
    # Set by `hits`.
    _best_by_words: float = 1.0
    _best_cosine: float = 0.0

    def hits(self, limit: int, filters: RecordFilters) -> list[Hit]:
        by_words = super().hits(limit, filters)
        best = by_words[0].score.total if by_words else 0
        self._best_by_words = max(best, FAIR_MATCH * self._query_value()) or 1.0
        pooled = {hit.file_id for hit in by_words}
        nearest = islice(self._nearest(filters), max(SMALLEST_POOL // 2, limit + 1))
        by_meaning = [] if self.quoted else [one for one in nearest if one not in pooled]
        return self._fused([*by_words, *self._by_words(by_meaning)])

    def scored(self, file_ids: Sequence[int]) -> list[Hit]:
        return self._fused(self._by_words(file_ids))

    def _query_value(self) -> float:
        words = (unit for unit in self.plan.units if unit.role in (Role.WORD, Role.QUOTED))
        rarities = (rarity(self.corpus.records, max(self.counts[unit], 1)) for unit in words)
        return sum(nlargest(MOST_VALUED, rarities))

    def _nearest(self, filters: RecordFilters) -> Iterator[int]:
        where, arguments = filters.where()
        sql = (
            "SELECT f.id FROM json_each(?) CROSS JOIN memory_pieces p ON p.id = value"
            f" CROSS JOIN memory_files f ON f.id = p.file_id WHERE {where}"
        )
        pieces = iter(self.nearness.nearest_pieces)
        while some := [*islice(pieces, FILTERED_AT_ONCE)]:
            yield from self.db.column(sql, (json.dumps(some), *arguments))

    def _fused(self, hits: list[Hit]) -> list[Hit]:
        nearest = self.nearness.of_files(self.db, [hit.file_id for hit in hits])
        self._best_cosine = max([self._best_cosine, *(one.cosine for one in nearest.values())])
        best, fused = self._best_by_words, []
        for hit in hits:
            score = hit.score
            if found := nearest.get(hit.file_id):
                score = score._replace(cosine=found.cosine, nearest_passage=found.passage)
                cosine = max(found.cosine, 0)
            else:  # It was just saved, and must not sink for want of a vector.
                cosine = self._best_cosine * score.total / best
            meaning = MEANING_WEIGHT * cosine * best
            score = score._replace(total=score.total + meaning, meaning=meaning)
            fused.append(hit._replace(score=score))
        return sorted(fused, key=lambda hit: (-hit.score.total, hit.record_id))
