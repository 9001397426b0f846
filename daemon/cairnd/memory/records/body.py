"""Reads the title, the claims and the searchable text from a body's blocks."""

import re

from cairnd.memory.records.header import PLACEHOLDERS, read_percentage
from cairnd.memory.records.markdown import Block, unescaped
from cairnd.memory.records.record import (
    CLASSIFICATIONS,
    NO_RETRIEVAL,
    Claim,
    Passage,
    Record,
    quoted,
)

CLAIMS_HEADING = "claims"
# The items under a claim that Cairn reads.
REMARK = re.compile(r"Quote: (?P<ticks>`++)(?P<code>.+)(?P=ticks)|Overruled: (?P<reason>.+)")

_TEMPLATE_HEADINGS = (CLAIMS_HEADING, "scope and gaps", "supersession notes")
_LABELS = (*CLASSIFICATIONS, "Scope", "Gaps")
_LABEL = re.compile(r"(\*\*|__|\*|_|)([A-Za-z]{1,20})(?:\1\s?:|:\1)\s*")
_CITATION_START = re.compile(r"(?s:.*)(\(\s?primary\ssource\s?:)", re.IGNORECASE)
_CITATION_KEY = re.compile(r"[;,] ?(retrieval|confidence) ?:", re.IGNORECASE)
_IMAGE = re.compile(r"!\[[^\[\]]*\](?:\([^()]*\)|\[[^\[\]]*\])|<img [^<>]*>")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)|\[\]\[[^\[\]]*\]")
_CLAIM_FORM = "write `- **Fact**: text (primary source: `id`; retrieval: `none`; confidence: 90)`"


def heading_name(block: Block) -> str:
    return " ".join(block.text.lower().split()).strip("*_: ").replace("&", "and")


def read_note_body(blocks: list[Block], record: Record) -> None:
    for block in _after_title(blocks, record, is_full=False):
        record.body.append(Passage(block.line, "\n".join(block.lines)))


def read_record_body(blocks: list[Block], record: Record) -> None:
    claims_level = 0  # The level of the Claims heading, while inside its section.
    claim_indent: int | None = None
    source_ids = {source["id"] for source in record.sources}
    retrieval_ids = {retrieval["id"] for retrieval in record.retrievals}
    for block in _after_title(blocks, record, is_full=True):
        text = "\n".join(block.lines)
        if block.kind == "heading":
            name = heading_name(block)
            if name == CLAIMS_HEADING:
                claims_level = block.level
            elif block.level <= claims_level or name in _TEMPLATE_HEADINGS:
                claims_level = 0
            if name in _TEMPLATE_HEADINGS:
                continue
        elif block.kind == "item":
            label, words, citation = _split_item(block.text)
            if claims_level and claim_indent is None:
                claim_indent = block.level
            # An unlabelled item under a claim is a remark on it.
            if claims_level and (label in CLASSIFICATIONS or block.level <= (claim_indent or 0)):
                claim = _claim(label, words, citation, block, record, source_ids, retrieval_ids)
                record.claims.append(claim)
                record.body.append(Passage(block.line, words))
                continue
            if claims_level and record.claims and (remark := REMARK.fullmatch(block.text)):
                _read_remark(remark, record.claims[-1])
                continue
            text = words
        if text.lower() not in PLACEHOLDERS:
            record.body.append(Passage(block.line, text))
    said = "\n".join(claim["text"] for claim in record.claims)
    for source in record.sources:
        source["said"] = said


def _read_remark(remark: re.Match[str], claim: Claim) -> None:
    if remark["reason"]:
        claim["overruled"] = unescaped(remark["reason"])
    else:
        claim["quotes"].append(unescaped(remark["code"].strip()))


def _after_title(blocks: list[Block], record: Record, is_full: bool) -> list[Block]:
    """Take the title from the first heading, unless the front matter gave another."""
    for heading in blocks:
        if heading.kind == "heading" and heading.level == 1 and heading.text:
            break
    else:
        if not (blocks and (heading := blocks[0]).kind == "heading" and heading.text):
            return blocks
        if is_full and heading_name(heading) in _TEMPLATE_HEADINGS:
            return blocks
    # A README's heading often carries badges.
    words = heading.text if is_full else _LINK.sub(r"\1", _IMAGE.sub("", heading.text)).strip()
    if record.title not in ("", title := unescaped(words)):
        return blocks
    record.title, record.title_line = title, heading.line
    return [block for block in blocks if block is not heading or words != heading.text]


def _split_item(text: str) -> tuple[str | None, str, dict[str, str]]:
    """An item's label, its own words, and the values in its closing parenthesis."""
    citation = {}
    if text.endswith((")", ").")) and (start := _CITATION_START.match(text)):
        citation = _citation(text[start.end() :].removesuffix(".")[:-1])
        text = text[: start.start(1)].rstrip() if citation else text
    label = None
    if found := _LABEL.match(text):
        label = found[2].capitalize()
        if label in _LABELS:
            text = text[found.end() :]
    return label, unescaped(text), citation


def _citation(inside: str) -> dict[str, str]:
    parts = ["source", *_CITATION_KEY.split(" ".join(inside.split()))]
    citation = {
        key.lower(): value.strip("` ") for key, value in zip(parts[::2], parts[1::2], strict=True)
    }
    # Prose after the parenthesis must not be taken for a part of it.
    runs_on = any(
        ")" in value and "(" not in value.partition(")")[0] for value in citation.values()
    )
    return {} if runs_on else citation


def _claim(
    label: str | None,
    text: str,
    citation: dict[str, str],
    block: Block,
    record: Record,
    source_ids: set[str],
    retrieval_ids: set[str],
) -> Claim:
    claim: Claim = {
        "ordinal": len(record.claims) + 1,
        "classification": label if label in CLASSIFICATIONS else None,
        "text": text,
        "confidence": None,
        "primary_source_id": None,
        "retrieval_id": None,
        "quotes": [],
        "overruled": None,
        "line": block.line,
        "last_line": block.line + len(block.lines) - 1,
    }
    if claim["classification"] is None:
        record.report(block.line, "the claim is not a Fact, Summary or Inference", _CLAIM_FORM)
    if not citation:
        record.report(block.line, "the claim does not name its primary source", _CLAIM_FORM)
        return claim
    source = claim["primary_source_id"] = citation["source"]
    if source not in source_ids:
        reason = f"the claim cites the unknown source {quoted(source)}"
        record.report(block.line, reason, "use an id from this record's `sources`")
    retrieval = citation.get("retrieval") or NO_RETRIEVAL
    if retrieval.lower() != NO_RETRIEVAL:
        claim["retrieval_id"] = retrieval
        if retrieval not in retrieval_ids:
            reason = f"the claim cites the unknown retrieval {quoted(retrieval)}"
            record.report(block.line, reason, "use an id from this record's `retrieval`, or `none`")
    claim["confidence"] = read_percentage(citation.get("confidence", ""))
    if claim["confidence"] is None:
        record.report(block.line, "the claim has no confidence from 0 to 100", _CLAIM_FORM)
    return claim
