"""The processes of runs: their registry, ending them, and the sweep for dead runners."""

import logging
import os
from functools import partial

import anyio
from pydantic import Field

from cairn_common.processes import end_tree, start_time_of
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Params, timestamp
from cairnd.pipelines.rows import ProcessKind, Run, RunProcess, running_run
from cairnd.pipelines.trace import Trace
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask

SWEEP_SECONDS = 0.5
_REGISTERED = "processes"

log = logging.getLogger(__name__)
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
    tx.publish(_REGISTERED)
    fields = process.model_dump() | {"command": mask(process.command)[0]}
    return tx.insert("processes", **fields, start_time=start_time)


def is_alive(process: RunProcess) -> bool:
    return start_time_of(process.pid) == process.start_time


async def sweep(daemon: Daemon) -> bool:
    """Fail runs whose runner died, and end what ended runs left. True while any is watched."""
    watched = await daemon.database.read(_open_processes)
    for process, run_goes_on in watched:
        if run_goes_on and process.kind == "runner" and not is_alive(process):
            await daemon.database.write(partial(_fail_orphaned_run, process))
    await end_leftovers(daemon)
    return bool(watched)


async def end_leftovers(daemon: Daemon) -> None:
    async with anyio.create_task_group() as tasks:
        for process, run_goes_on in await daemon.database.read(_open_processes):
            if not run_goes_on:
                tasks.start_soon(_end, daemon, process)


async def keep_sweeping(daemon: Daemon) -> None:
    """Looks twice a second while a run has processes, and costs nothing otherwise."""
    while True:
        with daemon.hub.next_on(_REGISTERED) as registered:
            try:
                watching = await sweep(daemon)
            except Exception:
                log.exception("the sweep for dead runners failed")
                await anyio.sleep(30)
            else:
                await (anyio.sleep(SWEEP_SECONDS) if watching else registered.wait())


def _open_processes(db: Snapshot) -> list[tuple[RunProcess, bool]]:
    rows = db.all(
        "SELECT processes.*, status FROM processes INDEXED BY processes_open"
        " JOIN runs ON runs.id = run_id WHERE processes.ended_at IS NULL"
    )
    return [(RunProcess(**row), row["status"] == "running") for row in rows]


def _fail_orphaned_run(runner: RunProcess, tx: Transaction) -> None:
    # The runner may have settled its run, or handed it on, between the look and this write.
    released = RunProcess.load(tx, runner.id).ended_at
    if not released and Run.load(tx, runner.run_id).status == "running":
        Trace(tx, runner.run_id).settle("failed", f"the runner (pid {runner.pid}) died")


async def _end(daemon: Daemon, process: RunProcess) -> None:
    if process.kind != "runner":
        await anyio.to_thread.run_sync(end_tree, process.pid, process.start_time)
    await daemon.database.write(partial(_release, process.id))


def _release(process_id: int, tx: Transaction) -> None:
    tx.execute(
        "UPDATE processes SET ended_at = ? WHERE id = ? AND ended_at IS NULL",
        (timestamp(), process_id),
    )
