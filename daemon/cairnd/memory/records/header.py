"""Gives the front matter its meaning, and reports what is wrong with a full record's."""

import calendar
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import lru_cache

from cairnd.memory.records.record import (
    EXECUTION_KEYS,
    KINDS,
    NO_RETRIEVAL,
    NOT_APPLICABLE,
    PREDICATES,
    RETRIEVAL_MODES,
    SOURCE_TYPES,
    STATUSES,
    Passage,
    Record,
    Relation,
    Retrieval,
    Source,
    quoted,
)
from cairnd.memory.records.yaml_tree import DEEPEST, Fields

_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
# `03/04/2026` is left out: it means March in one country and April in the next.
_DATE_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
        rf"{_DAY}[ -]{_MONTH},?[ -](?P<year>\d{{4}})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]
_PERCENTAGE = re.compile(r"(\d{1,3})(?:\.0+)? ?%?", re.ASCII)
LONGEST_MOMENT = 64
NULLS = ("", "~", "null", "Null", "NULL")


def read_moment(text: str) -> str | None:
    """A date as YYYY-MM-DD, or a timestamp as it was typed."""
    return _moment(text) if len(text) <= LONGEST_MOMENT else None


@lru_cache(maxsize=512)  # A record repeats its date, and shares it with others.
def _moment(text: str) -> str | None:
    try:
        for form in _DATE_FORMS:
            if parts := form.fullmatch(text.lower()):
                day = date(int(parts["year"]), _month(parts["month"]), int(parts["day"]))
                return day.isoformat()
        datetime.fromisoformat(text.upper().replace("/", "-").removesuffix(" UTC"))
    except ValueError:
        return None
    return text


def read_percentage(text: str) -> int | None:
    number = _PERCENTAGE.fullmatch(text)
    return int(number[1]) if number and int(number[1]) <= 100 else None


def read_names(value: object) -> list[str]:
    """A YAML list, or one text with commas."""
    if isinstance(value, str):
        value = [] if value in NULLS else value.split(",")
    if not isinstance(value, list):
        return []
    names = (name.strip() for name in value if isinstance(name, str))
    return list(dict.fromkeys(filter(None, names)))


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(text)), 0)


# Every claim, source and relation repeats the id.
LONGEST_ID = 500
PLACEHOLDERS = frozenset({"", "n/a", "none", "none.", "none known", "none known."})

_NOTE_KEYS = frozenset({"id", "title", "tags"})
_RECORD_KEYS = _NOTE_KEYS | {
    *("kind", "status", "created", "updated", "confidence"),
    *("relations", "sources", "retrieval"),
}
_EXIT_STATUS = re.compile(r"-?(?:0|[1-9][0-9]{0,9})")


def is_full_record(fields: Fields) -> bool:
    """Other tools use `id`, `kind` and `sources` too, so no single key decides."""
    if _text(fields, "kind").lower() in KINDS:
        return not fields.keys().isdisjoint({"id", "sources", "confidence", "relations"})
    sources = fields.get("sources")
    cites = isinstance(sources, list) and any(
        isinstance(source, Fields) and "reference" in source for source in sources
    )
    return cites + len(fields.keys() & {"id", "kind", "confidence"}) >= 3 - cites


def read_note_header(fields: Fields, record: Record) -> None:
    """Another tool's front matter has its own rules, so its keys are not checked."""
    status = _text(fields, "status").lower()
    record.status = next((known for known in STATUSES if status.startswith(known)), "active")
    record.created = read_moment(_text(fields, "created") or _text(fields, "date"))
    record.updated = read_moment(_text(fields, "updated"))
    _read_shared_keys(fields, record, _NOTE_KEYS)


def read_record_header(fields: Fields, record: Record) -> None:
    top = _Checked(fields, record, "the record")
    top.text("id")
    _read_shared_keys(fields, record, _RECORD_KEYS)
    record.kind = top.choice("kind", KINDS) or record.kind
    record.status = top.choice("status", STATUSES) or record.status
    record.created, record.updated = top.moment("created"), top.moment("updated")
    record.confidence = top.percentage("confidence")
    record.relations = [*filter(None, map(_relation, top.entries("relations", "a relation")))]
    record.sources = [_source(entry) for entry in top.entries("sources", "a source")]
    record.retrievals = [_retrieval(entry) for entry in top.entries("retrieval", "a retrieval")]
    if not record.sources:
        top.report("sources", "the record has no source", "add at least one under `sources`")


def _read_shared_keys(fields: Fields, record: Record, known: frozenset[str]) -> None:
    if len(declared := _text(fields, "id")) > LONGEST_ID:
        reason = f"the id is over {LONGEST_ID} characters"
        record.report(fields.line_of("id"), reason, "shorten it")
        _keep_searchable(fields, "id", record)
    elif declared:
        record.id, record.id_line = declared, fields.line_of("id")
    record.title, record.title_line = _text(fields, "title"), fields.line_of("title")
    record.tags = read_names(fields.get("tags"))
    if record.tags:
        record.metadata.append(Passage(fields.line_of("tags"), ", ".join(record.tags)))
    for key in fields:
        if key not in known:
            _keep_searchable(fields, key, record)


def _relation(entry: "_Checked") -> Relation | None:
    own_id, target = entry.text("id"), entry.text("target")
    predicate = entry.choice("predicate", PREDICATES)
    if not (predicate and target):
        return None
    own_id = own_id or f"{entry.record.id}--{predicate}--{target}"
    return Relation(own_id, predicate, target, entry.fields.line)


def _source(entry: "_Checked") -> Source:
    return {
        "id": entry.text("id") or "",
        "type": entry.choice("type", SOURCE_TYPES) or "",
        "reference": entry.prose("reference") or "",
        "retrieved_at": entry.moment("retrieved"),
        "freshness": entry.text("freshness"),
        "revision": entry.text("revision"),
        "content_hash": _text(entry.fields, "content_hash") or None,
        "fingerprint": _text(entry.fields, "fingerprint") or None,
        "context": _text(entry.fields, "context") or None,
        "said": "",
        "execution": _execution(entry),
        "line": entry.fields.line_of("reference"),
    }


def _execution(source: "_Checked") -> dict[str, str | int]:
    fields = source.fields.get("execution")
    if not isinstance(fields, Fields):
        fix = f"give it {', '.join(EXECUTION_KEYS)}; {NOT_APPLICABLE} where one does not apply"
        source.report("execution", "a source has no `execution` mapping", fix)
        _keep_searchable(source.fields, "execution", source.record)
        return {}
    entry = _Checked(fields, source.record, "a source's execution")
    execution: dict[str, str | int] = {}
    for key in EXECUTION_KEYS:
        if value := entry.text(key) if key == "exit_status" else entry.prose(key):
            is_number = key == "exit_status" and _EXIT_STATUS.fullmatch(value)
            execution[key] = int(value) if is_number else value
    return execution


def _retrieval(entry: "_Checked") -> Retrieval:
    own_id = entry.text("id") or ""
    if own_id.lower() == NO_RETRIEVAL:
        entry.report("id", f"the retrieval id {quoted(own_id)} is reserved", "choose another id")
    return {
        "id": own_id,
        "mode": entry.choice("mode", RETRIEVAL_MODES) or "",
        "query": entry.prose("query"),
        "retrieved_at": entry.moment("retrieved"),
        "record_ids": read_names(entry.fields.get("record_ids")),
        "relation_ids": read_names(entry.fields.get("relation_ids")),
        "freshness": entry.text("freshness"),
        "limitations": entry.prose("limitations"),
    }


class _Checked:
    """Reads the required keys of one mapping, and reports each that is absent or wrong."""

    def __init__(self, fields: Fields, record: Record, noun: str) -> None:
        self.fields = fields
        self.record = record
        self._noun = noun

    def report(self, key: str, reason: str, fix: str) -> None:
        self.record.report(self.fields.line_of(key), reason, fix)

    def text(self, key: str) -> str | None:
        value = self.fields.get(key, "")
        if not isinstance(value, str):
            self.report(key, f"`{key}` is a list or a mapping, not text", "put the text in quotes")
            _keep_searchable(self.fields, key, self.record)
            return None
        if not (value := value.strip()):
            self.report(key, f"{self._noun} has no `{key}`", f"add `{key}:` with a value")
        return value or None

    def prose(self, key: str) -> str | None:
        """Text that is searched. A list of texts counts as one."""
        value = self.fields.get(key)
        text = "; ".join(_texts_in(value)) if isinstance(value, list) else self.text(key)
        if text and text.lower() not in PLACEHOLDERS:
            self.record.metadata.append(Passage(self.fields.line_of(key), text))
        return text

    def choice(self, key: str, known: Sequence[str]) -> str | None:
        text = self.text(key)
        if text is None or text in known:
            return text
        choice = text.lower().replace("_", "-").replace(" ", "-")
        if choice not in known:
            self.report(key, f"unknown {key} {quoted(text)}", f"use one of {', '.join(known)}")
        return choice

    def moment(self, key: str) -> str | None:
        text = self.text(key)
        moment = text and read_moment(text)
        if text and not moment:
            self.report(key, f"`{key}` is not a clear date: {quoted(text)}", "write YYYY-MM-DD")
        return moment

    def percentage(self, key: str) -> int | None:
        text = self.text(key)
        number = read_percentage(text) if text else None
        if text and number is None:
            self.report(key, f"`{key}` is {quoted(text)}", "use a whole number from 0 to 100")
        return number

    def entries(self, key: str, noun: str) -> Iterator["_Checked"]:
        value = self.fields.get(key, "")
        seen: set[str] = set()
        for item in value if isinstance(value, list) else [] if value in NULLS else [value]:
            if not isinstance(item, Fields):
                text = " ".join(_texts_in(item))
                self.report(
                    key, f"{noun} is not a mapping: {quoted(text)}", "begin it with `- id:`"
                )
                self.record.metadata.append(Passage(self.fields.line_of(key), text))
                continue
            entry = _Checked(item, self.record, noun)
            if (own_id := _text(item, "id")) and own_id in seen:
                entry.report("id", f"duplicate id {quoted(own_id)} in `{key}`", "make it unique")
            seen.add(own_id)
            yield entry


def _text(fields: Fields, key: str) -> str:
    value = fields.get(key)
    return value.strip() if isinstance(value, str) else ""


def _keep_searchable(fields: Fields, key: str, record: Record) -> None:
    if text := ", ".join(_texts_in(fields.get(key))):
        record.metadata.append(Passage(fields.line_of(key), text))


def _texts_in(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    # Aliases can chain to any depth.
    elif isinstance(value, list | dict) and depth <= DEEPEST:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item, depth + 1)
