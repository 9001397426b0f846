"""Mixed load for a long time, to show that memory, descriptors and the WAL stay flat."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.corpus import Corpus
from benchmarks.memory import save_then_find
from benchmarks.rig import megabytes, running_daemon, scratch
from benchmarks.writes import EVENT, start_run
from cairn_client import Client

RECORDS = 10_000
PERIODS = 10
MINUTES = int(os.environ.get("SOAK_MINUTES", "20"))


def measure(report):
    with scratch() as folder, running_daemon() as daemon:
        corpus = Corpus(folder / "project", RECORDS)
        client = daemon.client(timeout=None)
        client.memory.sync(root=corpus.root)
        run, stop = start_run(client, folder), time.monotonic() + MINUTES * 60
        loads = (_search, _save, _converse, _trace, _follow)
        with ThreadPoolExecutor(len(loads)) as threads:
            running = [threads.submit(_repeat, load, daemon, corpus, run, stop) for load in loads]
            print("minute  daemon MB  with children  descriptors  threads  WAL MB  (highest)")
            for period in range(1, PERIODS + 1):
                peaks = _highest(daemon, client, MINUTES * 60 / PERIODS)
                row = "{:6.0f} {:10.1f} {:14.0f} {:12} {:8} {:7.1f}"
                for load in running:
                    if load.done() and time.monotonic() < stop:
                        print(f"A load has failed: {load.exception()!r}")
                print(row.format(period * MINUTES / PERIODS, *peaks), flush=True)
        for load, rounds in zip(loads, running, strict=True):
            report.figure(f"Rounds of {load.__name__.strip('_')}", rounds.result(), "")
        assert client.db.check()["ok"]


def _highest(daemon, client, seconds):
    process, samples, stop = psutil.Process(daemon.process.pid), [], time.monotonic() + seconds
    while time.monotonic() < stop:
        wal = client.daemon.status()["wal_bytes"] / 1e6
        memory = process.memory_info().rss / 1e6, megabytes(process.pid)
        samples.append((*memory, process.num_fds(), process.num_threads(), wal))
        time.sleep(0.5)
    return map(max, zip(*samples, strict=True))


def _repeat(load, daemon, corpus, run, stop):
    """Each round is a new connection, as each command is."""
    rounds = 0
    while time.monotonic() < stop:
        with Client(daemon.places.home, start=False) as client:
            load(client, corpus, run)
        rounds += 1
        time.sleep(0.05)
    return rounds


def _search(client, corpus, _run):
    assert client.memory.search(root=corpus.root, query=corpus.words(4))["index"]["complete"]


def _save(client, corpus, _run):
    save_then_find(corpus, client, random.randrange(RECORDS))


def _converse(client, corpus, _run):
    conversation = client.conversations.create(title=corpus.words(3))["id"]
    for _ in range(5):
        client.messages.append(conversation_id=conversation, role="user", content=corpus.words(40))
    client.history.search(query=corpus.words(2))
    if conversation % 2:
        client.conversations.delete(id=conversation)


def _trace(client, _corpus, run):
    client.events.append(run_id=run, events=[EVENT] * 20)


def _follow(client, _corpus, run):
    after = max(client.runs.get(id=run)["cursor"] - 10, 0)
    client.call("subscribe", {"topics": ["memory", f"run:{run}"], "after": after})
    for _ in range(20):
        client.next_event(timeout=1)
