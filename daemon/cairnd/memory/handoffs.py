"""The open handoffs of a checkout, with those that its other worktrees have not committed."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import anyio.to_thread
from pydantic import Field

from cairn_common.wording import first_few
from cairnd.feature.call import Call
from cairnd.feature.checkouts import branch_of, in_other_worktrees
from cairnd.feature.declare import Methods
from cairnd.memory.answers.models import Reading
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.errors import NoAnswer, Unverifiable
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.outside import is_outside
from cairnd.memory.search.browsing import foremost
from cairnd.memory.watching.checkout import Checkout
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing.create import retire
from cairnd.memory.writing.parts import ByAgent
from cairnd.memory.writing.writer import WrittenRecord, answer_retry, writing
from cairnd.rpc.errors import Conflict, NotFound

MOST_READ = 50
# Git is asked about each of these.
MOST_ELSEWHERE = 4
GIT_SECONDS = 0.25

methods = Methods()


class Handoff(NamedTuple):
    record: StoredRecord
    # The checkout that has its file.
    root: str


class FinishHandoff(Reading):
    id: str | None = Field(default=None, description="By default this branch's only open one.")
    by_agent: ByAgent = False


async def open_handoffs(view: View, registry: Registry) -> tuple[list[Handoff], int]:
    """This branch's first, then the newest. Also how many there are, which may be more."""
    root = view.checkout.root
    others = [*filter(None, map(registry.checkouts.get, in_other_worktrees(root)))]
    own, total = await view.read(_open_in)
    elsewhere = await view.read(partial(_unknown_here, others)) if others else []
    if elsewhere:
        elsewhere = await anyio.to_thread.run_sync(_uncommitted, elsewhere, abandon_on_cancel=True)
    branch = branch_of(root)
    found = sorted(own + elsewhere, key=_date, reverse=True)
    found.sort(key=lambda each: each.record.summary["branch"] not in (branch, None))
    return found, total + len(elsewhere)


@methods.action("memory.finish", writes=True, on_retry=answer_retry)
async def finish(call: Call, params: FinishHandoff) -> WrittenRecord:
    """Mark a handoff as done, also one that another worktree has not committed."""
    view = await complete_view(call, params.root)
    handoffs, _ = await open_handoffs(view, call.daemon.service(Registry))
    root, name = view.checkout.root, params.id or _only_one(handoffs, view.checkout.root)
    root = next((each.root for each in handoffs if each.record.id == name), root)
    async with writing(call, root, params) as writer:
        record = await writer.own_record(name, by_agent=params.by_agent)
        if record.summary["kind"] != "handoff":
            raise Conflict(f"{record.id} is no handoff; supersede it with what is true now")
        return await writer.save_record([await writer.revise(record, None, retire)])


def _only_one(handoffs: list[Handoff], root: str) -> str:
    ids = [each.record.id for each in handoffs if each.record.summary["branch"] == branch_of(root)]
    if len(ids) == 1:
        return ids[0]
    if not handoffs:
        raise NotFound("no handoff is open")
    raise Conflict(f"say which handoff: {first_few(ids or [each.record.id for each in handoffs])}")


def _open_in(index: Index) -> tuple[list[Handoff], int]:
    newest = partial(foremost, index, "handoff", MOST_READ, by_relations=False)
    file_ids, total = index.remembered("handoffs", newest)
    return [Handoff(record, index.root) for record in index.records(file_ids)], total


def _unknown_here(others: list[Checkout], index: Index) -> list[Handoff]:
    unknown = {
        each.record.id: each
        for other in others
        for each in _open_in(Index(index.db, other.id, other.root, other.index_cache))[0]
        if not is_outside(each.record.path) and index.file_of(each.record.id) is None
    }
    return sorted(unknown.values(), key=_date, reverse=True)[:MOST_ELSEWHERE]


def _uncommitted(handoffs: list[Handoff]) -> list[Handoff]:
    """A committed one belongs to its branch, and may have been finished and deleted on this."""
    found = []
    for each in handoffs:
        with suppress(Unverifiable, NoAnswer), Worktree(each.root, GIT_SECONDS) as tree:
            if tree.read_at("HEAD", each.record.path) is None:
                found.append(each)
    return found


def _date(handoff: Handoff) -> str:
    return str(handoff.record.summary["updated"] or handoff.record.summary["created"] or "")
