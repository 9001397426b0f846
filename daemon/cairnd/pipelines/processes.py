"""The processes of runs: registering them, and ending them with their run."""

import os
from functools import partial

import anyio
from pydantic import Field

from cairn_common.processes import end_tree, start_time_of
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Params, timestamp
from cairnd.feature.owners import PROCESS_REGISTERED, Owner
from cairnd.pipelines.rows import ProcessKind, Run, RunProcess, running_run
from cairnd.pipelines.trace import Trace
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask

methods = Methods()


class RegisterProcess(Params):
    run_id: int
    pid: int
    kind: ProcessKind = Field(description="The run fails when its `runner` dies.")
    command: str = ""


@methods.write("processes.register")
def register_process(tx: Transaction, params: RegisterProcess) -> RunProcess:
    """Tie a process to a run. Unless it is the runner, it and its children end with the run."""
    running_run(tx, params.run_id)
    return RunProcess.load(tx, register(tx, params, "pid"))


@methods.write("processes.release")
def release_process(tx: Transaction, params: ById) -> RunProcess:
    """Say that a process has ended, or is no longer the run's. It will not be signalled."""
    _release(params.id, tx)
    return RunProcess.load(tx, params.id)


def register(tx: Transaction, process: RegisterProcess, field: str) -> int:
    start_time = start_time_of(process.pid) if 1 < process.pid < 2**31 else None
    if start_time is None or process.pid == os.getpid():
        raise InvalidParams(field, f"{process.pid} is not a live process that a run can own")
    tx.publish(PROCESS_REGISTERED)
    fields = process.model_dump() | {"command": mask(process.command)[0]}
    return tx.insert("processes", **fields, start_time=start_time)


def runners(db: Snapshot) -> list[Owner]:
    return [
        Owner(process.run_id, process.pid, process.start_time)
        for process, run_goes_on in _open_processes(db)
        if run_goes_on and process.kind == "runner"
    ]


def fail_orphaned_run(tx: Transaction, runner: Owner) -> None:
    # The run may have failed with another runner already, or been resumed by a new one.
    is_open = "SELECT 1 FROM processes WHERE run_id = ? AND pid = ? AND ended_at IS NULL"
    if Run.load(tx, runner.run_id).status == "running" and tx.value(
        is_open, (runner.run_id, runner.pid)
    ):
        Trace(tx, runner.run_id).settle("failed", f"the runner (pid {runner.pid}) died")


async def end_leftovers(daemon: Daemon) -> bool:
    """End the processes of runs that have ended. Return whether any run had a process."""
    processes = await daemon.database.read(_open_processes)
    async with anyio.create_task_group() as tasks:
        for process, run_goes_on in processes:
            if not run_goes_on:
                tasks.start_soon(_end, daemon, process)
    return bool(processes)


def _open_processes(db: Snapshot) -> list[tuple[RunProcess, bool]]:
    rows = db.all(
        "SELECT processes.*, status FROM processes INDEXED BY processes_open"
        " JOIN runs ON runs.id = run_id WHERE processes.ended_at IS NULL"
    )
    return [(RunProcess(**row), row["status"] == "running") for row in rows]


async def _end(daemon: Daemon, process: RunProcess) -> None:
    if process.kind != "runner":
        await anyio.to_thread.run_sync(end_tree, process.pid, process.start_time)
    await daemon.database.write(partial(_release, process.id))


def _release(process_id: int, tx: Transaction) -> None:
    tx.execute(
        "UPDATE processes SET ended_at = ? WHERE id = ? AND ended_at IS NULL",
        (timestamp(), process_id),
    )
