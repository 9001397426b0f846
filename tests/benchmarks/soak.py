"""The whole product under load for a long time, with its timers sped up."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil

from benchmarks.corpus import MODULES, Corpus
from benchmarks.hooks import Agent
from benchmarks.memory import save_then_find
from benchmarks.rig import median, megabytes, scratch
from benchmarks.writes import EVENT, start_run
from cairn_client import Client
from support import model
from support.daemon import DaemonProcess
from support.pipelines import code_phase, pipeline, shell
from support.project import Project
from support.transcripts import claude_line, json_lines

RECORDS = 10_000
PERIODS = 12
MINUTES = float(os.environ.get("SOAK_MINUTES", "20"))

# A day passes in five minutes. Chores of an hour or less run each half minute.
DAY, CHORE = 300, 30
TIMERS = {
    "DAY_SECONDS": DAY,
    "FIRST_BACKUP_SECONDS": DAY,
    "CHORE_SECONDS": CHORE,
    "VECTOR_TIDY_SECONDS": DAY / 4,
    "IDLE_RUN_SECONDS": CHORE,
}
COLUMNS = (
    *("daemon MB", "SQLite", "malloc used", "malloc free", "Python", "files", "objects k"),
    *("with children", "descriptors", "threads", "WAL MB"),
)


class Loads:
    """Each method is one round of a client's work."""

    def __init__(self, daemon, folder):
        self.daemon, self.folder = daemon, folder
        self.corpus = Corpus(folder / "project", RECORDS)
        self.root, self.words = self.corpus.root, self.corpus.words
        self.agent = Agent(daemon, self.root, 1)
        self.transcripts = folder / "transcripts"
        self.transcripts.mkdir()
        self.pipeline_file = folder / "pipeline.json"
        self.pipeline_file.write_text(json.dumps(pipeline(code_phase("work", shell("date >out")))))
        client = daemon.client(timeout=None)
        self.run = start_run(client, folder)
        self.small = Project(folder / "runs")
        self.small.record("first.md", "# First\n\nA note for each worktree to index.\n")
        self.small.commit()
        rule = {"effect": "deny", "tool_pattern": "*", "path_pattern": ".env"}
        client.permissions.add(root=self.root, preset="coding", **rule)
        client.imports.follow(path=str(self.transcripts))
        model.turn_on(daemon)
        client.memory.sync(root=self.root)

    def pauses(self):
        return {
            self.search: 0.25,
            self.save: 1,
            self.converse: 0.5,
            self.trace: 0.5,
            self.subscribe: 1,
            self.remember: 3,
            self.plan: 2,
            self.hook: 8,
            self.transcribe: 10,
            self.run_pipeline: 60,
            self.look_over: 200,
        }

    def search(self, client, _):
        assert client.memory.search(root=self.root, query=self.words(4))["index"]["complete"]

    def save(self, client, _):
        save_then_find(self.corpus, client, random.randrange(RECORDS))

    def converse(self, client, _):
        made = client.conversations.create(title=self.words(3))["id"]
        for _ in range(5):
            client.messages.append(conversation_id=made, role="user", content=self.words(40))
        client.history.search(query=self.words(2))
        if made % 2:
            client.conversations.delete(id=made)

    def trace(self, client, _):
        client.events.append(run_id=self.run, events=[EVENT] * 20)

    def subscribe(self, client, _):
        after = max(client.runs.get(id=self.run)["cursor"] - 10, 0)
        client.call("subscribe", {"topics": ["memory", f"run:{self.run}"], "after": after})
        for _ in range(20):
            client.next_event(timeout=1)

    def remember(self, client, number):
        path, code = f"lib/part_{number % 50}.py", "def work():\n    return {}\n"
        self.corpus.project.write(path, code.format(number))
        claim = {"title": self.words(5), "claims": [self.words(12)], "sources": [f"{path}::work"]}
        made = client.memory.create(root=self.root, **claim)["id"]
        self.corpus.project.write(path, code.format(-1))
        client.memory.reaffirm(root=self.root, id=made)
        client.memory.delete(root=self.root, id=made)

    def plan(self, client, _):
        task = client.tasks.create(root=self.root, title=self.words(3), steps=["one"])["id"]
        client.tasks.start_step(id=task)
        client.tasks.finish_step(id=task)

    def hook(self, _, number):
        if number % 2 == 0:
            self.agent.start()
        self.agent.turn(self.words(6), f"{self.root}/src/module_{random.randrange(MODULES)}.py")

    def transcribe(self, _, number):
        session = f"session-{number // 5}"
        lines = (
            claude_line(session, str(uuid.uuid4()), role, self.words(60), cwd=self.root)
            for role in ("user", "assistant") * 5
        )
        with open(self.transcripts / f"{session}.jsonl", "a") as file:
            file.write(json_lines(*lines))

    def run_pipeline(self, _, __):
        done = self.daemon.cli("run", self.pipeline_file, "Work", "--json", cwd=self.small.path)
        run = json.loads(done.stdout)["run"]
        self.daemon.cli("runs", "discard", run["id"], "--yes", cwd=self.small.path)

    def look_over(self, client, _):
        """A worktree that comes and goes, and a review whose edits are then undone."""
        tree = self.folder / f"tree-{uuid.uuid4()}"
        self.small.git("worktree", "add", "--detach", tree)
        client.hooks.brief(root=str(tree))
        self.daemon.cli("report", "-o", self.folder / "report.html", cwd=tree)
        self.small.git("worktree", "remove", "--force", tree)
        client.memory.review(root=self.root)
        self.corpus.project.git("restore", "src")


def measure(report):
    if not model.FOLDER.is_dir():
        print(f"Not measured: {model.ABSENT}.")
        return
    with scratch() as folder, scratch() as home, closing(DaemonProcess(home)) as daemon:
        command = [sys.executable, "-m", "benchmarks.weighed_daemon", json.dumps(TIMERS)]
        daemon.start(command, stderr=subprocess.DEVNULL)
        pauses, client = Loads(daemon, folder).pauses(), daemon.client(timeout=None)
        stop, backups, levels = time.monotonic() + MINUTES * 60, set(), []
        with ThreadPoolExecutor(len(pauses)) as threads:
            running = {
                load: threads.submit(_repeat, daemon, load, pause, stop)
                for load, pause in pauses.items()
            }
            print("Medians in each period.\nminute", *COLUMNS, "highest daemon MB", sep="  ")
            for period in range(1, PERIODS + 1):
                ends, samples = stop - (PERIODS - period) * MINUTES * 60 / PERIODS, []
                while time.monotonic() < ends:
                    samples.append(_sample(daemon, client))
                    backups.update(daemon.places.backups.glob("cairn-daily-*"))
                    time.sleep(2)
                row = [*map(median, zip(*samples, strict=True))]
                cells = (f"{n:{len(name)}.1f}" for name, n in zip(COLUMNS, row, strict=True))
                minute, highest = period * MINUTES / PERIODS, max(samples)[0]
                print(f"{minute:6.0f}", *cells, f"{highest:17.1f}", sep="  ", flush=True)
                levels.append(row[0])
        for load, outcome in running.items():
            rounds, failed = outcome.result()
            report.figure(f"Rounds of {load.__name__}", rounds, "", remark=f"{failed} failed")
        report.figure("Daily backups", len(backups), "")
        later = levels[PERIODS // 2 :]
        report.figure("The medians' range in the second half", max(later) - min(later), "MB", 2)
        assert client.db.check()["ok"]
        assert not any(outcome.result()[1] for outcome in running.values()), "rounds have failed"


def _sample(daemon, client):
    process = psutil.Process(daemon.process.pid)
    return (
        *client.call("probe.weigh", {}),
        megabytes(process.pid),
        process.num_fds(),
        process.num_threads(),
        client.daemon.status()["wal_bytes"] / 1e6,
    )


def _repeat(daemon, load, pause, stop):
    """Each round is a new connection, as each command is."""
    rounds = failed = 0
    while time.monotonic() < stop:
        try:
            with Client(daemon.places.home, start=False, timeout=None) as client:
                load(client, rounds)
        except Exception as error:
            failed += 1
            print(f"A round of {load.__name__} failed: {error!r}", flush=True)
        rounds += 1
        time.sleep(max(min(pause, stop - time.monotonic()), 0))
    return rounds, failed
