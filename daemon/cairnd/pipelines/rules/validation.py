"""Finds everything that is wrong with a definition, in one pass."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from cairnd.pipelines.rules import boundary, prompts
from cairnd.pipelines.rules.definitions import (
    AgentDef,
    Definition,
    PhaseDef,
    PipelineDef,
    without_nulls,
)
from cairnd.pipelines.rules.envelopes import KINDS, envelope_model, field_names
from cairnd.pipelines.rules.gates import GATES

MAX_PHASES = 100
_KEBAB_CASE = re.compile(r"(?=.{1,80}$)[a-z0-9]+(-[a-z0-9]+)*")
_SNAKE_CASE = re.compile(r"[a-z][a-z0-9_]{0,79}")
_AGENT_NAME = re.compile(r"\w[\w-]{0,79}")
_FIELD_NAME = re.compile(r"[^\s.{}]+")
_FIELDS_OF_KIND = {
    "agent": ("agent", "envelope", "gates", "retries", "prompt"),
    "code": ("command", "optional", "feedback_to", "feedback_retries"),
    "engineer": ("question",),
}
D = TypeVar("D", bound=Definition)


class DefinitionIssue(BaseModel):
    """An error blocks saving; a warning does not."""

    level: Literal["error", "warning"]
    where: str
    message: str


def error(where: str, message: str) -> DefinitionIssue:
    return DefinitionIssue(level="error", where=where, message=message)


def warning(where: str, message: str) -> DefinitionIssue:
    return DefinitionIssue(level="warning", where=where, message=message)


def has_errors(issues: list[DefinitionIssue]) -> bool:
    return any(issue.level == "error" for issue in issues)


def _hint(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _unknown(what: str, name: str, known: Collection[str]) -> str:
    return f"unknown {what} {name!r}" + (_hint(name, known) or f"; choose from {', '.join(known)}")


def check_agent(raw: Any) -> list[DefinitionIssue]:
    agent, issues = _read_leniently(AgentDef, raw, "")
    return _combine(issues, _agent_issues(agent))


def check_pipeline(raw: Any, roster: Mapping[str, AgentDef]) -> list[DefinitionIssue]:
    raw_phases = raw.get("phases") if isinstance(raw, dict) else None
    if not isinstance(raw_phases, list):
        pipeline, issues = _read_leniently(PipelineDef, raw, "")
    else:
        # Read one by one, so that a malformed phase does not hide the faults of the others.
        pipeline, issues = _read_leniently(PipelineDef, {**raw, "phases": []}, "")
        for index, raw_phase in enumerate(raw_phases):
            phase, phase_issues = _read_leniently(PhaseDef, raw_phase, f"phases[{index}]")
            pipeline.phases.append(phase)
            issues += phase_issues
    return _combine(issues, _pipeline_issues(pipeline, roster))


def without_timeout(pipeline: PipelineDef) -> list[str]:
    """The phases that start a process and could wait for it for ever."""
    return [
        phase.name
        for phase in pipeline.phases
        if not phase.timeout_ms and phase.kind != "engineer" and phase.command.builtin != "noop"
    ]


def _agent_issues(agent: AgentDef) -> Iterator[DefinitionIssue]:
    if not _AGENT_NAME.fullmatch(agent.name):
        yield error("name", "an agent needs a name of letters, digits, - and _, such as builder")
    if not (agent.user_prompt.strip() or agent.system_prompt.strip()):
        yield error("userPrompt", "an agent needs a userPrompt")
    for name in prompts.mentioned(agent):
        if name not in prompts.VARIABLES and not prompts.envelope_reference(name):
            where = "userPrompt" if name in agent.user_prompt else "systemPrompt"
            yield warning(where, _unknown("variable", name, sorted(prompts.VARIABLES)))
    for index, pattern in enumerate(agent.writes or []):
        if fault := boundary.pattern_fault(pattern):
            yield error(f"writes[{index}]", fault)
    taken = set(KINDS[agent.envelope].model_fields)
    for index, field in enumerate(agent.custom_fields):
        where = f"customFields[{index}].name"
        if not _FIELD_NAME.fullmatch(field.name):
            yield error(where, "a field needs a name without spaces, dots or braces")
        elif field.name in taken:
            yield error(where, f"the envelope already has a field {field.name!r}")
        taken.add(field.name)
    for tool in sorted(set(agent.tools) & set(agent.disabled_tools)):
        yield warning("disabledTools", f"{tool!r} is also in tools; it stays disabled")


def _pipeline_issues(
    pipeline: PipelineDef, roster: Mapping[str, AgentDef]
) -> Iterator[DefinitionIssue]:
    if not _KEBAB_CASE.fullmatch(pipeline.id):
        yield error("id", "a pipeline needs an id in kebab-case, such as build-and-test")
    if not 1 <= len(pipeline.phases) <= MAX_PHASES:
        yield error("phases", f"a pipeline needs from 1 to {MAX_PHASES} phases")
        return
    for index in range(len(pipeline.phases)):
        for issue in _PhaseCheck(pipeline, index, roster).issues():
            yield issue.model_copy(update={"where": f"phases[{index}].{issue.where}"})

    rule = pipeline.acceptance
    if rule.kind == "phase_flag" and rule.flag is None:
        yield error("acceptance.flag", "phase_flag needs a flag: passed or approved")
    if rule.kind in ("envelope_status", "phase_flag"):
        by_name = {phase.name: phase for phase in pipeline.phases}
        if not rule.phase:
            yield error("acceptance.phase", f"{rule.kind} needs a phase")
        elif rule.phase not in by_name:
            yield error("acceptance.phase", _unknown("phase", rule.phase, by_name))
        elif rule.flag == "approved" and _lacks_field(by_name[rule.phase], "approved", roster):
            yield warning("acceptance.flag", f"the envelope of {rule.phase} has no `approved`")


def _lacks_field(phase: PhaseDef, field: str, roster: Mapping[str, AgentDef]) -> bool:
    if phase.kind == "code":
        return field not in ("status", "summary")
    if phase.kind == "engineer":
        return field not in ("status", "approved", *prompts.NOTE_FIELDS)
    agent = roster.get(phase.agent)
    return agent is not None and field not in field_names(
        envelope_model(phase.envelope or agent.envelope, agent.custom_fields)
    )


class _PhaseCheck:
    def __init__(self, pipeline: PipelineDef, index: int, roster: Mapping[str, AgentDef]) -> None:
        self.phase = pipeline.phases[index]
        self.earlier = {phase.name: phase for phase in pipeline.phases[:index]}
        self.names = [phase.name for phase in pipeline.phases]
        self.roster = roster

    def issues(self) -> Iterator[DefinitionIssue]:
        phase = self.phase
        if not _SNAKE_CASE.fullmatch(phase.name):
            yield error("name", f"{phase.name!r} is not a name in snake_case, such as run_tests")
        elif phase.name in self.earlier:
            yield error("name", f"duplicate phase name {phase.name!r}")
        if phase.kind is None:
            yield error("kind", "a phase needs a kind: agent, code or engineer")
            return
        for kind, names in _FIELDS_OF_KIND.items():
            for name in names:
                field = PhaseDef.model_fields[name]
                if kind != phase.kind and getattr(phase, name) != field.default:
                    yield warning(field.alias or name, f"has an effect only in {kind} phases")
        if phase.kind == "agent":
            yield from self.agent_issues()
        elif phase.kind == "code":
            yield from self.code_issues()
        elif not phase.question.strip():
            yield error("question", "an engineer phase needs a question")

    def agent_issues(self) -> Iterator[DefinitionIssue]:
        phase, agent = self.phase, self.roster.get(self.phase.agent)
        if not phase.agent:
            yield error("agent", "an agent phase needs an agent")
        elif agent is None:
            yield error("agent", _unknown("agent", phase.agent, self.roster))
        for index, use in enumerate(phase.gates):
            where = f"gates[{index}]"
            if use.gate not in GATES:
                yield error(where, _unknown("gate", use.gate, GATES))
            elif use.gate == "command_passes" and not use.config.argv:
                yield error(where, "command_passes needs config.argv")
            elif use.gate == "verdict_consistent" and _lacks_field(phase, "approved", self.roster):
                yield warning(where, "verdict_consistent needs an envelope with `approved`")
        for index, name in enumerate(phase.prompt.inputs):
            where = f"prompt.inputs[{index}]"
            if prompts.envelope_reference(name):
                yield from self.envelope_issues(where, name)
            elif name not in prompts.INPUT_TITLES:
                yield error(
                    where, _unknown("input", name, [*prompts.INPUT_TITLES, "envelope:PHASE"])
                )
        # An agent serves many pipelines, so a phase that its prompt names may rightly be absent.
        for name in prompts.mentioned(agent) if agent else []:
            if name not in phase.prompt.inputs:
                for issue in self.envelope_issues("agent", name):
                    yield warning("agent", f"{{{{{name}}}}} will be empty: {issue.message}")

    def code_issues(self) -> Iterator[DefinitionIssue]:
        phase, command = self.phase, self.phase.command
        if sum(map(bool, (command.argv, command.ref, command.builtin))) != 1:
            yield error("command", "a code phase needs a command with one of argv, ref and builtin")
        if command.message_from:
            source = prompts.message_source(command.message_from)
            yield from self.envelope_issues("command.messageFrom", source)
            if command.builtin != "git_commit":
                yield warning("command.messageFrom", "has an effect only with git_commit")
        if phase.feedback_to:
            if fault := self.reference_fault(phase.feedback_to):
                yield error("feedbackTo", fault)
            elif self.earlier[phase.feedback_to].kind != "agent":
                yield error("feedbackTo", f"{phase.feedback_to!r} is not an agent phase")

    def envelope_issues(self, where: str, name: str) -> Iterator[DefinitionIssue]:
        if reference := prompts.envelope_reference(name):
            source, field = reference[0], reference[1].partition(".")[0]
            if fault := self.reference_fault(source):
                yield error(where, fault)
            elif field and _lacks_field(self.earlier[source], field, self.roster):
                yield warning(where, f"the envelope of {source} has no field {field!r}")

    def reference_fault(self, name: str) -> str | None:
        if name in self.earlier:
            return None
        if name in self.names:
            return f"phase {name!r} does not come before {self.phase.name!r}"
        return _unknown("phase", name, self.names)


def _read_leniently(model: type[D], raw: Any, where: str) -> tuple[D, list[DefinitionIssue]]:
    """The well-formed part of a definition and the faults of the rest."""
    if not isinstance(raw, dict):
        return model(), [error(where, "must be a JSON object")]
    raw, issues = without_nulls(raw), []
    try:
        value = model.model_validate(raw)
    except ValidationError as failure:
        for fault in failure.errors():
            issues.append(error(_path(where, *fault["loc"]), fault["msg"]))
            raw.pop(fault["loc"][0], None)
        value = model.model_validate(raw)
    return value, [*issues, *_unknown_keys(value, where)]


def _path(where: str, *parts: str | int) -> str:
    steps = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
    return (where + "".join(steps)).removeprefix(".")


def _unknown_keys(value: Any, where: str) -> Iterator[DefinitionIssue]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_keys(item, _path(where, index))
    elif isinstance(value, Definition):
        keys = {field.alias or name: name for name, field in type(value).model_fields.items()}
        for key in value.model_extra or {}:
            yield warning(
                _path(where, key), f"unknown field, which has no effect{_hint(key, keys)}"
            )
        for key, name in keys.items():
            yield from _unknown_keys(getattr(value, name), _path(where, key))


def _combine(
    of_shape: list[DefinitionIssue], of_meaning: Iterator[DefinitionIssue]
) -> list[DefinitionIssue]:
    """Leaves out "is missing" for a field that was read as unset because it is malformed."""
    malformed = [issue.where for issue in of_shape if issue.level == "error"]
    if "" in malformed:
        return of_shape

    def overlap(one: str, other: str) -> bool:
        return one == other or one.startswith(f"{other}.") or other.startswith(f"{one}.")

    return of_shape + [
        issue for issue in of_meaning if not any(overlap(issue.where, bad) for bad in malformed)
    ]
