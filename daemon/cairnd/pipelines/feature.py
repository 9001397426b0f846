"""Pipelines: definitions, the referee, and the traces of runs."""

from functools import partial

from cairnd.feature.checkouts import has_moved, move_rows, new_path
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature
from cairnd.feature.owners import start_sweep
from cairnd.pipelines import (
    catalog,
    engine_methods,
    events,
    plans,
    processes,
    project_commands,
    refereeing,
    resuming,
    run_files,
    run_views,
    runs,
)
from cairnd.pipelines.masked_tables import MASKED_TABLES
from cairnd.storage.connection import Transaction


async def _start(daemon: Daemon) -> None:
    start_sweep(daemon, processes.runners, processes.fail_orphaned_run, processes.end_leftovers)
    daemon.tasks.start_soon(runs.finish_deletions, daemon)


def _move_project(tx: Transaction, old: str, new: str) -> int:
    # A command that was already named at the new place wins.
    tx.execute(
        f"""DELETE FROM project_commands AS command WHERE {has_moved("project")} AND EXISTS (
                SELECT 1 FROM project_commands
                WHERE project = {new_path("command.project")} AND name = command.name)""",
        {"old": old, "new": new},
    )
    move = partial(move_rows, tx, old, new)
    move("runs", "checkout")
    move("runs", "worktree")
    return move("runs") + move("project_commands")


FEATURE = Feature(
    "pipelines",
    modules=[
        catalog.methods,
        plans.methods,
        project_commands.methods,
        runs.methods,
        run_views.methods,
        refereeing.methods,
        resuming.methods,
        events.methods,
        engine_methods.methods,
        processes.methods,
    ],
    topics=[events.RUN_TOPIC, runs.RUNS_TOPIC],
    start=_start,
    masked_tables=MASKED_TABLES,
    masked_files=run_files.of_all_runs,
    on_project_move=_move_project,
)
