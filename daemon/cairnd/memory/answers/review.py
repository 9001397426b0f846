"""The queue of stale records, with what a person or an agent needs in order to settle each."""

from functools import partial
from typing import Annotated

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.mentions import touched_mentions
from cairnd.memory.answers.models import Claim, PrimarySource, RecordProblem, RecordSummary
from cairnd.memory.answers.survey import Survey, Surveyed, survey
from cairnd.memory.answers.unreadable import unreadable_records
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import STALE, Citation, NotKnownYet
from cairnd.memory.evidence.differences import Change, change_of, commits_behind
from cairnd.memory.evidence.impacts import Impacts
from cairnd.memory.evidence.worktree import GitTree, Worktree
from cairnd.memory.impact.verdict import WORST_FIRST
from cairnd.memory.index.reads import Json

SECONDS = 20.0

methods = Methods()


class ReviewMemory(Survey):
    ids: list[str] | None = Field(default=None, description="Only these records.")
    limit: Annotated[int, Field(ge=0, le=1000)] = 100
    details: bool = Field(
        default=True, description="False leaves out the commits, which are the slow part."
    )
    details_limit: Annotated[int, Field(ge=0, le=1000)] = Field(
        default=1000, description="Only so many records, from the first, get their commits."
    )


class CitedText(Result):
    first_line: int
    text: str = Field(description="With secrets masked, and cut at 200,000 characters.")


class ChangeAround(Result):
    old: CitedText | None
    new: CitedText | None


class Commit(Result):
    id: str
    author: str
    date: str
    subject: str


class StaleSource(PrimarySource):
    old: CitedText | None = Field(description="As it was cited. Null when git does not have it.")
    new: CitedText | None = Field(description="What stands there now. Null when it is gone.")
    around: list[ChangeAround] = Field(
        default=[], description="What changed outside it and counts too, such as a constant."
    )
    needs_place: bool = Field(
        default=False, description="`memory.reaffirm` must be told where its code is now."
    )
    commits: list[Commit] = Field(default=[], description="Up to 5 that changed it, newest first.")
    uncommitted: bool = Field(default=False, description="Uncommitted edits have changed it.")


class StaleRecord(RecordSummary):
    claims: list[Claim]
    sources: list[StaleSource] = Field(description="Only the stale ones, each with `check.diff`.")
    mentions: list[str] = Field(description="The claims' names and values that a diff touches.")


class ReviewQueue(Result):
    root: str
    items: list[StaleRecord] = Field(description="The worst `impact` first.")
    total: int = Field(description="How many records are stale, whatever the limit.")
    moved: list[str] = Field(description="Records that are not stale, but whose code has moved.")
    elsewhere: list[str] = Field(description="Stale records whose `impact` is `elsewhere`.")
    unchecked: int = Field(description="Sources whose verdict or diff is not known yet.")
    unreadable: list[RecordProblem] = Field(
        default=[], description="In the whole memory: files too broken to tell if they are stale."
    )


@methods.action("memory.review", writes=False)
async def review(call: Call, params: ReviewMemory) -> ReviewQueue:
    """List the stale records, with their claims, the diffs and the commits behind them.

    Superseded records are left out. Settle each with `memory.reaffirm`, `memory.update` or
    `memory.supersede`.
    """
    view = await complete_view(call, params.root)
    seconds = params.seconds or SECONDS
    current = await survey(view, params.paths, seconds, params.ids, _may_need_review)
    stale = [each for each in current if each.has(*STALE)]
    impacts = await view.impacts(stale, seconds)
    queue = partial(_queue, view, stale, impacts, params, seconds)
    items, undiffed = await anyio.to_thread.run_sync(queue)
    late = sum(isinstance(v, NotKnownYet) for each in current for _, v in each.sources)
    return ReviewQueue(
        root=view.checkout.root,
        items=items,
        total=len(stale),
        moved=[each.record.id for each in current if each.has("moved") and not each.has(*STALE)],
        elsewhere=[
            each.record.id
            for each in stale
            if view.fields_of(*each, impacts)["impact"] == "elsewhere"
        ],
        unchecked=late + undiffed,
        unreadable=[RecordProblem(**each) for each in await view.read(unreadable_records)],
    )


def _may_need_review(each: Surveyed) -> bool:
    """Editors ask after every save, and holding all of 10,000 records would take 50 MB."""
    return each.record.in_force and any(v.state != "unchanged" for _, v in each.sources)


def _queue(
    view: View, stale: list[Surveyed], impacts: Impacts, params: ReviewMemory, seconds: float
) -> tuple[list[StaleRecord], int]:
    """Also how many sources had their verdict in time, but not their diff."""
    if not params.limit:
        return [], 0
    with Worktree(view.checkout.root, seconds) as tree:
        head = GitTree(tree, "HEAD")
        changes = {
            Citation.of(source): change_of(tree, Citation.of(source), verdict)
            for each in stale
            for source, verdict in each.sources
            if verdict.state in STALE
        }
        weights = {each.record.id: _mentions(each, changes) for each in stale}
        # By the weightiest word, and then the next, so that much prose does not outrank one name.
        stale.sort(key=lambda e: sorted(weights[e.record.id].values(), reverse=True), reverse=True)
        known = {each.record.id: view.fields_of(*each, impacts) for each in stale}
        stale.sort(key=lambda each: WORST_FIRST.index(known[each.record.id]["impact"]))
        items: list[StaleRecord] = []
        for each in stale[: params.limit]:
            record, sources = each.record, []
            for source, _ in each.sources:
                if change := changes.get(Citation.of(source)):
                    diff = change.diff_for(source["id"], known[record.id]["claims"])
                    described = _described(view, change, diff)
                    described["needs_place"] = bool(change.doubt(Citation.of(source)))
                    sources.append({"record_id": record.id, **source, **described})
                    if params.details and len(items) < params.details_limit:
                        commits, sources[-1]["uncommitted"] = commits_behind(head, source, change)
                        sources[-1]["commits"] = [commit._asdict() for commit in commits]
            mentions = weights[record.id]
            fields = known[record.id] | {
                "sources": sources,
                "mentions": sorted(mentions, key=lambda word: -mentions[word]),
            }
            items.append(StaleRecord.model_validate(fields))
    return items, sum(
        isinstance(changes[Citation.of(source)].verdict, NotKnownYet)
        for each in stale
        for source, verdict in each.sources
        if verdict.state in STALE and not isinstance(verdict, NotKnownYet)
    )


def _mentions(stale: Surveyed, changes: dict[Citation, Change]) -> dict[str, int]:
    record = stale.record
    said = "\n".join([record.summary["title"], *(c["text"] for c in record.owned("claims"))])
    weights: dict[str, int] = {}
    for source, _ in stale.sources:
        if (change := changes.get(Citation.of(source))) and change.diff:
            weights |= touched_mentions(said, change.diff)
    return weights


def _described(view: View, change: Change, diff: str | None) -> Json:
    return {
        "check": view.described(change.verdict) | {"diff": diff},
        "old": change.old and change.old._asdict(),
        "new": change.new and change.new._asdict(),
        "around": [
            {"old": old and old._asdict(), "new": new and new._asdict()}
            for old, new in change.excerpts_around
        ],
    }
