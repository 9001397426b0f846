"""How an agent's command is called, and how its output is read: the presets, and any other."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cairn_client.api.typed import TurnStep
from cairn_client.client import Client
from cairn_client.errors import CairnError, NotFound
from cairn_common.characters import storable

SETTING = "agent_command"
PRESET_SETTING = "agent_preset.{}"

# A word, or a group of words, is left out when a placeholder in it has no value.
Template = list[str | list[str]]

PRESETS: dict[str, Template] = {
    "claude": [
        *("claude", "-p", "--output-format", "json"),
        ["--model", "{model}"],
        ["--effort", "{effort}"],
        ["{if_writes}", "--permission-mode", "acceptEdits"],
        ["--tools", "{tools}"],
        ["--disallowedTools", "{disabled_tools}"],
        ["--resume", "{session_id}"],
    ],
    "codex": [
        *("codex", "exec", "--json", "--sandbox", "{sandbox}", "--cd", "{directory}"),
        ["-m", "{model}"],
        ["-c", "model_reasoning_effort={effort}"],
        ["resume", "{session_id}"],
        "-",
    ],
    "droid": [
        *("droid", "exec", "--output-format", "json", "--cwd", "{directory}"),
        ["{if_writes}", "--auto", "low"],
        ["-m", "{model}"],
        ["-r", "{effort}"],
        # Not `--enabled-tools`: that switches more tools on, and restricts none.
        ["--restrict-tools", "{tools}"],
        ["--disabled-tools", "{disabled_tools}"],
        ["--session-id", "{session_id}"],
        *("-f", "{prompt_file}"),
    ],
    "gemini": [
        *("gemini", "--output-format", "json"),
        ["{if_writes}", "--approval-mode", "auto_edit"],
        ["-m", "{model}"],
        ["--resume", "{session_id}"],
    ],
}
# From this version on, the cost that Claude Code prints includes the turns that it resumed.
_CLAUDE_WITH_RUNNING_COST = (2, 1, 277)
# These two have no level `off` that every model accepts.
_LEAST_EFFORT = {"claude": "low", "codex": "low"}
_INTERPRETERS = ("python", "node", "bun", "ruby", "perl", "sh", "bash", "zsh")
_PLACEHOLDER = re.compile(
    r"\{(model|effort|tools|disabled_tools|session_id|sandbox|if_writes|directory|prompt_file)\}"
)
_LARGEST_AMOUNT = 10**12
# It goes back on a command line, where it must not pass for an option.
_SESSION_ID = re.compile(r"\w[\w.:-]{0,199}")
_CODEX_EVENTS = ("thread.started", "turn.completed", "turn.failed")


@dataclass(frozen=True)
class AgentCommand:
    program: str
    arguments: Template
    preset: str | None = None

    def uses(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for group in self._groups() for word in group)

    def argv(self, step: TurnStep, directory: Path, prompt_file: Path) -> list[str]:
        effort: str | None = step["reasoning_effort"]
        values = {
            "model": step["model"],
            "effort": _LEAST_EFFORT.get(self.preset or "", effort) if effort == "off" else effort,
            "tools": ",".join(step["tools"]) or None,
            "disabled_tools": ",".join(step["disabled_tools"]) or None,
            "session_id": step["resume"],
            "sandbox": "read-only" if step["read_only"] else "workspace-write",
            "if_writes": None if step["read_only"] else "",
            "directory": str(directory),
            "prompt_file": str(prompt_file),
        }
        argv = [self.program]
        for group in self._groups():
            if all(values[name] is not None for name in _PLACEHOLDER.findall(" ".join(group))):
                argv += [
                    _PLACEHOLDER.sub(lambda found: values[found[1]] or "", word)
                    for word in group
                    if word != "{if_writes}"
                ]
        return argv

    @cached_property
    def prints_running_cost(self) -> bool:
        if "claude" not in (self.preset, os.path.basename(self.program)):
            return False
        try:
            printed = subprocess.run(
                [self.program, "--version"], input=b"", capture_output=True, timeout=30
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return False
        version = re.search(rb"(\d+)\.(\d+)\.(\d+)", printed)
        return bool(version and tuple(map(int, version.groups())) >= _CLAUDE_WITH_RUNNING_COST)

    def warnings(self, agent: Mapping[str, Any]) -> Iterator[str]:
        for key, placeholder in (("tools", "tools"), ("disabledTools", "disabled_tools")):
            if agent.get(key) and not self.uses(placeholder):
                name = os.path.basename(self.program)
                yield f"{name} cannot enforce `{key}` of the agent {agent['name']}"

    def _groups(self) -> list[list[str]]:
        return [[each] if isinstance(each, str) else each for each in self.arguments]


def choose(cairn: Client, given: str | None) -> AgentCommand:
    """The command from `--agent-command`, else from the setting."""
    chosen = given or _setting(cairn, SETTING)
    if not chosen:
        raise CairnError(
            "this pipeline needs an agent; pass --agent-command with claude, codex, droid,"
            f" gemini or a command of your own, or store one with"
            f" `cairn config set {SETTING} claude`"
        )
    program, arguments = _split(chosen, "--agent-command" if given else SETTING)
    preset = os.path.basename(program) if not arguments else None
    if preset in PRESETS:
        setting = PRESET_SETTING.format(preset)
        usual, arguments = _split(_setting(cairn, setting) or PRESETS[preset], setting)
        program = usual if program == preset else program
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise CairnError(f"the agent command {program} is not installed, or not executable")
    # Absolute, because the agent starts in the worktree. So is the script of `python agent.py`.
    is_interpreter = os.path.basename(program).rstrip("0123456789.") in _INTERPRETERS
    match arguments:
        case [str(script), *rest] if is_interpreter and os.path.isfile(script):
            arguments = [os.path.abspath(script), *rest]
    return AgentCommand(os.path.abspath(found), arguments, preset if preset in PRESETS else None)


def _setting(cairn: Client, key: str) -> Any:
    try:
        return cairn.call("settings.get", {"key": key})["value"]
    except NotFound:
        return None


def _split(command: Any, source: str) -> tuple[str, Template]:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as fault:
        raise CairnError(f"{source}: {fault}") from None
    match words:
        case [str(program), *rest] if all(map(_is_word_or_group, rest)):
            return program, [*rest]
    raise CairnError(f"{source} must be a command line, or a JSON array of its words")


def _is_word_or_group(value: Any) -> bool:
    return all(isinstance(word, str) for word in (value if isinstance(value, list) else [value]))


@dataclass
class AgentOutput:
    reply: str = ""
    error: str | None = None
    session_id: str | None = None
    tokens: int | None = None
    # Codex counts the whole conversation, and not only this turn.
    tokens_are_cumulative: bool = False
    context_tokens: int | None = None
    cost_micro_usd: int | None = None
    tool_calls: list[str] = field(default_factory=list)


class Spending:
    """Turns an agent's running totals into what each turn has spent."""

    def __init__(self) -> None:
        self._printed: dict[str | None, tuple[int | None, int | None]] = {}

    def keep_own_part(self, output: AgentOutput, agent: AgentCommand, resumed: str | None) -> None:
        tokens, cost = self._printed.get(resumed, (None, None)) if resumed else (None, None)
        self._printed[output.session_id] = (output.tokens or tokens, output.cost_micro_usd or cost)
        if output.tokens_are_cumulative:
            output.tokens = _beyond(tokens, output.tokens)
        if cost and agent.prints_running_cost:
            output.cost_micro_usd = _beyond(cost, output.cost_micro_usd)


def _beyond(earlier: int | None, total: int | None) -> int | None:
    """A total below the earlier one has started again from nothing."""
    return total - earlier if earlier and total and total >= earlier else total


def read_output(text: str) -> AgentOutput:
    """The shape of what was printed tells its format, so a wrapper around an agent works too."""
    objects = _objects(text)
    if any(each.get("type") in _CODEX_EVENTS for each in objects):
        return _read_events(objects)
    # An envelope can have a field `result` too, but it always has a `status`.
    results = [
        each
        for each in objects
        if "status" not in each and (each.get("type") == "result" or "session_id" in each)
    ]
    if results and results[-1].keys() & {"result", "is_error"}:
        return _read_result(results[-1])
    if results and "stats" in results[-1] and "response" in results[-1]:
        return _read_response(results[-1])
    return AgentOutput(reply=text)


def _objects(text: str) -> list[dict[str, Any]]:
    """The objects of one JSON text, or else of those lines that are JSON."""
    whole = _parsed(text)
    values = list(map(_parsed, text.split("\n"))) if whole is None else whole
    return [
        each
        for each in (values if isinstance(values, list) else [values])
        if isinstance(each, dict)
    ]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _read_result(result: dict[str, Any]) -> AgentOutput:
    """The one object that claude and droid print."""
    output = AgentOutput(_text(result.get("result")), session_id=_id(result.get("session_id")))
    if result.get("is_error"):
        output.error = output.reply or _text(result.get("subtype")) or "it gave no reason"
    usage = _object(result.get("usage"))
    output.tokens = _total(usage, "input_tokens", "output_tokens")
    output.context_tokens = _total(
        usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
    )
    output.cost_micro_usd = _total(result, "total_cost_usd", scale=1_000_000)
    return output


def _read_response(result: dict[str, Any]) -> AgentOutput:
    """The one object that gemini prints."""
    output = AgentOutput(_text(result.get("response")), session_id=_id(result.get("session_id")))
    if error := _object(result.get("error")):
        output.error = _text(error.get("message")) or "it gave no reason"
    models = _object(_object(result.get("stats")).get("models")).values()
    counts = [_total(_object(_object(each).get("tokens")), "total") for each in models]
    output.tokens = min(sum(filter(None, counts)), _LARGEST_AMOUNT) or None
    return output


def _read_events(events: list[dict[str, Any]]) -> AgentOutput:
    """The lines that codex prints."""
    output = AgentOutput(tokens_are_cumulative=True, error="its output ended before its turn did")
    for event in events:
        item = _object(event.get("item"))
        match event.get("type"), item.get("type"):
            case "thread.started", _:
                output.session_id = _id(event.get("thread_id"))
            case "item.completed", "agent_message":
                output.reply = _text(item.get("text"))
            case "item.completed", "command_execution":
                output.tool_calls.append(_text(item.get("command")))
            case "turn.completed", _:
                # An earlier `error` was one that it got over, such as a dropped connection.
                output.error = None
                output.tokens = _total(_object(event.get("usage")), "input_tokens", "output_tokens")
            case "turn.failed" | "error", _:
                reason = _object(event.get("error")).get("message") or event.get("message")
                output.error = _text(reason) or "it gave no reason"
    return output


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return storable(value) if isinstance(value, str) else ""


def _id(value: Any) -> str | None:
    return value if isinstance(value, str) and _SESSION_ID.fullmatch(value) else None


def _total(source: dict[str, Any], *keys: str, scale: int = 1) -> int | None:
    amounts = [source[key] for key in keys if isinstance(source.get(key), int | float)]
    total: float = sum(amounts) * scale
    return round(total) if amounts and 0 <= total <= _LARGEST_AMOUNT else None
