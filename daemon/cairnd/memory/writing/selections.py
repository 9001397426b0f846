"""Finds the lines that a user selected, in a file that may have changed while they typed."""

import hashlib

from pydantic import Field

from cairnd.code.source import Code, Span
from cairnd.feature.models import Params
from cairnd.memory.evidence.errors import Unverifiable
from cairnd.memory.evidence.locating import code_in, find_by_hash, occurrences, pieces_in, text_at
from cairnd.memory.evidence.references import Reference, read_reference
from cairnd.memory.evidence.worktree import Worktree
from cairnd.rpc.errors import Conflict, InvalidParams


# Hashes, since code may hold a secret, which no write accepts.
class Selection(Params):
    lines_hash: str = Field(description="The SHA-256 of the lines in UTF-8, joined by `\\n`.")
    file_hash: str = Field(description="The SHA-256 of the file when they were selected.")


def selected_place(root: str, text: str, selection: Selection) -> str:
    """A reference to those lines now. If they are one definition, it is by name."""
    reference = read_reference(root, text)
    if reference is None or reference.span is None:
        raise InvalidParams("sources", "a `selection` goes with lines, as in path:12-30")
    tree = Worktree(root)
    try:
        path = tree.real_path(reference.path)
        data = tree.read(path)[0] or b""
    except Unverifiable as reason:
        raise InvalidParams("sources", f"{reference.path}: {reason}") from None
    code = code_in(path, data)
    is_same_file = hashlib.sha256(data).hexdigest() == selection.file_hash
    span = _span_now(code, reference.span, selection.lines_hash, is_same_file)
    if span is None:
        raise Conflict(f"{path} has changed since those lines were selected; select them again")
    if (definition := code.definition_at(span)) and definition.symbol:
        named = Reference(path, symbol=definition.symbol)
        if [each.extents for each in pieces_in(code, named)] == [definition.extents]:
            return str(named)
    return str(Reference(path, span))


def _span_now(code: Code, span: Span, lines_hash: str, is_same_file: bool) -> Span | None:
    if (found := find_by_hash(code.lines, lines_hash, span)) is None:
        # The editor may have read the file in an encoding other than UTF-8.
        is_ascii = all(line.isascii() for line in text_at(code.lines, span))
        return span if is_same_file and not is_ascii else None
    if is_same_file and found == span:
        return span
    return found if len(occurrences(code.lines, text_at(code.lines, found), found)) == 1 else None
