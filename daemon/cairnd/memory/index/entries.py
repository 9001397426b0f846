"""Turns one file into the rows that the index keeps for it. Runs in the daemon or in a worker."""

import hashlib
import os
import re
from typing import NamedTuple

from pydantic_core import to_json

from cairnd.feature.worktrees import in_main_worktree
from cairnd.memory.evidence.references import FILE_TYPES, read_source
from cairnd.memory.files import UNTRUSTED, cannot_read, read_file
from cairnd.memory.layout import default_id, is_in_records
from cairnd.memory.outside import Folder
from cairnd.memory.records.parse import parse_record, read_text
from cairnd.memory.records.record import Passage, Pointer, Problem, Record, Relation, Unreadable
from cairnd.text.secrets import mask
from cairnd.text.terms import terms_of

MOST_BYTES = 4 << 20
MOST_PROBLEMS = 100
PASSAGE_CHARACTERS = 500
LONGEST_SENTENCE = 2000

_BREAK = re.compile(r"(?<=[.!?])\s+|\n|(?<=[。！？])")
_ANY_BREAK = re.compile(r"\s+|\Z")
# Base64, such as a pasted image, on one line or wrapped. Its scraps are no words.
_ENCODED = re.compile(
    r"(?<![A-Za-z0-9+/])(?=[A-Za-z0-9+/]{60})(?:[A-Za-z0-9+/]{500,}+|(?:[A-Za-z0-9+/]{60,}+\s+){5,}+)"
)


class Job(NamedTuple):
    path: str
    # The hash that the index has, if any: the same content is not parsed again.
    known_hash: str | None
    folder: Folder | None = None


class Content(NamedTuple):
    declared_id: str
    id_line: int
    kind: str
    status: str
    confidence: int | None
    tag_keys: str
    word_count: int
    words: str
    parts: str
    summary: str
    passages: bytes
    claims: bytes
    retrievals: bytes
    detail: bytes
    relations: list[Relation]
    cited_paths: list[str]
    is_adr: bool
    pointers: list[Pointer]


class Entry(NamedTuple):
    path: str
    signature: str
    content_hash: str | None = None
    content: Content | None = None
    problems: tuple[Problem, ...] = ()
    is_unchanged: bool = False
    is_gone: bool = False


def read_slice(root: str, jobs: list[Job]) -> list[Entry]:
    return [read_entry(root, job) for job in jobs]


def read_entry(root: str, job: Job) -> Entry:
    try:
        data, signature = read_file(os.path.join(root, job.path), MOST_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return Entry(job.path, UNTRUSTED, is_gone=True)
    except OSError as error:
        return Entry(job.path, UNTRUSTED, problems=(cannot_read(error),))
    except Unreadable as unreadable:
        return Entry(job.path, UNTRUSTED, problems=(unreadable.problem,))
    content_hash = hashlib.sha256(data).hexdigest()
    if content_hash == job.known_hash:
        return Entry(job.path, signature, content_hash, is_unchanged=True)
    try:
        text, problem = read_text(data)
        text, redactions = mask(text)
        record = parse_record(text, default_id(job.path), "" if job.folder else job.path)
        _fit_to_its_place(record, root, job)
        content = _content(root, record, redactions, job.folder)
    except Unreadable as unreadable:
        return Entry(job.path, signature, content_hash, problems=(unreadable.problem,))
    except Exception as error:  # A fault in the parser must cost one file, and not the checkout.
        fault = Problem(None, f"Cairn failed to read it ({type(error).__name__})", "report this")
        return Entry(job.path, signature, content_hash, problems=(fault,))
    problems = sorted(filter(None, [problem, *record.problems]), key=lambda p: p.line or 0)
    return Entry(job.path, signature, content_hash, content, tuple(problems[:MOST_PROBLEMS]))


def _fit_to_its_place(record: Record, root: str, job: Job) -> None:
    # An included note or an agent's own memory gives no orders, whatever it says.
    if record.instruction and (job.folder.owner if job.folder else not is_in_records(job.path)):
        record.instruction = None
        record.pointers = [each for each in record.pointers if each.role != "instruction"]
    # A global record's files are not missing from other projects: they are out of reach.
    if job.folder and record.project and record.project != in_main_worktree(root):
        for source in record.sources:
            if source["type"] in FILE_TYPES:
                source["reference"] = os.path.join(record.project, source["reference"])


def _content(root: str, record: Record, redactions: int, folder: Folder | None) -> Content:
    body = _in_pieces(record.body)
    passages = [
        Passage(record.title_line, record.title),
        *body,
        Passage(record.id_line, record.id),
        *_in_pieces(record.metadata),
    ]
    words, parts = terms_of([text for _, text in passages])
    parts = parts.rstrip()
    # Every answer gives these as they are.
    summary = {
        "title": record.title,
        "kind": record.kind,
        "status": record.status,
        "stated_status": record.stated_status,
        "adr": record.is_adr,
        "confidence": record.confidence,
        "tags": record.tags,
        "created": record.created,
        "updated": record.updated,
        "audience": folder.audience if folder else "team",
        "owner": folder and folder.owner,
        "instruction": record.instruction,
        "branch": record.branch,
    }
    # These become fields of a StoredRecord.
    detail = {
        "sources": record.sources,
        "redactions": redactions,
        "body_passages": len(body),
        "sections": record.sections,
    }
    claims = [
        {key: value for key, value in claim.items() if key != "last_line"}
        | {"impact": None, "change": None}
        for claim in record.claims
    ]
    return Content(
        record.id,
        record.id_line,
        record.kind,
        record.status,
        record.confidence,
        to_json([tag.casefold() for tag in record.tags]).decode(),
        words.count(" ") + 1 - words.count("\n"),
        f" {words} ",
        f" {parts} " if parts else "",
        to_json(summary).decode(),
        to_json([*map(tuple, passages)]),
        to_json(claims),
        to_json(record.retrievals),
        to_json(detail),
        record.relations,
        sorted({cited.path for source in record.sources if (cited := read_source(root, source))}),
        record.is_adr,
        record.pointers,
    )


def _in_pieces(passages: list[Passage]) -> list[Passage]:
    """Cut long passages between sentences, so that nearness in one passage means something."""
    pieces = []
    for passage in passages:
        (line, text), start = passage, 0
        if len(text) > PASSAGE_CHARACTERS:
            text = _ENCODED.sub(lambda data: "…" + "\n" * data[0].count("\n"), text)
        while len(text) - start > PASSAGE_CHARACTERS * 1.5:
            last = start + LONGEST_SENTENCE
            gap = _BREAK.search(text, start + PASSAGE_CHARACTERS // 2, last)
            if gap is None and last < len(text):
                gap = _ANY_BREAK.search(text, last - PASSAGE_CHARACTERS, last)
            if gap is None or gap.end() == len(text):
                break
            pieces.append(Passage(line, text[start : gap.start()]))
            line += text.count("\n", start, gap.end())
            start = gap.end()
        pieces.append(Passage(line, text[start:]))
    return pieces
