"""One typed view of a record, for every front end, and the words that they all use for it.

The daemon decides what is stale, superseded or disputed; this module only arranges its answers.
Text stays as it was stored, so each front end escapes it for its own medium.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cairn_common.checkouts import MEMORY_FOLDER
from cairn_common.wording import counted

# A part of an answer, with the fields that the API reference lists.
Fields = Mapping[str, Any]

IMPACTS = ("contradicted", "touched", "near", "elsewhere", None)
_STALE_WORDS: dict[str | None, str] = {"elsewhere": "changed elsewhere"}


class Claim(NamedTuple):
    ordinal: int
    line: int
    classification: str | None
    text: str
    primary_source_id: str | None
    impact: str | None
    change: Fields | None
    overruled: str | None

    @classmethod
    def of(cls, claim: Fields) -> "Claim":
        return cls(*(claim[name] for name in cls._fields))

    @property
    def needs_reading(self) -> bool:
        return self.impact not in (None, "elsewhere")

    @property
    def verdict(self) -> str:
        return verdict_text(self.impact, self.change)


class Source(NamedTuple):
    id: str
    line: int
    reference: str
    # These come from its check. The verdict is the state in words.
    verdict: str = ""
    state: str = ""
    stale: bool = False
    now: str | None = None
    file: str | None = None
    first_line: int | None = None
    last_line: int | None = None
    diff: str | None = None

    @classmethod
    def of(cls, source: Fields) -> "Source":
        """Also takes a finding of `memory.check`."""
        reference, check = source["reference"], source["check"] or {}
        checked = {name: check[name] for name in cls._fields if name in check}
        verdict = check_text(reference, check) if check else ""
        return cls(source.get("id", ""), source["line"], reference, verdict, **checked)

    @property
    def is_given(self) -> bool:
        return self.reference != "N/A"


class RecordView:
    """From any answer that gives a record. The parts that this answer lacks are empty."""

    def __init__(self, record: Fields) -> None:
        self.id: str = record["id"]
        self.title: str = record["title"]
        self.file: str = record["file"]
        self.content_hash: str = record["content_hash"]
        self.confidence: int | None = record["confidence"]
        self.date: str | None = record["updated"] or record["created"]
        self.is_note: bool = record["kind"] == "note"
        self.is_own: bool = record.get("audience", "team") != "team"
        self.is_stale = "stale" in record["flags"]
        self.impact: str | None = record.get("impact")
        self.needs_reading = self.is_stale and self.impact != "elsewhere"
        self.in_force = "superseded" not in record["flags"]
        self.badges = {flag: f"[{word.upper()}]" for flag, word in flag_words(record).items()}
        if self.impact == "elsewhere":  # A milder mark.
            self.badges["stale"] = self.badges["stale"].lower()
        self.kind = kind_of(record)
        self.instruction: Fields | None = record.get("instruction")
        self.claims = [*map(Claim.of, record.get("claims", ()))]
        self.sources = [*map(Source.of, record.get("sources", ()))]
        self.conflicts: Sequence[Fields] = record.get("conflicts", ())
        self.relations: Sequence[Fields] = record.get("relations", ())
        self.dead_mentions: Sequence[Fields] = record.get("dead_mentions", ())
        # Where and how it was found.
        self.line: int = record.get("line", 1)
        self.section: Fields | None = record.get("section")
        self.relevance: str | None = record.get("relevance")
        self.loaded_by: Sequence[str] = record.get("loaded_by", ())
        self.excerpt_pieces = [*_pieces(record.get("excerpt", ""), record.get("marks", ()))]
        self.excerpt = "".join(text for text, _ in self.excerpt_pieces)

    def matched_first(self) -> list[Claim]:
        """Its claims, beginning with the one that the excerpt is in, and then the worst."""
        matched = [claim for claim in self.claims if claim.line <= self.line][-1:]
        return matched + [claim for claim in self.worst_first() if claim not in matched]

    def worst_first(self) -> list[Claim]:
        return sorted(self.claims, key=lambda claim: IMPACTS.index(claim.impact))

    def claims_on(self, sources: Sequence[Source]) -> list[Claim]:
        """A source that no claim names supports them all."""
        ids = {source.id for source in sources}
        return [claim for claim in self.claims if claim.primary_source_id in ids] or self.claims

    def sources_for(self, claims: Sequence[Claim]) -> list[Source]:
        """All sources: the stale ones first, and then those that these claims rest on."""
        cited = {claim.primary_source_id for claim in claims}
        return sorted(self.sources, key=lambda source: (not source.stale, source.id not in cited))

    def out_of_date(self, most: int | None = None) -> list[str]:
        """Its dead mentions, nearest to the excerpt first."""
        dead = sorted(self.dead_mentions, key=lambda each: abs(each["line"] - self.line))
        lines = [f"line {each['line']}: {fate_text(each)}" for each in dead[:most]]
        if more := len(dead) - len(lines):
            lines.append(f"and {more} more, which `cairn check` lists")
        return lines


def records_in(packet: Fields) -> list[RecordView]:
    """In the packet's order, each with its share of the packet's other lists."""
    views = []
    for record in packet["candidate_records"]:
        own = {
            "claims": [c for c in packet["claims"] if c["record_id"] == record["id"]],
            "sources": [s for s in packet["primary_sources"] if s["record_id"] == record["id"]],
            # Only those between records. The record's badges tell of the others.
            "conflicts": [
                conflict
                for conflict in packet["conflicts"]
                if (conflict["relation_id"] or conflict["rivals"])
                and record["id"] in conflict["record_ids"]
            ],
        }
        views.append(RecordView(record | own))
    return views


def kind_of(record: Fields) -> list[str]:
    """Such as `fact`, or `ADR` and `proposed`. A badge tells of an ADR that is out of force."""
    words = ["ADR" if record["adr"] else record["kind"]]
    if record["adr"] and record["stated_status"] and "superseded" not in record["flags"]:
        words.append(record["stated_status"])
    if instruction := record.get("instruction"):
        words = ["instruction"]
        if instruction["waiting"]:
            words.append("waits for a person")
        elif instruction["kept_by"]:
            words.append("kept by an agent")
    if (audience := record.get("audience", "team")) != "team":
        words.append(f"{record['owner']}'s own" if record["owner"] else audience)
    return words


def flag_words(record: Fields) -> dict[str, str]:
    """The word for each of the record's flags, and for a weak match."""
    words = {flag: flag for flag in record["flags"]}
    if "stale" in words:
        words["stale"] = _STALE_WORDS.get(record.get("impact"), "stale")
    if record["status"] == "superseded" and record["stated_status"]:
        words["superseded"] = record["stated_status"]  # Such as `rejected`.
    if record.get("weak"):
        words["weak"] = "weak"
    return words


def _pieces(excerpt: str, marks: Sequence[Sequence[int]]) -> Iterator[tuple[str, bool]]:
    """The excerpt without the brackets that mark matches, as `(text, is_match)`."""
    done = 0
    for opening, closing in marks:
        yield excerpt[done:opening], False
        yield excerpt[opening + 1 : closing], True
        done = closing + 1
    yield excerpt[done:], False


def verdict_text(impact: str | None, change: Fields | None) -> str:
    """A claim's impact in words, with both values if it is contradicted."""
    if not (change and (stated := change["stated"])):
        return "changed elsewhere" if impact == "elsewhere" else impact or ""
    return f"contradicted: {stated} is " + (f"now {now}" if (now := change["now"]) else "gone")


def check_text(reference: str, check: Fields) -> str:
    """The state of the evidence, with its new place or else the reason."""
    state, now = check["state"], check["now"]
    if now and now != reference:
        return f"moved to {now}" if state == "moved" else f"{state}, now {now}"
    return f"{state}: {check['reason']}" if check["reason"] else f"{state}"


def by_source(change: Fields | None) -> list[Fields]:
    """A claim's `change` in each of its sources, the worst first."""
    return [change, *change["others"]] if change else []


def change_lines(
    claim: Claim, most: int | None = None, named: Callable[[str], str] = str
) -> list[str]:
    """The changed lines that bear on the claim, each after `-` or `+`: `most` for each source."""
    shown = []
    for change in by_source(claim.change):
        if change is not claim.change:
            shown.append(f"(also {change['impact']} in {named(change['reference'])})")
        lines = change["lines"][:most]
        shown += (f"{'-' if e['side'] == 'old' else '+'} {e['text'].strip()}" for e in lines)
        if more := len(change["lines"]) - len(lines) + change["more_lines"]:
            shown.append(f"({counted(more, 'more changed line')})")
    return shown


def fate_text(dead: Fields) -> str:
    """What became of something that a note mentions."""
    if dead["reason"] == "misspelled":
        return f"{dead['mention']} does not exist, but {dead['now']} does"
    fate = f"{dead['reason']} to {dead['now']}" if dead["now"] else dead["reason"]
    return f"{dead['mention']} {fate}" + (f" in {dead['commit'][:7]}" if dead["commit"] else "")


def problem_text(problem: Fields) -> str:
    return "{reason}; {fix}".format_map(problem)


def unreadable_text(problems: Sequence[Fields], shown: Callable[[str], str]) -> str:
    """`shown` makes the first file's path and its reason safe to print."""
    first, files = problems[0], counted(len(problems), "record file")
    path = os.path.join(MEMORY_FOLDER, first["path"])
    check = "cairn check --personal" if os.path.isabs(path) else "cairn check"
    return (
        f"{files} could not be read whole, and may be stale{', such as' if problems[1:] else ':'}"
        f" {shown(path)} ({shown(first['reason'])}). `{check}` says how to mend that."
    )


def weakness_text(packet: Fields) -> str:
    """What to say first when a search has no strong result. Otherwise it is empty."""
    if not (coverage := packet["coverage"]):
        return ""
    titles = ", ".join(f'"{title}"' for title in coverage["titles"])
    sentences = [f"This memory has records such as {titles}."] if titles else []
    if packet["record_ids"]:
        sentences.insert(0, "No record matches well, so these may be beside the point.")
    if coverage["tags"]:
        sentences.append(f"Its tags: {', '.join(coverage['tags'])}.")
    return " ".join(sentences)
