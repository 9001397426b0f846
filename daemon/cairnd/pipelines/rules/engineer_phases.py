"""The rules of an engineer phase: a question, and a person's answer."""

from cairnd.pipelines.rules import entries, prompts, steps
from cairnd.pipelines.rules.proceedings import Move, Proceedings


def start(run: Proceedings) -> Move:
    run.note("interrupt", "question", question=run.phase.question)
    return steps.AskStep(**run.place, question=run.phase.question)


def after_question(run: Proceedings) -> Move:
    answer, run.position.answer = run.position.answer, None
    if answer is None:
        run.end_attempt("fail", "timed out: nobody answered")
        return None
    envelope = {
        "status": "success" if answer.approved else "fail",
        "approved": answer.approved,
        **dict.fromkeys(prompts.NOTE_FIELDS, answer.note),
    }
    run.entries.append(entries.EnvelopeRead(run.phase.name, "generic", envelope))
    if answer.approved:
        return run.move_on(envelope, "success")
    run.end_attempt("fail", "rejected" + (f": {answer.note}" if answer.note else ""))
    return None
