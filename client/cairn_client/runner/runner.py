"""Takes a run from its start to its end, and records how it ended whatever goes wrong."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from cairn_client.api.typed import Run, RunDetail, StartedRun, TraceEvent
from cairn_client.client import Client
from cairn_client.errors import CairnError, Conflict
from cairn_client.runner import worktrees
from cairn_client.runner.agent_commands import AgentCommand
from cairn_client.runner.git import Git, open_repository, sendable
from cairn_client.runner.janitor import Janitor
from cairn_client.runner.records import made_stale
from cairn_client.runner.signals import stopping_on_signals
from cairn_client.runner.snapshots import OpenTurn
from cairn_client.runner.steps import Steps
from cairn_client.terminal.output import note
from cairn_common.processes import is_alive
from cairn_common.wording import first_few

# A runner whose run was killed from elsewhere needs a moment to notice.
LAST_RUNNER_SECONDS = 10.0


class Runner:
    def __init__(
        self, cairn: Client, agent: AgentCommand | None, on_event: Callable[[TraceEvent], None]
    ) -> None:
        """`on_event` gets each event of the trace."""
        self.interrupted = False
        self._cairn = cairn
        self._agent = agent
        self._on_event = on_event
        self._cursor = 0

    def start(self, choice: dict[str, Any], *, isolated: bool) -> int:
        """`choice` is the params of `runs.start`. Returns the run's id, once it has ended."""
        root = Path(choice["root"]).resolve()
        repository = open_repository(root if root.is_dir() else root.parent)
        if isolated:
            _require_base(repository)
        run: StartedRun = self._cairn.call("runs.start", choice | {"runner_pid": os.getpid()})
        self._carry_out(
            run["id"], choice["request"], lambda: self._prepare(run, repository, isolated)
        )
        return run["id"]

    def resume(self, run_id: int, params: dict[str, Any], *, revert: bool = False) -> int:
        """`params` are those of `runs.resume` that the user chose.

        `revert` puts back what has changed outside the boundary of a turn that was cut short.
        """
        detail = self._cairn.runs.get(id=run_id)
        _wait_for_last_runner(detail)
        # Under the lock, so that a merge or a discard comes wholly before it or is refused.
        with worktrees.locked_run(self._cairn, run_id) as (run, _):
            directory = worktrees.directory_of(run, detail["pipeline"])
            resumed = self._reopen(run, directory, params, revert)
        self._cursor = detail["cursor"]
        for warning in resumed["warnings"]:
            note(f"warning: {warning}")
        note(f"Run {run_id} of {run['pipeline_id']}, in {directory}")
        self._carry_out(run_id, params.get("request", run["request"]), lambda: directory)
        return run_id

    def _reopen(self, run: Run, directory: Path, params: dict[str, Any], revert: bool) -> Any:
        # A live runner is still using its snapshot, and the daemon will refuse.
        has_ended = not self._cairn.runs.get(id=run["id"])["live"]
        worktree = open_repository(directory) if run["worktree"] and has_ended else None
        open_turn = worktree and OpenTurn(worktree)
        cut_turn = open_turn.find() if open_turn else None
        reverted: set[str] = set()
        # In rounds, because restoring an ignore file can reveal more.
        while True:
            with worktrees.work_of(run, directory) as work:
                changed = sorted(work.changed(str(run["base_commit"]))) if work else []
            own = {"changed_paths": [*map(sendable, changed)], "runner_pid": os.getpid()}
            if cut_turn:
                # The link to the repository has just been repaired, in case the project moved.
                changes = [each for each in cut_turn[1].changes() if each["path"] != ".git"]
                own["cut_turn"] = {"phase": cut_turn[0], "changes": changes}
            try:
                resumed = self._cairn.call("runs.resume", {"id": run["id"], **params, **own})
            except Conflict as refusal:
                if not (cut_turn and (paths := refusal.data.get("breaches"))):
                    raise
                if not revert:
                    raise CairnError(
                        f"{refusal}; pass --revert-outside or --keep-outside"
                    ) from None
                if reverted.issuperset(paths):
                    advice = "undo that yourself, or pass --keep-outside"
                    raise CairnError(f"cannot put back {first_few(paths)}; {advice}") from None
                cut_turn[1].restore(paths)
                reverted.update(paths)
                continue
            if reverted:
                note(f"Put back {first_few(sorted(reverted))}.")
            if open_turn:
                open_turn.close()
            return resumed

    def _carry_out(self, run_id: int, request: str, prepare: Callable[[], Path]) -> None:
        directory = None
        try:
            with stopping_on_signals():
                directory = prepare()
                self._take_steps(run_id, request, directory)
        except KeyboardInterrupt as stop:
            self.interrupted = True
            self._cairn.runs.kill(id=run_id, reason=f"the runner got {stop}")
        except (CairnError, OSError) as fault:
            # If the run has ended already, it was killed from elsewhere, and that caused the fault.
            with suppress(Conflict):
                self._cairn.runs.finish(id=run_id, error=sendable(str(fault)))
        self._pass_on_events(run_id)
        if directory and not self.interrupted:
            try:
                if stale := made_stale(self._cairn, run_id, directory):
                    self._cairn.runs.update(id=run_id, stale_records=stale)
            except CairnError as fault:
                note(f"warning: the memory could not be checked: {fault}")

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

    def _take_steps(self, run_id: int, request: str, directory: Path) -> None:
        detail = self._cairn.runs.get(id=run_id)
        with closing(Janitor()) as janitor:
            steps = Steps(self._cairn, detail, request, directory, janitor, self._agent)
            ruling = self._cairn.runs.begin(
                id=run_id,
                request=request,
                directory=str(directory),
                handoff_dir=str(steps.handoff.folder),
            )
            while ruling["step"]:
                self._pass_on_events(run_id)
                report: Any = steps.carry_out(ruling["step"])
                ruling = self._cairn.runs.advance(
                    id=run_id,
                    step_number=ruling["step_number"],
                    context=ruling["context"],
                    report=report,
                )
                # The report of a run that was killed meanwhile is not judged.
                is_judged = ruling["run"]["status"] not in ("killed", "failed")
                is_reverting = ruling["step"] and ruling["step"]["kind"] == "revert"
                if steps.open_turn and is_judged and not is_reverting:
                    steps.open_turn.close()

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


def _wait_for_last_runner(detail: RunDetail) -> None:
    deadline = time.monotonic() + LAST_RUNNER_SECONDS
    runners = [each for each in detail["processes"] if each["kind"] == "runner"]
    while not detail["live"] and time.monotonic() < deadline:
        if not any(is_alive(each["pid"], each["start_time"]) for each in runners):
            return
        time.sleep(0.05)
