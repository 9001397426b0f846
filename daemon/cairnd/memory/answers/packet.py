"""Builds a packet around chosen records."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from cairnd.feature.models import timestamp
from cairnd.memory.answers.caveats import (
    access_limits,
    counted,
    evidence_limitations,
    with_freshness,
)
from cairnd.memory.answers.conflicts import conflicts_among, successors_by_id
from cairnd.memory.answers.models import Packet
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.citation import Citation, worst
from cairnd.memory.index.reads import Index, Json, StoredRecord
from cairnd.memory.search.excerpts import Marker
from cairnd.memory.search.retrieval import Corpus
from cairnd.rpc.envelope import Encoded, encode

MOST_FAILURES = 20
MOST_RELATIONS = 500
BYTES_PER_TOKEN = 4

_NO_MARKS = Marker([])


class Choice(NamedTuple):
    """A record that belongs in the packet."""

    file_id: int
    score: float = 0.0
    # The passages that match, best first.
    passages: Sequence[int] = ()
    # In a graph: the relations that lead to it.
    via: list[Json] | None = None


class Draft:
    """All that a packet needs from the index, read in one snapshot.

    It makes the JSON of a `Packet` directly: through the models, a search took a quarter longer.
    """

    def __init__(
        self, index: Index, corpus: Corpus, choices: list[Choice], marker: Marker = _NO_MARKS
    ) -> None:
        file_ids = [choice.file_id for choice in choices]
        self.corpus = corpus
        self.records = index.records(file_ids)
        ids = {record.file_id: record.id for record in self.records}
        self.relations = index.relations(ids, MOST_RELATIONS + 1)
        self.failures = index.problems(MOST_FAILURES)
        self.omissions: list[str] = []
        problems = index.problems_of(file_ids) if self.failures else []
        successors = successors_by_id(self.relations)
        self.candidates: list[Json] = []
        for choice, record in zip(choices, self.records, strict=True):
            line, text = record.passage(_shown_passage(record, choice.passages))
            excerpt = marker.excerpt(text)
            self.candidates.append(
                {
                    **record.summary,
                    "excerpt": excerpt.text,
                    "marks": excerpt.marks,
                    "line": line + excerpt.lines_down,
                    "score": round(choice.score, 4),
                    "problems": problems
                    and [p for p in problems if p["path"] == record.summary["path"]],
                    "evidence": None,
                    "superseded_by": successors.get(record.id, ()),
                    "depth": None if choice.via is None else len(choice.via),
                    "via": choice.via,
                }
            )
        if len(self.relations) > MOST_RELATIONS:
            del self.relations[MOST_RELATIONS:]
            self.omissions.append(f"Only {MOST_RELATIONS} relations are listed; there are more.")
        if len(self.failures) == MOST_FAILURES and (more := index.count_problems() - MOST_FAILURES):
            self.omissions.append(
                f"{more} more failures are not listed; `cairn check` has them all."
            )

    async def packet(
        self, view: View, mode: str, query: str, limit: int, max_tokens: int | None = None
    ) -> Encoded[Packet]:
        sources = await self._checked_sources(view)
        request = {"mode": mode, "query": query, "limit": limit, "retrieved_at": timestamp()}
        with_first = partial(self._json, request, view, sources)
        packet = with_first(len(self.records))
        if max_tokens is not None and len(packet) > (room := max_tokens * BYTES_PER_TOKEN):
            counts = range(1, len(self.records))
            count = bisect_right(counts, room, key=lambda count: len(with_first(count)))
            if len(packet := with_first(count)) > room:
                packet = with_first(count, "Even without records, this packet is over max_tokens.")
        return Encoded(packet)

    async def _checked_sources(self, view: View) -> list[list[Json]]:
        """Those of each record, whose candidate gets the worst of their states."""
        citations = [Citation.of(source) for record in self.records for source in record.sources]
        verdicts = map((await view.judge(citations)).__getitem__, citations)
        by_record = []
        for record, candidate in zip(self.records, self.candidates, strict=True):
            by_record.append(sources := record.owned("sources"))
            for source in sources:
                source["check"] = view.described(next(verdicts))
            candidate["evidence"] = worst([source["check"]["state"] for source in sources])
        return by_record

    def _json(
        self, request: Json, view: View, by_record: list[list[Json]], count: int, *remarks: str
    ) -> bytes:
        records, relations, omissions = self.records[:count], self.relations, self.omissions
        record_ids = [record.id for record in records]
        if dropped := len(self.records) - count:
            relations = [r for r in relations if {r["record_id"], r["target"]} & {*record_ids}]
            cut = f"{counted(dropped, 'lower-ranked record')} left out to fit the max_tokens budget"
            omissions = [*omissions, f"{cut}, beginning with {self.records[count].id}."]
        sources = [*chain.from_iterable(by_record[:count])]
        found = {
            **request,
            "record_ids": record_ids,
            "relation_ids": [relation["id"] for relation in relations],
            "candidate_records": self.candidates[:count],
        }
        context = {
            "relations": relations,
            "conflicts": conflicts_among(records, relations),
            "access_limits": access_limits(view, records),
            "omissions": [*omissions, *remarks],
            "limitations": evidence_limitations(sources),
            "failures": self.failures,
        }
        return b'%b,"claims":%b,"primary_sources":%b,"record_retrievals":%b,%b' % (
            encode(found)[:-1],
            _concatenated([record.claims_json for record in records]),
            encode(sources),
            _concatenated([record.retrievals_json for record in records]),
            encode(with_freshness(context, view, self.corpus))[1:],
        )


def _concatenated(arrays: list[bytes]) -> bytes:
    return b"[%b]" % b",".join([array[1:-1] for array in arrays if array != b"[]"])


def _shown_passage(record: StoredRecord, matching: Sequence[int]) -> int:
    """A match in the body says more than one in the title, the id or the tags."""
    for number in matching:
        if 1 <= number <= record.body_passages:
            return number
    return matching[0] if matching else min(1, record.body_passages)
