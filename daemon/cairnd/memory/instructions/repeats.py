"""The record that already has an instruction which is being written."""

import re
from typing import NamedTuple

from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.instructions.alike import sameness
from cairnd.memory.instructions.standing import for_brief, instructions
from cairnd.memory.outside import Audience
from cairnd.memory.records.parse import read_text
from cairnd.memory.records.record import Instruction

# What differs between two writings of one instruction: who stands for it, the day, and its marks.
_INCIDENTAL = re.compile(r"^(?:always|kept_by|replaces):.*|\d{4}-\d\d-\d\d|\W")


class Earlier(NamedTuple):
    record: StoredRecord
    # If not, it is an agent's, and the new record takes its place and its id.
    is_enough: bool


def said_before(
    new: Instruction, audience: Audience, team_only: bool, index: Index
) -> Earlier | None:
    key = sameness(new["text"], new["paths"]), new["replaces"]
    unfit = {each.id for each in for_brief(index)[1]}
    found = []
    for record in reversed(instructions(index)):
        old, whose = record.summary["instruction"], record.summary["audience"]
        if (sameness(old["text"], old["paths"]), old["replaces"]) != key:
            continue
        if team_only and whose not in ("team", audience):
            continue
        is_weaker = _firmness(old) < _firmness(new)
        # Writing it anew would lose its relations, or break those to it.
        if is_weaker and whose == "personal" and not index.relations([record.file_id], [record.id]):
            found.append(Earlier(record, is_enough=False))
        elif old["waiting"] and not new["waiting"]:
            continue
        # A personal one outranks the others and holds on every branch. Only a proposal is spared.
        elif whose == audience or (new["waiting"] and record.id not in unfit):
            found.append(Earlier(record, is_enough=True))
    return max(found, key=lambda each: each.is_enough, default=None)


def holds_more(old: bytes, new: bytes) -> bool:
    """Whether the file `new` would lose something of `old`, such as a tag or a section."""

    def lines(data: bytes) -> set[str]:
        return {_INCIDENTAL.sub("", line).lower() for line in read_text(data)[0].splitlines()}

    return not lines(old) <= lines(new)


def _firmness(instruction: Instruction) -> int:
    """Proposed, kept by an agent, or a person's own."""
    return 0 if instruction["waiting"] else 1 if instruction["kept_by"] else 2
