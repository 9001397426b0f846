"""`cairn db restore`, `reset`, `salvage` and `check`, also when the daemon cannot start."""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from cairnd.storage import recovery
from cairnd.storage.errors import DatabaseRefused
from cairnd.storage.inspection import problems_in, untouched
from support.daemon import SCRIPTS
from support.database import (
    PAGE,
    contents,
    create,
    overwrite,
    query,
    root_page,
    settings_in,
    wreck_page,
)

TEXTS = [f"message {n} " + "lorem 山 " * (2000 if n == 5 else 30) for n in range(300)]


def db(cli, *arguments):
    return json.loads(cli("db", *arguments, "--json").stdout)


def keys(client):
    return [item["key"] for item in client.settings.list()["items"]]


def fill(client):
    conversation = client.conversations.create(title="History")["id"]
    for text in TEXTS:
        client.messages.append(conversation_id=conversation, role="user", content=text)
    client.settings.set(key="k", value=1)
    return conversation


def texts(client, conversation):
    return [
        m["content"] for m in client.messages.list(conversation_id=conversation, limit=999)["items"]
    ]


def test_restore_keeps_the_replaced_file_and_reuses_no_id(daemon, client, cli):
    client.settings.set(key="early", value=1)
    backup = client.db.backup()["path"]
    client.settings.set(key="late", value=1)
    last_id = client.conversations.create(title="Late")["id"]
    assert "--yes" in cli("db", "restore", backup, status=2).stderr
    assert backup in cli("db", "restore", status=2).stderr
    kept = db(cli, "restore", backup, "--yes")["kept"]
    assert keys(client) == ["early"]
    assert settings_in(kept).keys() == {"early", "late"}
    assert client.conversations.create(title="Next")["id"] > last_id


def test_a_bad_backup_is_refused_before_the_daemon_is_disturbed(daemon, cli, home, tmp_path):
    wreck_page(damaged := create(tmp_path / "damaged"), root_page(damaged, "app_settings"))
    query(create(tmp_path / "newer"), "INSERT INTO schema_version VALUES (99, '', '')")
    query(tmp_path / "foreign", "CREATE TABLE recipes (name)")
    (tmp_path / "empty").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in [*before, tmp_path / "absent", tmp_path, home / "cairn.db"]:
        assert "Nothing was changed" in cli("db", "restore", path, "--yes", status=1).stderr
    assert daemon.process.poll() is None
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_older_backup_replaces_a_file_that_is_refused(stopped_daemon, cli, home, tmp_path):
    (home / "cairn.db").write_bytes(garbage := random.Random(0).randbytes(20_000))
    assert "not a database" in cli("db", "check", status=1).stdout
    assert "none of Cairn's tables" in cli("db", "salvage", status=1).stderr
    kept = db(cli, "restore", create(tmp_path / "old", up_to=1, k="1"), "--yes")["kept"]
    assert Path(kept).read_bytes() == garbage
    assert db(cli, "check")["ok"]
    assert keys(stopped_daemon.client(start=True)) == ["k"]


def test_the_daemons_own_command_restores_from_a_relative_path(home, tmp_path):
    create(tmp_path / "copy.db", k="1")
    command = [SCRIPTS / "cairnd", "--offline", "restore", "--backup", "copy.db"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60)
    assert settings_in(home / "cairn.db") == {"k": "1"}


def test_reset_moves_the_wal_aside_with_the_old_file(daemon, client, cli, home):
    client.settings.set(key="only in the wal", value=1)
    daemon.stop(signal.SIGKILL)
    before = contents(home)
    cli("db", "reset", status=2)
    assert db(cli, "check")["ok"]
    assert contents(home) == before
    kept = db(cli, "reset", "--yes")["kept"]
    assert list(contents(home)) == ["cairn.db"]
    assert settings_in(kept) == {"only in the wal": "1"}
    assert keys(daemon.client(start=True)) == []


@pytest.mark.parametrize("lost", ["header", "messages", "conversations"])
def test_salvage_saves_every_message_that_is_still_in_the_file(daemon, client, cli, home, lost):
    conversation = fill(client)
    daemon.stop()
    path = home / "cairn.db"
    if lost == "header":
        overwrite(path, 0, bytes(100))
    else:
        wreck_page(path, root_page(path, lost))
    wreck = path.read_bytes()
    cli("db", "check", status=1)
    report = db(cli, "salvage")
    assert Path(report["kept"]).read_bytes() == wreck
    assert [t["table"] for t in report["tables"] if t["damaged"]] == [lost][: lost != "header"]
    daemon.start()
    assert texts(client, conversation) == TEXTS
    assert keys(client) == ["k"]
    assert client.call("history.search", {"query": "299"})["items"]
    assert client.messages.append(conversation_id=conversation, role="user", content="more")
    assert client.db.check()["ok"]


def test_salvage_reads_the_wal_and_revives_nothing_deleted(daemon, client, cli, home):
    client.conversations.delete(id=fill(client))
    conversation = client.conversations.create(title="Kept")["id"]
    client.messages.append(conversation_id=conversation, role="user", content="last words")
    daemon.stop(signal.SIGKILL)
    overwrite(home / "cairn.db", 0, bytes(100))
    db(cli, "salvage")
    assert query(home / "cairn.db", "SELECT content FROM messages") == [("last words",)]


def test_salvage_makes_a_sound_file_from_random_damage(daemon, client, home, tmp_path):
    fill(client)
    daemon.stop()
    rounds, saved = int(os.environ.get("CAIRN_SALVAGE_ROUNDS", 12)), []
    for seed in range(rounds):
        chance, folder = random.Random(seed), tmp_path / str(seed)
        folder.mkdir()
        path = Path(shutil.copy(home / "cairn.db", folder))
        for _ in range(chance.choice([1, 5, 40])):
            noise = chance.randbytes(chance.choice([1, 1, 8, PAGE]))
            overwrite(path, chance.randrange(path.stat().st_size), noise)
        recovery.check(path)
        try:
            recovery.draft_by_salvage(path, folder / "draft")
        except DatabaseRefused:
            continue
        recovery.put_in_place(folder / "draft", path)
        assert recovery.check(path)[1] == [], seed
        saved.append(query(path, "SELECT count(*) FROM messages")[0][0])
        shutil.rmtree(folder)
    assert sum(saved) > 0.8 * rounds * len(TEXTS)


@pytest.mark.parametrize(
    ("sound", "garbled", "finding"),
    [
        (b"phases (run_id, name)", b"phases (run_id, nome)", "foreign key mismatch"),
        (b"tokenize = 'porter", b"t\xa4kenize = 'porter", "the schema is unreadable"),
    ],
)
def test_damage_that_sqlite_does_not_call_corrupt_is_a_finding(
    stopped_daemon, cli, home, sound, garbled, finding
):
    path = create(home / "cairn.db", k="1")
    path.write_bytes(path.read_bytes().replace(sound, garbled))
    assert finding in cli("db", "check", status=1).stdout
    db(cli, "salvage")
    assert db(cli, "check")["ok"]
    assert settings_in(path) == {"k": "1"}


def test_a_value_too_big_to_read_is_a_finding(tmp_path):
    # Old SQLite says this of a garbled length. A low limit has any version say it.
    with untouched(create(tmp_path / "db")) as snapshot:
        snapshot.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 100)
        assert problems_in(snapshot) == ["string or blob too big"]


def test_memory_is_current_after_each_kind_of_recovery(daemon, client, cli, project):
    project.record("deploys.md", "# Deploys\n\nReleases ship on Mondays.\n")
    client.memory.sync(root=project.root)
    backup = client.db.backup()["path"]
    steps = {"Tuesdays": ["restore", backup], "Fridays": ["salvage"], "Sundays": ["reset"]}
    for day, arguments in steps.items():
        project.record("deploys.md", f"# Deploys\n\nReleases ship on {day}.\n")
        db(cli, *arguments, "--yes")
        client.db.compact()
        assert day in str(client.memory.search(root=project.root, query="releases"))
