"""Hot paths seek by index, and their work, counted in SQLite's instructions, does not grow."""

from contextlib import closing
from functools import partial

import pytest

from cairnd.pipelines import events, processes, run_views, runs
from cairnd.pipelines.feature import FEATURE
from cairnd.storage.connection import open_writer
from support.costs import cost_of
from support.database import create

METHODS = {method.name: method for method in FEATURE.methods}
SPENT = {"type": "agent_end", "phase": "a", "parent_id": 1, "tokens": 5}


def call(name, **params):
    method = METHODS[name]

    def work(db, root):
        place = {"root": root} if "root" in params else {}
        return method.handler(db, method.params(**params | place))

    return work


def attempts(db, _root):
    phase = run_views.RunPhase.load(db, 1)
    return run_views._with_attempts(db, 1, [phase])


def delete_slice(db, _root):
    db.execute("UPDATE runs SET deleting = TRUE WHERE id = 2")
    while runs._delete_slice(2, db):
        pass


# Each path, and the seek that it rests on.
PATHS = {
    "append": (
        call("events.append", run_id=1, events=[SPENT]),
        "phases USING INDEX sqlite_autoindex_phases_1 (run_id=? AND name=?)",
    ),
    "read by cursor": (
        call("events.list", run_id=1, after=50, limit=10),
        "events USING INDEX events_by_run (run_id=? AND rowid>?)",
    ),
    "follow a quiet run": (
        lambda db, _root: events.RUN_TOPIC.replay(db, "2", 0),
        "events USING INDEX events_by_run (run_id=? AND rowid>?)",
    ),
    "attempts": (attempts, "events USING INDEX events_of_attempts (run_id=?)"),
    "list all": (call("runs.list", limit=10), "runs USING INTEGER PRIMARY KEY (rowid<?)"),
    "list a project": (
        call("runs.list", root=..., limit=10),
        "runs USING INDEX runs_by_project (project=? AND rowid<?)",
    ),
    "list a project, deep and filtered": (
        call("runs.list", root=..., limit=10, cursor="40", status="running", pipeline_id="p"),
        "runs USING INDEX runs_by_project (project=? AND rowid<?)",
    ),
    "runs of a record": (
        call("runs.for_record", root=..., record_id="r", limit=10),
        "run_records USING INDEX run_records_by_record (record_id=? AND run_id<?)",
    ),
    "sweep": (
        lambda db, _root: processes._open_processes(db),
        "processes USING INDEX processes_open",
    ),
    "delete": (delete_slice, "events USING COVERING INDEX events_by_run (run_id=?)"),
}


@pytest.fixture
def db(tmp_path, project):
    with closing(open_writer(create(tmp_path / "cairn.db"))) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.effects = []
        grow(connection, 1, 100, project.root)
        yield connection


def grow(db, first, last, root):
    """Runs in the project `root`, each with a little of everything. Run 1 gets a long trace."""
    numbers = f"WITH n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})"
    event = "events (run_id, phase, attempt, type, name, created_at, payload_json)"
    for insert in [
        "runs (project, project_hash, checkout, pipeline_id, request, snapshot_json)"
        " SELECT :root, '', '', 'p', '', '{}'",
        "phases (run_id, seq, name, kind, owner) SELECT i, 0, 'a', 'code', 'code'",
        f"{event} SELECT 1, 'a', 1, 'log', '', '', '{{}}'",
        f"{event} SELECT i, 'a', 1, 'phase_start', '', '', '{{}}'",
        "run_records SELECT i, iif(i < 100, 'r', 'other'), ''",
        "processes (run_id, pid, start_time, kind, command, ended_at)"
        " SELECT i, 2, '', 'agent', '', nullif(i, 1)",
    ]:
        db.execute(f"{numbers} INSERT INTO {insert} FROM n", {"root": root})


@pytest.mark.parametrize("path", PATHS)
def test_twenty_times_the_rows_cost_no_more(db, project, path):
    work, _ = PATHS[path]
    few = cost_of(db, partial(work, db, project.root)).instructions
    grow(db, 101, 1000, project.root)
    grow(db, 1001, 2000, "/another/project")
    assert cost_of(db, partial(work, db, project.root)).instructions < 1.5 * few


@pytest.mark.parametrize("path", PATHS)
def test_no_statement_scans_a_table_or_sorts_one(db, project, path):
    work, seek = PATHS[path]
    steps = cost_of(db, partial(work, db, project.root)).steps
    assert any(step.endswith(seek) for step in steps), steps
    for step in steps:
        # That index holds only the processes that have not ended.
        scans = step.startswith("SCAN") and not step.endswith(("processes_open", "CONSTANT ROW"))
        assert not scans and "TEMP B-TREE" not in step, step
