"""The state machine of a run: from a state and a report to the next state and step.

The same arguments always give the same ruling, so a report whose reply was lost can be ruled again.
"""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from cairnd.pipelines.rules import boundary, entries, gates, prompts, steps
from cairnd.pipelines.rules.definitions import AgentDef, PhaseDef, Plan
from cairnd.pipelines.rules.entries import Entry, EventType, PhaseEnding
from cairnd.pipelines.rules.envelopes import envelope_model, read_envelope
from cairnd.pipelines.rules.excerpts import exit_fault, head, listing, tail
from cairnd.pipelines.rules.steps import Answer, Context, Report, Step

ENVELOPE_TRIES = 3
BREACHES_KEPT = 200
MEMORY_RECORDS = 8
MEMORY_TOKENS = 4000
# A packet's JSON is many times as long as the text that is made from it.
PACKET_TOKENS = 25 * MEMORY_TOKENS
MEMORY_QUERY_CHARS = 2000
QUOTE_MARKS = re.compile('["“”„«»]')


class Position(BaseModel):
    """The half of a run's state that the daemon stores. The other half is the `Context`."""

    awaiting: str | None = None
    phase_index: int = 0
    attempts: dict[str, int] = {}
    feedback_rounds: dict[str, int] = {}
    retries_used: int = 0
    invalid_replies: int = 0
    # A note that holds a credential is refused, so an answer can be stored as it is.
    answer: Answer | None = None


class NewAttempt:
    """The current phase is to start, or to start again."""


# The step that a phase's rules choose next. None ends the run.
Move = Step | NewAttempt | None


@dataclass
class Ruling:
    """A run's next state, its next step and what to record. The phases' rules fill it in."""

    plan: Plan
    position: Position
    context: Context
    entries: list[Entry] = field(default_factory=list)
    # None when no phase is left to run, and the acceptance rule decides.
    step: Step | None = None
    # Set when Cairn itself could not go on, so that the run cannot be judged at all.
    fault: str | None = None

    @property
    def phase(self) -> PhaseDef:
        return self.plan.pipeline.phases[self.position.phase_index]

    @property
    def agent(self) -> AgentDef:
        return self.plan.agents[self.phase.agent]

    @property
    def step_fields(self) -> dict[str, Any]:
        """The fields that every step has."""
        name = self.phase.name
        attempt = self.position.attempts[name]
        return {"phase": name, "attempt": attempt, "timeout_ms": self.plan.timeout_ms(self.phase)}

    def note(self, type: EventType, name: str, **payload: Any) -> None:
        self.entries.append(entries.EventLogged(self.phase.name, type, name, payload))

    def keep_file(self, suffix: str, text: str) -> None:
        if text:
            name = f"{self.phase.name}-{self.step_fields['attempt']}{suffix}"
            self.entries.append(entries.RunFile(name, text))

    def enter(self, index: int) -> Move:
        if index == len(self.plan.pipeline.phases):
            return None
        self.position.phase_index = index
        self.position.retries_used = 0
        self.context.correction = ""
        return NewAttempt()

    def start_attempt(self) -> None:
        name, position = self.phase.name, self.position
        position.attempts[name] = position.attempts.get(name, 0) + 1
        position.invalid_replies = 0
        self.entries.append(entries.AttemptStarted(name))

    def end_attempt(self, status: PhaseEnding, error: str | None = None) -> None:
        self.entries.append(entries.AttemptEnded(self.phase.name, status, error))

    def move_on(
        self, envelope: dict[str, Any], status: PhaseEnding, error: str | None = None
    ) -> Move:
        self.context.envelopes[self.phase.name] = envelope
        self.context.feedback.pop(self.phase.name, None)
        self.end_attempt(status, error)
        return self.enter(self.position.phase_index + 1)


class OutOfTurn(ValueError):
    """The report does not answer the step that was given."""


def begin(plan: Plan, context: Context, position: Position | None = None) -> Ruling:
    """A resumed run has a position to begin at."""
    position = position.model_copy(deep=True) if position else Position()
    ruling = Ruling(plan, position, context.model_copy(deep=True))
    return _finish(ruling, ruling.enter(position.phase_index))


def advance(plan: Plan, position: Position, context: Context, report: Report) -> Ruling:
    if report.kind != position.awaiting:
        raise OutOfTurn(f"the run waits for a {position.awaiting} report, not for {report.kind}")
    ruling = Ruling(plan, position.model_copy(deep=True), context.model_copy(deep=True))
    return _finish(ruling, _after_report(ruling, report))


def _after_report(ruling: Ruling, report: Report) -> Move:
    match report:
        case steps.RecallReport():
            return _after_recall(ruling, report)
        case steps.TurnReport():
            return _after_turn(ruling, report)
        case steps.RevertReport():
            return _revert(ruling, report.changes)
        case steps.InspectReport():
            return _judge_gates(ruling, report)
        case steps.CommandReport():
            return _after_command(ruling, report)
        case steps.AskReport():
            return _after_question(ruling)


def _finish(ruling: Ruling, move: Move) -> Ruling:
    """Go on until the runner has something to do, or the run ends."""
    while isinstance(move, NewAttempt):
        ruling.start_attempt()
        if ruling.phase.kind == "agent":
            move = _start_agent_phase(ruling)
        elif ruling.phase.kind == "code":
            move = _start_code_phase(ruling)
        else:
            move = _start_engineer_phase(ruling)
    ruling.step = move
    kind = None if move is None else move.kind
    ruling.position.awaiting = "command" if kind == "commit" else kind
    return ruling


# An agent phase: memory, a turn, its write boundary, its envelope, then its gates.


def _start_agent_phase(ruling: Ruling) -> Move:
    if ruling.context.memory is None and prompts.wants_memory(ruling.phase, ruling.agent):
        # In a search, quoted words are a phrase that every result must hold.
        query = QUOTE_MARKS.sub(" ", ruling.context.request[:MEMORY_QUERY_CHARS])
        return steps.RecallStep(
            **ruling.step_fields, query=query, limit=MEMORY_RECORDS, max_tokens=PACKET_TOKENS
        )
    return _turn(ruling)


def _after_recall(ruling: Ruling, report: steps.RecallReport) -> Move:
    ruling.context.memory, records = prompts.render_packet(report.packet, MEMORY_TOKENS)
    hashes = {record.id: record.content_hash for record in records}
    ruling.entries.append(entries.RecordsGiven(hashes))
    ruling.note("log", "memory", records=hashes)
    return _turn(ruling)


def _turn(ruling: Ruling) -> steps.TurnStep:
    agent, template = ruling.agent, ruling.phase.prompt.template
    prompt = prompts.render(ruling.plan, ruling.phase, ruling.context)
    ruling.note("agent_start", agent.name, model=agent.chosen_model, template=template)
    _keep_turn_file(ruling, "prompt.md", prompt)
    return steps.TurnStep(
        **ruling.step_fields,
        agent=agent.name,
        model=agent.chosen_model,
        reasoning_effort=agent.reasoning_effort,
        tools=agent.tools,
        disabled_tools=agent.disabled_tools,
        read_only=agent.writes == [],
        handoff=prompts.handoff_contents(ruling.context),
        prompt=prompt,
        resume=ruling.context.sessions.get(ruling.phase.name),
        follow_up=prompts.render_follow_up(ruling.phase, ruling.context),
    )


def _after_turn(ruling: Ruling, report: steps.TurnReport) -> Move:
    name, context = ruling.phase.name, ruling.context
    failure = "timed out" if report.timed_out else report.error and head(report.error)
    _record_turn(ruling, report, failure)
    context.handoff_files = report.handoff_files
    context.sessions.pop(name, None)
    if report.session_id and not failure:
        context.sessions[name] = report.session_id

    kind = ruling.plan.envelope_kind(ruling.phase)
    reading = read_envelope(report.reply, envelope_model(kind, ruling.agent.custom_fields))
    if not failure:
        ruling.entries.append(entries.EnvelopeRead(name, kind, reading.payload, reading.fault))

    if _breaches(ruling, report.changes):
        return _revert(ruling, report.changes)
    _add_changes(ruling, report.changes)
    if failure:
        return _fail_or_retry(ruling, f"the agent failed: {failure}")
    if reading.fault:
        return _correct_envelope(ruling, reading.fault)
    if reading.payload["status"] == "fail":
        summary = head(reading.payload["summary"]) or "it gave no summary"
        return _fail_or_retry(ruling, f"the agent reported failure: {summary}")
    context.candidate = reading.payload
    return _inspect(ruling)


def _record_turn(ruling: Ruling, report: steps.TurnReport, failure: str | None) -> None:
    agent = ruling.agent
    for call in report.tool_calls:
        ruling.note("tool_call", "command", command=head(call))
    payload = {"resumed": report.resumed, "error": failure, "session_id": report.session_id}
    ruling.entries += [
        entries.EventLogged(
            ruling.phase.name,
            "agent_end",
            agent.name,
            payload,
            report.tokens,
            report.cost_micro_usd,
        ),
        entries.SessionSeen(
            agent.name, report.session_id, agent.chosen_model, "oneshot", report.context_tokens
        ),
    ]
    if report.resumed:
        follow_up = prompts.render_follow_up(ruling.phase, ruling.context)
        _keep_turn_file(ruling, "prompt.md", follow_up)
    _keep_turn_file(ruling, "reply.md", report.reply)
    _keep_turn_file(ruling, "stderr.log", report.stderr)


def _keep_turn_file(ruling: Ruling, name: str, text: str) -> None:
    ruling.keep_file(f"-{ruling.position.invalid_replies + 1}.{name}", text)


def _breaches(ruling: Ruling, changes: list[steps.PathChange]) -> list[str]:
    return boundary.breaches(ruling.agent.writes, changes, ruling.context.record_changes)


def _add_changes(ruling: Ruling, changes: list[steps.PathChange]) -> None:
    ledger, name = ruling.context.changes, ruling.phase.name
    ledger[name] = boundary.accumulate(ledger.get(name, {}), changes)
    for change in boundary.keep_record_fates(ruling.context.record_changes, changes):
        ruling.note("log", "record", path=change.path, change=change.record)


def _revert(ruling: Ruling, changes: list[steps.PathChange]) -> Move:
    """Revert in rounds, because restoring an ignore file can reveal more forbidden changes."""
    context = ruling.context
    breaches = _breaches(ruling, changes)
    # Outside a worktree, and in the shared parts of .git, a change may be the user's own.
    left = [path for path in breaches if not context.isolated or boundary.is_shared(path)]
    if paths := sorted(set(breaches) - set(left)):
        if stuck := sorted(set(paths) & set(context.reverted)):
            ruling.fault = f"could not revert {listing(stuck)}"
            return None
        context.reverted += paths
        return steps.RevertStep(**ruling.step_fields, paths=paths)
    _add_changes(ruling, changes)
    reverted, context.reverted = sorted(context.reverted), []
    return _fail_for_breach(ruling, reverted, left)


def _fail_for_breach(ruling: Ruling, reverted: list[str], left: list[str]) -> Move:
    fates = []
    for paths, fate in ((reverted, "reverted"), (left, "left in place")):
        if paths:
            kept = paths[:BREACHES_KEPT]
            ruling.note("error", "write_boundary", paths=kept, reverted=paths is reverted)
            fates.append(f"({fate}): {listing(paths)}")
    error = f"wrote outside its boundary {'; '.join(fates)}"
    if not left:
        return _fail_or_retry(ruling, error)
    # A retry would either build on the breach, or undo what may be the user's own edit.
    ruling.end_attempt("fail", error)
    return None


def _correct_envelope(ruling: Ruling, fault: str) -> Move:
    ruling.position.invalid_replies += 1
    if ruling.position.invalid_replies == ENVELOPE_TRIES:
        return _fail_or_retry(ruling, f"no valid envelope in {ENVELOPE_TRIES} replies: {fault}")
    ruling.note("correction", "envelope", fault=fault)
    ruling.context.correction = (
        f"Your last reply did not end in a valid envelope: {fault}. "
        "Your changes to files are still there; do not make them again."
    )
    return _turn(ruling)


def _gate_commands(ruling: Ruling) -> list[steps.GateCommand]:
    return [
        steps.GateCommand(
            argv=use.config.argv,
            timeout_ms=use.config.timeout_ms or ruling.plan.timeout_ms(ruling.phase),
        )
        for use in ruling.phase.gates
        if use.gate == "command_passes" and use.config.argv
    ]


def _inspect(ruling: Ruling) -> Move:
    paths = gates.paths_to_inspect(ruling.phase.gates, ruling.context.candidate)
    commands = _gate_commands(ruling)
    stale = any(use.gate == "memory_holds" for use in ruling.phase.gates)
    if paths or commands or stale:
        return steps.InspectStep(
            **ruling.step_fields, paths=paths, commands=commands, stale_records=stale
        )
    return _judge_gates(ruling, steps.InspectReport())


def _judge_gates(ruling: Ruling, report: steps.InspectReport) -> Move:
    name, context = ruling.phase.name, ruling.context
    envelope, context.candidate = context.candidate, {}
    commands = [tuple(command.argv) for command in _gate_commands(ruling)]
    records = [path for path, fate in context.record_changes.items() if fate != "deleted"]
    evidence = gates.Evidence(
        envelope=envelope,
        directory=context.directory,
        files={file.path: file for file in report.files},
        exits=dict(zip(commands, report.exits, strict=False)),
        changed=context.changes[name],
        declared_earlier=[*context.declared.get(name, []), *records],
        inherited=context.inherited,
        stale_records=report.stale_records and context.own_part(report.stale_records),
        memory_error=report.memory_error,
    )
    for number, exit in enumerate(report.exits, 1):
        ruling.keep_file(f".gate-{number}.log", exit.output)
    results = [
        entries.GateJudged(name, use.gate, gates.run_gate(use, evidence))
        for use in ruling.phase.gates
    ]
    ruling.entries += results
    if failed := [result for result in results if not result.passed]:
        faults = [
            f"- {result.gate}: {check.item}: {check.note}"
            for result in failed
            for check in result.checks
            if not check.ok
        ]
        names = ", ".join(result.gate for result in failed)
        details = listing(faults, "\n")
        if evidence.stale_records:
            details += f"\n\n{gates.MEMORY_ADVICE}"
        return _fail_or_retry(ruling, f"gate {names} failed", details)
    declared = gates.declared_paths(envelope, context.directory)
    context.declared.setdefault(name, []).extend(declared)
    context.command_changes += [path for path in declared if path in context.inherited]
    ruling.note("handoff", ruling.agent.name, summary=head(envelope["summary"]))
    return ruling.move_on(envelope, "success")


def _fail_or_retry(ruling: Ruling, error: str, details: str = "") -> Move:
    ruling.end_attempt("fail", error)
    if ruling.position.retries_used == ruling.phase.retries:
        return None
    ruling.position.retries_used += 1
    ruling.context.correction = f"Your last attempt failed: {error}\n{details}".rstrip()
    ruling.note("correction", "retry", fault=error)
    return NewAttempt()


# A code phase: its command, and the feedback that a failure sends back.


def _start_code_phase(ruling: Ruling) -> Move:
    phase, context = ruling.phase, ruling.context
    if phase.command.builtin == "noop":
        return ruling.move_on({"status": "success", "summary": ""}, "success")
    if phase.command.builtin == "git_commit":
        paths = None if context.isolated else sorted(context.changed_paths())
        message = prompts.commit_message(phase, context)
        return steps.CommitStep(**ruling.step_fields, message=message, paths=paths)
    argv = ruling.plan.argv(phase)
    if not argv:
        return _fail_or_skip(ruling, f"this project has no command named {phase.command.ref}", "")
    commits = any(each.command.builtin == "git_commit" for each in ruling.plan.pipeline.phases)
    return steps.CommandStep(
        **ruling.step_fields,
        argv=argv,
        handoff=prompts.handoff_contents(context),
        watch_changes=commits and not context.isolated,
    )


def _after_command(ruling: Ruling, report: steps.CommandReport) -> Move:
    phase, context, exit = ruling.phase, ruling.context, report.exit
    context.command_changes = sorted({*context.command_changes, *report.changed_paths})
    command, output = shlex.join(ruling.plan.argv(phase)), tail(exit.output)
    ruling.note("tool_call", "command", command=command, exit_code=exit.code, output=output)
    ruling.keep_file(".output.log", exit.output)
    fault = exit_fault(exit)
    if fault is None:
        return ruling.move_on({"status": "success", "summary": output}, "success")

    rounds = ruling.position.feedback_rounds.get(phase.name, 0)
    if not phase.feedback_to or rounds == phase.feedback_retries:
        return _fail_or_skip(ruling, fault, output)
    ruling.position.feedback_rounds[phase.name] = rounds + 1
    context.feedback[phase.feedback_to] = (
        f"After your work, the {phase.name} phase ran `{command}`, which failed ({fault}). "
        f"Its output ends:\n\n{output}"
    )
    ruling.end_attempt("fail", fault)
    ruling.note("correction", "feedback", fault=fault, to=phase.feedback_to)
    target = ruling.plan.index_of(phase.feedback_to)
    between = ruling.plan.pipeline.phases[target + 1 : ruling.position.phase_index]
    for each in between:
        ruling.entries.append(entries.Requeued(each.name))
        # The phase will have new inputs, which a resumed conversation would not be sent.
        context.sessions.pop(each.name, None)
    return ruling.enter(target)


def _fail_or_skip(ruling: Ruling, fault: str, output: str) -> Move:
    if ruling.phase.optional:
        return ruling.move_on({"status": "fail", "summary": output}, "skipped", fault)
    ruling.end_attempt("fail", fault)
    return None


# An engineer phase: a question, and a person's answer.


def _start_engineer_phase(ruling: Ruling) -> Move:
    ruling.note("interrupt", "question", question=ruling.phase.question)
    return steps.AskStep(**ruling.step_fields, question=ruling.phase.question)


def _after_question(ruling: Ruling) -> Move:
    answer, ruling.position.answer = ruling.position.answer, None
    if answer is None:
        ruling.end_attempt("fail", "timed out: nobody answered")
        return None
    envelope = {
        "status": "success" if answer.approved else "fail",
        "approved": answer.approved,
        **dict.fromkeys(prompts.NOTE_FIELDS, answer.note),
    }
    ruling.entries.append(entries.EnvelopeRead(ruling.phase.name, "generic", envelope))
    if answer.approved:
        return ruling.move_on(envelope, "success")
    ruling.end_attempt("fail", "rejected" + (f": {answer.note}" if answer.note else ""))
    return None
