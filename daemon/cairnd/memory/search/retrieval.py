"""Finds and ranks records in two stages: FTS5 picks a pool, and `ranking` orders it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cairnd.memory.index.reads import IN_FORCE, Index
from cairnd.memory.index.schema import terms_table
from cairnd.memory.search.filters import RecordFilters
from cairnd.memory.search.plan import Plan, Role, Unit, syntax_error
from cairnd.memory.search.ranking import TITLE_FREQUENCY, Ranker, Score, rarity
from cairnd.memory.search.respelling import respellable_word, respellings, vocabulary
from cairnd.text.query import fts_string

SMALLEST_POOL = 20
# Scoring this many matches is too quick to be worth avoiding, so small checkouts prune nothing.
CHEAP_MATCHES = 600
WEIGHTY_SHARE = 0.25
# A word that weighs less than this share of the rarest one is costly to score, for little gain.
SLIGHT_SHARE = 0.25
TIE_ROOM = 3
MOST_PAGE_UNITS = 64
MOST_RESPELLED = 8
COUNTS_KEPT = 5000

# The body has the tags too. Their own column is only for `tags:web`.
_COLUMN_WEIGHTS = f"{TITLE_FREQUENCY}, 1, 1, 0"
_FILES = "memory_files f INDEXED BY memory_files_for_ties"
_FIRST_BY_PATH = (
    f"SELECT f.id FROM json_each(?) CROSS JOIN {_FILES} ON f.id = value ORDER BY f.path LIMIT ?"
)


class Hit(NamedTuple):
    file_id: int
    record_id: str
    in_force: bool
    score: Score
    # Its terms, with a line for each passage.
    words: str
    parts: str
    relative_length: float


@dataclass
class Search:
    index: Index
    plan: Plan

    def __post_init__(self) -> None:
        self.db, self.corpus = self.index.db, self.index.corpus
        self._table = terms_table(self.index.checkout_id)
        self.counts = {unit: self.count(unit.expression) for unit in self.plan.units}
        if self.plan.expression is None and not self.plan.is_page and self.corpus.records:
            self.counts |= {unit: self.count(unit.expression) for unit in self._respelled()}
        self.units = [unit for unit, count in self.counts.items() if count]
        if self.plan.is_page:
            self.units = sorted(self.units, key=self._place_in_page)[:MOST_PAGE_UNITS]
        self.quoted = [unit for unit in self.units if unit.role is Role.QUOTED]
        self.admitting = [unit for unit in self.units if unit.role is not Role.PIECE]
        self.respelled = [unit for unit in self.units if unit.role is Role.RESPELLED]
        self.exact = [u for u in self.admitting if u not in self.respelled and u.names_a_subject]
        self.values = {
            unit: unit.weight * rarity(self.corpus.records, self.counts[unit])
            for unit in self.units
        }
        little = SLIGHT_SHARE * max(self.values.values(), default=0)
        slight = [
            unit
            for unit, value in self.values.items()
            if value < little and self.counts[unit] > CHEAP_MATCHES
        ]
        self._score = Ranker(self.values, self.plan.terms_in_order, slight).score

    def _respelled(self) -> Iterator[Unit]:
        absent = [
            (unit, word)
            for unit, count in self.counts.items()
            if not count and unit.role is Role.WORD and (word := respellable_word(unit))
        ]
        for unit, word in absent[:MOST_RESPELLED]:
            for terms in respellings(word, vocabulary(self.index)):
                if present := [term for term in terms if self.count(fts_string(term))]:
                    yield Unit(tuple(present), unit.typed, Role.RESPELLED)
                    break

    def _place_in_page(self, unit: Unit) -> tuple[bool, float]:
        """The words of its first and last sentence come first, and then the rarest."""
        is_inside = not any(unit.spellings in end for end in self.plan.ends)
        return is_inside, -unit.weight * rarity(self.corpus.records, self.counts[unit])

    @property
    def expression(self) -> str:
        """What any result matches. A quoted phrase is required, if some record has it."""
        if self.plan.expression is not None:
            return self.plan.expression
        return _any_of(self.quoted or self.admitting)

    def count(self, expression: str) -> int:
        if not self.corpus.records:
            return 0
        sql = f"SELECT count(*) FROM {self._table} WHERE {self._table} MATCH ?"
        count = partial(self.db.value, sql, (expression,))
        return int(self.index.remembered("count", count, expression, COUNTS_KEPT))

    def hits(self, limit: int, filters: RecordFilters) -> list[Hit]:
        """Best first. There are more than `limit` whenever more records match."""
        if not (self.corpus.records and self.expression):
            return []
        size = max(SMALLEST_POOL, 2 * limit)
        if self.plan.expression is not None:
            return self._by_words(self._best(self.plan.expression, size, filters))
        leading = self.quoted or self._leading_units(limit)
        having_all = " AND ".join(unit.expression for unit in self.units)
        # When even the rarest word is common, plenty of records have them all.
        if min(map(self.counts.__getitem__, leading)) > CHEAP_MATCHES:
            pool = self._best(having_all, size, filters)
            if len(pool) == size:
                return self._by_words(pool)
        # Common words bring in no candidates, but help to choose among them if they weigh enough.
        expression, weighty = _any_of(leading), [*filter(self._is_weighty, self.units)]
        others = [unit for unit in weighty if unit not in leading]
        if others:
            expression = f"({expression}) AND ({_any_of(leading + others)})"
        pool = self._best(expression, size, filters)
        if len(pool) == size and len(self.units) > 1:
            # However little a word weighs, a record that has them all must not be missed.
            pool += self._shortest(having_all, limit, filters)
        elif len(pool) <= limit and not self.quoted and len(leading) < len(self.admitting):
            pool += (self._best if others else self._shortest)(self.expression, size, filters)
        if self.respelled and self.exact and not self.quoted:  # Respellings must not fill the pool.
            pool += self._best(_any_of(self.exact), size, filters)
        return self._by_words(list(dict.fromkeys(pool)))

    def scored(self, file_ids: Sequence[int]) -> list[Hit]:
        return self._by_words(file_ids)

    def _by_words(self, file_ids: Sequence[int]) -> list[Hit]:
        rows = self.db.execute(
            f"SELECT f.id, f.record_id, {IN_FORCE}, f.words, c.words, c.parts FROM json_each(?)"
            " CROSS JOIN memory_files f ON f.id = value"
            " CROSS JOIN memory_contents c ON c.file_id = f.id",
            (json.dumps(file_ids),),
        )
        usual_length = max(self.corpus.words / max(self.corpus.records, 1), 1)
        hits = []
        for file_id, record_id, in_force, length, words, parts in rows:
            terms = (words, parts, length / usual_length)
            hits.append(Hit(file_id, record_id, in_force, self._score(*terms), *terms))
        return sorted(hits, key=lambda hit: (-hit.score.total, hit.record_id))

    def first_with(self, term: str) -> int:
        return int(
            self.db.value(f"SELECT rowid FROM {self._table}(?) LIMIT 1", (fts_string(term),))
        )

    def matches(self, file_id: int) -> bool:
        sql = f"SELECT 1 FROM {self._table} WHERE {self._table} MATCH ? AND rowid = ?"
        return bool(self.expression and self.db.value(sql, (self.expression, file_id)))

    def count_filtered_out(self, filters: RecordFilters, most: int) -> int:
        where, arguments = filters.where()
        if not (arguments and self.corpus.records and self.expression):
            return 0
        matches = f"{self._matches} AND ({where}) IS NOT TRUE LIMIT ?"
        sql = f"SELECT count(*) FROM (SELECT 1 {matches})"
        return int(self.db.value(sql, (self.expression, *arguments, most)))

    @property
    def _matches(self) -> str:
        table = self._table
        return f"FROM {table} CROSS JOIN {_FILES} ON f.id = {table}.rowid WHERE {table} MATCH ?"

    def _leading_units(self, limit: int) -> list[Unit]:
        """The rarest units. A record with none of them has under half of the query's value."""
        leading: list[Unit] = []
        matches, value, half = 0, 0.0, sum(self.values.values()) / 2
        for unit in sorted(self.admitting, key=self.counts.__getitem__):
            is_enough = value >= half and (matches > limit or not self._is_weighty(unit))
            if is_enough and matches + self.counts[unit] > CHEAP_MATCHES:
                break
            leading.append(unit)
            matches, value = matches + self.counts[unit], value + self.values[unit]
        return leading

    def _is_weighty(self, unit: Unit) -> bool:
        return self.counts[unit] < self.corpus.records * WEIGHTY_SHARE

    def _shortest(self, expression: str, size: int, filters: RecordFilters) -> list[int]:
        """Several times as fast as BM25, and nearly as good among records with the same words."""
        where, arguments = filters.where()
        sql = f"SELECT f.id {self._matches} AND {where} ORDER BY f.words, f.path LIMIT ?"
        return self.db.column(sql, (expression, *arguments, size))

    def _best(self, expression: str, size: int, filters: RecordFilters) -> list[int]:
        table, (where, arguments) = self._table, filters.where()
        matches = f"{self._matches} AND {where}" if arguments else f"FROM {table}(?)"
        sql = f"""
            SELECT {table}.rowid, bm25({table}, {_COLUMN_WEIGHTS}) AS cost {matches}
            ORDER BY cost LIMIT {TIE_ROOM * size}
        """
        try:
            rows = self.db.execute(sql, (expression, *arguments)).fetchall()
        except sqlite3.OperationalError as error:
            if self.plan.expression is None or error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            raise syntax_error(str(error).removeprefix("fts5: ")) from None
        if len(rows) <= size:
            return [file_id for file_id, _ in rows]
        # Ties for the last places go by path, and not by the order of indexing.
        first_left_out = rows[size][1]
        best = [file_id for file_id, cost in rows if cost < first_left_out]
        if len(best) < size:
            tied = [file_id for file_id, cost in rows if cost == first_left_out]
            best += self.db.column(_FIRST_BY_PATH, (json.dumps(tied), size - len(best)))
        return best


def _any_of(units: Sequence[Unit]) -> str:
    return " OR ".join(unit.expression for unit in units)
