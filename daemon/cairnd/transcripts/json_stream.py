"""Walking a JSON document of any size, one member at a time."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

import ijson

from cairnd.transcripts.long_strings import LongStrings
from cairnd.transcripts.long_text import LongText
from cairnd.transcripts.model import Unreadable

CHUNK_CHARACTERS = 64 << 10
LONG_STRING_CHARACTERS = 1 << 20
MAX_DEPTH = 200

_HIGH_HALF = r"\\u[dD][89abAB][0-9a-fA-F]{2}"
_LOW_HALF = r"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = re.compile(rf"(\\\\|{_HIGH_HALF}{_LOW_HALF})|{_HIGH_HALF}|{_LOW_HALF}")


class JsonStream:
    """A cursor on one value. Take it once, with `value`, `skip`, `members` or `elements`."""

    _event: str
    _scalar: Any

    def __init__(self, text: IO[str]) -> None:
        self._strings = LongStrings(LONG_STRING_CHARACTERS)
        outline = self._strings.outline(iter(lambda: text.read(CHUNK_CHARACTERS), ""))
        self._events = ijson.basic_parse(_WellFormedBytes(outline))
        self._advance()

    def close(self) -> None:
        """Let go of its long strings."""
        self._strings.close()

    @property
    def at_object(self) -> bool:
        return self._event == "start_map"

    @property
    def at_array(self) -> bool:
        return self._event == "start_array"

    def members(self) -> Iterator[str]:
        """Stop at each member's value."""
        while self._advance() != "end_map":
            key = self._scalar
            self._advance()
            yield key

    def elements(self) -> Iterator[None]:
        while self._advance() != "end_array":
            yield

    def value(self, as_long: Callable[[LongText], Any] | None = None, depth: int = 0) -> Any:
        """A very long string comes as a `LongText`, or as what `as_long` makes of that."""
        if depth > MAX_DEPTH:
            raise Unreadable(f"its JSON is nested more than {MAX_DEPTH} deep")
        if self._event == "start_map":
            return {key: self.value(as_long, depth + 1) for key in self.members()}
        if self._event == "start_array":
            return [self.value(as_long, depth + 1) for _ in self.elements()]
        if long := self._strings.by_stand_in.get(self._scalar):
            return as_long(long) if as_long else long
        return float(self._scalar) if isinstance(self._scalar, Decimal) else self._scalar

    def skip(self) -> None:
        depth = int(self._event.startswith("start_"))
        while depth:
            event = self._advance()
            depth += event.startswith("start_") - event.startswith("end_")

    def finish(self) -> None:
        """Fail if anything but white space follows the document."""
        self._advance()

    def _advance(self) -> str:
        try:
            self._event, self._scalar = next(self._events, ("", None))
        except UnicodeDecodeError:
            raise
        except (ijson.JSONError, ValueError) as error:
            # Later lines of the parser's message quote the file, which may hold a credential.
            cause = str(error).splitlines()[0]
            raise Unreadable(f"it is not valid JSON, or is cut short ({cause})") from None
        return self._event


class _WellFormedBytes:
    """The pieces as UTF-8 without escapes of half a character, which the C parser mangles."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = filter(None, pieces)

    def read(self, size: int) -> bytes:
        piece = next(self._pieces, "") if size else ""
        if "\\ud" in piece or "\\uD" in piece:
            piece = _ESCAPE.sub(lambda escape: escape[1] or "\ufffd", piece)
        return piece.encode()
