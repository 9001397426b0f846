"""Fills an agent's prompts from a run's context."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cairn_common.record_view import RecordView
from cairn_common.rendering import Style, packet_text
from cairnd.pipelines.rules.definitions import AgentDef, PhaseDef, Plan
from cairnd.pipelines.rules.envelopes import envelope_model, instructions
from cairnd.pipelines.rules.steps import Context
from cairnd.text.secrets import mask

PLACEHOLDER = re.compile(r"\{\{\s*([a-z_]+(?::[^{}\s]+)?)\s*\}\}")
INPUT_TITLES = {
    "request": "Request",
    "handoff_files": "Handoff files",
    "feedback": "Feedback",
    "memory": "Project memory",
}
VARIABLES = {*INPUT_TITLES, "run_id", "worktree", "handoff_dir"}
# Each of these fields gives an engineer's note, so a prompt written for an agent's envelope works.
NOTE_FIELDS = ("note", "summary", "notes_for_next_agent")
# Records stand under one of the prompt's own headings, and its agent may have no MCP tools.
MEMORY_STYLE = Style(heading="###", most_shown=100, rest="`cairn show ID`")


def envelope_reference(name: str) -> tuple[str, str] | None:
    """The phase and field (or "") that `envelope:phase.field` names."""
    if not name.startswith("envelope:"):
        return None
    phase, _, field = name.removeprefix("envelope:").partition(".")
    return phase, field


def mentioned(agent: AgentDef) -> list[str]:
    return PLACEHOLDER.findall(f"{agent.system_prompt}\n{agent.user_prompt}")


def wants_memory(phase: PhaseDef, agent: AgentDef) -> bool:
    return "memory" in (*phase.prompt.inputs, *mentioned(agent))


def handoff_contents(context: Context) -> dict[str, str]:
    """Each finished phase leaves its envelope in the handoff folder."""
    return {f"{phase}.json": _as_text(payload) for phase, payload in context.envelopes.items()}


def value_of(name: str, phase: str, context: Context) -> str | None:
    """The text of an input or variable, empty when it has none; None for an unknown name."""
    if reference := envelope_reference(name):
        value: Any = context.envelopes.get(reference[0])
        for key in filter(None, reference[1].split(".")):
            value = value.get(key) if isinstance(value, dict) else None
        return _as_text(value)
    if name == "handoff_files":
        names = sorted({*context.handoff_files, *handoff_contents(context)})
        return "\n".join(f"{context.handoff_dir}/{each}" for each in names)
    return {
        "request": context.request,
        "run_id": context.run_id,
        "worktree": context.directory,
        "handoff_dir": context.handoff_dir,
        "feedback": context.feedback.get(phase, ""),
        "memory": context.memory or "",
    }.get(name)


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)


def render(plan: Plan, phase: PhaseDef, context: Context) -> str:
    """The whole prompt: system prompt, user prompt, unmentioned inputs, limits, reply format."""
    agent = plan.agents[phase.agent]

    def fill(match: re.Match[str]) -> str:
        value = value_of(match[1], phase.name, context)
        return match[0] if value is None else value

    # One pass over the templates alone, so that a `{{name}}` inside a value stays text.
    parts = [
        PLACEHOLDER.sub(fill, text.strip()) for text in (agent.system_prompt, agent.user_prompt)
    ]
    # Feedback is the reason that a phase runs again, so it is given whether listed or not.
    for name in dict.fromkeys([*phase.prompt.inputs, "feedback"]):
        if name not in mentioned(agent) and (value := value_of(name, phase.name, context)):
            title = INPUT_TITLES.get(name) or f"From {name.removeprefix('envelope:')}"
            parts.append(f"## {title}\n\n{value}")
    parts.append(f"## Limits\n\n{_limits(agent)}")
    if context.correction:
        parts.append(f"## Correction\n\n{context.correction}")
    model = envelope_model(plan.envelope_kind(phase), agent.custom_fields)
    parts.append(f"## Reply\n\n{instructions(model)}")
    return "\n\n".join(part for part in parts if part) + "\n"


def render_follow_up(phase: PhaseDef, context: Context) -> str:
    """What a conversation that has already had the whole prompt needs to hear."""
    news = context.correction or context.feedback.get(phase.name, "")
    return f"{news}\n\nEnd your reply with the whole JSON object, in the shape given before.\n"


def _limits(agent: AgentDef) -> str:
    if agent.writes == []:
        return "Change no file, and do not commit. You may add a memory record."
    files = f"Change only these paths: {', '.join(agent.writes)}. " if agent.writes else ""
    files += "You may add, reaffirm and supersede memory records. "
    return f"{files}Do not commit, switch branches or write in .git."


def render_packet(packet: Mapping[str, Any], max_tokens: int) -> tuple[str, list[RecordView]]:
    """The `memory` input, and the records that fit in it."""
    if "candidate_records" not in packet:  # The search failed, and this says why.
        return "\n".join(packet.get("limitations", [])), []
    nothing = "No record was found for the request."
    return packet_text(packet, max_tokens, nothing, MEMORY_STYLE, notes=packet["limitations"])


def message_source(message_from: str) -> str:
    """`messageFrom` as an input name. `build` is short for `envelope:build.commit_message`."""
    if message_from == "request":
        return message_from
    phase, _, field = message_from.removeprefix("envelope:").partition(".")
    return f"envelope:{phase}.{field or 'commit_message'}"


def commit_message(phase: PhaseDef, context: Context) -> str:
    named = phase.command.message_from
    sources = [named] if named else list(context.envelopes)[::-1]
    for source in [*sources, "request"]:
        text = value_of(message_source(source), phase.name, context) or ""
        if message := text.strip():
            return mask(message)[0]  # A commit is pushed, and the request may hold a secret.
    return f"Cairn run {context.run_id}"


def preview(plan: Plan, phase: PhaseDef, request: str) -> str:
    """An agent phase's prompt before any run, with a label where a run would put its own text."""
    envelopes: dict[str, dict[str, Any]] = {
        earlier.name: {} for earlier in plan.pipeline.phases[: plan.index_of(phase.name)]
    }
    for name in (*phase.prompt.inputs, *mentioned(plan.agents[phase.agent])):
        if (reference := envelope_reference(name)) and reference[0] in envelopes:
            source, field = reference
            envelopes[source][field or "summary"] = f"<{field or 'summary'} of {source}>"
    context = Context(
        run_id="<run id>",
        request=request,
        directory="<working directory>",
        handoff_dir="<handoff folder>",
        isolated=plan.pipeline.isolation,
        memory="<memory records for the request>",
        envelopes=envelopes,
    )
    return render(plan, phase, context)
