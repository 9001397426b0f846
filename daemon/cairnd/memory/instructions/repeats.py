"""The record that already has an instruction which is being written."""

from typing import NamedTuple

from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.instructions.alike import sameness
from cairnd.memory.instructions.standing import for_brief, instructions
from cairnd.memory.outside import Audience
from cairnd.memory.records.record import Instruction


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
        elif whose == audience or (audience == "personal" and record.id not in unfit):
            found.append(Earlier(record, is_enough=True))
    return max(found, key=lambda each: each.is_enough, default=None)


def _firmness(instruction: Instruction) -> int:
    """Proposed, kept by an agent, or a person's own."""
    return 0 if instruction["waiting"] else 1 if instruction["kept_by"] else 2
