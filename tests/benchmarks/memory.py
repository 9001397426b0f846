"""Indexing and searching 10,000 records, beside qmd and bare FTS5."""

import subprocess
import sys
import time
from itertools import count, permutations
from pathlib import Path

from benchmarks.baselines import BareIndex, Qmd
from benchmarks.corpus import Corpus, record_id
from benchmarks.rig import (
    PYTHON,
    Report,
    cpu_seconds,
    median,
    megabytes,
    memory_samples,
    milliseconds,
    percentile,
    running_daemon,
    scratch,
)
from cairnd.limits import RELEASE_SECONDS
from support.daemon import SCRIPTS

RECORDS = 10_000
REPEATS = 3
CHECKOUTS = 20
IDLE_SECONDS = 30
# Cairn and its baseline take turns with so many queries, since the machine's speed drifts.
TURN = 20
ORDERS = list(permutations(range(3)))

_fresh_words = (f"fresh{number}word" for number in count())


def measure(report):
    with scratch() as folder:
        corpus = Corpus(folder / "project", RECORDS)
        qmd = Qmd(folder) if Qmd.is_installed() else None
        if qmd is None:
            print("qmd is not on PATH, so its baselines are left out.")
        bare = _first_index(report, corpus, folder, qmd)
        alone = Corpus(folder / "alone", RECORDS, has_code=False)
        first_searches(report, alone.project.path, alone.queries)
        with running_daemon() as daemon:
            client = daemon.client(timeout=None)
            client.memory.sync(root=corpus.root)
            _searches(report, corpus, client, bare)
            _command(report, corpus, daemon, qmd)
            own = median([save_then_find(corpus, client, number) for number in range(50)])
            theirs = qmd and median([_qmd_update(corpus, qmd) for _ in range(REPEATS)])
            report.compare("Save one record, then find it", own, "qmd update", theirs, "ms", 150)
            _at_rest(report, daemon, folder)
            _restart(report, corpus, daemon)


def save_then_find(corpus, client, number):
    word = next(_fresh_words)
    text = f"{corpus.text(number)}\n{word}\n"
    began = time.perf_counter()
    corpus.save(number, text)
    found = client.memory.search(root=corpus.root, query=word)["record_ids"]
    assert found == [record_id(number)]
    return (time.perf_counter() - began) * 1000


def questions(corpus, order):
    """Another order of the words is another question, whose ranking Cairn has not remembered."""
    return [" ".join(query.split()[place] for place in order) for query in corpus.queries]


def search_times(corpus, client, order=ORDERS[0]):
    queries = questions(corpus, order)
    return [milliseconds(client.memory.search, root=corpus.root, query=query) for query in queries]


def _first_index(report, corpus, folder, qmd):
    own, bare, theirs = [], [], []
    for repeat in range(REPEATS):
        began = time.perf_counter()
        bare_index = BareIndex(folder / f"bare-{repeat}.db", corpus.records)
        bare.append((time.perf_counter() - began) * 1000)
        with running_daemon() as daemon:
            client = daemon.client(timeout=None)
            own.append(milliseconds(client.memory.sync, root=corpus.root))
            assert client.memory.roots()["items"][0]["records"] == RECORDS
        if qmd:
            with scratch() as home:
                theirs.append(milliseconds(Qmd(home).run, *Qmd.adding(corpus.records)))
    report.compare("First index", median(own), "qmd", qmd and median(theirs), "ms", 6)
    report.figure("The same for bare FTS5", median(bare), "ms")
    # Apart from the timed runs, because sampling takes a share of the cores.
    with running_daemon() as daemon, memory_samples(daemon.process.pid) as samples:
        daemon.client(timeout=None).memory.sync(root=corpus.root)
    report.figure("Peak memory while indexing, with workers", max(samples), "MB", at_most=200)
    if qmd:
        process = qmd.start(*Qmd.adding(corpus.records))
        with memory_samples(process.pid) as samples:
            assert process.wait() == 0
        report.figure("The same for qmd", max(samples), "MB")
    return bare_index


def first_searches(report, root, queries):
    """Each query once, in a daemon that has just indexed the records and checked no source."""
    with scratch() as folder, running_daemon() as daemon:
        bare = BareIndex(folder / "bare.db", root / ".agent-memory" / "records")
        client = daemon.client(timeout=None)
        client.memory.sync(root=str(root))
        _report_searches(report, "First search", _in_turns(client, str(root), bare, queries), 3)


def _in_turns(client, root, bare, queries):
    own, theirs = [], []
    for start in range(0, len(queries), TURN):
        some = queries[start : start + TURN]
        theirs += (milliseconds(bare.search, query) for query in some)
        own += (milliseconds(client.memory.search, root=root, query=query) for query in some)
    return own, theirs


def _report_searches(report, what, times, target=None):
    own, theirs = times
    remark = f"bare FTS5 {median(theirs):.3g}; {median(theirs) / median(own):.2f}x"
    if target:
        report.compare(f"{what}, p50", median(own), "bare FTS5", median(theirs), "ms", target)
    else:
        report.figure(f"{what}, p50", median(own), "ms", remark=remark)
    remark = f"bare FTS5 {percentile(theirs, 0.95):.3g}"
    report.figure(f"{what}, p95", percentile(own, 0.95), "ms", remark=remark)


def _searches(report, corpus, client, bare):
    def times(orders):
        queries = [query for order in orders for query in questions(corpus, order)]
        return _in_turns(client, corpus.root, bare, queries)

    _report_searches(report, "First search that asks git", times(ORDERS[:1]))
    _report_searches(report, "A new question, sources checked before", times(ORDERS[1:4]))
    for query in corpus.queries:
        packet = client.memory.search(root=corpus.root, query=query)
        assert {record["evidence"] for record in packet["candidate_records"]} == {"unchanged"}
    _report_searches(report, "A question asked before", times(ORDERS[:1] * REPEATS))


def _command(report, corpus, daemon, qmd):
    def run(*command):
        options = {"cwd": corpus.root, "env": daemon.environment, "capture_output": True}
        return milliseconds(subprocess.run, command, check=True, **options)

    own, python, queries = [], [], questions(corpus, ORDERS[-1])
    for query in queries[:40]:
        own.append(run(SCRIPTS / "cairn", "search", query))
        python.append(run(*PYTHON))
    theirs = qmd and median([milliseconds(qmd.run, "search", q) for q in queries[:20]])
    report.compare("`cairn search`, whole process", median(own), "qmd search", theirs, "ms", 11)
    report.figure("`python -IS -c pass`", median(python), "ms")
    report.figure("`cairn search` against that", median(own) / median(python), "times", at_most=3.3)


def _qmd_update(corpus, qmd):
    corpus.save(0)
    return milliseconds(qmd.run, "update")


def _at_rest(report, daemon, folder):
    client = daemon.client()
    for number in range(CHECKOUTS - 1):
        small = Corpus(folder / f"small-{number}", 50)
        client.memory.search(root=small.root, query=small.queries[0])
    time.sleep(RELEASE_SECONDS + 5)  # By then it has given back what the work took.
    before = cpu_seconds(daemon)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(daemon) - before) / IDLE_SECONDS * 100
    report.figure(f"Idle CPU with {CHECKOUTS} checkouts", share, "%", at_most=0.2)
    report.figure("Memory at rest after all this", megabytes(daemon.process.pid), "MB", at_most=85)


def _restart(report, corpus, daemon):
    def start_and_search():
        daemon.start(stderr=subprocess.DEVNULL)
        return daemon.client().memory.search(root=corpus.root, query=corpus.queries[0])["index"]

    before = daemon.client().memory.search(root=corpus.root, query="any")["index"]
    times = []
    for _ in range(REPEATS):
        daemon.stop()
        began = time.perf_counter()
        after = start_and_search()
        times.append((time.perf_counter() - began) * 1000)
        assert after == before, "a record was indexed again"
    report.figure("Restart to first answer", median(times), "ms")


if __name__ == "__main__":
    # First searches in any checkout that has a queries.txt, with a query on each line.
    root = Path(sys.argv[1]).resolve()
    first_searches(Report(), root, (root / "queries.txt").read_text("utf-8").splitlines())
