"""Runs tree-sitter. A grammar is loaded when a file first needs it."""

from __future__ import annotations

import importlib
import time
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from cairnd.code.languages import Language
from cairnd.code.macros import without_macros

if TYPE_CHECKING:  # A daemon that checks no code never loads the library.
    from tree_sitter import Language as Grammar
    from tree_sitter import Node, Query

MOST_PARSED_BYTES = 2 << 20
MOST_CPU_SECONDS = 5.0
PIECE_BYTES = 4096


class Syntax(NamedTuple):
    language: Language
    root: Node
    text: bytes
    # What the parser read: the text, with spaces in place of some macros.
    shown: bytes

    def text_of(self, node: Node) -> str:
        return self.text[node.start_byte : node.end_byte].decode(errors="replace")

    def nodes(self, kinds: str) -> list[Node]:
        """All of these kinds, each before those inside it."""
        from tree_sitter import QueryCursor

        found = QueryCursor(_query(self.language.grammar, kinds)).captures(self.root)
        return sorted(found.get("it", ()), key=lambda node: (node.start_byte, -node.end_byte))


def parse(language: Language, text: bytes) -> Syntax | None:
    """None for a file that is too large, or that the parser labours over."""
    from tree_sitter import Parser

    if len(text) > MOST_PARSED_BYTES:
        return None
    shown = without_macros(text) if language.has_macros else text
    shown += b"\n"
    deadline = time.thread_time() + MOST_CPU_SECONDS

    # The parser holds Python's lock. Reading in pieces lets other threads run in between.
    def read(offset: int, _point: object) -> bytes:
        return shown[offset : offset + PIECE_BYTES] if time.thread_time() < deadline else b""

    tree = Parser(_grammar(language.grammar)).parse(read)
    return Syntax(language, tree.root_node, text, shown) if time.thread_time() < deadline else None


def grammar_version(language: Language) -> str:
    """Not every grammar states a version, but its tables change size with its rules."""
    grammar = _grammar(language.grammar)
    return f"{grammar.node_kind_count} {grammar.parse_state_count}"


@cache
def _grammar(name: str) -> Grammar:
    import tree_sitter

    module, _, function = name.partition(".")
    load = getattr(importlib.import_module(f"tree_sitter_{module}"), function or "language")
    return tree_sitter.Language(load())


@cache
def _query(name: str, kinds: str) -> Query:
    import tree_sitter

    grammar = _grammar(name)
    # Related languages share an entry, so a grammar may lack some of its kinds.
    known = [kind for kind in kinds.split() if grammar.id_for_node_kind(kind, True)]
    return tree_sitter.Query(grammar, f"[{' '.join(f'({kind})' for kind in known)}] @it")
