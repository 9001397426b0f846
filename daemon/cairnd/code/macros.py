"""Hides from the grammars of C and C++ what only a preprocessor can read.

One stray macro or `#if` can make the parser misread the rest of a file. What is hidden becomes
spaces, so offsets stay true, and it is still compared.
"""

import re

_NAME = rb"[A-Z][A-Z0-9]*_[A-Z0-9_]+\b"
_USE = _NAME + rb"(?:\((?:[^()\n]|\([^()\n]*\))*\))?"
_SPECIFIERS = rb"(?:(?:static|inline|extern|friend|explicit|virtual|constexpr|template ?<.*>) )*"
_MACROS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # class EXPORT Name {
        rb"\b(?:class|struct) (%b)(?= \w+\s*(?:final\s*)?[:{])" % _USE,
        # BEGIN_NAMESPACE, on a line of its own.
        rb"^[ \t]*(%b)(?=[ \t]*\n\s*[\w#/])" % _USE,
        # EXPORT int name(
        rb"^[ \t]*%b((?:%b\s+)+)(?=(?:[\w:<>,]++[\s*&]++){1,6}[\w:~]+\s*\()" % (_SPECIFIERS, _NAME),
        # CONSTEXPR Name( begins a constructor, in a class.
        rb"^[ \t]+((?:%b )+)(?=~?\w+\(|operator )" % _NAME,
        # name() LOCKS(mutex) {
        rb"[\w)]\([^()\n]*\)(?: const)?\s+(%b)(?=\s*(?:\{|override|= 0|;\n\n))" % _USE,
        # int count GUARDED_BY(mutex);
        rb"[\w>*&] (?!return|else)[a-z]\w*+\s+(%b\([^()\n]*\))(?=\s*[;=])" % _NAME,
    )
]
# It stops short of a comment's start or end, which the parser must still see.
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)(?:\\\n|(?!/\*|\*/).)*", re.MULTILINE)
_INCLUDE_GUARD = re.compile(rb"\s*#\s*if(?:ndef\s+|\s*!\s*defined\W+)(\w+).*\n\s*#\s*define\s+\1\b")
_NEVER = re.compile(rb"\s*#\s*if\s+0\s*(?://.*)?")
_NOT_CODE = re.compile(rb'//.*|/\*[\s\S]*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'')
_VISIBLE = re.compile(rb"[^\n]")


def without_macros(text: bytes) -> bytes:
    shown = bytearray(text)

    def hide(start: int, end: int) -> None:
        shown[start:end] = _VISIBLE.sub(b" ", text[start:end])

    # For each open `#if`: where its current branch starts, whether that is a later one,
    # and whether `#if 0` has switched it off.
    branches: list[tuple[int, bool, bool]] = []
    for directive in _CONDITIONAL.finditer(text):
        hide(*directive.span())
        if directive[1] != b"if" and branches:
            start, is_alternative, is_off = branches.pop()
            # Two branches that each open a bracket would leave one open for good.
            end = directive.start()
            if is_off or (is_alternative and not _is_balanced(bytes(shown[start:end]))):
                hide(start, end)
        if directive[1] != b"endif":
            is_off = _NEVER.fullmatch(directive[0]) is not None
            branches.append((directive.end(), directive[1] == b"el", is_off))
    for pattern in _MACROS:
        for macro in pattern.finditer(bytes(shown)):
            hide(*macro.span(1))
    return bytes(shown)


def conditionals_around(text: bytes, offset: int) -> list[tuple[int, int, bytes]]:
    """Each `#if` and `#else` that decides on the text there: its offsets and its words."""
    chains: list[list[re.Match[bytes]]] = []
    for directive in _CONDITIONAL.finditer(text, 0, offset):
        if directive[1] == b"if":
            chains.append([] if _INCLUDE_GUARD.match(text, directive.start()) else [directive])
        elif chains and directive[1] == b"el":
            chains[-1].append(directive)
        elif chains:
            chains.pop()
    return [(*each.span(), _plain(each[0])) for chain in chains for each in chain]


def _plain(directive: bytes) -> bytes:
    bare = re.sub(rb"defined\s*\(\s*(\w+)\s*\)", rb"defined \1", directive.partition(b"//")[0])
    bare = bare.replace(b"ifdef", b"if defined").replace(b"ifndef", b"if !defined")
    return b"".join(bare.replace(b"\\", b"").split())


def _is_balanced(branch: bytes) -> bool:
    code = _NOT_CODE.sub(b"", branch)
    return code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
