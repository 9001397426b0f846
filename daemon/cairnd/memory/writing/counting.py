"""Counts the records that go stale, the writes that settle them, and instructions that are kept."""

from functools import partial

from cairnd.feature.models import Params
from cairnd.feature.tally import Tally
from cairnd.memory.answers.view import View
from cairnd.memory.index.reads import Index, Json, StoredRecord


async def in_force(view: View, names: list[str]) -> dict[str, Json]:
    """By id, the checked fields of the records with these ids or files, if they are in force."""
    records = await view.read(partial(_in_force, names))
    return {fields["id"]: fields for fields in await view.checked(records)}


def _in_force(names: list[str], index: Index) -> list[StoredRecord]:
    records = index.records([*filter(None, map(index.find, names))])
    return [record for record in records if record.in_force]


def stale_claims(fields: Json) -> int:
    """How many rest on a stale source. A stale record counts as one at least."""
    stale = {source["id"] for source in fields["sources"] if source["check"]["stale"]}
    claims = [claim for claim in fields["claims"] if claim["primary_source_id"] in stale]
    return max(len(claims), 1) if stale else 0


def count_write(
    tally: Tally, root: str, before: dict[str, Json], after: dict[str, Json], params: Params
) -> None:
    who = tally.caller(root, getattr(params, "by_agent", False))
    how = "reaffirmed" if hasattr(params, "references") else "edited"
    for record_id, old in before.items():
        new = after.get(record_id)
        if (claims := stale_claims(old)) and not (new and stale_claims(new)):
            count = partial(tally.add, root, record_id=record_id, amount=claims)
            count("stale")
            count("settled", how=how if new else "retired", who=who)
    for record_id, new in after.items():
        if _holds(new) and not _holds(before.get(record_id)):
            tally.add(root, "kept", record_id=record_id, who=new["instruction"]["kept_by"] or who)


def _holds(fields: Json | None) -> bool:
    return bool(fields and fields["instruction"] and not fields["instruction"]["waiting"])
