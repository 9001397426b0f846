"""What search by meaning costs at 10,000 vectors, beside the same searches by words."""

import random
import re
import time
from pydoc_data.topics import topics

import psutil

from benchmarks.rig import (
    cpu_seconds_of,
    megabytes,
    milliseconds,
    percentile,
    running_daemon,
    scratch,
)
from support import model

VECTORS = 10_000
TIMED_NOTES = 200
QUERIES = 300
# Real English, because made-up words take the model several times as many tokens.
WORDS = re.findall(r"[A-Za-z]+", " ".join(topics.values()))


def _cpu_milliseconds(*pids):
    return 1000 * sum(map(cpu_seconds_of, pids))


def measure(report):
    if not model.FOLDER.is_dir():
        print(f"Not measured: {model.ABSENT}.")
        return
    rng = random.Random(1)

    def text(words):
        start = rng.randrange(len(WORDS) - words)
        return " ".join(WORDS[start : start + words])

    with scratch() as folder, running_daemon() as daemon:
        client, root = daemon.client(timeout=None), str(folder)
        records = folder / ".agent-memory" / "records"
        records.mkdir(parents=True)
        for number in range(TIMED_NOTES):
            (records / f"long-{number}.md").write_text(f"# {text(6)}\n\n{text(75)}\n\n{text(75)}")
        model.turn_on(daemon)
        began = time.perf_counter()
        client.memory.sync(root=root, vectors=True)
        rate = TIMED_NOTES / (time.perf_counter() - began)
        [worker] = psutil.Process(daemon.process.pid).children()
        busy = f"target 20; {TIMED_NOTES / sum(worker.cpu_times()[:2]):.0f} a second of CPU time"
        report.figure("Notes of 150 words embedded, with start-up", rate, "a second", remark=busy)
        for number in range(VECTORS - client.daemon.status()["meaning"]["embedded"]):
            (records / f"{number}.md").write_text(f"# {text(4)}\n\n{text(8)}")
        client.memory.sync(root=root, vectors=True)
        assert client.memory.search(root=root, query="what is a class")["meaning"] == "used"
        times = {False: [], True: []}
        spent = {False: [], True: []}
        for query in [text(8) for _ in range(QUERIES)]:
            # Whichever goes second finds the words' counts cached.
            for semantic in rng.sample([False, True], 2):
                asked = {"root": root, "query": query, "semantic": semantic}
                before = _cpu_milliseconds(daemon.process.pid, worker.pid)
                times[semantic].append(milliseconds(client.memory.search, **asked))
                spent[semantic].append(_cpu_milliseconds(daemon.process.pid, worker.pid) - before)
        for clock, samples in [("elapsed", times), ("CPU time", spent)]:
            words, both = (percentile(samples[semantic], 0.95) for semantic in (False, True))
            report.figure(f"A new question by words, p95, {clock}", words, "ms")
            report.figure("With meaning, more by", both - words, "ms", at_most=8)
        report.figure("The model's process", megabytes(worker.pid), "MB", at_most=120)
