"""The rules of a code phase: its command, and the feedback that a failure sends back."""

import shlex

from cairnd.pipelines.rules import entries, prompts, steps
from cairnd.pipelines.rules.excerpts import exit_fault, tail
from cairnd.pipelines.rules.proceedings import Move, Proceedings


def start(run: Proceedings) -> Move:
    phase, context = run.phase, run.context
    if phase.command.builtin == "noop":
        return run.move_on({"status": "success", "summary": ""}, "success")
    if phase.command.builtin == "git_commit":
        changed = {path for ledger in context.changes.values() for path in ledger}
        paths = None if context.isolated else sorted({*changed, *context.command_changes})
        message = prompts.commit_message(phase, context)
        return steps.CommitStep(**run.place, message=message, paths=paths)
    argv = run.plan.argv(phase)
    if not argv:
        return _fail(run, f"this project has no command named {phase.command.ref}", "")
    commits = any(each.command.builtin == "git_commit" for each in run.plan.pipeline.phases)
    return steps.CommandStep(
        **run.place,
        argv=argv,
        handoff=prompts.handoff_contents(context),
        watch_changes=commits and not context.isolated,
    )


def after_command(run: Proceedings, report: steps.CommandReport) -> Move:
    phase, context, exit = run.phase, run.context, report.exit
    context.command_changes = sorted({*context.command_changes, *report.changed_paths})
    command, output = shlex.join(run.plan.argv(phase)), tail(exit.output)
    run.note("tool_call", "command", command=command, exit_code=exit.code, output=output)
    run.keep_file(".output.log", exit.output)
    fault = exit_fault(exit)
    if fault is None:
        return run.move_on({"status": "success", "summary": output}, "success")

    rounds = run.position.feedback_rounds.get(phase.name, 0)
    if not phase.feedback_to or rounds == phase.feedback_retries:
        return _fail(run, fault, output)
    run.position.feedback_rounds[phase.name] = rounds + 1
    context.feedback[phase.feedback_to] = (
        f"After your work, the {phase.name} phase ran `{command}`, which failed ({fault}). "
        f"Its output ends:\n\n{output}"
    )
    run.end_attempt("fail", fault)
    run.note("correction", "feedback", fault=fault, to=phase.feedback_to)
    target = run.plan.index_of(phase.feedback_to)
    between = run.plan.pipeline.phases[target + 1 : run.position.phase_index]
    for each in between:
        run.entries.append(entries.Requeued(each.name))
        # Its inputs will be new, and a resumed conversation would not hear them.
        context.sessions.pop(each.name, None)
    return run.enter(target)


def _fail(run: Proceedings, fault: str, output: str) -> Move:
    if run.phase.optional:
        return run.move_on({"status": "fail", "summary": output}, "skipped", fault)
    run.end_attempt("fail", fault)
    return None
