"""Architecture decision records: which notes are one, their status, and what replaced them."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from cairn_agents import AGENTS
from cairnd.memory.records.body import heading_name
from cairnd.memory.records.markdown import Block
from cairnd.memory.records.pointers import INLINE, pointers_in
from cairnd.memory.records.record import Passage, Pointer, Record, Role
from cairnd.memory.records.yaml_tree import Fields

LONGEST_STATEMENT = 1000
MOST_STATEMENTS = 50
# Fewer make a heading, a date or a list of names.
SENTENCE_WORDS = 8

_FOLDER = re.compile(
    r"(?:\d+[-_ ])?(?:adrs?|(?:[a-z]+[-_ ])?decision(?:s|[-_ ]records|[-_ ]log))", re.IGNORECASE
)
_NUMBERED = re.compile(r"(adr[-_ ]?)?(\d{1,9})(?!\d)", re.IGNORECASE)
_ABOUT_ADRS = {"readme", "index", "_index"} | {
    name.lower().removesuffix(".md") for each in AGENTS.values() for name in each.instruction_names
}
_LABELLED = re.compile(
    r"[>| ]*+(status|super[sc]eded[-_ ]by|super[sc]edes)\s*+[:|]\s*+(.*)", re.IGNORECASE
)
_FIRST_WORD = re.compile(r"\W*+((?:(?:on|in|not) )?[^\W\d]+)", re.IGNORECASE)
_SUCCESSOR = re.compile(r"\W*+(?:super[sc]eded|replaced|deprecated)\b.{0,30}?\bby\b:?", re.I)
_PREDECESSOR = re.compile(r"\W*+super[sc]edes\b:?", re.IGNORECASE)
_IN_PART = re.compile(r"\b(?:part|partly|partial|partially|only|section|clause)\b|§", re.IGNORECASE)
_NUMBER = re.compile(r"(?:adr[-_ ]?)?#?(\d{1,9})\b(?!-\d)", re.IGNORECASE)
_BETWEEN = re.compile(r"(?:[\s,&+]|and\b)*+")
_STRUCK_OUT = re.compile(r"~~[^~]*~~")
_DECISION = re.compile(r"[\W\d]*+(?:the )?decisions?(?: outcome)?\W*+", re.IGNORECASE)
_SUPERSEDED = ("superseded", "superceded", "replaced")
_TURNED_DOWN = ("rejected", "withdrawn", "abandoned", "discarded", "declined")
_GIVEN_UP = (*_TURNED_DOWN, "deprecated", "obsolete", "retired", "reverted")


def is_adr_folder(name: str) -> bool:
    return _FOLDER.fullmatch(name) is not None


def adr_number(path: str) -> int | None:
    found = _NUMBERED.match(posixpath.basename(path))
    return int(found[2]) if found else None


def where_it_decides(body: Sequence[Passage]) -> int:
    """The passage under the Decision heading, or else the first prose. The top has only dates."""
    for number, passage in enumerate(body[:-1]):
        if _DECISION.fullmatch(passage.text):
            return number + 1
    for number, passage in enumerate(body):
        lines = passage.text.replace("*", "").splitlines()
        if len(passage.text.split()) >= SENTENCE_WORDS and not any(map(_LABELLED.match, lines)):
            return number
    return 0


def read_standing(fields: Fields, blocks: list[Block], path: str, record: Record) -> None:
    """Any note may state its status in its header. Only an ADR's body is read for one."""
    statements = [*_header_statements(fields)]
    *folders, name = posixpath.splitext(path)[0].split("/")
    if name.lower().endswith("template") and not adr_number(path):
        return
    if name.lower() not in _ABOUT_ADRS:
        in_body = [*_body_statements(blocks)]
        headings = [heading_name(block) for block in blocks if block.kind == "heading"]
        has_status = "status" in headings or any(
            label == "status" for label, _ in statements + in_body
        )
        numbered = _NUMBERED.match(name)
        record.is_adr = bool(
            (numbered and numbered[1])
            or any(map(is_adr_folder, folders))
            or (has_status and any(map(_DECISION.fullmatch, headings)))
        )
        statements += in_body if record.is_adr else []
    for label, (line, text) in statements[:MOST_STATEMENTS]:
        _read_statement(label, _STRUCK_OUT.sub("", text[:LONGEST_STATEMENT]), line, path, record)
    if record.stated_status in (*_SUPERSEDED, *_GIVEN_UP):
        record.status = "superseded"
    if record.stated_status in (*_TURNED_DOWN, "proposed", "draft"):
        # What was never adopted has replaced nothing.
        record.pointers = [each for each in record.pointers if each.role != "supersedes"]


def _header_statements(fields: Fields) -> Iterator[tuple[str, Passage]]:
    for key, value in fields.items():
        text = ", ".join(map(str, value)) if isinstance(value, list | dict) else value
        if isinstance(text, str) and (found := _LABELLED.match(f"{key}: {text}")):
            yield found[1], Passage(fields.line_of(key), found[2])


def _body_statements(blocks: list[Block]) -> Iterator[tuple[str, Passage]]:
    """Labelled lines above the first section, and all that a Status section says."""
    section = None
    for block in blocks:
        if block.kind == "heading" and not _LABELLED.match(block.text.replace("*", "")):
            is_top = block is blocks[0] or (block.level == 1 and section is None)
            name = heading_name(block)
            section = None if is_top and name != "status" else name
        elif block.kind != "code" and section in (None, "status", "metadata"):
            for offset, line in enumerate(block.lines):
                line = line.replace("*", "").replace("__", "")
                if found := _LABELLED.match(line):
                    # An item may go on in its next line.
                    text = found[2] or " ".join(block.lines[offset + 1 : offset + 2])
                    yield found[1].lower(), Passage(block.line + offset, text)
                elif _SUCCESSOR.match(line) or _PREDECESSOR.match(line):
                    is_status = section == "status" and _SUCCESSOR.match(line)
                    is_whole = is_status and not _IN_PART.search(line)
                    yield "status" if is_whole else "", Passage(block.line + offset, line)
                elif section == "status" and not offset:
                    yield "status", Passage(block.line, block.text.replace("*", ""))
        elif block.kind == "item" and section and _DECISION.fullmatch(section):
            # Elsewhere such an item is about an option.
            found = _LABELLED.match(block.text.replace("*", ""))
            if found and found[1].lower() == "status":
                yield "status", Passage(block.line, found[2])


def _read_statement(label: str, text: str, line: int, path: str, record: Record) -> None:
    if label.startswith("super"):
        text = f"{'supersedes' if label.endswith('s') else 'superseded by'} {text}"
    if label == "status" and record.stated_status is None and (word := _FIRST_WORD.match(text)):
        record.stated_status = word[1].lower()[:40]
    if found := _SUCCESSOR.match(text):
        successors = _named("superseded-by", text[found.end() :], line, path)
        if successors and (label == "status" or not _IN_PART.search(text)):
            record.pointers += successors
            if record.stated_status not in _GIVEN_UP:
                record.stated_status = "superseded"
    elif (found := _PREDECESSOR.match(text)) and not _IN_PART.search(INLINE.sub("", text)):
        record.pointers += _named("supersedes", text[found.end() :], line, path)


def _named(role: Role, text: str, line: int, path: str) -> list[Pointer]:
    """The links, wikilinks and ADR numbers that the text begins with."""
    pointers: list[Pointer] = []
    while text := _BETWEEN.sub("", text, count=1):
        if found := INLINE.match(text):
            for each in pointers_in(found, path, line):
                target = f"[[{each.target}]]" if each.role == "wikilink" else each.target
                pointers.append(Pointer(role, target, line, each.written))
        elif found := re.match(r"[\w./-]+\.md\b", text):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), found[0]))
            pointers.append(Pointer(role, target, line, found[0]))
        elif found := _NUMBER.match(text.removeprefix("[")):
            pointers.append(Pointer(role, f"#{int(found[1])}", line, found[0]))
        else:
            break
        text = text[found.end() :]
    return pointers
