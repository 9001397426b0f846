"""The state machine of a run: from a state and a report to the next state and step.

The same arguments always give the same ruling, so a report whose reply was lost can be ruled again.
"""

from dataclasses import dataclass

from cairnd.pipelines.rules import agent_phases, code_phases, engineer_phases, entries, steps
from cairnd.pipelines.rules.definitions import Plan
from cairnd.pipelines.rules.proceedings import Move, NewAttempt, Proceedings
from cairnd.pipelines.rules.state import Context, Position
from cairnd.pipelines.rules.steps import Report, Step

_STARTS = {
    "agent": agent_phases.start,
    "code": code_phases.start,
    "engineer": engineer_phases.start,
}
_REPORT_FOR = {"commit": "command"}


class OutOfTurn(ValueError):
    """The report does not answer the step that was given."""


@dataclass(frozen=True)
class Ruling:
    position: Position
    context: Context
    entries: list[entries.Entry]
    # None when no phase is left to run, and the acceptance rule decides.
    step: Step | None
    # Set when the machinery failed, so that the run cannot be judged at all.
    fault: str | None = None


def begin(plan: Plan, context: Context) -> Ruling:
    run = Proceedings(plan, Position(), context)
    return _ruling(run, run.enter(0))


def advance(plan: Plan, position: Position, context: Context, report: Report) -> Ruling:
    if report.kind != position.awaiting:
        raise OutOfTurn(f"the run waits for a {position.awaiting} report, not for {report.kind}")
    run = Proceedings(plan, position, context)
    return _ruling(run, _hear(run, report))


def _hear(run: Proceedings, report: Report) -> Move:
    match report:
        case steps.RecallReport():
            return agent_phases.after_recall(run, report)
        case steps.TurnReport():
            return agent_phases.after_turn(run, report)
        case steps.RevertReport():
            return agent_phases.revert(run, report.changes)
        case steps.InspectReport():
            return agent_phases.judge_gates(run, report)
        case steps.CommandReport():
            return code_phases.after_command(run, report)
        case steps.AskReport():
            return engineer_phases.after_question(run)


def _ruling(run: Proceedings, move: Move) -> Ruling:
    """Go on until the runner has something to do, or the run ends."""
    while isinstance(move, NewAttempt):
        run.start_attempt()
        move = _STARTS[str(run.phase.kind)](run)
    run.position.awaiting = None if move is None else _REPORT_FOR.get(move.kind, move.kind)
    return Ruling(run.position, run.context, run.entries, move, run.fault)
