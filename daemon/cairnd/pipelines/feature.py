"""Pipelines: definitions, the referee, and the traces of runs."""

from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Feature
from cairnd.pipelines import (
    catalog_methods,
    engine_methods,
    events,
    plans,
    processes,
    project_commands,
    refereeing,
    run_views,
    runs,
)
from cairnd.storage.connection import Transaction


async def _start(daemon: Daemon) -> None:
    daemon.tasks.start_soon(processes.keep_sweeping, daemon)
    daemon.tasks.start_soon(runs.finish_deletions, daemon)


def _follow_project(tx: Transaction, old: str, new: str) -> int:
    paths = {"old": old, "new": new}
    for column in ("checkout", "worktree"):
        tx.execute(
            f"UPDATE runs SET {column} = :new || substr({column}, length(:old) + 1)"
            f" WHERE project = :old AND substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
            paths,
        )
    # A command that was already named at the new place wins.
    moved = sum(
        tx.execute(
            f"UPDATE OR IGNORE {table} SET project = :new WHERE project = :old", paths
        ).rowcount
        for table in ("runs", "project_commands")
    )
    tx.execute("DELETE FROM project_commands WHERE project = :old", paths)
    return moved


_MODULES = (
    catalog_methods,
    plans,
    project_commands,
    runs,
    run_views,
    refereeing,
    events,
    engine_methods,
    processes,
)

FEATURE = Feature(
    "pipelines",
    modules=[module.methods for module in _MODULES],
    topics=[events.RUN_TOPIC, runs.RUNS_TOPIC],
    start=_start,
    on_project_move=_follow_project,
)
