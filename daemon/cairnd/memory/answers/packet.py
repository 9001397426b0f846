"""Builds a packet around chosen records, with what it says of its own freshness and gaps."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, starmap

from cairn_common.rendering import BYTES_PER_TOKEN
from cairn_common.wording import counted
from cairnd.feature.models import Unvalidated, timestamp
from cairnd.memory.answers.flags import conflicts_among, rivalries
from cairnd.memory.answers.models import Packet
from cairnd.memory.answers.view import View
from cairnd.memory.index.pointers import notes_among
from cairnd.memory.index.reads import Corpus, Index, Json, StoredRecord
from cairnd.memory.layout import RECORDS, packet_path
from cairnd.memory.records.record import Passage
from cairnd.memory.records.sections import section_at
from cairnd.rpc.envelope import encode
from cairnd.text.excerpts import Excerpt, Marker

MOST_FAILURES = 20
MOST_RELATIONS = 500
LONGEST_ECHO = 100

_NO_MARKS = Marker([])
_CANDIDATES_ONLY = "Results are candidates: verify a claim at its source before relying on it."


@dataclass(slots=True)
class Choice:
    """A record that belongs in the packet."""

    file_id: int
    score: float = 0.0
    # The passages that match, best first.
    passages: Sequence[int] = ()
    marker: Marker = _NO_MARKS
    # In a graph: the relations that lead to it.
    via: list[Json] | None = None
    is_weak: bool = False
    found_by: Sequence[str] = ()
    # For a question about a file: what ties the record to it, and the line that does.
    relevance: str | None = None
    line: int | None = None
    loaded_by: Sequence[str] = ()
    # The excerpt and its passage's line. A search that is asked again reuses its choices.
    shown: tuple[Excerpt, int] | None = None


def placing(record: StoredRecord, choice: Choice) -> Json:
    """The fields of a Candidate that tell how the record was found."""
    if choice.shown is None:
        line, text = _shown_passage(record, choice)
        choice.shown = choice.marker.excerpt(text), line
    excerpt, line = choice.shown
    section = section_at(record.sections, line)
    return {
        "excerpt": excerpt.text,
        "marks": excerpt.marks,
        "line": line + excerpt.lines_down,
        "score": round(choice.score, 4),
        "weak": choice.is_weak,
        "found_by": choice.found_by,
        "section": section and section._asdict(),
        "relevance": choice.relevance,
        "loaded_by": choice.loaded_by,
        "depth": None if choice.via is None else len(choice.via),
        "via": choice.via,
    }


class Draft:
    """All that a packet needs from the index, read in one snapshot."""

    def __init__(self, index: Index, choices: list[Choice]) -> None:
        file_ids = [choice.file_id for choice in choices]
        self.corpus = index.corpus
        self.records = index.records(file_ids)
        self.placings = [*starmap(placing, zip(self.records, choices, strict=True))]
        self.relations = index.relations(file_ids, [r.id for r in self.records], MOST_RELATIONS + 1)
        self.rivalries = rivalries(index, self.relations)
        self.failures = index.problems(MOST_FAILURES)
        self.problems = index.problems_of(file_ids) if self.failures else []
        self.notes = notes_among([r.file_id for r in self.records if not r.sources], index)
        self.omissions: list[str] = []
        # What only a search fills in.
        self.of_search: Json = {"meaning": "off", "respellings": [], "coverage": None}
        if len(self.relations) > MOST_RELATIONS:
            del self.relations[MOST_RELATIONS:]
            self.omissions.append(f"Only {MOST_RELATIONS} relations are listed; there are more.")
        if len(self.failures) == MOST_FAILURES and (more := index.count_problems() - MOST_FAILURES):
            self.omissions.append(
                f"{more} more failures are not listed; `cairn check` has them all."
            )

    async def packet(
        self, view: View, mode: str, query: str, limit: int, max_tokens: int | None = None
    ) -> Unvalidated[Packet]:
        candidates = await view.checked(self.records)
        dead = await view.dead_mentions(self.notes)
        claims = [each.pop("claims") for each in candidates]
        sources = [each.pop("sources") for each in candidates]
        for each, found in zip(candidates, self.placings, strict=True):
            each |= found
            each["problems"] = [p for p in self.problems if p["path"] == each["path"]]
            each["dead_mentions"] = [m for m in dead.found if m["record_id"] == each["id"]]
        request = {"mode": mode, "query": query, "limit": limit, "retrieved_at": timestamp()}

        def with_first(count: int) -> Json:
            kept = zip(self.records[:count], sources, strict=False)
            current = [source for record, own in kept if record.in_force for source in own]
            packet = {
                **request,
                "candidate_records": candidates[:count],
                "claims": [*chain.from_iterable(claims[:count])],
                "primary_sources": [*chain.from_iterable(sources[:count])],
                **self._about_first(count, view),
                "limitations": dead.limitations + _evidence_limitations(current),
            }
            return _with_freshness(packet, view, self.corpus)

        packet = with_first(len(self.records))
        if max_tokens is not None and len(encode(packet)) > (room := max_tokens * BYTES_PER_TOKEN):
            # The caller knows its query, and wants the room for records.
            if len(query) > LONGEST_ECHO:
                request["query"] = f"{query[:LONGEST_ECHO]}…"
            counts = range(1, len(self.records) + 1)
            packet = with_first(
                bisect_right(counts, room, key=lambda n: len(encode(with_first(n))))
            )
            if len(encode(packet)) > room:
                packet["omissions"].append("Even without records, this packet is over max_tokens.")
        return Unvalidated(packet)

    def _about_first(self, count: int, view: View) -> Json:
        """What the index has to say of a packet with only its first `count` records."""
        records, relations, omissions = self.records[:count], self.relations, [*self.omissions]
        record_ids = [record.id for record in records]
        if dropped := len(self.records) - count:
            relations = [r for r in relations if {r["record_id"], r["target"]} & {*record_ids}]
            lost = _so_many_were(dropped, "lower-ranked record")
            cut = f"{lost} left out to fit the max_tokens budget"
            omissions.append(f"{cut}, beginning with {self.records[count].id}.")
        return {
            "record_ids": record_ids,
            "record_retrievals": [each for r in records for each in r.owned("retrievals")],
            "relation_ids": [relation["id"] for relation in relations],
            "relations": relations,
            "conflicts": conflicts_among(records, relations)
            + [each for each in self.rivalries if {*each["record_ids"]} & {*record_ids}],
            **self.of_search,
            "access_limits": _access_limits(view, records),
            "omissions": omissions,
            "failures": self.failures,
        }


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
    has_folder = tracker.has_records_folder or not tracker.subscription.folders
    parts["index"] = {
        "root": checkout.root,
        "records": corpus.records,
        "complete": is_complete,
        "pending": pending,
        "method": "journal" if tracker.subscription.is_exact else "sweep",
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
        parts["omissions"].append(f"Records may be missing or outdated: {cause}.")
    if not has_folder:
        reason = "the records folder is missing"
        parts["limitations"].insert(0, f"There is no {RECORDS}/ folder; `cairn init` creates it.")
        if not (tracker.has_includes or corpus.records):
            place = {"path": packet_path(RECORDS), "file": f"{checkout.root}/{RECORDS}"}
            failure = place | {"line": None, "reason": reason, "fix": "run `cairn init`"}
            parts["failures"] = [failure, *parts["failures"]]
    return parts


def _so_many_were(count: int, noun: str) -> str:
    """The start of a sentence, such as "2 sources were"."""
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
