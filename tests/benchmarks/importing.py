"""`cairn import` of large files and of very long messages, while another client writes."""

import json
import os
import random
import subprocess
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from benchmarks.corpus import Words
from benchmarks.rig import median, milliseconds, percentile, running_daemon, scratch
from support.daemon import SCRIPTS
from support.transcripts import (
    chatgpt_conversation,
    chatgpt_node,
    claude_line,
    json_lines,
    text_block,
)

FILE_MEGABYTES = int(os.environ.get("IMPORT_MEGABYTES", "500"))
# The folder with the `cairn` of an installation of 0.2.0.
BASELINE = os.environ.get("CAIRN_0_2")
WORST_WAIT_MS = 200
LONG_MESSAGE_MEGABYTES = 25
MESSAGES_PER_CONVERSATION = 200
WORDS_PER_MESSAGE = 30
ROLES = ("user", "assistant")


def claude_code(number, texts):
    return json_lines(
        *(
            claude_line(f"s{number}", f"{number}-{n}", ROLES[n % 2], text_block(text))
            for n, text in enumerate(texts)
        )
    )


def chatgpt(number, texts):
    nodes = [
        chatgpt_node(str(n), str(n - 1), ROLES[n % 2], [text], 1_700_000_000 + n)
        for n, text in enumerate(texts)
    ]
    return "," * (number > 0) + json.dumps(chatgpt_conversation(f"c{number}", nodes))


def export(number, texts):
    messages = [{"role": "user", "content": text, "created_at": 1_700_000_000} for text in texts]
    return "," * (number > 0) + json.dumps(messages)[1:-1]


EXPORT_HEAD = '{"format": "cairn-conversation", "version": 1, "conversation": {"title": "Long"}'
# What opens a file, what it repeats, and what closes it.
FORMATS = {
    "Claude Code": ("", claude_code, ""),
    "ChatGPT": ("[", chatgpt, "]"),
    "Cairn export": (EXPORT_HEAD + ', "messages": [', export, "]}"),
}


def measure(report):
    words = Words(random.Random(1))
    for name in FORMATS:
        print(f"\n{name}, {FILE_MEGABYTES} MB of short messages")
        with scratch() as folder, running_daemon() as daemon:
            file = _write(folder, name, _short_messages(words), FILE_MEGABYTES)
            seconds = _import(report, daemon, file, words)
            report.figure("Time", seconds, "s")
            _search(report, daemon.client(), words)
            if name == "Claude Code" and BASELINE:
                own, theirs = (_seconds_alone(scripts, file) for scripts in (SCRIPTS, BASELINE))
                report.compare("Time with no other client", own, "0.2.0", theirs, "s", 3)
    for name in FORMATS:
        print(f"\n{name}, two messages of {LONG_MESSAGE_MEGABYTES} MB")
        with scratch() as folder, running_daemon() as daemon:
            file = _write(folder, name, [[_long_message(words)] * 2], 0)
            report.figure("Time", _import(report, daemon, file, words), "s")


def _seconds_alone(scripts, file):
    with scratch() as home:

        def run(*words):
            options = {"env": os.environ | {"CAIRN_HOME": str(home)}, "capture_output": True}
            subprocess.run([f"{scripts}/cairn", *words], check=True, **options)

        try:
            run("start")
            return milliseconds(run, "import", file) / 1000
        finally:
            run("stop")


def _short_messages(words):
    """All spoken text, with no tool traffic to pass over, which is the slowest kind."""
    return ([words(WORDS_PER_MESSAGE) for _ in range(MESSAGES_PER_CONVERSATION)] for _ in count())


def _long_message(words):
    """One emoji makes Python use four bytes for each of its characters."""
    log = "".join(f"{words(WORDS_PER_MESSAGE)}\n" for _ in range(1000))
    return "😀" + log * round(LONG_MESSAGE_MEGABYTES * 1e6 / len(log))


def _write(folder, name, conversations, megabytes):
    start, entry, end = FORMATS[name]
    with (folder / "input.json").open("w", encoding="utf-8") as file:
        written = file.write(start)
        for number, texts in enumerate(conversations):
            if (written := written + file.write(entry(number, texts))) >= megabytes * 1e6:
                break
        file.write(end)
    return file.name


def _import(report, daemon, file, words):
    cairn = daemon.client()
    own = {"conversation_id": cairn.conversations.create(title="Bystander")["id"], "role": "user"}
    appends, worker_peak, began = [], 0, time.perf_counter()
    command = [SCRIPTS / "cairn", "import", "--json", file]
    with open(f"{file}.report", "w+") as output:
        with subprocess.Popen(command, env=daemon.environment, stdout=output) as importer:
            while importer.poll() is None:
                worker_peak = max(worker_peak, _worker_megabytes(daemon))
                appends.append(milliseconds(cairn.messages.append, **own, content=words(20)))
                time.sleep(0.05)
        output.seek(0)
        assert importer.returncode == 0, output.read()
        seconds = time.perf_counter() - began
        report.figure("Messages stored", json.load(output)["messages_added"], "")
    report.figure("Peak memory of the worker", worker_peak, "MB", at_most=200)
    report.figure("Peak memory of the daemon", _peak_megabytes(daemon.process.pid), "MB", 200)
    report.figure("The database", daemon.places.database.stat().st_size / 1e6, "MB")
    for what, share in {"median": 0.5, "p99": 0.99, "worst": 1}.items():
        most = WORST_WAIT_MS if what == "worst" else None
        report.figure(f"Another client's append, {what}", percentile(appends, share), "ms", most)
    return seconds


def _search(report, cairn, words):
    """The slowest searches, which the scale part leaves out."""
    query = " ".join(words.vocabulary[:3])
    for what, filters in {
        "A search for the three commonest words": {},
        "The same, with a filter that no row passes": {"root": "/nowhere"},
    }.items():
        times = [milliseconds(cairn.history.search, query=query, **filters) for _ in range(5)]
        report.figure(what, median(times), "ms")


def _worker_megabytes(daemon):
    with suppress(OSError):
        workers = psutil.Process(daemon.process.pid).children()
        return max((_peak_megabytes(worker.pid) for worker in workers), default=0)
    return 0


def _peak_megabytes(pid):
    """From Linux's high-water mark, which no sampling can miss; 0 once the process has ended."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM"))
