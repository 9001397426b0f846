"""Where a run that has ended goes on, and what its agents are told. Masked text is never used."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cairnd.pipelines.rules import boundary
from cairnd.pipelines.rules.definitions import Plan
from cairnd.pipelines.rules.excerpts import listing
from cairnd.pipelines.rules.steps import Context
from cairnd.text.secrets import MASK, mask_json

# A checkpoint leaves these out: a resumed run searches memory again, and starts new conversations.
_NOT_KEPT = {"memory", "candidate", "reverted", "sessions", "correction"}
_RESUMED = "This run was resumed. The work so far is in your working directory."


class CannotResume(ValueError):
    pass


@dataclass(frozen=True)
class PhaseResult:
    """A phase's last attempt, as the trace has it."""

    status: str
    error: str | None
    envelope: dict[str, Any] | None
    gate_faults: list[str]

    @property
    def has_passed(self) -> bool:
        return self.status in ("success", "skipped")

    @property
    def rejects(self) -> bool:
        return (self.envelope or {}).get("approved") is False


@dataclass
class Restart:
    index: int
    context: Context
    warnings: list[str] = field(default_factory=list)


def checkpoint(context: Context, *, was_masked: bool) -> str:
    """A context as it is stored. Of the request it keeps only whether that was masked."""
    fields = context.model_dump(exclude=_NOT_KEPT)
    fields["request"] = MASK if was_masked else ""
    return json.dumps(mask_json(fields)[0])


def restart(
    plan: Plan, results: Sequence[PhaseResult], context: Context, note: str, chosen: str | None
) -> Restart:
    phases = plan.pipeline.phases
    stop = _first_unpassed(results)
    # A reviewer's phase passes when the review is sound, whatever its verdict.
    judges = [i for i, each in enumerate(results[: stop + 1]) if each.rejects]
    setback = judges[-1] if judges else stop
    # The agent phase that must hear of the setback, if there is one.
    author = _author(plan, setback, is_own_fault=not judges)

    if chosen is not None:
        start = _chosen_index(plan, chosen, stop)
    elif (judges or note) and author is not None:
        start = author
    elif setback < len(phases):
        start = setback
    else:
        raise CannotResume("every phase passed; give a note, or name a phase to go on from")
    ahead = Restart(start, context.model_copy(deep=True))
    for index, phase in enumerate(phases[:start]):
        if MASK in json.dumps(context.envelopes.get(phase.name)):
            ahead.warnings.append(f"{phase.name} runs again, since its result was stored masked")
            ahead.index = index
            break
    for phase in phases[ahead.index :]:
        ahead.context.envelopes.pop(phase.name, None)

    agents = [i for i in range(start, len(phases)) if phases[i].kind == "agent"]
    if note and not agents:
        raise CannotResume(f"no agent would read the note, from {phases[start].name} on")
    ahead.context.feedback = {
        name: text for name, text in context.feedback.items() if MASK not in text
    }
    for index in (each for each in agents if each in (agents[0], author)):
        name = phases[index].name
        lines = [_RESUMED] if results[index].status != "queued" else []
        lines += [ahead.context.feedback.get(name, "").removeprefix(_RESUMED).strip()]
        if index <= setback < len(phases):
            lines += _findings(phases[setback].name, results[setback], ahead)
        lines += [f"The user says: {note}"] if note else []
        ahead.context.feedback[name] = "\n".join(filter(None, lines))
    return ahead


def _first_unpassed(results: Sequence[PhaseResult]) -> int:
    return next((i for i, each in enumerate(results) if not each.has_passed), len(results))


def _chosen_index(plan: Plan, name: str, stop: int) -> int:
    names = [phase.name for phase in plan.pipeline.phases]
    if name not in names:
        raise CannotResume(f"it has no phase {name!r}; choose from {', '.join(names)}")
    if names.index(name) > stop:
        raise CannotResume(f"{names[stop]} has not passed, and cannot be skipped")
    return names.index(name)


def _author(plan: Plan, setback: int, *, is_own_fault: bool) -> int | None:
    """An agent's own phase; else the one whose work was judged: the last builder, by preference."""
    phases = plan.pipeline.phases
    if setback < len(phases):
        if is_own_fault and phases[setback].kind == "agent":
            return setback
        if phases[setback].kind == "code" and phases[setback].feedback_to:
            return plan.index_of(phases[setback].feedback_to)

    def fitness(index: int) -> tuple[bool, bool, int]:
        phase = phases[index]
        return plan.envelope_kind(phase) == "build", plan.agents[phase.agent].writes != [], index

    return max((i for i in range(setback) if phases[i].kind == "agent"), key=fitness, default=None)


def _findings(phase: str, result: PhaseResult, ahead: Restart) -> list[str]:
    envelope = result.envelope or {}
    if result.rejects:
        heading = f"The {phase} phase did not approve the work."
        items = [envelope.get("summary"), *_items(envelope.get("blocking"))]
        items += [
            f"unmet: {each.get('requirement', '')} ({each.get('evidence') or 'no evidence given'})"
            for each in _items(envelope.get("findings"))
            if isinstance(each, dict) and each.get("met") is not True
        ]
    elif result.status == "fail":
        heading = f"The {phase} phase failed."
        items = [result.error, *result.gate_faults, envelope.get("summary")]
    else:
        return []
    lines = [f"- {item}" for item in items if item]
    if any(MASK in line for line in lines):
        warning = f"a finding of {phase} was stored masked, and is left out; put it in a note"
        ahead.warnings += [] if warning in ahead.warnings else [warning]
    return [heading, *(line for line in lines if MASK not in line)]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def warn_of_unchecked_changes(plan: Plan, results: Sequence[PhaseResult], ahead: Restart) -> None:
    """For a killed turn that left no snapshot. The changes may be the user's too."""
    context, stop = ahead.context, _first_unpassed(results)
    if stop == len(results) or plan.pipeline.phases[stop].kind != "agent":
        return
    agent = plan.agents[plan.pipeline.phases[stop].agent]
    if paths := boundary.outside(agent.writes, set(context.inherited) - context.changed_paths()):
        ahead.warnings.append(
            f"no finished turn accounts for these changes, which {agent.name} may not make"
            f" and which stay: {listing(paths)}"
        )
