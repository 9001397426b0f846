"""A parsed file as the tokens that carry its meaning: no layout, comments or quote style."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from functools import cache
from typing import TYPE_CHECKING

from cairnd.code.languages import Language
from cairnd.code.parsing import Syntax

if TYPE_CHECKING:
    from tree_sitter import Node

# Kinds of node that count as one token, since every space in them matters.
_LITERAL = re.compile(
    r"^(?!template_|concatenated_|chained_)\w*(?:string|heredoc|nowdoc|regex|char|subshell)"
    r"(?!_array)|^(?:shell_command_expression|delimited_symbol|expansion)$"
)
# Where one comma makes a tuple, as in `(1,)`.
_TUPLE = re.compile(r"tuple|subscript|^type_parameter$|destructured|token_tree")
_CLOSERS = (b")", b"]", b"}", b">")
_OPTIONAL = (b",", b";", b"|", b"(", b")")
# Parentheses that stand directly in one of these change no precedence.
_HOLD_WHOLE_EXPRESSIONS = (
    *("return_statement", "throw_statement", "assert_statement", "expression_statement"),
    *("if_statement", "elif_clause", "while_statement", "for_statement", "arrow_function"),
    *("assignment", "augmented_assignment", "assignment_expression", "variable_declarator"),
    *("argument_list", "arguments", "keyword_argument", "pair", "list", "jsx_expression"),
)
_QUOTED = re.compile(rb"([A-Za-z]{0,3})('''|\"\"\"|'|\")(.*)\2", re.DOTALL)
_ESCAPE = re.compile(rb"\\(['\"])|(\\.)", re.DOTALL)
# A comment, a continued line, or a token.
_IN_MACRO = re.compile(
    rb"""//.*|/\*[\s\S]*?(?:\*/|\Z)|\\\n|("(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.]+"""
    rb"|##|::|->|--|\+\+|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=|\S)"
)
_WORD = re.compile(rb"\\\n|(\S+)")
_DIRECTIVE_LINE = re.compile(rb"(?:\\\n|/\*[\s\S]*?\*/|.)*")
_ENDS_A_VALUE = re.compile(rb"""(?:[\w)\]}"'`\x80-\xff]|!!)\Z""")
# Kinds of node that carry an expression, or a shell's command, on past the end of a line.
_CARRIES_ON = re.compile(
    rb"binary|_operator|ternary|conditional|member_|call|selector|navigation|additive|concatenated"
    rb"|^(?:attribute|subscript|command|pipeline|redirected_statement|as_expression)"
)


class Tokens:
    """Parallel lists, since a file has many thousands."""

    def __init__(self) -> None:
        self.texts: list[bytes] = []
        # How each token is joined to the one before it, where layout can change that.
        self.joints: list[bytes] = []
        # How deep it is indented, where that matters.
        self.depths = array("i")
        self.starts = array("i")
        self.ends = array("i")

    def add(self, text: bytes, start: int, end: int, joint: bytes = b"", depth: int = 0) -> None:
        self.texts.append(text)
        self.joints.append(joint)
        self.depths.append(depth)
        self.starts.append(start)
        self.ends.append(end)

    def drop_last(self) -> None:
        for column in (self.texts, self.joints, self.depths, self.starts, self.ends):
            column.pop()

    def touching(self, start: int, end: int) -> range:
        """The tokens that lie between these offsets, even in part."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def carries_on(self, index: int) -> bool:
        """Whether this token belongs to one expression with the token before it."""
        return index < len(self.joints) and _CARRIES_ON.search(self.joints[index]) is not None

    def key(self, run: range) -> bytes:
        """Equal for two runs only if they say the same, however deep each is indented."""
        texts, joints, depths = self.texts, self.joints, self.depths
        return b"".join(
            b"%b %d %d:%b" % (joints[i], depths[i] - depths[i - 1], len(texts[i]), texts[i])
            if i > run.start
            else b"%d:%b" % (len(texts[i]), texts[i])
            for i in run
        )


def tokens_of(syntax: Syntax) -> Tokens:
    language, text = syntax.language, syntax.text
    tokens, cursor = Tokens(), syntax.root.walk()
    is_directive = re.compile(language.directives).search
    # The nodes above the cursor, and how many of them also hold the last token.
    parents: list[Node] = []
    shared = depth = done = 0
    # The line break that ends a preprocessor's line, while the cursor is on one.
    directive_end = None
    # The comments above this line of Go are C code.
    preamble_end = text.find(b'\nimport "C"') if language.grammar == "go" else 0
    is_spare_comma = False

    def add(said: bytes, start: int, end: int) -> None:
        nonlocal shared, is_spare_comma, directive_end
        if is_spare_comma and said in _CLOSERS:
            tokens.drop_last()
        joint = b""
        if tokens.texts and 0 < shared <= len(parents):
            # The kind of the node that joins two tokens tells `return x` from `return⏎x`.
            common = parents[shared - 1]
            if common.is_error and _layout_is_in_doubt(language, common):
                joint = text[tokens.ends[-1] : start]
            elif language.layout_matters:
                joint = _encoded(common.type)
                if breaks := _BREAKS.get(language.grammar):
                    gap = text[tokens.ends[-1] : start]
                    joint += b"\n" if breaks(tokens.texts[-1], gap, said, parents[shared:]) else b""
        if directive_end is not None and start >= directive_end:
            joint, directive_end = joint + b"\n", None
        if language.has_macros and directive_end is None and said[:1] == b"#":
            directive_end = start + len(next(_DIRECTIVE_LINE.finditer(text, start))[0])
        tokens.add(said, start, end, joint, depth)
        shared, is_spare_comma = len(parents), False

    def add_skipped(end: int) -> None:
        """Hidden macros, and whatever else the grammar gives no node."""
        for found in (_IN_MACRO if language.has_macros else _WORD).finditer(text, done, end):
            if found[1]:
                add(found[1], *found.span())

    while True:
        node = cursor.node
        assert node
        kind = node.type
        if not _is_one_token(kind) and cursor.goto_first_child():
            parents.append(node)
            depth += kind == language.indented
            continue
        start, end = node.start_byte, min(node.end_byte, len(text))
        if start > done and not text[done:start].isspace():
            add_skipped(start)
        said, done = text[start:end], max(done, end)
        if not node.is_named:
            if said in _OPTIONAL and _is_only_layout(language, said, node, parents):
                if is_spare_comma and said == b")":
                    tokens.drop_last()
                is_spare_comma = False
            elif said.strip():
                add(said.replace(b" ", b"") if said[:1] == b"#" else said, start, end)  # `# define`
                is_spare_comma = said == b"," and _may_be_spare(tokens, node, parents[-1])
        elif "comment" in kind:
            if is_directive(said) or start < preamble_end:
                add(b" ".join(said.split()), start, start + len(said.rstrip()))
        elif parents and (plain := _plain(language, kind, said, parents[-1])):
            add(plain, start, end - said.endswith(b"\n") if end > start + 1 else end)
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                add_skipped(len(text))
                return tokens
            depth -= parents.pop().type == language.indented
        shared = min(shared, len(parents))


def _kotlin_breaks(last: bytes, gap: bytes, said: bytes, _opened: list[Node]) -> bool:
    """The compiler starts a statement here, though the grammar reads on."""
    may_start = said in (b"-", b"+", b"*", b"(", b"[", b"::")
    return may_start and b"\n" in gap and _ENDS_A_VALUE.search(last[-2:]) is not None


def _ruby_breaks(_last: bytes, _gap: bytes, _said: bytes, opened: list[Node]) -> bool:
    """Only a line break tells `rescue A` from a `rescue` whose body is `A`."""
    return any(node.type in ("body_statement", "then") for node in opened)


def _shell_breaks(last: bytes, gap: bytes, said: bytes, _opened: list[Node]) -> bool:
    """The shell reads one word here, though the grammar reads two."""
    is_bracket = last in (b"[", b"[[") or said in (b"]", b"]]")
    return gap == b"\\\n" or (is_bracket and not gap)


# Where layout means more than the kind of the node that joins two tokens shows.
_BREAKS = {"kotlin": _kotlin_breaks, "ruby": _ruby_breaks, "bash": _shell_breaks}


@cache
def _encoded(kind: str) -> bytes:
    return kind.encode()


@cache
def _is_one_token(kind: str) -> bool:
    return "comment" in kind or _LITERAL.search(kind) is not None


def _layout_is_in_doubt(language: Language, error: Node) -> bool:
    """What the grammar could not read may be the inside of a string."""
    if language.layout_matters or error.child_count > 200:
        return language.layout_matters
    return any(child.type in ('"', "'") for child in error.children)


def _is_only_layout(language: Language, said: bytes, node: Node, parents: list[Node]) -> bool:
    """Punctuation that formatters add and remove. The joints keep what it meant."""
    parent = parents[-1].type
    if said == b",":
        return parent == "where_clause" and node.next_sibling is None
    if not language.layout_matters or parents[-1].has_error:
        return False
    if said == b";":
        return (
            parent not in ("empty_statement", "expression_switch_statement")
            and "for_" not in parent
        )
    if said == b"|":  # Before the first member of a wrapped union.
        return parent == "union_type" and node.prev_sibling is None
    if parent == "formal_parameters":  # `(x) => x`
        return parents[-2].type == "arrow_function" and _is_one_name(parents[-1])
    if parent == "parenthesized_expression" and language.grammar != "bash":
        inside = {each.type for each in parents[-1].named_children}
        if "sequence_expression" in inside or (
            "object" in inside and parents[-2].type == "arrow_function"
        ):
            return False  # `x = (a, b)` and `() => ({a: 1})` mean something else without them.
        is_markup = any(kind.startswith("jsx") for kind in inside)
        return is_markup or parents[-2].type in _HOLD_WHOLE_EXPRESSIONS
    return parent in ("import_from_statement", "with_clause")


def _is_one_name(parameters: Node) -> bool:
    return parameters.named_child_count == 1 and (parameters.named_children[0].descendant_count < 3)


def _may_be_spare(tokens: Tokens, comma: Node, parent: Node) -> bool:
    """Whether the comma means nothing, should a closing bracket follow."""
    if tokens.texts[-2:-1] in ([b","], [b"["], [b"("], [b"<"]) or parent.is_error:
        return False  # A hole in an array, or a macro's empty argument.
    if parent.type.startswith("token_repetition"):
        return False  # Rust's `$($item,)*` repeats it.
    if not _TUPLE.search(parent.type):
        return True
    if parent.type == "token_tree":  # In a Rust macro, only bare parentheses can be a tuple.
        before, opener = parent.prev_sibling, parent.child(0)
        called = before.type if before and before.end_byte == parent.start_byte else None
        if (opener and opener.type != "(") or called in ("identifier", "!"):
            return True
    earlier = comma.prev_sibling if comma.end_byte >= parent.end_byte - 200 else None
    while earlier and earlier.type != ",":
        earlier = earlier.prev_sibling
    return earlier is not None


def _plain(language: Language, kind: str, said: bytes, parent: Node) -> bytes:
    """A named token in one spelling of those that mean the same. Empty if it means nothing."""
    if kind == "line_continuation":
        return b""
    if kind == "preproc_arg":
        return b" ".join(filter(None, _IN_MACRO.findall(said)))
    if kind == "jsx_text":  # JSX drops the white space around a line break.
        return b" ".join(filter(None, re.split(rb"\s*\n\s*", said)))
    if language.same_quotes_unless is None or not kind.endswith("string"):
        return said
    if not (quoted := _QUOTED.fullmatch(said)) or re.search(language.same_quotes_unless, quoted[3]):
        return said
    prefix, inside = quoted[1].lower().replace(b"u", b""), quoted[3]
    if b"r" not in prefix:
        inside = _ESCAPE.sub(rb"\1\2", inside)
    if language.indented and parent.type == "expression_statement" and b"f" not in prefix:
        return b""  # A docstring is a comment.
    return b'%b"%b"' % (prefix, inside)
