"""The sections of a long note, so that a hit can be one of them and not the whole document."""

from bisect import bisect_right
from collections.abc import Sequence

from cairnd.memory.records.markdown import Block
from cairnd.memory.records.record import Section

# A shorter note is read whole.
LONG_CHARACTERS = 2000
MOST_SECTIONS = 2000
LONGEST_HEADING = 200


def read_sections(blocks: list[Block], text: str, title_line: int) -> list[Section]:
    """Each runs to the next heading that is not below it, so it holds its subsections."""
    if len(text) < LONG_CHARACTERS:
        return []
    headings = [b for b in blocks if b.kind == "heading" and b.text and b.line != title_line]
    ends = dict.fromkeys(range(1, 7), text.rstrip().count("\n") + 1)
    sections = []
    for heading in reversed(headings):
        sections.append(Section(heading.text[:LONGEST_HEADING], heading.line, ends[heading.level]))
        ends |= dict.fromkeys(range(heading.level, 7), heading.line - 1)
    return sections[::-1][:MOST_SECTIONS]


def section_at(sections: Sequence[Section], line: int) -> Section | None:
    """The innermost one."""
    before = bisect_right(sections, line, key=lambda section: section[1])
    return Section(*sections[before - 1]) if before and line <= sections[before - 1][2] else None
