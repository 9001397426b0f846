"""Builds a packet around chosen records, with what it says of its own freshness and gaps."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from cairn_common.wording import counted
from cairnd.feature.models import timestamp
from cairnd.memory.answers.flags import conflicts_among, flags_of, successors_by_id
from cairnd.memory.answers.models import Meaning, Packet
from cairnd.memory.answers.succession import rivalries
from cairnd.memory.answers.view import View
from cairnd.memory.evidence.citation import worst
from cairnd.memory.index.reads import Index, Json, StoredRecord
from cairnd.memory.layout import RECORDS, packet_path
from cairnd.memory.notes.mentions import mentions_in
from cairnd.memory.records.record import Passage
from cairnd.memory.records.sections import section_at
from cairnd.memory.search.retrieval import Corpus
from cairnd.rpc.envelope import Encoded, encode
from cairnd.text.excerpts import Marker

MOST_FAILURES = 20
MOST_RELATIONS = 500
BYTES_PER_TOKEN = 4
LONGEST_ECHO = 100

_NO_MARKS = Marker([])
_CANDIDATES_ONLY = "Results are candidates: verify a claim at its source before relying on it."


class Choice(NamedTuple):
    """A record that belongs in the packet."""

    file_id: int
    score: float = 0.0
    # The passages that match, best first.
    passages: Sequence[int] = ()
    # In a graph: the relations that lead to it.
    via: list[Json] | None = None
    is_weak: bool = False
    found_by: Sequence[str] = ()
    # For a question about a file: what ties the record to it, and the line that does.
    relevance: str | None = None
    line: int | None = None


class Draft:
    """All that a packet needs from the index, read in one snapshot.

    It writes a `Packet`'s JSON directly, because the models make a search a quarter slower.
    """

    def __init__(
        self, index: Index, corpus: Corpus, choices: list[Choice], marker: Marker = _NO_MARKS
    ) -> None:
        file_ids = [choice.file_id for choice in choices]
        self.corpus = corpus
        self.records = index.records(file_ids)
        ids = {record.file_id: record.id for record in self.records}
        self.relations = index.relations(ids, MOST_RELATIONS + 1)
        self.rivalries = rivalries(index, self.relations)
        self.failures = index.problems(MOST_FAILURES)
        self.omissions: list[str] = []
        self.meaning: Meaning = "off"
        self.untold: list[str] = []
        self.mentions = mentions_in([r.file_id for r in self.records if r.has_pointers], index)
        self.respellings: list[Json] = []
        self.coverage: Json | None = None
        problems = index.problems_of(file_ids) if self.failures else []
        successors = successors_by_id(self.relations)
        self.candidates: list[Json] = []
        for choice, record in zip(choices, self.records, strict=True):
            line, text = _shown_passage(record, choice)
            section = section_at(record.sections, line)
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
                    "superseded_by": successors.get(record.id, ()),
                    "weak": choice.is_weak,
                    "found_by": choice.found_by,
                    "section": section and section._asdict(),
                    "relevance": choice.relevance,
                    "loaded_by": (),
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
        sources = await view.checked_sources(self.records)
        dead = await view.dead_mentions(self.mentions)
        self.untold = dead.limitations
        for record, candidate, own in zip(self.records, self.candidates, sources, strict=True):
            candidate["evidence"] = worst([source["check"]["state"] for source in own])
            candidate["dead_mentions"] = [m for m in dead.found if m["record_id"] == record.id]
            candidate["flags"] = flags_of(record, own, candidate["superseded_by"])
        request = {"mode": mode, "query": query, "limit": limit, "retrieved_at": timestamp()}
        with_first = partial(self._json, request, view, sources)
        packet = with_first(len(self.records))
        if max_tokens is not None and len(packet) > (room := max_tokens * BYTES_PER_TOKEN):
            # The caller knows its query, and wants the room for records.
            if len(query) > LONGEST_ECHO:
                request["query"] = f"{query[:LONGEST_ECHO]}…"
            counts = range(1, len(self.records) + 1)
            count = bisect_right(counts, room, key=lambda count: len(with_first(count)))
            if len(packet := with_first(count)) > room:
                packet = with_first(count, "Even without records, this packet is over max_tokens.")
        return Encoded(packet)

    def _json(
        self, request: Json, view: View, by_record: list[list[Json]], count: int, *remarks: str
    ) -> bytes:
        """The packet with only its first `count` records."""
        records, relations, omissions = self.records[:count], self.relations, self.omissions
        record_ids = [record.id for record in records]
        if dropped := len(self.records) - count:
            relations = [r for r in relations if {r["record_id"], r["target"]} & {*record_ids}]
            lost = _so_many_were(dropped, "lower-ranked record")
            cut = f"{lost} left out to fit the max_tokens budget"
            omissions = [*omissions, f"{cut}, beginning with {self.records[count].id}."]
        sources = [*chain.from_iterable(by_record[:count])]
        history = {each["id"] for each in self.candidates if "superseded" in each["flags"]}
        found = {
            **request,
            "record_ids": record_ids,
            "relation_ids": [relation["id"] for relation in relations],
            "candidate_records": self.candidates[:count],
            "meaning": self.meaning,
            "respellings": self.respellings,
            "coverage": self.coverage,
        }
        context = {
            "relations": relations,
            "conflicts": conflicts_among(records, relations)
            + [each for each in self.rivalries if {*each["record_ids"]} & {*record_ids}],
            "access_limits": _access_limits(view, records),
            "omissions": [*omissions, *remarks],
            "limitations": self.untold
            + _evidence_limitations([s for s in sources if s["record_id"] not in history]),
            "failures": self.failures,
        }
        # Claims and retrievals are stored as JSON, and are spliced in without being parsed.
        return b'%b,"claims":%b,"primary_sources":%b,"record_retrievals":%b,%b' % (
            encode(found)[:-1],
            _concatenated([record.claims_json for record in records]),
            encode(sources),
            _concatenated([record.retrievals_json for record in records]),
            encode(_with_freshness(context, view, self.corpus))[1:],
        )


def _concatenated(arrays: list[bytes]) -> bytes:
    return b"[%b]" % b",".join([array[1:-1] for array in arrays if array != b"[]"])


def _shown_passage(record: StoredRecord, choice: Choice) -> Passage:
    number = _best_passage(record, choice.passages)
    if not (record.sections or choice.line):
        return record.passage(number)
    passages = record.passages()
    body = range(1, record.body_passages + 1)
    if choice.relevance == "mention" and choice.line:
        number = max((n for n in body if passages[n].line <= choice.line), default=number)
    section = section_at(record.sections, passages[number].line)
    if section and section.line == passages[number].line:
        # The section names its heading, so show what is under it.
        headings = {each.line for each in record.sections}
        under = [n for n in body[number:] if passages[n].line <= section.last_line]
        under = [n for n in under if passages[n].line not in headings]
        number = next((n for n in choice.passages if n in under), under[0] if under else number)
    return passages[number]


def _best_passage(record: StoredRecord, matching: Sequence[int]) -> int:
    """A match in the body says more than one in the title, the id or the tags."""
    for number in matching:
        if 1 <= number <= record.body_passages:
            return number
    return matching[0] if matching else record.opening()


def _access_limits(view: View, records: Sequence[StoredRecord]) -> list[str]:
    limits = [f"Only the memory of {view.checkout.root} was read."]
    if masked := sum([record.redactions for record in records]):
        limits.append(f"{_so_many_were(masked, 'secret')} masked in these records, as (redacted).")
    return limits


def _evidence_limitations(sources: Sequence[Json]) -> list[str]:
    states = [source["check"]["state"] for source in sources]
    sentences = []
    if stale := sum(source["check"]["stale"] for source in sources):
        sentences.append(
            f"{_so_many_were(stale, 'source')} changed or missing, so claims may be stale."
        )
    if unverifiable := states.count("unverifiable"):
        sentences.append(f"{_so_many_were(unverifiable, 'source')} not verifiable.")
    return [*sentences, _CANDIDATES_ONLY]


def _with_freshness(parts: Json, view: View, corpus: Corpus) -> Json:
    checkout, unfinished = view.checkout, view.unfinished
    tracker, running = checkout.tracker, checkout.running
    is_complete = unfinished is None and bool(corpus.complete)
    pending = running.files_left if running and not is_complete else 0
    has_folder = tracker.has_records_folder or not tracker.folders
    parts["index"] = {
        "root": checkout.root,
        "records": corpus.records,
        "complete": is_complete,
        "pending": pending,
        "method": "journal" if tracker.is_fully_watched else "sweep",
        "records_folder": has_folder,
        "synced_at": corpus.synced_at,
    }
    held = counted(corpus.records, "record")
    if is_complete:
        parts["freshness"] = f"The index is current: it has every save so far, in {held}."
    else:
        cause = "indexing is still under way"
        if unfinished and unfinished.error:
            cause = "indexing failed, and `cairn sync` says why"
        parts["freshness"] = f"The index is incomplete, with {held} so far: {cause}."
        parts["omissions"] = [*parts["omissions"], f"Records may be missing or outdated: {cause}."]
    if not has_folder:
        reason = "the records folder is missing"
        parts["limitations"].insert(0, f"There is no {RECORDS}/ folder; `cairn init` creates it.")
        if not tracker.has_includes:
            place = {"path": packet_path(RECORDS), "file": f"{checkout.root}/{RECORDS}"}
            failure = place | {"line": None, "reason": reason, "fix": "run `cairn init`"}
            parts["failures"] = [failure, *parts["failures"]]
    return parts


def _so_many_were(count: int, noun: str) -> str:
    """The start of a sentence, such as "2 sources were"."""
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
