"""What Cairn did in a project: it counts, and claims no savings."""

import json
import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated

from pydantic import Field

from cairn_common.rendering import BYTES_PER_TOKEN
from cairnd.feature.call import Call
from cairnd.feature.checkouts import Root, find_project, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result, timestamp
from cairnd.feature.tally import Tally
from cairnd.hooks.uses import count_uses
from cairnd.memory.answers.survey import survey
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import STALE
from cairnd.memory.index.reads import Index
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing import counting
from cairnd.rpc.errors import NotFound, RpcError
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.errors import StorageError
from cairnd.workbench.fields import Time

DAYS = 7
EVIDENCE_SECONDS = 10
RECORDS_AT_ONCE = 100

_OPEN = """
    SELECT record_id, what, amount, max(id) FROM tallies
    WHERE checkout = ? AND what IN ('stale', 'settled') {} GROUP BY record_id HAVING what = 'stale'
"""
_AMONG = "AND record_id IN (SELECT value FROM json_each(?))"
_COUNTS = """
    SELECT what, how, who, count(*) AS times, sum(amount) AS amount, sum(tokens) AS tokens
    FROM tallies WHERE project = ? AND at >= ? GROUP BY what, how, who ORDER BY times DESC, how, who
"""
_DENIED = """
    SELECT (SELECT count(*) FROM visible_agent_runs AS run CROSS JOIN agent_steps AS step
            ON run_id = run.id WHERE project = ?1 AND NOT is_imported AND kind = 'approval'
            AND step.status = 'denied' AND step.created_at >= ?2)
        + (SELECT count(*) FROM approvals
           WHERE run_id IS NULL AND project = ?1 AND status = 'denied' AND decided_at >= ?2)
"""
_NAME = re.compile(r"[^\s\"`,()\[\]]+")

methods = Methods()
internal = Methods(internal=True)


class StatsQuery(Params):
    root: Root
    since: Annotated[Time | None, Field(description="By default a week ago.")] = None


class Given(Result):
    how: str = Field(description="A hook's message, such as `brief`, or an MCP tool.")
    agent: str
    times: int
    records: int
    tokens: int = Field(description="At four bytes each.")


class StaleCount(Result):
    records: int
    claims: int


class Settled(StaleCount):
    how: str = Field(
        description="`reaffirmed`, `edited`, `retired`, or `outside`: by a change to the files"
        " that was not made through Cairn, such as a revert or a pull."
    )
    by: str | None = Field(description="An agent's name, or `user`. Null with `outside`.")


class Stats(Result):
    project: str
    since: str
    counted_since: str | None = Field(description="The project's first count.")
    given: list[Given]
    tokens: int
    went_stale: StaleCount = Field(description="Each when Cairn first saw it so, in any worktree.")
    settled: list[Settled]
    still_stale: StaleCount = Field(description="Now, in this checkout.")
    instructions_kept: dict[str, int] = Field(description="By an agent's name, or `user`.")
    calls_denied: int


class ToolAnswer(Params):
    root: Root
    tool: str
    text: str


class Noted(Result):
    pass


@methods.action("stats.get", writes=False)
async def get(call: Call, params: StatsQuery) -> Stats:
    """Count what agents were given, what went stale and who settled it, and what was denied."""
    project, tally = find_project(params.root), call.daemon.service(Tally)
    since = params.since or timestamp(datetime.now(UTC) - timedelta(days=DAYS))
    view = await complete_view(call, params.root)
    surveyed = await survey(view, None, EVIDENCE_SECONDS)
    stale = [each.record.file_id for each in surveyed if each.has(*STALE)]
    await note_stale(tally, view, stale, are_all=True)
    await tally.store()

    def read(db: Snapshot) -> Stats:
        rows = db.all(_COUNTS, (project, since))
        of = {
            what: [r for r in rows if r["what"] == what] for what in ("given", "stale", "settled")
        }
        left = _open(view.checkout.root, db)
        return Stats(
            project=project,
            since=since,
            counted_since=db.value("SELECT min(at) FROM tallies WHERE project = ?", (project,)),
            given=[Given(agent=r["who"], records=r["amount"], **r) for r in of["given"]],
            tokens=sum(r["tokens"] for r in of["given"]),
            went_stale=StaleCount(
                records=sum(r["times"] for r in of["stale"]),
                claims=sum(r["amount"] for r in of["stale"]),
            ),
            settled=[
                Settled(how=r["how"], by=r["who"] or None, records=r["times"], claims=r["amount"])
                for r in of["settled"]
            ],
            still_stale=StaleCount(records=len(left), claims=sum(left.values())),
            instructions_kept={r["who"]: r["times"] for r in rows if r["what"] == "kept"},
            calls_denied=db.value(_DENIED, (project, since)),
        )

    return await call.daemon.database.read(read)


@internal.action("stats.note_answer", writes=True)
async def note_answer(call: Call, params: ToolAnswer) -> Noted:
    """Count what an MCP tool gave. The text is not kept, and nothing waits for the count."""
    call.committed = True
    with suppress(NotFound):
        root = call.daemon.service(Registry).root_of(params.root)
        call.daemon.tasks.start_soon(_note_answer, call, root, params)
    return Noted()


async def _note_answer(call: Call, root: str, answer: ToolAnswer) -> None:
    daemon, ids = call.daemon, list[str]()

    def named(db: Snapshot) -> list[str]:
        index = checkout and Index(db, checkout.id, root)
        return index.ids_among(_NAME.findall(answer.text)) if index else []

    def write(tx: Transaction) -> None:
        count_uses(tx, project_or_folder(root) or root, ids, times=0)

    checkout = daemon.service(Registry).checkouts.get(root)
    with suppress(RpcError, StorageError):
        ids = await daemon.database.read(named)
        tally = daemon.service(Tally)
        note_given(tally, root, answer.tool, tally.caller(root, True), len(ids), answer.text)
        if ids:
            await daemon.database.write(write, "bulk")


def note_given(tally: Tally, root: str, how: str, agent: str, records: int, text: str) -> None:
    tokens = math.ceil(len(text.encode()) / BYTES_PER_TOKEN)
    tally.add(root, "given", how=how, who=agent, amount=records, tokens=tokens)


async def note_stale(tally: Tally, view: View, file_ids: list[int], are_all: bool) -> None:
    """Counts those that are newly stale. If they `are_all`, any other may have been settled."""
    root = view.checkout.root
    with suppress(RpcError, StorageError):
        await tally.store()
        ids = await view.read(lambda index: index.in_force(file_ids))
        # This runs after each edit, and all the counts so far may be thousands.
        among = None if are_all else [*ids.values()]
        known = await view.database.read(partial(_open, root, among=among))
        doubtful = [each for each in ids.values() if each not in known]
        doubtful += known.keys() - ids.values() if are_all else ()
        for start in range(0, len(doubtful), RECORDS_AT_ONCE):
            some = doubtful[start : start + RECORDS_AT_ONCE]
            # What a write settles is its own to count.
            async with view.checkout.editing:
                now = await counting.in_force(view, some)
                for record_id in some:
                    count, fields = (
                        partial(tally.add, root, record_id=record_id),
                        now.get(record_id),
                    )
                    if claims := fields and counting.stale_claims(fields):
                        count("stale", amount=claims)
                    elif record_id in known and not (
                        fields and fields["evidence"] == "unverifiable"
                    ):
                        count("settled", how="outside", amount=known[record_id])


def _open(root: str, db: Snapshot, among: list[str] | None = None) -> dict[str, int]:
    """The records last counted as stale, each with its number of claims."""
    only, ids = ("", ()) if among is None else (_AMONG, (json.dumps(among),))
    return {row[0]: row[2] for row in db.execute(_OPEN.format(only), (root, *ids))}
