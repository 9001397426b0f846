"""One version of cited code as statements, each with the headers that govern it.

Brackets and indentation give the structure, so the same rules read every language, and also
settings and prose.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

from cairnd.code.constants import Constant, constants_used
from cairnd.code.source import Code, Piece
from cairnd.code.surroundings import guards_of
from cairnd.code.tokens import Tokens


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NAME = re.compile(r"[^\W\d]\w*")
_PLAIN_TOKEN = re.compile(rb"\d+(?:\.\d+)+|[\w\x80-\xff]+|\S")
# Three words in a row, outside an SQL statement.
_PROSE = re.compile(
    r"(?s)(?!\W*(?i:select|insert|update|delete|create|alter|with)\s).*?[a-z] [a-z]+ [a-z]"
)
_INTERPOLATED = re.compile(r"\{[^{}\n]*\}|\$\w+|\\\([^()]*\)")
_OPENERS, _CLOSERS = ("(", "[", "{", "${"), (")", "]", "}")
# A line break after one of the first, or before one of the second, ends no statement.
_ENDS_OPEN = _words("= + - * / % && || ?? ? . | & += := and or")
_BEGINS_OPEN = _words(". ?. ? : && || ?? + { -> and or")
_BRANCHES = _words("else elif elsif elseif except catch rescue case default when")
_EXITS = _words("return raise throw break continue goto panic exit die bail next")
_ASSIGNS = re.compile(r"(?:[-+*/%&|^:.]|<<|>>|\|\||&&|\?\?|//)?=|\+\+|--|<-|<<")
_DECLARES = _words("let var val const for as catch import def fn func function")
_DOTS = (["."], ["->"], ["?."])
_OWN = ("self", "this", "cls")
_NO_VARIABLES = _words("if else while for do await new null NULL nil None true false True False")
_TYPE_OR_INDEX = re.compile(r"< .* >|(?<=\w) \[ .*?\]")
_LAST_CHAIN = re.compile(r"(?:\w+ (?:\( [^()]*\) )?(?:\??\.|->|::) )*\w+(?=\W*$)")
_LINE_BREAK = re.compile(b"\n")
_PYTHON_TYPED = (b"typed_parameter", b"typed_default_parameter", b"assignment")


class Token(NamedTuple):
    # In one spelling of those that mean the same, and as it is written.
    key: bytes
    text: str
    line: int
    start: int
    end: int
    # Part of a type annotation or a cast, which changes nothing when the code runs.
    is_type: bool = False

    @property
    def names(self) -> list[str]:
        """A string has only those that it interpolates."""
        if self.text.isidentifier():
            return [] if self.text in _OWN else [self.text]
        found = len(self.text) > 1 and _INTERPOLATED.findall(self.text)
        return NAME.findall(" ".join(found)) if found else []

    @property
    def is_sentence(self) -> bool:
        """A message or a help text, whose words are not what the code does."""
        return self.text.count(" ") > 2 and _PROSE.match(self.text) is not None


@dataclass(eq=False)
class Statement:
    """A simple statement, or the header of a compound one."""

    indent: int
    tokens: list[Token] = field(default_factory=list)
    parent: "Statement | None" = None
    # For an `else`, a `catch` or a `case`: the branch before it.
    earlier_branch: "Statement | None" = None
    children: list["Statement"] = field(default_factory=list)

    @cached_property
    def running(self) -> list[Token]:
        return [token for token in self.tokens if not token.is_type]

    @cached_property
    def key(self) -> tuple[bytes, ...]:
        return tuple(token.key for token in self.running)

    @cached_property
    def names(self) -> set[str]:
        return {name for token in self.running for name in token.names}

    def names_on(self, lines: set[int]) -> set[str]:
        if self.lines <= lines:
            return self.names
        return {name for token in self.running if token.line in lines for name in token.names}

    @cached_property
    def lines(self) -> set[int]:
        return {token.line for token in self.tokens}

    @cached_property
    def first_word(self) -> str:
        return next((t.text for t in self.tokens if t.text not in _CLOSERS), "")

    @property
    def is_branch(self) -> bool:
        is_arm = any(token.text == "=>" for token in self.tokens[:8]) and not self.assigned
        return self.first_word in _BRANCHES or is_arm

    @property
    def exits(self) -> bool:
        return any(token.text in _EXITS for token in self.tokens)

    @cached_property
    def assigned(self) -> set[str]:
        """The names that it declares or gives a value."""
        texts, depth = [token.text for token in self.running], 0
        for index, text in enumerate(texts):
            depth += (text in _OPENERS) - (text in _CLOSERS)
            is_keyword_argument = depth > 0 and self.first_word not in ("if", "while", "for")
            if (_ASSIGNS.fullmatch(text) and not is_keyword_argument) or (
                text in ("in", "of") and self.first_word == "for"
            ):
                return _targets(texts[:index])
        pairs = pairwise(texts)
        return {name for word, name in pairs if word in _DECLARES or word == "#define"}

    @cached_property
    def defined(self) -> set[str]:
        """The plain names whose earlier value it throws away."""
        texts = [*takewhile(lambda text: text != ";", (token.text for token in self.running))]
        at = next((i for i, text in enumerate(texts) if text in ("=", ":=")), 0)
        is_plain = {".", "[", "->"}.isdisjoint(texts[:at])
        read = {name for token in self.running[at : len(texts)] for name in token.names}
        return self.assigned - read if at and is_plain else set()

    @cached_property
    def affected(self) -> set[str]:
        """The names whose value it may change: by assigning, or by a call that stands alone."""
        if self.first_word == "if" and {b":=", b";"} <= {*self.key}:
            return set()  # In Go, such a name ends with its `if`.
        if self.assigned or self.exits:
            return self.assigned
        texts = [token.text for token in self.running]
        called = texts[: texts.index("(")] if "(" in texts else texts
        if self.children:
            return set() if self.first_word in ("if", "while", "elif") else _targets(called[:-1])
        # A method changes what it is called on, and a function what it is given.
        given = self.names.difference(called[-1:] if "(" in texts else ())
        return (_targets(called[:-1]) or given) - _NO_VARIABLES

    @cached_property
    def owners(self) -> set[str]:
        """The names of which it reads or sets only a field, as `a` in `a.b = 1`."""
        texts = [token.text for token in self.running]
        wholes = {
            text
            for at, text in enumerate(texts)
            if texts[at + 1 : at + 2] not in _DOTS or texts[at + 3 : at + 4] == ["("]
        }
        return {*texts} - wholes

    def governors(self) -> Iterator["Statement"]:
        """The headers that decide whether it runs, the nearest first."""
        each = self.earlier_branch or self.parent
        while each:
            yield each
            each = each.earlier_branch or each.parent


class Passage:
    """The cited code, or one constant that it uses."""

    def __init__(self, piece: Piece) -> None:
        first, last = piece.span
        self.lines = {*range(first, last + 1)}
        self.tokens = _tokens_in(piece)
        self.statements = _statements(piece.code, self.tokens)
        self.signatures = _signatures(piece.code, self.statements)

    @cached_property
    def names(self) -> list[tuple[str, int]]:
        """Each with its line."""
        return [(name, token.line) for token in self.tokens for name in token.names]


class Version:
    def __init__(self, piece: Piece, earlier: "Version | None" = None) -> None:
        """A passage that is as it was in the `earlier` version is that very one, with its lines."""
        self.piece, self.code = piece, piece.code
        self.guards = guards_of(piece)
        self.constants: dict[str, tuple[Constant, Passage]] = {}
        for each in sorted(constants_used(piece).values(), key=lambda each: each.piece.extents):
            was, passage = (earlier.constants if earlier else {}).get(each.symbol, (None, None))
            if not (was and passage and was.text == each.text):
                passage = self.code.shared((Passage, each.symbol), partial(Passage, each.piece))
            self.constants[each.symbol] = each, passage
        own = earlier.passages[-1] if earlier and _is_same(earlier.piece, piece) else Passage(piece)
        # Constants come first, since they feed all the rest.
        self.passages: list[Passage] = [*(each for _, each in self.constants.values()), own]
        self.statements = [each for passage in self.passages for each in passage.statements]
        self.positions = {each: position for position, each in enumerate(self.statements)}
        self.tokens = [*chain.from_iterable(each.tokens for each in self.passages)]
        self.signatures = {s: name for each in self.passages for s, name in each.signatures.items()}

    def lines_using(self, lines: set[int]) -> set[int]:
        """Those that name a constant which gets its value on these."""
        names = {c.own_name for c, each in self.constants.values() if each.lines & lines}
        return {line for name in names for line in self._lines_naming.get(name, ())}

    @cached_property
    def _lines_naming(self) -> dict[str, list[int]]:
        lines: dict[str, list[int]] = {}
        for passage in self.passages:
            for name, line in passage.names:
                lines.setdefault(name, []).append(line)
        return lines


def _is_same(old: Piece, new: Piece) -> bool:
    """Equal lines may have other tokens, as when a comment has swallowed them."""
    if old.lines != new.lines or not (before := old.runs) or not (after := new.runs):
        return False
    was, now = ([tokens.texts[r.start : r.stop] for r in runs] for tokens, runs in (before, after))
    return was == now


def _signatures(code: Code, statements: list[Statement]) -> dict[Statement, str]:
    """The statements that open a function, each with its name."""

    def functions() -> list[tuple[int, str]]:
        definitions = code.outline.definitions if code.outline else ()
        return [
            (code.line_at(each.head), each.name[-1]) for each in definitions if each.is_function
        ]

    found = {}
    by_line = {line: each for each in statements for line in each.lines}
    top, bottom = min(by_line, default=0), max(by_line, default=0)
    for first, name in code.shared(_signatures, functions):
        if top - 4 < first <= bottom:
            near = filter(None, map(by_line.get, range(first, first + 4)))
            if header := next((each for each in near if name in each.names), None):
                found[header] = name
    return found


def _targets(texts: list[str]) -> set[str]:
    """The names before an `=` or a method's name, less keywords, types and indexes."""
    if "{" not in texts[:2]:
        texts = [*takewhile(lambda text: text != ":", texts)]
    written = _TYPE_OR_INDEX.sub("", " ".join(text for text in texts if text not in _DECLARES))
    # In `final int a, b.c`, the last chain of each part.
    chains = (found[0] for part in written.split(",") if (found := _LAST_CHAIN.search(part[-200:])))
    return {name for chain in chains for name in NAME.findall(chain)}.difference(_OWN)


def _indent(line: bytes) -> int:
    line = line.expandtabs()
    return len(line) - len(line.lstrip())


def _tokens_in(piece: Piece) -> list[Token]:
    code, text = piece.code, piece.code.text
    if (found := piece.runs) is None:
        plain = (each for extent in piece.extents for each in _PLAIN_TOKEN.finditer(text, *extent))
        places = [(each[0], *each.span(), False) for each in plain]
    else:
        tokens, runs = found
        types = {i for run in runs for i in _types_among(tokens, run)} if code.language else set()
        # In `a: function a() {}`, one definition of the name lies inside the other.
        indexes = sorted({index for run in runs for index in run})
        if code.language and code.language.grammar == "java":
            types |= {index for index in indexes if tokens.texts[index] == b"final"}
        places = [(tokens.texts[i], tokens.starts[i], tokens.ends[i], i in types) for i in indexes]
    start, end = piece.extents[0][0], piece.extents[-1][1]
    breaks = [each.start() for each in _LINE_BREAK.finditer(text, start, end)]
    first = piece.span.first
    return [
        Token(key, text[a:b].decode(errors="replace"), first + bisect_left(breaks, a), a, b, typed)
        for key, a, b, typed in places
    ]


def _types_among(tokens: Tokens, indexes: range) -> set[int]:
    """Python's and TypeScript's annotations, and TypeScript's casts."""
    texts, joints = tokens.texts, tokens.joints
    found: set[int] = set()
    for index in indexes[:-1]:
        text, joint = texts[index], joints[index + 1]
        if not (
            (text == b":" and (joint in _PYTHON_TYPED or joint == b"type_annotation"))
            or (text == b"->" and joint == b"function_definition")
            or (text == b"as" and joint == b"as_expression")
        ):
            continue
        # The type ends at the first token outside its brackets that is no part of a type.
        depth, at = 0, index + 1
        while at < indexes.stop:
            is_within = at == index + 1 or re.search(rb"type|binary|subscr|attrib", joints[at])
            if not depth and (not is_within or texts[at] in (b"=", b",", b")", b"}", b"]")):
                break
            depth += (texts[at] in (b"(", b"[", b"{", b"<")) - (texts[at] in b") ] } >".split())
            at += 1
        found.update(range(index, at))
    return found


def _statements(code: Code, tokens: list[Token]) -> list[Statement]:
    statements: list[Statement] = []
    brackets: list[str] = []
    last = None
    for token in tokens:
        if last is None or (token.line > last.line and _is_break(code, last, token, brackets)):
            statements.append(Statement(_indent(code.lines[token.line - 1])))
        elif token.text in _EXITS and last.text == ")" and statements[-1].tokens[0].text == "if":
            statements.append(Statement(statements[-1].indent + 1))  # `if (done) return`
        statements[-1].tokens.append(token)
        if token.text in _OPENERS:
            brackets.append(token.text)
        elif token.text in _CLOSERS and brackets:
            brackets.pop()
        last = token
    # A line that only closes a block says nothing, unless nothing else does.
    statements = [s for s in statements if s.first_word not in ("", ";", ",", "end")] or statements
    for each in statements:
        if len(each.tokens) > 1 and each.tokens[-1].text == "{":
            each.tokens.pop()
    _nest(statements)
    return statements


def _is_break(code: Code, last: Token, token: Token, brackets: list[str]) -> bool:
    if code.language is None:
        return True
    gap = code.text[last.end : token.start]
    # Parentheses that only wrap an expression are no tokens.
    is_wrapped = gap.lstrip()[:1] in (b"(", b"\\")
    if brackets[-1:] in (["("], ["["]) or is_wrapped or b"\n" not in gap:
        return False
    return last.text not in _ENDS_OPEN and token.text not in _BEGINS_OPEN


def _is_level_with_its_switch(branch: Statement, header: Statement) -> bool:
    """Go, Swift and Ruby indent a case no deeper, and C often does not."""
    words = header.first_word, branch.first_word
    is_case = words[0] in ("switch", "select") and words[1] in ("case", "default")
    return header.indent == branch.indent and (is_case or words == ("case", "when"))


def _nest(statements: list[Statement]) -> None:
    open_ones: list[Statement] = []
    for each in statements:
        sibling = None
        # An item of a YAML list may be indented no deeper than its key.
        each.indent += each.tokens[0].text == "-"
        while open_ones and open_ones[-1].indent >= each.indent:
            if _is_level_with_its_switch(each, open_ones[-1]):
                break
            sibling = open_ones.pop()
        if open_ones:
            each.parent = open_ones[-1]
            each.parent.children.append(each)
        if each.first_word in _BRANCHES:
            each.earlier_branch = sibling
        open_ones.append(each)
