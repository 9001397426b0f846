"""Carries out one step of the referee, and gives the report on it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from cairn_client.api import typed
from cairn_client.client import Client
from cairn_client.errors import CairnError, RpcError
from cairn_client.runner.agent_commands import AgentCommand
from cairn_client.runner.agent_output import Spending, read_output
from cairn_client.runner.children import Children
from cairn_client.runner.committing import commit
from cairn_client.runner.git import (
    make_hidden_folder,
    open_repository,
    sendable,
)
from cairn_client.runner.janitor import Janitor
from cairn_client.runner.locking import repository_lock
from cairn_client.runner.merging import undo_unfinished
from cairn_client.runner.questions import Questions
from cairn_client.runner.records import made_stale
from cairn_client.runner.snapshots import OpenTurn, Snapshot
from cairn_common.cutting import last_lines

HANDOFF_FOLDER = ".cairn-handoff"
FOUNDRY_HANDOFF_FOLDER = ".foundry-handoff"
STDERR_LINES = 5
TOOL_CALLS_KEPT = 1000

Report = dict[str, Any]
JSON_BYTES = 64 << 20


class HandoffFolder:
    """Phases pass files through it. It lies where a sandboxed agent can reach it."""

    def __init__(self, directory: Path, detail: typed.RunDetail, janitor: Janitor) -> None:
        # Definitions that were written for Foundry may name its folder, in any of their texts.
        if FOUNDRY_HANDOFF_FOLDER in json.dumps([detail["pipeline"], detail["agents"]]):
            self.folder = self._hidden = directory / FOUNDRY_HANDOFF_FOLDER
        else:
            self._hidden = directory / HANDOFF_FOLDER
            self.folder = self._hidden / str(detail["run"]["id"])
        self._janitor = janitor
        janitor.remove_at_end(self.folder)

    def write(self, files: Mapping[str, str]) -> None:
        make_hidden_folder(self._hidden)
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o700)
        for name, text in files.items():
            self._janitor.remove_at_end(self.folder / name)
            # An earlier phase may have left a link under this name, which must not be followed.
            (self.folder / name).unlink(missing_ok=True)
            (self.folder / name).write_text(text, "utf-8")

    def names(self) -> list[str]:
        files = [
            path for path in self.folder.rglob("*") if path.is_file() and path.name != ".gitignore"
        ]
        return sorted(sendable(str(path.relative_to(self.folder))) for path in files)


class Steps:
    def __init__(
        self,
        cairn: Client,
        detail: typed.RunDetail,
        request: str,
        directory: Path,
        janitor: Janitor,
        agent: AgentCommand | None,
    ) -> None:
        run = detail["run"]
        self.handoff = HandoffFolder(directory, detail, janitor)
        self._cairn = cairn
        self._run = run
        self._directory = directory
        self._scratch = janitor.scratch
        self._agent = agent
        self._repository = open_repository(directory)
        # In the user's checkout nothing is ever put back, so no snapshot need be kept.
        self.open_turn = (
            OpenTurn(self._repository) if self._repository and run["worktree"] else None
        )
        self._children = Children(cairn, run["id"], directory)
        self._questions = Questions(cairn, run["id"])
        self._spending = Spending()
        self._request_file = self._scratch / "request.txt"
        self._request_file.write_text(request, "utf-8")

    def carry_out(self, step: Any) -> Report:
        match step["kind"]:
            case "recall":
                return self._recall(step)
            case "turn":
                return self._turn(step)
            case "revert":
                self._before_turn.restore(step["paths"])
                return {"kind": "revert", "changes": self._before_turn.changes()}
            case "inspect":
                return self._inspect(step)
            case "command":
                return self._command(step)
            case "commit":
                return {"kind": "command", "exit": self._commit(step)}
            case "ask":
                self._questions.wait_for_answer(step)
                return {"kind": "ask"}
        raise CairnError(f"a newer daemon gave the step {step['kind']}; use `cairn runs resume`")

    def _recall(self, step: typed.RecallStep) -> Report:
        search = {"query": step["query"], "limit": step["limit"], "max_tokens": step["max_tokens"]}
        search["team_only"] = True  # The prompt is stored, and may be shared with its trace.
        try:
            packet = self._cairn.call("memory.search", {"root": self._run["checkout"], **search})
        except RpcError as fault:
            # The agent can work without memory, if both it and the trace are told.
            reason = f"The project's memory could not be searched: {fault}"
            event = {"type": "error", "name": "memory", "phase": step["phase"]}
            events = [event | {"payload": {"error": reason}}]
            self._cairn.call("events.append", {"run_id": self._run["id"], "events": events})
            packet = {"limitations": [reason]}
        return {"kind": "recall", "packet": packet}

    def _turn(self, step: typed.TurnStep) -> Report:
        if self._agent is None:
            raise CairnError("the pipeline changed while the run was starting; run it again")
        resumed = step["resume"] is not None and self._agent.uses("session_id")
        prompt = (step["follow_up"] if resumed else step["prompt"]).encode()
        prompt_file = self._scratch / "prompt.md"
        if self._agent.uses("prompt_file"):
            prompt_file.write_bytes(prompt)
            prompt = b""
        variables = self._variables(step) | {
            "CAIRN_AGENT": step["agent"],
            "CAIRN_MODEL": step["model"] or "",
            "CAIRN_REASONING_EFFORT": step["reasoning_effort"] or "",
        }
        self.handoff.write(step["handoff"])
        self._before_turn = (
            self.open_turn.begin(step["phase"]) if self.open_turn else self._snapshot()
        )
        argv = self._agent.argv(step, self._directory, prompt_file)
        finished = self._children.run("agent", argv, step["timeout_ms"], variables, prompt)

        output = read_output(finished.output)
        self._spending.keep_own_part(output, self._agent, step["resume"] if resumed else None)
        if finished.code:
            complaint = output.error or last_lines(finished.stderr, STDERR_LINES)
            output.error = f"exit status {finished.code}: {complaint}".rstrip(": \n")
        return {
            "kind": "turn",
            "reply": output.reply,
            "error": output.error,
            "timed_out": finished.timed_out,
            "resumed": resumed,
            "session_id": output.session_id,
            "tokens": output.tokens,
            "context_tokens": output.context_tokens,
            "cost_micro_usd": output.cost_micro_usd,
            "tool_calls": output.tool_calls[:TOOL_CALLS_KEPT],
            "stderr": finished.stderr,
            "changes": self._before_turn.changes(),
            "handoff_files": self.handoff.names(),
        }

    def _inspect(self, step: typed.InspectStep) -> Report:
        files = [_file_facts(path, self._directory) for path in step["paths"]]
        exits = [
            self._run_command(step, each["argv"], each["timeout_ms"]) for each in step["commands"]
        ]
        report: Report = {"kind": "inspect", "files": files, "exits": exits}
        if step["stale_records"]:
            try:
                report["stale_records"] = made_stale(self._cairn, self._run["id"], self._directory)
            except CairnError as fault:
                report["memory_error"] = str(fault)
        return report

    def _command(self, step: typed.CommandStep) -> Report:
        self.handoff.write(step["handoff"])
        before = self._snapshot() if step["watch_changes"] else None
        exit = self._run_command(step, step["argv"], step["timeout_ms"])
        changed = [change["path"] for change in before.changes()] if before else []
        return {"kind": "command", "exit": exit, "changed_paths": changed}

    def _commit(self, step: typed.CommitStep) -> typed.CommandExit:
        git = self._repository
        if git is None:
            return {"code": 1, "output": f"{self._directory} is not a git repository"}
        if open_repository(git.directory) != git:
            raise CairnError(f"a command removed or replaced {git.directory}/.git")
        message = self._scratch / "commit-message.txt"
        message.write_text(step["message"], "utf-8")

        def run(argv: list[str], stdin: bytes) -> typed.CommandExit:
            return self._run_command(step, argv, step["timeout_ms"], stdin)

        # Only this run changes its worktree, so it takes no lock, which slow git hooks would hold.
        if step["paths"] is None:
            return commit(git, None, message, run)
        with repository_lock(git):
            undo_unfinished(git)
            return commit(git, set(step["paths"]), message, run)

    def _run_command(
        self, step: Any, argv: list[str], timeout_ms: int | None, stdin: bytes = b""
    ) -> typed.CommandExit:
        finished = self._children.run("command", argv, timeout_ms, self._variables(step), stdin)
        return {"code": finished.code, "timed_out": finished.timed_out, "output": finished.output}

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._directory, self._repository, self._scratch)

    def _variables(self, step: Any) -> dict[str, str]:
        return {
            "CAIRN_RUN_ID": str(self._run["id"]),
            "CAIRN_PHASE": step["phase"],
            "CAIRN_ATTEMPT": str(step["attempt"]),
            "CAIRN_REQUEST_FILE": str(self._request_file),
            "CAIRN_HANDOFF_DIR": str(self.handoff.folder),
        }


def _file_facts(name: str, directory: Path) -> typed.FileFacts:
    """What the gates need to know about an artifact."""
    try:
        path = Path(os.path.realpath(directory / name))
        if not path.is_relative_to(directory):
            return {"path": name, "state": "outside"}
        if path.is_dir():
            entries = len(os.listdir(path))
            return {"path": name, "state": "folder", "size": entries, "json_error": "is a folder"}
        if path.is_file():
            size = path.stat().st_size
            fault = _json_fault(path, size) if name.lower().endswith(".json") else None
            return {"path": name, "state": "file", "size": size, "json_error": fault}
    except OSError:
        pass  # The name is an agent's text, and can be too long for the system.
    return {"path": name, "state": "missing"}


def _json_fault(path: Path, size: int) -> str | None:
    if size > JSON_BYTES:
        return f"is over {JSON_BYTES >> 20} MiB, too large to check"
    try:
        json.loads(path.read_bytes(), parse_constant=_refuse, parse_int=str)
    except (OSError, ValueError, RecursionError) as fault:
        return f"does not parse: {fault}"
    return None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
