"""Acknowledged means stored, once. CAIRN_CRASH_ROUNDS sets the number of kills in each test."""

import gzip
import itertools
import os
import random
import re
import shutil
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from cairnd.storage.migrations import known_migrations
from support.daemon import Wire, request
from support.forked_daemon import ForkedDaemon
from support.waiting import wait_until

ROUNDS = int(os.environ.get("CAIRN_CRASH_ROUNDS", 3))
# Each round checks all that is stored, so a long run is cut into series, each with a new database.
SERIES = [range(first, min(first + 25, ROUNDS)) for first in range(0, ROUNDS, 25)]
MESSAGE_WRITERS, RECORD_WRITERS = 16, 2
RELEASED = Path(__file__).parents[1] / "releases/7d2a697/cairn.db.gz"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def forked(stopped_daemon):
    with closing(ForkedDaemon(stopped_daemon)) as daemon:
        yield daemon


def rows(daemon, sql):
    with closing(sqlite3.connect(f"{daemon.places.database.as_uri()}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def ask(daemon, message):
    with closing(Wire(daemon.places.socket)) as wire:
        return wire.ask(message)["result"]


def messages(conversation, name):
    for number in itertools.count():
        text = f"{name} {number}"
        params = {"conversation_id": conversation, "role": "user", "content": text}
        yield request("messages.append", **params, idempotency_key=text)


def records(root, name):
    """Every kind of write in turn. No id is given, so a repeated write would make a new file."""
    for number in itertools.count():

        def write(verb, part, text=f"{name} {number}", **params):
            return request(f"memory.{verb}", root=root, idempotency_key=f"{text} {part}", **params)

        first = yield write("create", "a", title=f"{name} {number} a")
        yield write("update", "claim", id=first, add_claims=["Added."])
        second = yield write("supersede", "b", id=first, title=f"{name} {number} b")
        third = yield write("create", "c", title=f"{name} {number} c")
        yield write("supersede", "by", id=second, by=third)
        fourth = yield write("create", "d", title=f"{name} {number} d")
        yield write("delete", "gone", id=fourth)


def write_until_the_end(daemon, writes, acknowledged):
    """Returns the request whose fate is unknown."""
    message = next(writes)
    with suppress(OSError, ValueError), closing(Wire(daemon.places.socket)) as wire:
        while True:
            answered_id = wire.ask(message)["result"]["id"]
            acknowledged.append((message, answered_id))
            message = writes.send(answered_id)
    return message


def start_writers(pool, daemon, streams, least):
    """Returns each writer with its acknowledged writes, once it has the least number of them."""
    answers = [[] for _ in streams]
    pairs = zip(streams, answers, strict=True)
    writers = [(pool.submit(write_until_the_end, daemon, *pair), pair[1]) for pair in pairs]
    wait_until(lambda: min(map(len, answers)) >= least)
    return writers


def records_on_disk(project):
    """Each record's added claims, whether it is superseded, and what it supersedes."""
    texts = {file.stem: file.read_text() for file in project.records.glob("*.md")}
    return {
        name: [
            text.count("Added."),
            "status: superseded" in text,
            re.findall(r"target: (\S+)", text),
        ]
        for name, text in texts.items()
    }


def records_after(acknowledged):
    expected = {}
    for message, answered_id in acknowledged:
        params = message["params"]
        match message["method"]:
            case "memory.create":
                expected[answered_id] = [0, False, []]
            case "memory.update":
                expected[answered_id][0] += 1
            case "memory.supersede":
                expected.setdefault(answered_id, [0, False, []])[2].append(params["id"])
                expected[params["id"]][1] = True
            case "memory.delete":
                del expected[answered_id]
    return expected


def messages_after(acknowledged):
    sent = ((message["params"].get("content"), row_id) for message, row_id in acknowledged)
    return sorted((text, row_id) for text, row_id in sent if text)


@pytest.mark.parametrize(
    ("ending", "turns"), [*((signal.SIGKILL, turns) for turns in SERIES), (signal.SIGTERM, [0])]
)
def test_every_acknowledged_write_is_there_exactly_once(forked, project, ending, turns):
    chance, acknowledged, seen = random.Random(turns[0]), [], Counter()
    forked.start()
    conversation = ask(forked, request("conversations.create", title="Crashes"))["id"]
    stored = "SELECT content, id FROM messages"
    for turn in turns:
        with ThreadPoolExecutor(MESSAGE_WRITERS + RECORD_WRITERS) as pool:
            try:
                # Records get a start, since they are slow among the messages.
                streams = [records(project.root, f"{turn} {n}") for n in range(RECORD_WRITERS)]
                writers = start_writers(pool, forked, streams, least=chance.randrange(7))
                streams = [messages(conversation, f"{turn} {n}") for n in range(MESSAGE_WRITERS)]
                writers += start_writers(pool, forked, streams, least=1)
                time.sleep(chance.uniform(0, 0.05))  # The random moment.
            finally:
                status = forked.stop(ending)
        assert status == (0 if ending == signal.SIGTERM else -ending)
        acknowledged += (answer for _, answers in writers for answer in answers)
        seen["kills inside a save"] += any(project.records.glob(".cairn-*"))
        forked.start()
        survivors = dict(rows(forked, stored))
        assert set(messages_after(acknowledged)) <= survivors.items()
        found = records_on_disk(project)
        retired = {name for name, (_, is_superseded, _) in found.items() if is_superseded}
        assert retired == {target for *_, targets in found.values() for target in targets}
        for message in (writer.result() for writer, _ in writers):
            if text := message["params"].get("content"):
                seen["stored unanswered" if text in survivors else "lost unanswered"] += 1
            acknowledged.append((message, ask(forked, message)["id"]))
        assert sorted(rows(forked, stored)) == messages_after(acknowledged)
        assert records_on_disk(project) == records_after(acknowledged)
        assert not list(project.records.glob(".*"))
        assert ask(forked, request("db.check"))["problems"] == []
    if ending == signal.SIGTERM:
        assert not seen["stored unanswered"]  # What it accepted, it also answered.
    seen.update(message["method"].partition(".")[0] for message, _ in acknowledged)
    print(f"{len(turns)} rounds: {dict(seen)}")


@pytest.mark.parametrize("turns", SERIES)
def test_a_kill_during_a_migration_loses_nothing(forked, turns):
    chance, places, seen = random.Random(turns[0]), forked.places, Counter()
    version = "SELECT max(version) FROM schema_version"
    kept = "SELECT id, content FROM messages WHERE conversation_id = 1"

    def put_back_the_old_file():
        shutil.rmtree(places.home)
        places.prepare()
        places.database.write_bytes(gzip.decompress(RELEASED.read_bytes()))

    put_back_the_old_file()
    [(old,)], before, latest = rows(forked, version), rows(forked, kept), len(known_migrations())
    seconds = 0
    for turn in turns:
        put_back_the_old_file()
        if turn == turns[0]:
            forked.launch(fatal_table="schema_version")  # A script has run, and is not committed.
            assert forked.wait() == -signal.SIGKILL
            assert rows(forked, version) == [(old,)]
        else:
            forked.launch()
            time.sleep(chance.uniform(0, seconds))
            forked.stop(signal.SIGKILL)
        drafts = list(places.backups.glob(".*"))
        seen["in the backup"] += bool(drafts)
        seen["after the backup"] += any(places.backups.glob("*.db"))
        began = time.monotonic()
        forked.start()
        seconds = time.monotonic() - began
        assert (rows(forked, version), rows(forked, kept)) == ([(latest,)], before)
        assert ask(forked, request("db.check"))["problems"] == []
        assert not any(map(os.path.lexists, drafts))
        # The released file is old enough for a daily backup, which has a draft of its own.
        wait_until(lambda: not any(places.backups.glob(".*")))
        assert any(places.backups.glob("cairn-migration-*"))
        forked.stop(signal.SIGKILL)
    print(f"{len(turns)} rounds: {dict(seen)}")
