"""YAML as text, lists and mappings that know their lines. No scalar becomes a number or a bool."""

from typing import Any, NamedTuple

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from cairnd.memory.records.record import Unreadable

DEEPEST = 32
MOST_DIRECTIVES = 100
MOST_ALIASED_CHARACTERS = 1 << 20

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class BrokenYaml(Exception):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line
        self.reason = reason


class Place(NamedTuple):
    """Where a value stands: the events of its key, and its own first and last ones."""

    key: Any
    first: Any
    last: Any


class Fields(dict[str, Any]):
    """A mapping with its keys in lower case."""

    __slots__ = ("is_inline", "line", "places")

    def __init__(self, line: int = 1, is_inline: bool = False) -> None:
        self.line = line
        self.is_inline = is_inline
        # Plain tuples, which are much quicker to make than a `Place`.
        self.places: dict[str, tuple[Any, Any, Any]] = {}

    def place_of(self, key: str) -> Place:
        return Place(*self.places[key])

    def line_of(self, key: str) -> int:
        return self.places[key][0].start_mark.line + 1 if key in self.places else self.line

    def absorb(self, other: "Fields") -> None:
        for key, value in other.items():
            if key not in self:
                self[key], self.places[key] = value, other.places[key]


def read_yaml(text: str) -> Any:
    """The first document. Lines count from the start of `text`."""
    if text.count("%TAG") > MOST_DIRECTIVES:  # libyaml compares each with all the others.
        line = text.count("\n", 0, text.index("%TAG")) + 1
        raise BrokenYaml(line, f"it has more than {MOST_DIRECTIVES} %TAG directives")
    try:
        builder = _Builder(text)
        builder.next_event(), builder.next_event()  # The stream's start, then the document's.
        event = builder.next_event()
        value = None if event is None else builder.value(event, 0)
        builder.next_event(), builder.next_event()  # Stray text after the value shows here.
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed lines after its cause.
        unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = (unclosed and error.context_mark) or error.problem_mark
        reason = " ".join(filter(None, [error.problem, error.context]))
        last_line = text.rstrip().count("\n") + 1  # The end of the text is marked past it.
        raise BrokenYaml(min(mark.line + 1, last_line) if mark else 1, reason) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise BrokenYaml(line, "control characters are not allowed") from None
    except UnicodeError:
        raise BrokenYaml(1, "an escape is not valid Unicode") from None
    return value


class _Builder:
    """Builds from events, because PyYAML's composer recurses in C with no limit."""

    def __init__(self, text: str) -> None:
        self.next_event: Any = _Parser(text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._aliased = 0
        self._last: Any = None

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        self._last = event
        if kind is AliasEvent:
            return self._alias(event)
        if depth > DEEPEST:
            raise BrokenYaml(event.start_mark.line + 1, f"it nests deeper than {DEEPEST} levels")
        aliased_before = self._aliased
        value: Any
        if kind is ScalarEvent:
            value = event.value
        elif kind is MappingStartEvent:
            value = self._mapping(event, depth + 1)
        elif kind is SequenceStartEvent:
            value = []
            while type(item := self.next_event()) is not SequenceEndEvent:
                value.append(self.value(item, depth + 1))
            self._last = item if event.flow_style else self._last
        else:
            return None
        if event.anchor is not None:
            written = self._last.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = value, written + self._aliased - aliased_before
        return value

    def _mapping(self, start: Any, depth: int) -> Fields:
        fields = Fields(start.start_mark.line + 1, bool(start.flow_style))
        next_event, places = self.next_event, fields.places
        while type(key := next_event()) is not MappingEndEvent:
            # Nearly every key and value is plain text, which is spared the call of `value`.
            if type(key) is ScalarEvent and key.anchor is None and depth <= DEEPEST:
                name = key.value.lower()
            else:
                name = self.value(key, depth)
                name = name.lower() if isinstance(name, str) else "?"
            if type(first := next_event()) is ScalarEvent and first.anchor is None:
                fields[name], self._last = first.value, first
            else:
                fields[name] = self.value(first, depth)
            places[name] = key, first, self._last
        self._last = key if start.flow_style else self._last
        if "<<" in fields:
            merged = fields.pop("<<")
            for other in merged if isinstance(merged, list) else [merged]:
                if isinstance(other, Fields):
                    fields.absorb(other)
        return fields

    def _alias(self, event: Any) -> Any:
        line = event.start_mark.line + 1
        if event.anchor not in self._anchors:
            raise BrokenYaml(line, f"the alias *{event.anchor} names no anchor")
        value, size = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > MOST_ALIASED_CHARACTERS:
            reason = "its YAML aliases expand without bound (an alias bomb)"
            raise Unreadable(reason, "write the values out", line)
        return value
