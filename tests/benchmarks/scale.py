"""How things grow: to 100,000 records, a million messages and a million events."""

import threading
import time
from itertools import cycle

from benchmarks.corpus import Corpus
from benchmarks.memory import ORDERS, questions, save_then_find, search_times
from benchmarks.rig import median, memory_samples, milliseconds, percentile, running_daemon, scratch
from benchmarks.writes import EVENT, start_run

FEW_RECORDS, MANY_RECORDS = 10_000, 100_000
FEW_ROWS, MANY_ROWS = 10_000, 1_000_000
BATCH = 1000


def measure(report):
    with scratch() as folder, running_daemon() as daemon:
        few, many = Corpus(folder / "few", FEW_RECORDS), Corpus(folder / "many", MANY_RECORDS)
        client = daemon.client(timeout=None)
        run = start_run(client, folder)
        with memory_samples(daemon.process.pid) as samples:
            _records(report, daemon, few, many, run)
            _rows(report, client, run, few.words)
        report.figure("Peak memory in all this, with workers", max(samples), "MB", at_most=300)
        report.figure("The database", daemon.places.database.stat().st_size / 1e6, "MB")


def _records(report, daemon, few, many, run):
    client = daemon.client(timeout=None)
    small = {"Index": milliseconds(client.memory.sync, root=few.root)} | _memory_figures(
        few, client
    )
    idle = _bystander(daemon, few, run, lambda: time.sleep(10))
    busy = _bystander(daemon, few, run, lambda: client.memory.sync(root=many.root))
    for what in ("write", "search"):
        report.figure(f"A {what} when idle, p99", percentile(idle[what], 0.99), "ms")
        during = percentile(busy[what], 0.99)
        report.figure(f"A {what} during another checkout's index, p99", during, "ms", at_most=50)
    client.memory.unwatch(root=many.root)
    large = {"Index": milliseconds(client.memory.sync, root=many.root)}
    _growth(report, small, large | _memory_figures(many, client), "100,000 records", "10,000")


def _memory_figures(corpus, client):
    search_times(corpus, client)
    warm = search_times(corpus, client, order=(2, 1, 0))
    return {
        "Search, p50": median(warm),
        "Search, p95": percentile(warm, 0.95),
        "Save, then find": median([save_then_find(corpus, client, n) for n in range(5000, 5050)]),
    }


def _bystander(daemon, corpus, run, meanwhile):
    client, times = daemon.client(), {"write": [], "search": []}
    # More questions than the daemon remembers, so that each is ranked anew.
    queries = cycle([query for order in ORDERS for query in questions(corpus, order)])
    other = threading.Thread(target=meanwhile)
    other.start()
    while other.is_alive():
        query = next(queries)
        times["search"].append(milliseconds(client.memory.search, root=corpus.root, query=query))
        times["write"].append(milliseconds(client.events.append, run_id=run, events=[EVENT]))
        time.sleep(0.02)
    return times


def _rows(report, client, run, words):
    figures, stored = [], 0
    for size in (FEW_ROWS, MANY_ROWS):
        while stored < size:
            conversation = _import_conversation(client, words)
            cursor = client.events.append(run_id=run, events=[EVENT] * BATCH)["cursor"]
            stored += BATCH
        figures.append(_row_figures(client, conversation, run, cursor, words))
    _growth(report, *figures, "a million", "10,000")


def _import_conversation(client, words):
    now = int(time.time())
    messages = [{"role": "user", "content": words(20), "created_at": now} for _ in range(BATCH)]
    document = {"format": "cairn-conversation", "version": 1, "conversation": {"title": words(4)}}
    return client.conversations.import_(document=document | {"messages": messages})["id"]


def _row_figures(client, conversation, run, cursor, words):
    message = {"conversation_id": conversation, "role": "user", "content": words(20)}
    query = " ".join(words.vocabulary[rank] for rank in (300, 3000, 9000))
    calls = {
        "Append a message": lambda: client.messages.append(**message),
        "A page of 100 messages": lambda: client.messages.list(conversation_id=conversation),
        "Search history": lambda: client.history.search(query=query),
        "Append an event": lambda: client.events.append(run_id=run, events=[EVENT]),
        "The last 500 events": lambda: client.events.list(run_id=run, after=cursor - 500),
    }
    return {what: median([milliseconds(call) for _ in range(100)]) for what, call in calls.items()}


def _growth(report, small, large, large_size, small_size):
    for what, value in large.items():
        remark = f"{value / small[what]:.1f}x the {small[what]:,.1f} ms at {small_size}"
        report.figure(f"{what}, at {large_size}", value, "ms", remark=remark)
