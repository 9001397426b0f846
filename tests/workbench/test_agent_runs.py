import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from cairn_client.errors import Conflict, InvalidParams
from cairn_common.processes import start_time_of
from support.waiting import wait_until


def step(cairn, run, kind="model_turn", **more):
    return cairn.agent_steps.append(run_id=run, kind=kind, **more)


def test_spend_must_pass_the_limit_to_end_a_run(cairn):
    run = cairn.agent_runs.create(model="m", limit_micro_usd=100)["id"]
    assert step(cairn, run)["run_spent_micro_usd"] is None
    assert step(cairn, run, cost_micro_usd=100)["run_status"] == "running"
    assert step(cairn, run, cost_micro_usd=1)["run_status"] == "spend_limit_exceeded"
    ended = cairn.agent_runs.get(id=run)
    assert (ended["total_steps"], ended["spent_micro_usd"]) == (3, 101) and ended["finished_at"]
    for attempt in (lambda: step(cairn, run), lambda: cairn.agent_runs.finish(id=run)):
        with pytest.raises(Conflict, match="has ended"):
            attempt()


def test_only_model_turns_count_toward_max_turns(cairn):
    run = cairn.agent_runs.create(model="m", max_turns=2)["id"]
    statuses = [step(cairn, run, kind)["run_status"] for kind in ("model_turn", "tool_call")]
    assert statuses == ["running", "running"]
    assert step(cairn, run)["run_status"] == "budget_exhausted"


def test_lowering_a_limit_below_the_spend_ends_the_run(cairn):
    run = cairn.agent_runs.create(model="m")["id"]
    step(cairn, run, cost_micro_usd=50)
    assert cairn.agent_runs.update(id=run, limit_micro_usd=49)["status"] == "spend_limit_exceeded"


def test_racing_clients_cannot_overspend_by_more_than_one_step(cairn, shared_daemon):
    run = cairn.agent_runs.create(model="m", limit_micro_usd=100)["id"]

    def spend(_):
        with shared_daemon.client() as client:
            try:
                return step(client, run, cost_micro_usd=10)["seq"]
            except Conflict:
                return None

    with ThreadPoolExecutor(16) as pool:
        assert sorted(filter(None, pool.map(spend, range(32)))) == list(range(1, 12))
    assert cairn.agent_runs.get(id=run)["spent_micro_usd"] == 110


def test_a_step_keeps_its_raw_arguments_and_unknown_tokens(cairn, token):
    run = cairn.agent_runs.create(model="m")["id"]
    raw = '{ "b":1.0,  "a" : "\\u00e9", "cut'
    step(cairn, run, "tool_call", arguments=raw, output_tokens=0)
    assert step(cairn, run, "tool_call", arguments=f'{{"key": "{token}"}}')["redactions"] == 1
    first, second = cairn.agent_steps.list(run_id=run)["items"]
    assert (first["arguments"], first["input_tokens"], first["output_tokens"]) == (raw, None, 0)
    assert token not in second["arguments"]
    with pytest.raises(Conflict, match=r"next step .* is 3"):
        step(cairn, run, seq=4)


def test_a_restart_ends_no_run_but_an_owners_death_does(daemon, client):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as owner:
        owned = client.agent_runs.create(model="m", owner_pid=owner.pid)["id"]
        free = client.agent_runs.create(model="m")["id"]
        daemon.restart()
        assert step(client, owned)["run_status"] == "running"
        owner.kill()
        error = wait_until(lambda: client.agent_runs.get(id=owned)["error"])
    assert f"process {owner.pid}, died" in error
    assert [client.agent_runs.get(id=run)["status"] for run in (owned, free)] == [
        "error",
        "running",
    ]
    with pytest.raises(InvalidParams, match="owner_pid"):
        client.agent_runs.create(model="m", owner_pid=owner.pid)


def statuses_after_restart(daemon, client, *edits):
    """Each edit is made to a run that this process owns. The last one must end its run."""
    runs = [client.agent_runs.create(model="m", owner_pid=os.getpid())["id"] for _ in edits]
    daemon.stop()
    with closing(sqlite3.connect(daemon.places.database)) as db, db:
        for run, edit in zip(runs, edits, strict=True):
            db.execute(f"UPDATE agent_runs SET {edit} WHERE id = ?", [run])
    daemon.start()
    wait_until(lambda: client.agent_runs.get(id=runs[-1])["error"])
    return [client.agent_runs.get(id=run)["status"] for run in runs]


def test_an_owner_from_an_earlier_boot_is_dead_though_its_pid_and_ticks_recur(daemon, client):
    ticks = start_time_of(os.getpid()).rpartition(":")[2]
    edits = ["started_at = '2001-01-01T00:00:00.000Z'", f"owner_start_time = 'other-boot:{ticks}'"]
    assert statuses_after_restart(daemon, client, *edits) == ["running", "error"]


def test_an_owners_start_time_keeps_its_stored_unit(daemon, client):
    """Seconds since boot on Linux, and since 1970 elsewhere."""
    stored = psutil.Process().create_time() - (psutil.boot_time() if psutil.LINUX else 0)
    old = f"owner_start_time = NULL, owner_started = {stored}"
    before_boot = f"{old}, started_at = '2001-01-01T00:00:00.000Z'"
    assert statuses_after_restart(daemon, client, old, before_boot, f"{old} - 1") == [
        "running",
        "error" if psutil.LINUX else "running",
        "error",
    ]


def test_the_usage_summary_keeps_unknown_costs_apart(cairn, project):
    before = cairn.usage.summary()["counts"].get("agent_run", 0)
    for cost in (700, 50, None):
        run = cairn.agent_runs.create(model="m", root=project.root)["id"]
        step(cairn, run, cost_micro_usd=cost, input_tokens=10)
    cairn.usage.record(kind="github_read", count=2)
    summary = cairn.usage.summary(root=project.root)
    assert (summary["counts"]["agent_run"] - before, summary["counts"]["github_read"]) == (3, 2)
    assert summary["models"] == [
        {
            "model": "m",
            "runs": 3,
            "spent_micro_usd": 750,
            "runs_without_cost": 1,
            "input_tokens": 30,
            "output_tokens": None,
        }
    ]
    assert [row["count"] for row in cairn.usage.list(kind="github_read")["items"]] == [2]
