"""From a request to run a pipeline to the snapshot that the run keeps, and its preview."""

import json
import shlex
from typing import Annotated, Any

from pydantic import Field

from cairnd.feature.checkouts import Root, find_project
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.pipelines.catalog import AGENTS, PIPELINES, Json, agent_names, default_timeout_ms
from cairnd.pipelines.project_commands import commands_of
from cairnd.pipelines.rules import prompts
from cairnd.pipelines.rules.definitions import PhaseDef, Plan, without_nulls
from cairnd.pipelines.rules.validation import DefinitionIssue, error, has_errors, warning
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Snapshot

Request = Annotated[str, Field(max_length=200_000, description="What the run is asked to do.")]

methods = Methods()


class PipelineChoice(Params):
    root: Root
    pipeline_id: str | None = None
    pipeline: Json | None = Field(default=None, description="A definition for this run only.")
    request: Request = ""


class PhasePreview(Result):
    name: str
    kind: str
    owner: str
    description: str
    text: str = Field(description="The prompt, the command or the question.")


class PipelinePreview(Result):
    issues: list[DefinitionIssue] = Field(
        description="An error means that the run could not succeed here."
    )
    isolation: bool
    phases: list[PhasePreview]
    agents: list[Json]


def take_snapshot(db: Snapshot, choice: PipelineChoice) -> tuple[Json, list[DefinitionIssue]]:
    """The pipeline with its agents and commands, and its warnings. Errors are raised."""
    if choice.pipeline is not None and choice.pipeline_id is None:
        pipeline = choice.pipeline
    elif choice.pipeline is None and choice.pipeline_id is not None:
        pipeline = PIPELINES.get(db, choice.pipeline_id)
    else:
        raise InvalidParams("pipeline_id", "give either pipeline_id or pipeline")
    issues = PIPELINES.check(db, pipeline)
    if has_errors(issues):
        faults = [
            f"{each.where}: {each.message}".removeprefix(": ")
            for each in issues
            if each.level == "error"
        ]
        details = [each.model_dump() for each in issues]
        raise InvalidParams("pipeline", "; ".join(faults), issues=details)
    agents = {name: AGENTS.get(db, name) for name in agent_names(pipeline)}
    settings = current_settings(db, find_project(choice.root))
    return {"pipeline": pipeline, "agents": agents, **settings}, issues


def current_settings(db: Snapshot, project: str) -> Json:
    return {"commands": commands_of(db, project), "default_timeout_ms": default_timeout_ms(db)}


def plan_from(snapshot: Any) -> Plan:
    return Plan.model_validate(without_nulls(snapshot))


def snapshot_of(db: Snapshot, run_id: int) -> Any:
    return json.loads(db.value("SELECT snapshot_json FROM runs WHERE id = ?", (run_id,)))


def plan_of(db: Snapshot, run_id: int) -> Plan:
    return plan_from(snapshot_of(db, run_id))


@methods.read("pipelines.preview")
def preview(db: Snapshot, params: PipelineChoice) -> PipelinePreview:
    """What a run would do in this project, with its prompts, without starting one."""
    snapshot, issues = take_snapshot(db, params)
    plan = plan_from(snapshot)
    for index, phase in enumerate(plan.pipeline.phases):
        if phase.kind == "code" and (ref := phase.command.ref) and ref not in plan.commands:
            advice = f"name one with `cairn pipelines set-command {shlex.quote(ref)} -- COMMAND`"
            message = f"this project has no command named {ref!r}; {advice}"
            issues.append(
                (warning if phase.optional else error)(f"phases[{index}].command", message)
            )

    def text(phase: PhaseDef) -> str:
        if phase.kind == "agent":
            return prompts.preview(plan, phase, params.request)
        return phase.question if phase.kind == "engineer" else shlex.join(plan.argv(phase))

    phases = [
        PhasePreview(
            name=phase.name,
            kind=str(phase.kind),
            owner=phase.owner,
            description=phase.description,
            text=text(phase),
        )
        for phase in plan.pipeline.phases
    ]
    agents = list(snapshot["agents"].values())
    return PipelinePreview(
        issues=issues, isolation=plan.pipeline.isolation, phases=phases, agents=agents
    )
