"""Says what to cite in place of a whole file or a long class, where any edit raises an alarm."""

import re
from collections.abc import Iterable
from contextlib import suppress

from cairnd.code.definitions import Definition
from cairnd.code.source import Code, Piece
from cairnd.memory.evidence.checker import reference_of
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.locating import code_in, pieces_in
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.layout import SUFFIXES

LONG_FILE_LINES = 30
LONG_CLASS_LINES = 60
MOST_PLACES = 3
MOST_ADVISED = 5
MOST_RANKED = 2000

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")


def narrower_places(root: str, citations: Iterable[Citation]) -> list[str]:
    tree, advice = Worktree(root), list[str]()
    for citation in citations:
        with suppress(Unverifiable):
            reference = reference_of(root, citation)
            if reference.span or len(advice) == MOST_ADVISED:
                continue
            code = code_in(reference.path, tree.read(reference.path)[0] or b"")
            for piece in pieces_in(code, reference)[:1]:
                if _is_wide(piece, is_file=not reference.symbol):
                    places = _likeliest(piece, citation.said)
                    advice.append(
                        f"Any change to {reference} will make this record stale."
                        f" Cite only what shows the claim, such as {' or '.join(places)}."
                    )
    return advice


def _is_wide(piece: Piece, is_file: bool) -> bool:
    if is_file:
        keys = piece.code.keys or ()
        return len(piece.lines) > LONG_FILE_LINES or sum(len(k.name) == 1 for k in keys) > 1
    own = piece.definition
    return bool(own and not own.is_function and len(piece.lines) > LONG_CLASS_LINES)


def _likeliest(piece: Piece, said: str) -> list[str]:
    """The parts that share most with the claims. A word counts for less the more parts have it."""
    code, wanted = piece.code, _words(said)
    parts = [each for each in _definitions(code) if _is_inside(each, piece)][:MOST_RANKED]
    if not parts:
        return [f"{code.path}::HEADING" if code.path.endswith(SUFFIXES) else f"{code.path}:12-30"]
    shared = [wanted & _words(code.text[e.start : e.end].decode(errors="replace")) for e in parts]
    weights = {word: 1 / max(sum(word in each for each in shared), 1) for word in wanted}

    def likelihood(part: Definition, words: set[str]) -> float:
        named = wanted & _words(" ".join(part.name[-2:]))
        score = sum(weights[word] for word in words) + len(named)
        return float(score / (part.end - part.start + 100) ** 0.3)

    ranked = sorted(zip(map(likelihood, parts, shared), parts, strict=True), key=lambda e: -e[0])
    best = [part for score, part in ranked if score >= 0.7 * ranked[0][0]]
    return [*dict.fromkeys(f"{code.path}::{code.symbol_for(each)}" for each in best)][:MOST_PLACES]


def _definitions(code: Code) -> list[Definition]:
    if code.keys:
        return code.keys
    return [each for each in code.outline.definitions if not each.is_local] if code.outline else []


def _is_inside(part: Definition, piece: Piece) -> bool:
    is_itself = piece.definition and part.name == piece.definition.name
    return not is_itself and any(a <= part.start and part.end <= b for a, b in piece.extents)


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)}
