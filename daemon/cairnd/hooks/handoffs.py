"""Words the open handoffs for a brief, each with its age and its branch."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from cairn_common.record_view import RecordView
from cairn_common.wording import counted
from cairnd.feature.checkouts import branch_of
from cairnd.hooks.wording import Entry, Message, entry_of, name
from cairnd.memory.answers.packet import Choice, placing
from cairnd.memory.answers.view import View
from cairnd.memory.handoffs import Handoff

MOST_SHOWN = 4
CURRENT_DAYS = 30
# What one leaves for each later one, which then gets at least its heading.
HEADING_BYTES = 230
HEADING = "Open handoffs. Finish one by `supersede_memory` with only its id (`cairn finish ID`):"


async def add_handoffs(
    message: Message, view: View, handoffs: Sequence[Handoff], total: int, spare: int
) -> None:
    shown, root = handoffs[:MOST_SHOWN], view.checkout.root
    checked = await view.checked([each.record for each in shown])
    entries = [
        _entry(each, RecordView(fields | placing(each.record, Choice(each.record.file_id))), root)
        for each, fields in zip(shown, checked, strict=True)
    ]
    more = "({} more handoffs: `search_memory`)"
    message.add_entries(HEADING, entries, more, total=total, spare=spare, each=HEADING_BYTES)


def _entry(handoff: Handoff, record: RecordView, root: str) -> Entry:
    branch, here = handoff.record.summary["branch"], branch_of(root)
    days = _days_since(record.date)
    facts = ["undated" if days is None else _age(days)]
    if branch:
        facts.append(f"on {'this' if branch == here else 'another'} branch, {name(branch)}")
    elif here:
        facts.append("branch unknown")
    if handoff.root != root:
        facts.append(f"uncommitted in {name(handoff.root)}")
    entry = entry_of(record, record.claims, record.sources)
    # An old one is only named, since its steps would be taken for today's.
    is_old = days is not None and days > CURRENT_DAYS
    if is_old:
        facts.append("may be obsolete")
    statements = [] if is_old else entry.statements
    return replace(entry, heading=f"{entry.heading}: {'; '.join(facts)}", statements=statements)


def _days_since(moment: str | None) -> int | None:
    try:
        return (date.today() - date.fromisoformat((moment or "")[:10])).days
    except ValueError:
        return None


def _age(days: int) -> str:
    if days < 1:
        return "from today"
    return f"{counted(days, 'day') if days < 60 else counted(round(days / 30.4), 'month')} old"
