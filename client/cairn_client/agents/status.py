"""Which agents are connected, and whether that works, for `cairn setup` and `cairn doctor`."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cairn_agents import HOOKED
from cairn_agents.base import HookedAgent
from cairn_client.agents.connecting import AgentSettings
from cairn_client.errors import CairnError
from cairn_client.hook_fallback import PROBE, PROBE_ANSWER
from cairn_client.terminal.output import local_time
from cairn_common.checkouts import nearest_checkout
from cairn_common.places import Places

PROBE_SECONDS = 10


@dataclass
class Fault:
    detail: str
    fix: str
    # As opposed to switched off, incomplete or outdated.
    is_broken: bool = False


@dataclass
class AgentStatus:
    agent: str
    # Each holds "user", "project", both or neither.
    hooks: list[str] = field(default_factory=list)
    mcp: list[str] = field(default_factory=list)
    last_hook_at: str | None = None
    # The first of the faults.
    problem: str | None = None
    faults: list[Fault] = field(default_factory=list)

    def summary(self) -> str:
        parts = [
            f"{what} for the {' and the '.join(scopes)}"
            for what, scopes in (("hooks", self.hooks), ("MCP", self.mcp))
            if scopes
        ]
        if self.last_hook_at:
            parts.append(f"a hook last ran {local_time(self.last_hook_at)}")
        elif self.hooks:
            parts.append("no hook has run yet in a project with a memory")
        return "; ".join(parts) if self.hooks or self.mcp else "not connected"


def agent_statuses(places: Places, folder: str) -> Iterator[AgentStatus]:
    for agent in HOOKED.values():
        status = AgentStatus(agent.name)
        with suppress(OSError):
            ran = datetime.fromtimestamp(os.path.getmtime(agent.run_note(places.home_name)), UTC)
            status.last_hook_at = ran.isoformat(timespec="seconds").replace("+00:00", "Z")
        for project in _scopes(folder):
            scope = "project" if project else "user"
            fix = f"cairn setup {agent.name}{' --project' if project else ''}"
            try:
                settings = AgentSettings(agent, places, project)
                if settings.hook_commands():
                    status.hooks.append(scope)
                if settings.has_server():
                    status.mcp.append(scope)
                status.faults += _faults(settings, places, fix)
            except (CairnError, OSError, ValueError) as error:
                status.faults.append(Fault(str(error).removesuffix("; nothing was changed"), fix))
        if status.hooks:
            status.faults[:0] = switched_off(agent, places, folder)
        status.problem = status.faults[0].detail if status.faults else None
        yield status


def switched_off(agent: HookedAgent, places: Places, folder: str) -> Iterator[Fault]:
    """The agent's own settings that keep all its hooks from running in this folder."""
    found: dict[str, Path | None] = {}
    for project in _scopes(folder):  # A later file overrides an earlier one.
        for name in agent.switch_files:
            with suppress(CairnError, OSError):
                path, values = AgentSettings(agent, places, project).values_in(name)
                for key, off in agent.hooks_off.items():
                    value: object = values
                    for part in key.split("."):
                        value = value.get(part) if isinstance(value, dict) else None
                    if value is not None:
                        found[key] = path if value is off else None
    for key, file in found.items():
        if file:
            detail = f"its hooks are switched off by `{key}`, so no rule of yours is applied"
            yield Fault(detail, f"remove `{key}` from {file}")


def _scopes(folder: str) -> list[Path | None]:
    checkout = nearest_checkout(folder)
    is_project = checkout and Path(checkout) != Path.home().resolve()
    return [None, Path(checkout)] if checkout and is_project else [None]


def _faults(settings: AgentSettings, places: Places, fix: str) -> Iterator[Fault]:
    faults = [*_hook_faults(settings, places, fix), *_server_faults(settings, fix)]
    yield from faults
    is_advised = any(fault.fix == fix for fault in faults)
    if settings.hook_commands() and not is_advised and (news := list(settings.news())):
        yield Fault(f"this version's setup would {'; and '.join(news)}", fix)


def _hook_faults(settings: AgentSettings, places: Places, fix: str) -> Iterator[Fault]:
    agent, file = settings.agent, settings.hooks_file
    commands = settings.hook_commands()
    # A project's settings are untrusted, so the command that runs for them is Cairn's own.
    for command in [settings.hook_command] if commands and settings.project else commands:
        answer = _fire(command)
        if f"{PROBE_ANSWER}{places.home_name}\n" in answer:
            continue
        if PROBE_ANSWER in answer:
            yield Fault(f"its hooks in {file} use another data folder than {places.home}", fix)
        elif settings.project:
            detail = f"its hooks in {file} run `cairn` from PATH, which does not answer"
            yield Fault(detail, "put this `cairn` on the PATH that the agent is started with")
        else:
            detail = f"its hook in {file} does not answer, so your rules may not be applied"
            yield Fault(f"{detail}: {command}", fix, is_broken=True)
    installed = settings.hook_entries()
    if commands and (missing := [event for event in agent.events if event not in installed]):
        yield Fault(f"{file} has no hook of Cairn's on {', '.join(missing)}", fix)
    for event, entry in installed.items():
        matcher = entry.get("matcher")
        if agent.events.get(event) == "before_tool" and matcher not in (None, "", "*", ".*"):
            detail = f"your rules are applied only to tools that match `{matcher}`"
            yield Fault(detail, f"remove that `matcher` from Cairn's {event} hook in {file}")


def _server_faults(settings: AgentSettings, fix: str) -> Iterator[Fault]:
    server, file = settings.installed_server(), settings.servers_file
    program = next(iter(settings.agent.server_command(server)), "")
    if os.path.isabs(program) and not shutil.which(program):
        yield Fault(f"its MCP server in {file} is {program}, which is gone", fix)
    if server.get("enabled") is False or server.get("disabled") is True:
        yield Fault("its MCP server `cairn` is switched off", f"switch it on in {file}")


def _fire(command: str) -> str:
    """Run a hook as an agent does. The probe reaches no conversation, and starts no daemon."""
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            command, shell=True, input=PROBE.encode(), capture_output=True, timeout=PROBE_SECONDS
        )
        return done.stdout.decode(errors="replace")
    return ""
