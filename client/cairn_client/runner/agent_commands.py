"""How an agent's command is called: the presets, and any other."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cairn_agents import AGENTS
from cairn_agents.base import Template
from cairn_client.api.typed import TurnStep
from cairn_client.client import Client
from cairn_client.errors import CairnError, NotFound

SETTING = "agent_command"
PRESET_SETTING = "agent_preset.{}"
PRESETS = {name: agent.preset for name, agent in AGENTS.items() if agent.preset}
_INTERPRETERS = ("python", "node", "bun", "ruby", "perl", "sh", "bash", "zsh")
_PLACEHOLDER = re.compile(
    r"\{(model|effort|tools|disabled_tools|session_id|sandbox|if_writes|directory|prompt_file)\}"
)


@dataclass(frozen=True)
class AgentCommand:
    program: str
    arguments: Template
    preset: str | None = None

    def uses(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for group in self._groups() for word in group)

    def argv(self, step: TurnStep, directory: Path, prompt_file: Path) -> list[str]:
        effort: str | None = step["reasoning_effort"]
        if effort == "off" and self.preset:
            effort = AGENTS[self.preset].least_effort
        values = {
            "model": step["model"],
            "effort": effort,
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
        agent = AGENTS.get(self.preset or os.path.basename(self.program))
        if not (agent and (since := agent.running_cost_since)):
            return False
        try:
            printed = subprocess.run(
                [self.program, "--version"], input=b"", capture_output=True, timeout=30
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return False
        version = re.search(rb"(\d+)\.(\d+)\.(\d+)", printed)
        return bool(version and tuple(map(int, version.groups())) >= since)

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
            f"this pipeline needs an agent; pass --agent-command with {', '.join(PRESETS)} or a"
            f" command of your own, or store one with `cairn config set {SETTING} claude`"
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
