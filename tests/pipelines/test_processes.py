"""However a run is cut short, no child stays alive and no run stays `running`."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cairn_common import processes
from cairn_common.processes import start_time_of
from support.pipelines import agent_phase, attempts, code_phase, pipeline, shell, turn
from support.records import TOKEN
from support.waiting import wait_until


class Family:
    """A script that never ends, with a child in its group and one that left it."""

    def __init__(self, folder):
        self.file = folder / "pids"
        self.file.write_text("")
        leave = f"{sys.executable} -S -c 'import os, time; os.setsid(); time.sleep(600)'"
        self.script = f"sleep 600 & a=$!; {leave} & echo $$ $a $! > {self.file}; wait"

    def wait_until_born(self):
        pids = map(int, wait_until(lambda: self.file.read_text().split()))
        self.start_times = {pid: start_time_of(pid) for pid in pids}
        wait_until(lambda: os.getsid(pid := list(self.start_times)[-1]) == pid)

    @property
    def alive(self):
        return [pid for pid, born in self.start_times.items() if start_time_of(pid) == born]


@pytest.fixture
def family(tmp_path):
    return Family(tmp_path)


@pytest.fixture
def runner(bench, family):
    process = bench.spawn(*bench.arguments(pipeline(code_phase("hang", shell(family.script)))))
    family.wait_until_born()
    assert len(family.alive) == 3
    return process


def ended(bench):
    wait_until(lambda: bench.client.runs.get(id=1)["run"]["status"] != "running")
    detail = bench.client.runs.get(id=1)
    assert attempts(detail) == {"hang": ["fail"]}
    return detail["run"]["status"], detail["run"]["outcome_detail"]


def test_a_timeout_ends_even_children_that_ignore_sigterm(bench, family):
    agent = bench.agent(turn(f"trap '' TERM; {family.script}"))
    runner = bench.spawn(*bench.arguments(pipeline(agent_phase("hang", timeoutMs=5000)), agent))
    family.wait_until_born()
    assert runner.wait(30) == 1
    assert family.alive == []
    assert ended(bench) == ("rejected", "hang failed: the agent failed: timed out")


def test_a_slow_start_of_the_keeper_does_not_use_up_the_timeout(bench, monkeypatch):
    slow = "import sys, time\nif 'cairn_client.runner.keeper' in sys.orig_argv: time.sleep(2.5)\n"
    (bench.folder / "sitecustomize.py").write_text(slow)
    monkeypatch.setenv("PYTHONPATH", str(bench.folder))
    detail = bench.run(pipeline(code_phase("quick", ["true"], timeoutMs=2000)))
    assert attempts(detail) == {"quick": ["success"]}


def test_kill_returns_once_the_children_are_gone(bench, family, runner):
    assert bench.client.runs.get(id=1)["live"]
    bench.cli("runs", "kill", 1)
    assert family.alive == []
    assert runner.wait(30) == 1
    assert ended(bench) == ("killed", "killed on request")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_kills_the_run(bench, family, runner, number):
    runner.send_signal(number)
    assert runner.wait(30) == 130
    assert family.alive == []
    assert ended(bench) == ("killed", f"the runner got {number.name}")


def test_a_dead_runner_is_swept(bench, family, runner):
    runner.kill()
    assert ended(bench) == ("failed", f"the runner (pid {runner.pid}) died")
    wait_until(lambda: not family.alive)


def test_a_dead_runner_leaves_no_unmasked_text(bench, family):
    def holders():
        files = [file for file in bench.folder.rglob("*") if file.is_file()]
        return sorted(file.name for file in files if TOKEN.encode() in file.read_bytes())

    leak = code_phase("leak", shell('cat "$CAIRN_REQUEST_FILE"'))
    definition = pipeline(leak, code_phase("hang", shell(family.script)))
    runner = bench.spawn(*bench.arguments(definition, request=TOKEN), start_new_session=True)
    family.wait_until_born()
    bench.daemon.stop()
    assert holders() == ["leak.json", "request.txt"]
    os.killpg(runner.pid, signal.SIGKILL)
    wait_until(lambda: not (bench.project.path / ".cairn-worktrees/1/.cairn-handoff").exists())
    assert holders() == []
    wait_until(lambda: not family.alive)


def test_children_end_with_their_runner_even_while_the_daemon_is_down(bench, family, runner):
    bench.daemon.stop(signal.SIGKILL)
    runner.kill()
    wait_until(lambda: not family.alive)
    bench.daemon.start()
    assert ended(bench)[0] == "failed"


def test_the_daemon_ends_children_whose_keeper_died_with_the_runner(bench, family, runner):
    keeper = bench.client.runs.get(id=1)["processes"][-1]["pid"]
    runner.send_signal(signal.SIGSTOP)
    os.kill(keeper, signal.SIGKILL)
    runner.kill()
    assert ended(bench)[0] == "failed"
    wait_until(lambda: not family.alive)


@pytest.mark.parametrize("has_proc", {processes.HAS_PROC, False})
@pytest.mark.parametrize("leader_dies_first", [False, True])
def test_a_tree_ends_by_proc_and_by_ps(family, monkeypatch, has_proc, leader_dies_first):
    monkeypatch.setattr(processes, "HAS_PROC", has_proc)
    script = f"read mark; export {processes.GROUP_VARIABLE}=$mark; {family.script}"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, process_group=0) as leader:
        started = start_time_of(leader.pid)
        leader.stdin.write(f"{leader.pid}:{started}\n".encode())
        leader.stdin.close()
        family.wait_until_born()
        processes.end_tree(leader.pid, "earlier")
        survivors = len(family.alive)
        if leader_dies_first:
            leader.kill()
            leader.wait()
        processes.end_tree(leader.pid, started)
    assert (survivors, family.alive) == (3, [])


def test_a_reused_pid_is_not_signalled(bench):
    client = bench.client
    client.runs.start(root=bench.project.root, pipeline=pipeline(code_phase("a")))
    stranger, own = (subprocess.Popen(["sleep", "600"], start_new_session=True) for _ in range(2))
    bench.started += [stranger, own]
    for process in (stranger, own):
        client.processes.register(run_id=1, pid=process.pid, kind="command")
    bench.daemon.stop()
    with closing(sqlite3.connect(bench.daemon.places.database)) as db, db:
        db.execute("UPDATE processes SET start_time = 'earlier' WHERE pid = ?", [stranger.pid])
    bench.daemon.start()

    client.runs.kill(id=1)
    assert (stranger.poll(), own.poll()) == (None, -signal.SIGTERM)


def test_restarts_in_mid_run_lose_no_event_and_a_follower_sees_each_once(bench):
    gates = [bench.folder / name for name in ("first", "second")]
    for gate in gates:
        os.mkfifo(gate)
    phases = [code_phase(gate.name, ["cat", str(gate)]) for gate in gates]
    runner = bench.spawn(*bench.arguments(pipeline(*phases)))
    wait_until(lambda: bench.client.runs.list()["items"])
    follower = bench.spawn("runs", "show", 1, "--follow", "--json")
    lines = [follower.stdout.readline()]
    for gate, number in zip(gates, (signal.SIGKILL, signal.SIGTERM), strict=True):
        with gate.open("w") as opened:
            bench.daemon.stop(number)
            opened.write(f"through {gate.name}")
        bench.daemon.start()
    assert runner.wait(30) == 0

    events = bench.client.events.list(run_id=1)["events"]
    assert [each["type"] for each in events] == ["phase_start", "tool_call", "phase_end"] * 2 + [
        "log"
    ]
    assert events[1]["payload"]["output"] == "through first"
    assert [json.loads(line) for line in [*lines, *follower.stdout]] == events
    assert follower.wait(30) == 0


def test_a_report_that_is_sent_twice_is_recorded_once(bench):
    client, root = bench.client, bench.project.root
    client.runs.start(root=root, pipeline=pipeline(agent_phase("a"), agent_phase("b")))
    first = client.runs.begin(id=1, request="", directory=root, handoff_dir=root)
    report = {"kind": "turn", "reply": turn()["reply"], "cost_micro_usd": 7}
    params = {"id": 1, "step_number": 1, "context": first["context"], "report": report}
    second = client.runs.advance(**params)
    bench.daemon.restart()
    assert client.runs.advance(**params) == second
    assert (second["step"]["phase"], second["run"]["total_cost_micro_usd"]) == ("b", 7)


def test_the_shared_package_needs_only_the_standard_library():
    folder = Path(processes.__file__).parent
    modules = ", ".join(f"cairn_common.{file.stem}" for file in folder.glob("[a-z]*.py"))
    subprocess.run(
        [sys.executable, "-E", "-S", "-c", f"import {modules}"], cwd=folder.parent, check=True
    )
