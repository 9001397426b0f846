"""Takes a run from its start to its end, and records how it ended whatever goes wrong."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from cairn_client.api.typed import StartedRun, TraceEvent
from cairn_client.client import Client
from cairn_client.errors import CairnError, Conflict
from cairn_client.runner import worktrees
from cairn_client.runner.agent_commands import AgentCommand
from cairn_client.runner.git import Git, open_repository, sendable
from cairn_client.runner.janitor import Janitor
from cairn_client.runner.locking import stopping_on_signals
from cairn_client.runner.steps import Steps
from cairn_client.terminal.output import note


class Runner:
    def __init__(
        self,
        cairn: Client,
        choice: dict[str, Any],
        agent: AgentCommand | None,
        on_event: Callable[[TraceEvent], None],
    ) -> None:
        """`choice` is the params of `runs.start`. `on_event` gets each event of the trace."""
        self.interrupted = False
        self._cairn = cairn
        self._choice = choice
        self._agent = agent
        self._on_event = on_event
        self._cursor = 0

    def carry_out(self, *, isolated: bool) -> int:
        """Returns the run's id, once it has ended."""
        root = Path(self._choice["root"]).resolve()
        repository = open_repository(root if root.is_dir() else root.parent)
        if isolated:
            _require_base(repository)
        cairn = self._cairn
        run: StartedRun = cairn.call("runs.start", self._choice | {"runner_pid": os.getpid()})
        try:
            with stopping_on_signals():
                self._take_steps(run, self._prepare(run, repository, isolated))
        except KeyboardInterrupt as stop:
            self.interrupted = True
            cairn.runs.kill(id=run["id"], reason=f"the runner got {stop}")
        except (CairnError, OSError) as fault:
            # A run that was killed from elsewhere has ended already, which explains the fault.
            with suppress(Conflict):
                cairn.runs.finish(id=run["id"], error=sendable(str(fault)))
        self._pass_on_events(run["id"])
        return run["id"]

    def _prepare(self, run: StartedRun, repository: Git | None, isolated: bool) -> Path:
        directory = repository.directory if repository else Path(run["checkout"])
        if repository:
            commit, branch = repository.head(), repository.branch()
            self._cairn.call(
                "runs.update", {"id": run["id"], "base_commit": commit, "base_ref": branch}
            )
            if isolated and commit:
                directory, branch = worktrees.free_place(repository, run["id"])
                # Recorded first: a failing hook or Ctrl-C leaves a worktree for `discard` to find.
                self._cairn.runs.update(id=run["id"], worktree=str(directory), branch=branch)
                worktrees.create(repository, directory, branch, commit)
        note(f"Run {run['id']} of {run['pipeline_id']}, in {directory}")
        return directory

    def _take_steps(self, run: StartedRun, directory: Path) -> None:
        request = self._choice["request"]
        with closing(Janitor()) as janitor:
            steps = Steps(self._cairn, run, request, directory, janitor, self._agent)
            ruling = self._cairn.runs.begin(
                id=run["id"],
                request=request,
                directory=str(directory),
                handoff_dir=str(steps.handoff.folder),
            )
            while ruling["step"]:
                self._pass_on_events(run["id"])
                report: Any = steps.carry_out(ruling["step"])
                ruling = self._cairn.runs.advance(
                    id=run["id"],
                    step_number=ruling["step_number"],
                    context=ruling["context"],
                    report=report,
                )

    def _pass_on_events(self, run_id: int) -> None:
        while events := self._cairn.events.list(run_id=run_id, after=self._cursor)["events"]:
            self._cursor = events[-1]["id"]
            for event in events:
                self._on_event(event)


def _require_base(repository: Git | None) -> None:
    if repository is None or repository.head() is None:
        raise CairnError(
            "an isolated run needs a git repository with a commit;"
            ' make one, or set "isolation": false in the pipeline'
        )
    if repository.dirty_paths():
        note("warning: the run starts from HEAD, without your uncommitted changes")
