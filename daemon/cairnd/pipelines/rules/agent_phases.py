"""The rules of an agent phase: memory, a turn, its boundary, its envelope, then its gates."""

import re

from cairnd.pipelines.rules import boundary, entries, gates, prompts, steps
from cairnd.pipelines.rules.envelopes import envelope_model, read_envelope
from cairnd.pipelines.rules.excerpts import head, listing
from cairnd.pipelines.rules.proceedings import Move, NewAttempt, Proceedings

ENVELOPE_TRIES = 3
BREACHES_KEPT = 200
MEMORY_RECORDS = 8
MEMORY_TOKENS = 4000
MEMORY_QUERY_CHARS = 2000
QUOTE_MARKS = re.compile('["“”„«»]')


def start(run: Proceedings) -> Move:
    if run.context.memory is None and prompts.wants_memory(run.phase, run.agent):
        # In a search, quoted words are a phrase that every result must hold.
        query = QUOTE_MARKS.sub(" ", run.context.request[:MEMORY_QUERY_CHARS])
        return steps.RecallStep(
            **run.place, query=query, limit=MEMORY_RECORDS, max_tokens=MEMORY_TOKENS
        )
    return _turn(run)


def after_recall(run: Proceedings, report: steps.RecallReport) -> Move:
    records = report.packet.get("candidate_records", [])
    hashes = {record["id"]: record["content_hash"] for record in records}
    run.context.memory = prompts.render_packet(report.packet)
    run.entries.append(entries.RecordsGiven(hashes))
    run.note("log", "memory", records=hashes)
    return _turn(run)


def _turn(run: Proceedings) -> steps.TurnStep:
    agent, template = run.agent, run.phase.prompt.template
    prompt = prompts.render(run.plan, run.phase, run.context)
    run.note("agent_start", agent.name, model=agent.chosen_model, template=template)
    _keep_turn_file(run, "prompt.md", prompt)
    return steps.TurnStep(
        **run.place,
        agent=agent.name,
        model=agent.chosen_model,
        reasoning_effort=agent.reasoning_effort,
        tools=agent.tools,
        disabled_tools=agent.disabled_tools,
        read_only=agent.writes == [],
        handoff=prompts.handoff_contents(run.context),
        prompt=prompt,
        resume=run.context.sessions.get(run.phase.name),
        follow_up=prompts.render_follow_up(run.phase, run.context),
    )


def after_turn(run: Proceedings, report: steps.TurnReport) -> Move:
    name, context = run.phase.name, run.context
    failure = "timed out" if report.timed_out else report.error and head(report.error)
    _record_turn(run, report, failure)
    context.handoff_files = report.handoff_files
    context.sessions.pop(name, None)
    if report.session_id and not failure:
        context.sessions[name] = report.session_id

    kind = run.plan.envelope_kind(run.phase)
    reading = read_envelope(report.reply, envelope_model(kind, run.agent.custom_fields))
    if not failure:
        run.entries.append(entries.EnvelopeRead(name, kind, reading.payload, reading.fault))

    if _breaches(run, report.changes):
        return revert(run, report.changes)
    _add_changes(run, report.changes)
    if failure:
        return _fail(run, f"the agent failed: {failure}")
    if reading.fault:
        return _correct_envelope(run, reading.fault)
    if reading.payload["status"] == "fail":
        summary = head(reading.payload["summary"]) or "it gave no summary"
        return _fail(run, f"the agent reported failure: {summary}")
    context.candidate = reading.payload
    return _inspect(run)


def _record_turn(run: Proceedings, report: steps.TurnReport, failure: str | None) -> None:
    agent = run.agent
    for call in report.tool_calls:
        run.note("tool_call", "command", command=head(call))
    payload = {"resumed": report.resumed, "error": failure}
    run.entries += [
        entries.Happened(
            run.phase.name,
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
        follow_up = prompts.render_follow_up(run.phase, run.context)
        _keep_turn_file(run, "prompt.md", follow_up)
    _keep_turn_file(run, "reply.md", report.reply)
    _keep_turn_file(run, "stderr.log", report.stderr)


def _keep_turn_file(run: Proceedings, name: str, text: str) -> None:
    run.keep_file(f"-{run.position.invalid_replies + 1}.{name}", text)


def _breaches(run: Proceedings, changes: list[steps.PathChange]) -> list[str]:
    return boundary.outside(run.agent.writes, [change.path for change in changes])


def _add_changes(run: Proceedings, changes: list[steps.PathChange]) -> None:
    ledger, name = run.context.changes, run.phase.name
    ledger[name] = boundary.accumulate(ledger.get(name, {}), changes)


def revert(run: Proceedings, changes: list[steps.PathChange]) -> Move:
    """Revert until nothing more can be: an ignore rule put back can uncover more."""
    context = run.context
    breaches = _breaches(run, changes)
    # Where the user works too, a change may be theirs.
    left = [path for path in breaches if not context.isolated or boundary.is_shared(path)]
    if paths := sorted(set(breaches) - set(left)):
        if stuck := sorted(set(paths) & set(context.reverted)):
            run.fault = f"could not revert {listing(stuck)}"
            return None
        context.reverted += paths
        return steps.RevertStep(**run.place, paths=paths)
    _add_changes(run, changes)
    reverted, context.reverted = sorted(context.reverted), []
    return _fail_for_breach(run, reverted, left)


def _fail_for_breach(run: Proceedings, reverted: list[str], left: list[str]) -> Move:
    fates = []
    for paths, fate in ((reverted, "reverted"), (left, "left in place")):
        if paths:
            kept = paths[:BREACHES_KEPT]
            run.note("error", "write_boundary", paths=kept, reverted=paths is reverted)
            fates.append(f"({fate}): {listing(paths)}")
    error = f"wrote outside its boundary {'; '.join(fates)}"
    if not left:
        return _fail(run, error)
    # A retry would either build on the breach, or undo what may be the user's own edit.
    run.end_attempt("fail", error)
    return None


def _correct_envelope(run: Proceedings, fault: str) -> Move:
    run.position.invalid_replies += 1
    if run.position.invalid_replies == ENVELOPE_TRIES:
        return _fail(run, f"no valid envelope in {ENVELOPE_TRIES} replies: {fault}")
    run.note("correction", "envelope", fault=fault)
    run.context.correction = (
        f"Your last reply did not end in a valid envelope: {fault}. "
        "Your changes to files are still there; do not make them again."
    )
    return _turn(run)


def _gate_commands(run: Proceedings) -> list[steps.GateCommand]:
    return [
        steps.GateCommand(
            argv=use.config.argv, timeout_ms=use.config.timeout_ms or run.phase.timeout_ms
        )
        for use in run.phase.gates
        if use.gate == "command_passes" and use.config.argv
    ]


def _inspect(run: Proceedings) -> Move:
    paths = gates.paths_to_inspect(run.phase.gates, run.context.candidate)
    commands = _gate_commands(run)
    if paths or commands:
        return steps.InspectStep(**run.place, paths=paths, commands=commands)
    return judge_gates(run, steps.InspectReport())


def judge_gates(run: Proceedings, report: steps.InspectReport) -> Move:
    name, context = run.phase.name, run.context
    envelope, context.candidate = context.candidate, {}
    commands = [tuple(command.argv) for command in _gate_commands(run)]
    evidence = gates.Evidence(
        envelope=envelope,
        directory=context.directory,
        files={file.path: file for file in report.files},
        exits=dict(zip(commands, report.exits, strict=False)),
        changed=context.changes[name],
        declared_earlier=context.declared.get(name, []),
    )
    for number, exit in enumerate(report.exits, 1):
        run.keep_file(f".gate-{number}.log", exit.output)
    results = [
        entries.GateJudged(name, use.gate, gates.run_gate(use, evidence)) for use in run.phase.gates
    ]
    run.entries += results
    if failed := [result for result in results if not result.passed]:
        faults = [
            f"- {result.gate}: {check.item}: {check.note}"
            for result in failed
            for check in result.checks
            if not check.ok
        ]
        names = ", ".join(result.gate for result in failed)
        return _fail(run, f"gate {names} failed", listing(faults, "\n"))
    context.declared.setdefault(name, []).extend(gates.declared_paths(envelope, context.directory))
    run.note("handoff", run.agent.name, summary=head(envelope["summary"]))
    return run.move_on(envelope, "success")


def _fail(run: Proceedings, error: str, details: str = "") -> Move:
    run.end_attempt("fail", error)
    if run.position.retries_used == run.phase.retries:
        return None
    run.position.retries_used += 1
    run.context.correction = f"Your last attempt failed: {error}\n{details}".rstrip()
    run.note("correction", "retry", fault=error)
    return NewAttempt()
