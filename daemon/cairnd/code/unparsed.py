"""Finds a definition where no grammar can, by keywords and indentation.

A span that is too long raises a needless alarm, and one that is too short hides a change. So this
errs towards the longer.
"""

import re
from collections.abc import Sequence

from cairnd.code.names import split_symbol

LONGEST_LINE = 1000

# Indexes of lines, from 0.
Block = range

_KEYWORDS = (
    "def|defp|defmodule|defmacro|defn|defun|class|function|func|fn|fun|sub|proc|struct|enum|union"
    "|interface|trait|impl|type|data|module|mod|namespace|package|object|record|message|service|rpc"
    "|const|let|var|val|local|static|table|view|index|trigger|exists|procedure|#define"
)
_STATEMENTS = "return|await|yield|throw|new|else|if|while|for|switch|case|assert|import|from|not"
# From the surest sign of a definition to the weakest.
_DEFINITIONS = (
    rf"(?<![\w.])(?i:{_KEYWORDS})\*?\s+(?:\([^()]*\)\s*|mut\s+|[\w.]+[.:])?[\"`]?NAME(?![\w$])",
    r"\b(?:it|test|describe)[( ]\s*['\"`]NAME['\"`]",
    rf"^\s*+(?!(?:{_STATEMENTS})\b)[\w<>\[\],.*&:?@ \t]*?(?<![\w.$])NAME\s*[(<](?:.*[^;\s])?\s*$",
    r"^\s*+(?:export\s+)?[\"']?NAME[\"']?\s*(?::|<-|[?+]?=(?!=))",
    r"^\s*+\[+NAME\]",
)
_COMMENT = re.compile(r"\s*(?://|/\*|\*\s|--|#(?!define))")
_DECORATOR = re.compile(r"@[\w.]+(?:[( ].*)?|#?\[[A-Za-z].*\]")
_CLOSER = re.compile(r"[)\]}]|(?i:end|fi)\b")
_GOES_ON = re.compile(
    r"[{|=]|(?i:where|rescue|ensure|catch|after|else|elsif|elseif|begin|as|is|returns)\b|\$\$"
)
_NOT_CODE = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|(?://|\s#|--)\s.*')
_LONG_QUOTE = re.compile(r'"""|\'\'\'|`|\$\$')


def find_unparsed(lines: Sequence[bytes], symbol: str) -> list[Block]:
    """Every block that seems to define the symbol."""
    text = [line.decode(errors="replace") for line in lines]
    whole = [range(len(text))]
    # The dots may be part of one name, as in `[tool.ruff]` or `function M.run`.
    if blocks := _blocks(text, whole, symbol):
        return blocks
    if " " in symbol or len(name := split_symbol(symbol)) < 2:
        return []
    blocks = whole
    for part in name:
        inside = blocks if blocks is whole else [block[1:] or block for block in blocks]
        blocks = _blocks(text, inside, part)
    # A method may stand outside its owner, and then names it on its own line.
    named = re.compile(r"[^\w(]*".join(rf"\b{re.escape(part)}\b" for part in name))
    return blocks or [
        block
        for block in _blocks(text, whole, name[-1])
        if any(named.search(text[index]) for index in block[:5])
    ]


def _blocks(text: list[str], within: list[Block], name: str) -> list[Block]:
    mentions = [
        index
        for block in within
        for index in block
        if name in (line := text[index]) and len(line) < LONGEST_LINE and not _COMMENT.match(line)
    ]
    for pattern in _DEFINITIONS:
        definition = re.compile(pattern.replace("NAME", re.escape(name)))
        if found := [index for index in mentions if definition.search(text[index])]:
            # Overloads and clauses stand side by side. What is indented further is a use.
            outermost = min(_indent(text[index]) for index in found)
            blocks: list[Block] = []
            for index in found:
                if _indent(text[index]) == outermost and not (blocks and index in blocks[-1]):
                    blocks.append(range(_start(text, index), _end(text, index) + 1))
            return blocks
    return []


def _start(text: list[str], index: int) -> int:
    """Decorators and attributes belong to a definition. The heading of a section does not."""
    while index and _DECORATOR.fullmatch(above := text[index - 1].strip()):
        if above.startswith("[") and ("=" in text[index] or text[index].startswith("[")):
            break
        index -= 1
    return index


def _end(text: list[str], first: int) -> int:
    """The last line before one that is indented no deeper, outside any bracket or long string."""
    depth, last, open_brackets, open_quote = _indent(text[first]), first, 0, None
    is_section = text[first].lstrip().startswith("[")
    for index in range(first, len(text)):
        line = text[index]
        if not (bare := line.strip()):
            continue
        is_enclosed = open_quote or open_brackets > 0
        if index > first and not is_enclosed:
            if _COMMENT.match(line) and _indent(line) <= depth:
                continue
            if is_section:
                if bare.startswith("["):
                    break
            elif _indent(line) <= depth:
                is_continued = _indent(line) == depth and _continues(text[first], text[last], bare)
                if not is_continued:
                    break
        last = index
        for quote in _LONG_QUOTE.findall(line):
            open_quote = None if quote == open_quote else open_quote or quote
        if not open_quote and not _COMMENT.match(line):
            code = _NOT_CODE.sub("", line)
            open_brackets += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
    return last


def _continues(head: str, previous: str, bare: str) -> bool:
    if _CLOSER.match(bare) or _GOES_ON.match(bare) or previous.endswith("\\"):
        return True
    if bare.startswith("- "):  # A YAML list need not be indented under its key.
        return head.rstrip().endswith(":")
    # The equations of a function follow its type, as in Haskell.
    return "::" in head and bare.split()[0] == head.split()[0]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
