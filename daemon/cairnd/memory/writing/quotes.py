"""Keeps a claim's quotes true to the code: checks new ones, and follows old ones at a new pin."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches

from cairnd.memory.evidence.differences import ignored_among
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.impacts import masked_text
from cairnd.memory.evidence.locating import Lines, lines_of, span_in, text_at
from cairnd.memory.evidence.references import read_reference
from cairnd.memory.evidence.service import SECONDS
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.impact.wording import lines_quoted
from cairnd.memory.records.document import Document
from cairnd.memory.records.rendering import remark_lines
from cairnd.memory.writing.parts import NewClaim
from cairnd.rpc.errors import InvalidParams

# A line that is this like a quote is the quoted line, edited.
LEAST_LIKENESS = 0.6


def placed(root: str, claims: Sequence[NewClaim], references: Mapping[str, str]) -> list[NewClaim]:
    """A claim that names no source cites the one with its first quote. References are by id."""
    if not any(claim.quotes for claim in claims):
        return [*claims]
    texts = {source: _cited_and_file(root, reference) for source, reference in references.items()}
    found = []
    for claim in claims:
        holders = [_holder(quote, texts) for quote in claim.quotes]
        source = claim.primary_source_id or next(iter(holders), None)
        found.append(claim.model_copy(update={"primary_source_id": source}))
    return found


def follow_quotes(root: str, document: Document) -> None:
    """A quote whose line was edited becomes the new line. One whose line is gone is dropped."""
    record = document.record
    if not any(claim["quotes"] for claim in record.claims):
        return
    references = [source["reference"] for source in record.sources]
    texts = {reference: _cited_and_file(root, reference) for reference in references}
    for claim in record.claims:
        quotes = []
        for quote in claim["quotes"]:
            if any(lines_quoted(quote, enumerate(file)) for _, file in texts.values()):
                quotes.append(quote)
            elif like := _edited_line(root, quote, texts):
                quotes.append(like)
        if quotes != claim["quotes"]:
            document.set_remarks(claim["ordinal"], remark_lines(quotes, claim["overruled"]))


def _edited_line(root: str, quote: str, texts: Mapping[str, tuple[Lines, Lines]]) -> str | None:
    """Records are committed, so a line that has a secret, or that git ignores, is not copied."""
    for part in (0, 1):
        holders = {
            line.decode(errors="replace").strip(): reference
            for reference, text in texts.items()
            for line in text[part]
        }
        for like in get_close_matches(quote, holders, 1, LEAST_LIKENESS):
            file = texts[holders[like]][1]
            return None if _has_secret(like, file) or _is_ignored(root, holders[like]) else like
    return None


def _has_secret(line: str, file: Lines) -> bool:
    return any(
        masked_text(file, number).strip() != line
        for number, each in enumerate(file, 1)
        if each.decode(errors="replace").strip() == line
    )


def _is_ignored(root: str, text: str) -> bool:
    with suppress(Unverifiable, NoAnswer), Worktree(root, SECONDS) as tree:
        if reference := read_reference(root, text):
            return bool(ignored_among(tree, [reference.path]))
    return True


def _holder(quote: str, texts: Mapping[str, tuple[Lines, Lines]]) -> str:
    """The cited lines come first. The rest of a file may have a constant that they use."""
    for part in (0, 1):
        for source, text in texts.items():
            if lines_quoted(quote, enumerate(text[part])):
                return source
    raise InvalidParams(
        "claims", f"no cited file has the quote {quote[:200]!r}; copy it from the code"
    )


def _cited_and_file(root: str, text: str) -> tuple[Lines, Lines]:
    with suppress(Unverifiable):
        if reference := read_reference(root, text):
            file = lines_of(Worktree(root).read(reference.path)[0] or b"")
            span = span_in(file, reference)
            return text_at(file, span) if span else [], file
    return [], []
