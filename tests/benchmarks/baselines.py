"""The alternatives that Cairn is measured beside."""

import multiprocessing
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

from benchmarks.rig import milliseconds

WRITERS = 32


class BareIndex:
    """The files' text in one FTS5 table, in this process, with nothing parsed."""

    def __init__(self, file, records):
        self.db = sqlite3.connect(file)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("CREATE VIRTUAL TABLE notes USING fts5(path UNINDEXED, text)")
        with self.db:
            rows = ((path.name, path.read_text("utf-8")) for path in records.iterdir())
            self.db.executemany("INSERT INTO notes VALUES (?, ?)", rows)

    def search(self, query):
        sql = "SELECT rowid FROM notes(?) ORDER BY rank LIMIT 10"
        return self.db.execute(sql, (" OR ".join(query.split()),)).fetchall()


class Qmd:
    """Only its keyword commands, which need no model."""

    def __init__(self, home):
        folders = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
        self._environment = os.environ | dict.fromkeys(folders, str(home))
        self._home = home

    @staticmethod
    def is_installed():
        return shutil.which("qmd") is not None

    @staticmethod
    def adding(records):
        return "collection", "add", records, "--name", "records"

    def start(self, *arguments):
        command = ["qmd", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self._home, env=self._environment, stdout=subprocess.DEVNULL
        )

    def run(self, *arguments):
        assert self.start(*arguments).wait() == 0


def deja_index(transcripts, home):
    """Milliseconds for deja-vu to index a folder of Claude Code's projects. None without it."""
    if not (deja := shutil.which("deja")):
        return None
    environment = {"HOME": str(home), "DEJA_CLAUDE_ROOT": str(transcripts), "DEJA_OFFLINE": "1"}
    options = {"cwd": home, "env": environment, "capture_output": True, "check": True}
    return milliseconds(subprocess.run, [deja, "index"], **options)


def direct_writes(file, payload, seconds):
    """Processes that each commit one row at a time. Returns their rate and the worst wait in ms."""
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE events (id INTEGER PRIMARY KEY, run_id INTEGER, payload TEXT)")
        db.execute("CREATE INDEX events_by_run ON events (run_id, id)")
    with multiprocessing.Pool(WRITERS) as pool:
        start = time.time() + 1
        results = pool.starmap(_write, [(file, payload, start, start + seconds)] * WRITERS, 1)
    counts, waits, ends = zip(*results, strict=True)
    return sum(counts) / (max(ends) - start), max(waits) * 1000


def _write(file, payload, start, stop):
    with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = FULL")
        time.sleep(max(start - time.time(), 0))
        count, worst = 0, 0
        while (began := time.time()) < stop:
            db.execute("INSERT INTO events VALUES (NULL, 1, ?)", (payload,))
            count, worst = count + 1, max(worst, time.time() - began)
    return count, worst, time.time()
