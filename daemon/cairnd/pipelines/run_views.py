"""Reading runs: lists, and one run with everything that happened in it."""

import json
from contextlib import closing
from typing import Any, TypeVar

from pydantic import Field

from cairn_common.processes import is_alive
from cairnd.feature.call import Call
from cairnd.feature.checkouts import Root, find_project, optional_project
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Page, Paged, Result, unpacked
from cairnd.pipelines import run_files
from cairnd.pipelines.events import PAGE_CHARS
from cairnd.pipelines.plans import snapshot_of
from cairnd.pipelines.rows import (
    RUN_COLUMNS,
    AgentSession,
    GateResult,
    GivenRecord,
    PhaseStatus,
    Run,
    RunPhase,
    RunProcess,
    RunStatus,
    StoredEnvelope,
    checkpoint_of,
)
from cairnd.pipelines.rules.steps import RecordFate, StaleEvidence
from cairnd.storage.connection import Snapshot

NEWEST = 2**63 - 1

# SQLite uses the partial index only if the query repeats the index's condition.
_ATTEMPT_EVENTS = (
    "SELECT phase, attempt, type, tokens, cost_micro_usd, created_at,"
    " iif(type = 'phase_end', payload_json, '{}') AS payload_json"
    " FROM events INDEXED BY events_of_attempts WHERE run_id = ? AND phase IS NOT NULL"
    " AND (type = 'phase_start' OR type = 'phase_end'"
    " OR tokens IS NOT NULL OR cost_micro_usd IS NOT NULL) ORDER BY id"
)

R = TypeVar("R", bound=Result)
Listed = TypeVar("Listed", bound=Run)

methods = Methods()


class ListRuns(Paged):
    root: Root | None = Field(default=None, description="A path in the project; else all projects.")
    status: RunStatus | None = None
    pipeline_id: str | None = None
    include_archived: bool = False


class ForRecord(Paged):
    root: Root
    record_id: str


class RunGivenRecord(Run):
    content_hash: str = Field(description="The version of the record that the run was given.")


class PhaseAttempt(Result):
    attempt: int
    status: PhaseStatus = "running"
    error: str | None = None
    started_at: str
    ended_at: str | None = None
    tokens: int = 0
    cost_micro_usd: int = 0


class PhaseDetail(RunPhase):
    """Attempts, tokens and cost are derived from the events."""

    tokens: int
    cost_micro_usd: int
    attempts: list[PhaseAttempt]


class Resumption(Result):
    """How the run had ended, and where it then went on."""

    status: RunStatus
    outcome_detail: str
    ended_at: str
    resumed_at: str
    phase: str
    note: str


class RunDetail(Result):
    run: Run
    phases: list[PhaseDetail]
    envelopes: list[StoredEnvelope]
    gates: list[GateResult]
    sessions: list[AgentSession]
    live: bool = Field(description="It is running, and its runner, if it has one, is alive.")
    processes: list[RunProcess]
    records: list[GivenRecord] = Field(description="The memory records that its agents were given.")
    record_changes: dict[str, RecordFate] = Field(description="What they did to records, by path.")
    stale_records: list[StaleEvidence] = Field(description="Those that it left stale at its end.")
    resumptions: list[Resumption]
    pipeline: dict[str, Any] = Field(description="The definition, as it was at the start.")
    agents: dict[str, dict[str, Any]]
    files_dir: str
    cursor: int = Field(description="The last event so far; subscribe after it for what follows.")


@methods.read("runs.list")
def list_runs(db: Snapshot, params: ListRuns) -> Page[Run]:
    """Runs, newest first."""
    wanted = {
        "project": optional_project(params.root),
        "status": params.status,
        "pipeline_id": params.pipeline_id,
        "archived": None if params.include_archived else False,
    }
    filters = "".join(f" AND {name} = :{name}" for name in wanted if wanted[name] is not None)
    query = (
        f"SELECT {RUN_COLUMNS} FROM runs WHERE id < :before AND NOT deleting{filters}"
        " ORDER BY id DESC"
    )
    return _page(db, Run, params, query, wanted)


@methods.read("runs.for_record")
def runs_for_record(db: Snapshot, params: ForRecord) -> Page[RunGivenRecord]:
    """The project's runs whose agents were given a memory record, newest first."""
    query = (
        f"SELECT {RUN_COLUMNS}, content_hash FROM run_records CROSS JOIN runs ON id = run_id"
        " WHERE record_id = :record AND run_id < :before AND project = :project AND NOT deleting"
        " ORDER BY run_id DESC"
    )
    wanted = {"record": params.record_id, "project": find_project(params.root)}
    return _page(db, RunGivenRecord, params, query, wanted)


@methods.action("runs.get", writes=False)
async def get_run(call: Call, params: ById) -> RunDetail:
    """A run with its phases, attempts, envelopes, gate results and agent sessions."""

    def read(db: Snapshot) -> RunDetail:
        run = Run.load(db, params.id)

        def rows(model: type[R], table: str) -> list[R]:
            found = db.all(f"SELECT * FROM {table} WHERE run_id = ? ORDER BY rowid", (run.id,))
            return [model(**unpacked(row)) for row in found]

        snapshot = snapshot_of(db, run.id)
        context = checkpoint_of(db, run.id)
        stale = db.value("SELECT stale_records_json FROM runs WHERE id = ?", (run.id,))
        processes = rows(RunProcess, "processes")
        runners = [each for each in processes if each.kind == "runner" and not each.ended_at]
        return RunDetail(
            run=run,
            phases=_with_attempts(db, run.id, rows(RunPhase, "phases")),
            envelopes=rows(StoredEnvelope, "envelopes"),
            gates=rows(GateResult, "gate_results"),
            sessions=rows(AgentSession, "agent_sessions"),
            live=run.status == "running"
            and all(is_alive(each.pid, each.start_time) for each in runners),
            processes=processes,
            records=rows(GivenRecord, "run_records"),
            record_changes=context.record_changes if context else {},
            stale_records=json.loads(stale),
            resumptions=rows(Resumption, "run_resumptions"),
            pipeline=snapshot["pipeline"],
            agents=snapshot["agents"],
            files_dir=str(run_files.folder_of(call.daemon, db, run.id)),
            cursor=db.value("SELECT max(id) FROM events WHERE run_id = ?", (run.id,)) or 0,
        )

    return await call.daemon.database.read(read)


def _page(
    db: Snapshot, model: type[Listed], params: Paged, query: str, wanted: dict[str, Any]
) -> Page[Listed]:
    with closing(db.each(query, wanted | {"before": params.after_id(NEWEST)})) as rows:
        runs = map(model.model_validate, rows)
        return params.page(runs, lambda run: run.id, lambda run: len(run.request), PAGE_CHARS)


def _with_attempts(db: Snapshot, run_id: int, phases: list[RunPhase]) -> list[PhaseDetail]:
    details = {
        phase.name: PhaseDetail(**dict(phase), tokens=0, cost_micro_usd=0, attempts=[])
        for phase in phases
    }
    for event in map(unpacked, db.all(_ATTEMPT_EVENTS, (run_id,))):
        phase, number, payload = details[event["phase"]], event["attempt"], event["payload"]
        if number > len(phase.attempts):
            phase.attempts.append(PhaseAttempt(attempt=number, started_at=event["created_at"]))
        # An event from before the phase's first start belongs to no attempt.
        attempts = phase.attempts[-1:] if number else []
        spenders: list[PhaseDetail | PhaseAttempt] = [phase, *attempts]
        for spender in spenders:
            spender.tokens += event["tokens"] or 0
            spender.cost_micro_usd += event["cost_micro_usd"] or 0
        # Anyone can append an event of this type, with any payload.
        status = payload.get("status") if isinstance(payload, dict) else None
        if attempts and status in ("success", "fail", "skipped"):
            error = payload.get("error")
            attempts[0].status, attempts[0].ended_at = status, event["created_at"]
            attempts[0].error = None if error is None else str(error)
    return list(details.values())
