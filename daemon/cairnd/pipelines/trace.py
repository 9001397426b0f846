"""Writes a run's trace: the one path for the referee's entries and for other engines' calls."""

import json
from typing import Any

from pydantic_core import to_json

from cairnd.feature.models import timestamp
from cairnd.pipelines import events
from cairnd.pipelines.plans import plan_of
from cairnd.pipelines.rows import Run, RunPhase, RunStatus
from cairnd.pipelines.rules import entries
from cairnd.pipelines.rules.acceptance import PhaseOutcome, judge
from cairnd.pipelines.rules.excerpts import head
from cairnd.rpc.errors import NotFound
from cairnd.storage.connection import Transaction
from cairnd.text.secrets import mask


class Trace:
    """One run, inside one transaction. Everything is masked on its way in."""

    def __init__(self, tx: Transaction, run_id: int) -> None:
        self.tx = tx
        self.run_id = run_id
        self.redactions = 0

    def record(self, entry: entries.Entry) -> None:
        match entry:
            case entries.AttemptStarted():
                self.start_attempt(entry.phase)
            case entries.AttemptEnded():
                self.end_attempt(entry.phase, entry.status, entry.error)
            case entries.Requeued():
                self.tx.update("phases", self.phase(entry.phase).id, status="queued", error=None)
            case entries.EventLogged():
                self._append(**vars(entry))
            case entries.EnvelopeRead():
                self.envelope(entry)
            case entries.GateJudged():
                self.gate(entry)
            case entries.SessionSeen():
                self.session(entry)
            case entries.RecordsGiven():
                rows = [(self.run_id, *each) for each in entry.content_hashes.items()]
                self.tx.executemany("INSERT OR IGNORE INTO run_records VALUES (?, ?, ?)", rows)

    def phase(self, name: str) -> RunPhase:
        row = self.tx.one("SELECT * FROM phases WHERE run_id = ? AND name = ?", (self.run_id, name))
        if row is None:
            raise NotFound(f"run {self.run_id} has no phase {name!r}")
        return RunPhase(**row)

    def start_attempt(self, name: str) -> None:
        phase = self.phase(name)
        self.tx.update(
            "phases",
            phase.id,
            status="running",
            attempt=phase.attempt + 1,
            error=None,
            started_at=phase.started_at or timestamp(),
            ended_at=None,
        )
        self.event(name, "phase_start", name, kind=phase.kind, owner=phase.owner)

    def end_attempt(self, name: str, status: entries.PhaseEnding, error: str | None) -> None:
        error = error and head(self._masked(error))
        self.tx.update(
            "phases", self.phase(name).id, status=status, error=error, ended_at=timestamp()
        )
        self.event(name, "phase_end", name, status=status, error=error)

    def envelope(self, entry: entries.EnvelopeRead) -> int:
        phase = self.phase(entry.phase)
        return self._insert_for_attempt(
            "envelopes",
            phase,
            agent=phase.owner,
            kind=entry.kind,
            valid=entry.fault is None,
            error=entry.fault and self._masked(entry.fault),
            payload_json=self._masked(to_json(entry.payload).decode()),
        )

    def gate(self, entry: entries.GateJudged) -> int:
        checks, gate = [check.model_dump() for check in entry.checks], self._masked(entry.gate)
        result_id = self._insert_for_attempt(
            "gate_results",
            self.phase(entry.phase),
            gate=gate,
            passed=entry.passed,
            checks_json=self._masked(to_json(checks).decode()),
        )
        verdict: entries.EventType = "gate_pass" if entry.passed else "gate_fail"
        faults = [check for check in checks if not check["ok"]]
        self.event(entry.phase, verdict, gate, gate_result_id=result_id, faults=faults[:20])
        return result_id

    def session(self, entry: entries.SessionSeen) -> int:
        texts = [
            each and self._masked(each) for each in (entry.agent, entry.session_id, entry.model)
        ]
        session_id: int = self.tx.value(
            "INSERT INTO agent_sessions (run_id, agent, session_id, model, mode, context_tokens)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET mode = excluded.mode,"
            " session_id = coalesce(excluded.session_id, session_id),"
            " model = coalesce(excluded.model, model),"
            " context_tokens = coalesce(excluded.context_tokens, context_tokens) RETURNING id",
            (self.run_id, *texts, entry.mode, entry.context_tokens),
        )
        return session_id

    def event(self, phase: str | None, type: entries.EventType, name: str, **payload: Any) -> None:
        self._append(phase=phase, type=type, name=name, payload=payload)

    def judge(self) -> None:
        """Settle the run by its acceptance rule."""
        self._end_open_attempts("the run ended first")
        phases = self.tx.all(
            "SELECT name, kind, status, error,"
            " (SELECT iif(valid, payload_json, '{}') FROM envelopes"
            "  WHERE (run_id, phase, attempt) = (p.run_id, p.name, p.attempt)"
            "  ORDER BY id DESC LIMIT 1) AS envelope"
            " FROM phases AS p WHERE run_id = ? ORDER BY seq",
            (self.run_id,),
        )
        outcomes = [
            PhaseOutcome(
                row["name"],
                row["status"],
                row["error"],
                None if row["kind"] == "code" else json.loads(row["envelope"] or "{}"),
            )
            for row in phases
        ]
        accepted, detail = judge(plan_of(self.tx, self.run_id).pipeline.acceptance, outcomes)
        self.settle("accepted" if accepted else "rejected", detail)

    def settle(self, status: RunStatus, detail: str) -> None:
        detail = head(self._masked(detail))
        self._end_open_attempts(detail)
        self.tx.update(
            "runs",
            self.run_id,
            status=status,
            outcome_detail=detail,
            question=None,
            ended_at=timestamp(),
        )
        self.event(None, "log", "run_end", status=status, outcome_detail=detail)
        self.announce()

    def announce(self) -> Run:
        run = Run.load(self.tx, self.run_id)
        self.tx.publish("runs", run)
        return run

    def _end_open_attempts(self, error: str) -> None:
        query = "SELECT name FROM phases WHERE run_id = ? AND status = 'running'"
        for name in self.tx.column(query, (self.run_id,)):
            self.end_attempt(name, "fail", error)

    def _append(self, **fields: Any) -> None:
        appended = events.append(self.tx, self.run_id, [events.NewEvent(**fields)])
        self.redactions += appended.redactions

    def _insert_for_attempt(self, table: str, phase: RunPhase, **values: Any) -> int:
        return self.tx.insert(
            table, run_id=self.run_id, phase=phase.name, attempt=phase.attempt, **values
        )

    def _masked(self, text: str) -> str:
        text, count = mask(text)
        self.redactions += count
        return text
