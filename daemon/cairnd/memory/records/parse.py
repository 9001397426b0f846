"""Reads a file as text, and any Markdown text as a full record or as a plain note.

A file means the same in any encoding and with any line ends. Keys, values and headings may be in
any letter case, a claim may have any bullet and be wrapped, and a date or a percentage may be
spelled in any way that is not ambiguous. A heading or a claim in a code fence or an HTML comment
is only text. What cannot be read is a problem, and the rest of the file is still indexed.
"""

import re

from cairn_common.decoding import decode
from cairnd.memory.records.adr import read_standing
from cairnd.memory.records.body import read_note_body, read_record_body
from cairnd.memory.records.front_matter import read_front_matter
from cairnd.memory.records.header import is_full_record, read_note_header, read_record_header
from cairnd.memory.records.markdown import read_blocks
from cairnd.memory.records.own_keys import read_own_keys
from cairnd.memory.records.pointers import read_globs, read_pointers
from cairnd.memory.records.record import Problem, Record, Unreadable
from cairnd.memory.records.sections import read_sections

# A file with a greater share of NULs is binary. A stray one, as pasted from a log, is not.
MOST_NULS = 0.02
# The same for control characters, where the file is not plain, valid Unicode.
MOST_CONTROLS = 0.03

_CONTROL = re.compile("[\x01-\x07\x0e-\x1a\x1c-\x1f]")


def read_text(data: bytes) -> tuple[str, Problem | None]:
    """A file's text, and what its author should mend in the way that it is saved."""
    text, encoding, invalid_line = decode(data)
    is_doubtful = invalid_line or encoding.endswith(("-le", "-be"))
    has_controls = is_doubtful and len(_CONTROL.findall(text)) > len(text) * MOST_CONTROLS
    if has_controls or text.count("\0") > (0 if invalid_line else len(text) * MOST_NULS):
        raise Unreadable("the file is binary, not text", "move it away, or save it as UTF-8 text")
    if invalid_line:
        reason = f"the file is not valid {encoding.upper()}"
        if encoding == "utf-8":
            reason = "the file is not UTF-8, and was read as Windows-1252"
        return text, Problem(invalid_line, reason, "save it as UTF-8")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        return text.replace("\0", " "), Problem(line, "the file holds a NUL character", "remove it")
    return text, None


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse_record(text: str, name: str, path: str = "") -> Record:
    """`name` is the id, and its last part the title, of a file that states none.

    A note's links start from `path`, which is its own within the checkout.
    """
    text = with_line_feeds(text)
    front = read_front_matter(text)
    record = Record(name, metadata=front.unread)
    blocks = read_blocks(text[front.body_start :], front.body_line)
    if is_full_record(front.fields) and not front.is_toml:
        read_record_header(front.fields, record)
        read_record_body(blocks, record)
    else:
        read_note_header(front.fields, record)
        read_note_body(blocks, record)
        pointers, tags = read_pointers(blocks, path)
        record.pointers = pointers + read_globs(front.fields)
        record.tags = list(dict.fromkeys(record.tags + tags))
        record.sections = read_sections(blocks, text, record.title_line)
        read_standing(front.fields, blocks, path, record)
    read_own_keys(front.fields, record, text)
    record.title = record.title or name.rpartition("/")[2]
    # What broken YAML made unreadable would only be reported again as absent.
    record.problems = front.problems or record.problems
    return record
