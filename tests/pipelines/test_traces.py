"""The trace methods, as a tool with its own engine uses them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cairn_client.errors import Conflict, InvalidParams, Limit, NotFound
from support.pipelines import agent_phase, code_phase, envelope, pipeline
from support.project import Project
from support.records import TOKEN


@pytest.fixture
def start(client, project):
    def start(request="Do it", root=project.root, **fields):
        definition = pipeline(agent_phase("build"), code_phase("test"), **fields)
        return client.runs.start(root=root, pipeline=definition, request=request)["id"]

    return start


def logs(count):
    return [{"type": "log", "name": str(number)} for number in range(count)]


def test_attempts_and_their_cost_are_derived_from_events(client, start):
    run = start()
    build = {"run_id": run, "phase": "build"}
    for status, cost in (("fail", 30), ("success", 12)):
        client.phases.start(**build)
        spent = {"type": "agent_end", "phase": "build", "tokens": 5, "cost_micro_usd": cost}
        client.events.append(run_id=run, events=[spent])
        client.phases.finish(**build, status=status)
    client.phases.start(run_id=run, phase="test")
    client.phases.finish(run_id=run, phase="test", status="skipped")

    settled = client.runs.finish(id=run)
    assert (settled["status"], settled["total_tokens"]) == ("accepted", 10)
    assert settled["total_cost_micro_usd"] == 42
    attempts = client.runs.get(id=run)["phases"][0]["attempts"]
    assert [(each["status"], each["cost_micro_usd"]) for each in attempts] == [
        ("fail", 30),
        ("success", 12),
    ]
    with pytest.raises(Conflict, match="already ended"):
        client.runs.finish(id=run, error="too late")
    assert client.runs.kill(id=run)["status"] == "accepted"


def test_a_phase_that_nobody_finished_is_a_failure(client, start):
    run = start(acceptance={"kind": "envelope_status", "phase": "build"})
    client.phases.start(run_id=run, phase="build")
    assert not client.envelopes.record(run_id=run, phase="build", reply="no JSON")["valid"]
    assert client.envelopes.record(run_id=run, phase="build", reply=envelope())["valid"]
    checks = [{"item": "a", "ok": True}, {"item": "b", "ok": False}]
    assert not client.gates.record(run_id=run, phase="build", gate="own", checks=checks)["passed"]
    client.agent_sessions.record(run_id=run, agent="builder", session_id="s", mode="rpc")

    assert client.runs.finish(id=run)["status"] == "rejected"
    detail = client.runs.get(id=run)
    assert [phase["status"] for phase in detail["phases"]] == ["fail", "queued"]
    assert [len(detail[key]) for key in ("envelopes", "gates", "sessions")] == [2, 1, 1]
    assert not detail["live"]


def test_a_batch_of_any_size_is_stored_in_order_under_consecutive_ids(client, start):
    run = start()
    cursor = client.runs.get(id=run)["cursor"]
    for size in (1, 2, 3, 63, 64, 65, 191, 10_000):
        appended = client.events.append(run_id=run, events=logs(size))
        stored = client.events.list(run_id=run, after=cursor, limit=10_000)["events"]
        assert [(event["id"], event["name"]) for event in stored] == [
            (cursor + 1 + number, str(number)) for number in range(size)
        ]
        cursor += size
        assert (appended["count"], appended["cursor"]) == (size, cursor)


def test_events_page_by_cursor_and_a_bad_batch_stores_nothing(client, start):
    run, other = start(), start()
    for target in (run, other, run):
        last = client.events.append(run_id=target, events=logs(4))["cursor"]
    for bad in ({"type": "shout"}, {"type": "log", "phase": "nope"}):
        with pytest.raises(InvalidParams, match=r"events\.1\."):
            client.events.append(run_id=run, events=[*logs(1), bad])
    with pytest.raises(InvalidParams, match="parent_id"):
        client.events.append(run_id=other, events=[{"type": "log", "parent_id": last}])
    with pytest.raises(Limit):
        client.events.append(run_id=run, events=[{"type": "log", "payload": "x " * (1 << 20)}])

    names, cursor = [], 0
    while (page := client.events.list(run_id=run, after=cursor, limit=3))["events"]:
        names += [event["name"] for event in page["events"]]
        cursor = page["cursor"]
    assert "".join(names) == "01230123"
    assert page["cursor"] == last


def test_a_subscriber_that_reconnects_sees_each_event_once(daemon, client, start):
    run, seen, cursor = start(), [], 0
    for _ in range(4):
        client.events.append(run_id=run, events=logs(300))
        with daemon.client() as follower:
            follower.call("subscribe", {"topics": [f"run:{run}"], "after": cursor})
            client.events.append(run_id=run, events=logs(300))
            for _ in range(550):
                pushed = follower.next_event(30)
                seen.append(pushed["data"]["id"])
                cursor = pushed["cursor"]
    stored = client.events.list(run_id=run, limit=len(seen))["events"]
    assert seen == [event["id"] for event in stored]


def test_credentials_are_masked_in_the_trace_and_the_run_files(client, start, home):
    run = start(f"Use {TOKEN}")
    event = {"type": "log", "name": TOKEN, "payload": {"header": [TOKEN]}}
    assert client.events.append(run_id=run, events=[event])["redactions"] == 2
    client.runs.finish(id=run, error=f"refused {TOKEN}")
    files = [file for file in home.rglob("*") if file.is_file()]
    assert "request.md" in [file.name for file in files]
    assert [file for file in files if TOKEN.encode() in file.read_bytes()] == []


def test_runs_are_listed_by_project_newest_first(client, start, project, tmp_path):
    project.commit()
    project.git("worktree", "add", tmp_path / "linked")
    first, second = start(), start(root=str(tmp_path / "linked"))
    elsewhere = start(root=Project.create(tmp_path / "other").root)

    def listed(**params):
        return [run["id"] for run in client.runs.list(**params)["items"]]

    assert listed(root=project.root) == [second, first]
    assert listed() == [elsewhere, second, first]
    client.runs.kill(id=first)
    assert listed(status="killed") == [first]
    client.runs.update(id=first, archived=True)
    assert listed(root=project.root) == [second]
    assert listed(root=project.root, include_archived=True) == [second, first]


def test_a_page_of_runs_with_long_requests_stops_early(client, start):
    runs = [start("long " * 40_000) for _ in range(12)]
    first = client.runs.list()
    second = client.runs.list(cursor=first["next_cursor"])
    assert (len(first["items"]), second["next_cursor"]) == (10, None)
    assert [run["id"] for run in first["items"] + second["items"]] == runs[::-1]


def test_deleting_a_run_takes_its_trace_and_files_and_frees_no_id(client, start, home):
    run = start()
    client.events.append(run_id=run, events=logs(5000))
    folder = Path(client.runs.get(id=run)["files_dir"])
    with pytest.raises(Conflict, match="still running"):
        client.runs.delete(id=run)
    client.runs.kill(id=run)
    client.runs.delete(id=run)

    assert not folder.exists()
    with pytest.raises(NotFound):
        client.events.list(run_id=run)
    with closing(sqlite3.connect(f"file:{home}/cairn.db?mode=ro", uri=True)) as db:
        assert db.execute("SELECT count(*) FROM events").fetchone() == (0,)
    assert start() > run


def test_the_schema_keeps_events_unchanged_and_fails_a_phase_by_default(daemon, client, start):
    client.events.append(run_id=start(), events=logs(1))
    daemon.stop()
    with closing(sqlite3.connect(daemon.places.database)) as db:
        for statement in ("UPDATE events SET name = 'x'", "DELETE FROM events"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                db.execute(statement)
        unvouched = "INSERT INTO phases (run_id, seq, name, kind, owner) VALUES (1, 9, '', ?, '')"
        assert db.execute(f"{unvouched} RETURNING status", ["code"]).fetchall() == [("fail",)]
