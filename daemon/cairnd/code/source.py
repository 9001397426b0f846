"""One version of a file, and the pieces of it that can be cited."""

import hashlib
import posixpath
import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import accumulate, islice
from typing import Any, NamedTuple, TypeVar, cast
from zlib import crc32

from cairnd.code.definitions import Definition, Outline, meanings, outline_of, with_overloads
from cairnd.code.guards import Guard, guards_among_keys, guards_by_layout, guards_in_tree
from cairnd.code.keys import has_keys, keys_meant, keys_of
from cairnd.code.languages import language_of
from cairnd.code.lexing import comment_words, is_prose, lex
from cairnd.code.names import endings_of, split_symbol
from cairnd.code.parsing import Syntax, grammar_version, parse
from cairnd.code.span import Span as Span
from cairnd.code.tokens import Tokens, tokens_of
from cairnd.code.unparsed import find_unparsed

# Raise it when the same file would give other tokens or other spans.
RULES_VERSION = 2
# A syntax tree takes some 30 times the memory of its text.
MOST_KEPT_BYTES = 1 << 20
BYTES_PER_FILE = 1000
FEWEST_KEPT_FILES = 4

_CHECKSUMS = 1 << 32
_BLOCKS = ((b"/*", b"*/"), (b"=begin", b"=end"))

T = TypeVar("T")


class Code:
    """Nothing is parsed until it is asked for, and then only once. Get one from `code_of`."""

    def __init__(self, path: str, text: bytes, lines: Sequence[bytes]) -> None:
        self.path = path
        self.text = text
        self.lines = lines
        self.language = language_of(path, text)
        self._known: dict[str, Any] = {}
        self._shared: dict[Hashable, Any] = {}
        # Before Python 3.12, `cached_property` would make all files wait for one's parser.
        self._lock = threading.RLock()

    def _once(self, name: str, work: Callable[[], T]) -> T:
        with self._lock:
            if name not in self._known:
                self._known[name] = work()
            return cast(T, self._known[name])

    def shared(self, key: Hashable, work: Callable[[], T]) -> T:
        """What others work out from this version alone, so that its citations do it once."""
        if (found := self._shared.get(key)) is None:
            found = self._shared.setdefault(key, work())
        return cast(T, found)

    def drop_shared(self) -> None:
        """That refers back to this, and would keep it in memory until a full collection."""
        self._shared = {}

    def drop_tree(self) -> None:
        """It is the largest part, and quicker to make again than the outline or the tokens."""
        if self._lock.acquire(False):
            self._known.pop("syntax", None)
            self._lock.release()

    def _syntax(self) -> Syntax | None:
        if self.language is None:
            return None
        return self._once("syntax", partial(parse, self.language, self.text))

    @property
    def outline(self) -> Outline | None:
        return self._once("outline", lambda: (syntax := self._syntax()) and outline_of(syntax))

    @property
    def keys(self) -> list[Definition] | None:
        return self._once("keys", partial(keys_of, self.path, self.text))

    def guards(self, start: int, end: int) -> list[Guard]:
        """What governs the text between these offsets."""

        def find() -> list[Guard]:
            if syntax := self._syntax():
                return guards_in_tree(syntax, start, end)
            if self.keys:
                return guards_among_keys(self.keys, self.text, start, end)
            if is_prose(self.path) or not self.lines:
                return []
            return guards_by_layout(self.path, self.lines, self.line_at(start))

        return self._once(f"guards {start} {end}", find)

    @property
    def tokens(self) -> Tokens | None:
        def read() -> Tokens | None:
            syntax = self._syntax()
            return tokens_of(syntax) if syntax else lex(self.path, self.text)

        return self._once("tokens", read)

    @property
    def words(self) -> Tokens | None:
        """Those of its comments."""
        return self._once("words", lambda: self.tokens and comment_words(self.text, self.tokens))

    @property
    def rules(self) -> str:
        """Differs when an upgrade may have changed how this kind of file is read."""
        grammar = grammar_version(self.language) if self.language else ""
        return hashlib.sha256(f"{RULES_VERSION} {grammar}".encode()).hexdigest()[:4]

    @property
    def key_rules(self) -> str:
        """The same for a cited key. A version that cannot find it then says so, and not "gone"."""
        return hashlib.sha256(f"{self.rules} keys".encode()).hexdigest()[:4]

    @property
    def _line_starts(self) -> list[int]:
        return self._once(
            "starts", lambda: [0, *accumulate([len(each) + 1 for each in self.lines])]
        )

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def span_between(self, start: int, end: int) -> Span:
        return Span(self.line_at(start), min(self.line_at(end - 1), len(self.lines)))

    def piece(self, span: Span) -> "Piece":
        starts = self._line_starts
        return Piece(self, ((starts[span.first - 1], max(starts[span.last] - 1, 0)),))

    def piece_of(self, *overloads: Definition) -> "Piece":
        extents = sorted({(each.start, each.end) for each in overloads})
        return Piece(self, tuple(extents), overloads[0])

    def find(self, symbol: str) -> list["Piece"]:
        """What the symbol can mean. With more than one piece, it is ambiguous."""
        if self.keys:
            return [self.piece_of(*group) for group in keys_meant(self.keys, symbol)]
        if (outline := self.outline) is None:
            return self._find_unparsed(symbol, [(0, len(self.text))])
        groups = meanings(outline, symbol, posixpath.splitext(self.path)[0].split("/"))
        pieces = [self.piece_of(*group) for group in groups]
        pieces = pieces or [each for each in self.namesakes(symbol) if each.symbol == symbol]
        # The definition may be in what the grammar could not read, and only its prototype outside.
        named = outline.by_own_name.get((split_symbol(symbol) or (symbol,))[-1], ())
        if outline.errors and all(each.is_secondary for each in named):
            unparsed = self._find_unparsed(symbol, outline.errors)
            if unparsed and (not pieces or unparsed[0].lines[-1].strip().startswith(b"}")):
                return unparsed
        return pieces

    def _find_unparsed(self, symbol: str, within: list[tuple[int, int]]) -> list["Piece"]:
        blocks = find_unparsed(self.lines, symbol)
        extents = [self.piece(Span(block.start + 1, block.stop)).extents[0] for block in blocks]
        extents = [
            (a, b) for a, b in extents if any(a < end and start < b for start, end in within)
        ]
        return [Piece(self, tuple(extents))] if extents else []

    def symbols_like(self, symbol: str) -> list[str]:
        """What someone who wrote this unknown symbol may have meant, the likeliest first."""
        if self.keys:
            paths = list(dict.fromkeys(map(self.symbol_for, self.keys)))
            return get_close_matches(symbol, paths, n=5) or sorted(
                paths, key=lambda p: p.count(".")
            )
        if not (outline := self.outline):
            return []
        own = (split_symbol(symbol) or (symbol,))[-1]
        close = get_close_matches(own, outline.by_own_name, n=5)
        found = [each for name in close for each in outline.by_own_name[name]]
        found = found or [each for each in outline.definitions if not each.is_local]
        return list(dict.fromkeys(map(self.symbol_for, found)))

    def namesakes(self, symbol: str, together: bool = True) -> list["Piece"]:
        """What has its name under any owner, with overloads together or each alone."""
        known = self.outline.by_own_name if self.outline else {}
        found = [each for ending in endings_of(symbol) for each in known.get(ending, ())]
        groups = with_overloads(found) if together else [[each] for each in found]
        return [self.piece_of(*group) for group in groups]

    def definition_at(self, span: Span) -> "Piece | None":
        """The one definition that these lines are, give or take its decorators and comments."""
        if not (outline := self.outline) or not (tokens := self.tokens):
            return None
        ((start, end),) = self.piece(span).extents
        if not (cited := tokens.touching(start, end)):
            return None
        first_end = tokens.ends[cited.start]
        for each in outline.definitions:
            if start <= each.head and each.end <= end and each.start < first_end:
                rest = tokens.texts[tokens.touching(each.start, each.end).stop : cited.stop]
                if (each.is_function or not each.is_local) and rest in ([], [b","], [b";"]):
                    return self.piece_of(each)
        return None

    def symbol_for(self, definition: Definition) -> str:
        has_colons = self.language and self.language.grammar in ("rust", "cpp", "php.language_php")
        is_test = self.language and any(" " in part for part in definition.name)
        return ("::" if has_colons or is_test else ".").join(definition.name)

    def lines_with_checksum(self, checksum: int) -> list["Piece"]:
        """Each run of whole lines whose tokens, or whose comments' words, add up to this."""
        pieces = []
        for name, tokens in (("code", self.tokens), ("comments", self.words)):
            if tokens:
                breaks = self._once(name, partial(_sums_at_line_breaks, self.text, tokens))
                for total, start in breaks.items():
                    if (stop := breaks.get((total + checksum) % _CHECKSUMS, 0)) > start:
                        span = self.span_between(tokens.starts[start], tokens.ends[stop - 1])
                        pieces.append(self.piece(span))
        return pieces


def _sums_at_line_breaks(text: bytes, tokens: Tokens) -> dict[int, int]:
    """By the sum of all tokens before it, the index of each token that begins a line."""
    starts, ends = tokens.starts, tokens.ends
    return {
        total % _CHECKSUMS: index
        for index, total in enumerate(accumulate(map(crc32, tokens.texts), initial=0))
        if index in (0, len(starts)) or text.find(b"\n", ends[index - 1], starts[index]) >= 0
    }


class Piece(NamedTuple):
    """Some lines, or a definition. One with overloads has several extents."""

    code: Code
    extents: tuple[tuple[int, int], ...]
    definition: Definition | None = None

    @property
    def spans(self) -> list[Span]:
        """Parts with only blank lines between them are one."""
        spans: list[Span] = []
        for start, end in self.extents:
            first = self.code.line_at(start)
            last = self.code.line_at(end - 1 if self.definition else end)
            if spans and not any(map(bytes.strip, self.code.lines[spans[-1].last : first - 1])):
                earlier = spans.pop()
                first, last = earlier.first, max(last, earlier.last)
            spans.append(Span(first, min(last, len(self.code.lines))))
        return spans

    @property
    def span(self) -> Span:
        spans = self.spans
        return Span(spans[0].first, spans[-1].last)

    @property
    def lines(self) -> Sequence[bytes]:
        return [line for first, last in self.spans for line in self.code.lines[first - 1 : last]]

    @property
    def symbol(self) -> str | None:
        return self.definition and self.code.symbol_for(self.definition)

    def overlaps(self, other: Definition) -> bool:
        return any(start < other.end and other.start < end for start, end in self.extents)

    @property
    def is_key(self) -> bool:
        return self.definition is not None and has_keys(self.code.path)

    @property
    def runs(self) -> tuple[Tokens, list[range]] | None:
        """Its tokens, or its words if it is only comments. None if only its text can be compared.

        That is so in an unknown language, and for lines that begin or end inside a string.
        """
        for is_code in (True, False):
            if (tokens := self.code.tokens if is_code else self.code.words) is None:
                return None
            runs = [tokens.touching(*extent) for extent in self.extents]
            if any(runs):
                is_cut = not self.definition and any(
                    run and (tokens.starts[run[0]] < start or tokens.ends[run[-1]] > end + 1)
                    for run, (start, end) in zip(runs, self.extents, strict=True)
                )
                return None if is_cut else (tokens, [run for run in runs if run])
        return None

    @property
    def checksum(self) -> int:
        """A sum, so that the lines which have it are found in one pass over a file."""
        if (found := self.runs) is None:
            return 0
        return sum(crc32(found[0].texts[index]) for run in found[1] for index in run) % _CHECKSUMS

    @property
    def key(self) -> bytes | None:
        """Equal for pieces that differ only cosmetically."""
        if (found := self.runs) is None:
            return None
        tokens, runs = found
        # A definition means the same at any depth. Other lines may have left their `if`.
        depth = 0 if self.definition else tokens.depths[runs[0].start]
        # Or they may be a part of a longer expression now, as `return a` is of `return (a⏎or b)`.
        is_open = not self.definition and tokens.carries_on(runs[-1].stop)
        head = b"%d %d %b" % (tokens is self.code.tokens, depth, b"open " if is_open else b"")
        return head + b"\n".join(map(tokens.key, runs))

    @property
    def is_commented_out(self) -> bool:
        """Whether these lines are inside a block comment or a long string. Most need no parse."""
        if self.definition or self.code.language is None:
            return False
        above = self.code.text[: self.extents[0][0]]
        is_in_block = any(above.rfind(opener) > above.rfind(closer) for opener, closer in _BLOCKS)
        if not (is_in_block or above.count(b'"""') % 2 or above.count(b"'''") % 2):
            return False
        return (found := self.runs) is None or found[0] is not self.code.tokens


class _RecentVersions:
    """The versions used last are kept, so that their many citations share one parse."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, bytes], Code] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, path: str, lines: Sequence[bytes]) -> Code:
        key = path, b"\n".join(lines)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = Code(*key, lines)
                self._size += len(key[1]) + BYTES_PER_FILE
            self._kept.move_to_end(key)
            self._drop_oldest(MOST_KEPT_BYTES)
            for older in islice(
                reversed(self._kept.values()), FEWEST_KEPT_FILES, FEWEST_KEPT_FILES + 1
            ):
                older.drop_tree()
                older.drop_shared()
            return self._kept[key]

    def trim(self, most_bytes: int) -> None:
        with self._lock:
            self._drop_oldest(most_bytes)

    def _drop_oldest(self, most_bytes: int) -> None:
        while self._size > most_bytes and len(self._kept) > FEWEST_KEPT_FILES:
            _, oldest = self._kept.popitem(last=False)
            oldest.drop_shared()
            self._size -= len(oldest.text) + BYTES_PER_FILE

    def forget(self) -> bool:
        """Drop them all, and say whether there was any."""
        with self._lock:
            had_any, self._size = bool(self._kept), 0
            self._kept.clear()
        return had_any


_recent = _RecentVersions()
code_of, trim_code, forget_code = _recent.get, _recent.trim, _recent.forget
