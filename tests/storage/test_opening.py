"""Which files the daemon opens, migrates or refuses."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cairn_client.errors import InvalidParams, StorageFailed
from cairnd.storage import migrations
from cairnd.storage.connection import open_writer
from support.daemon import PROBED_DAEMON, SCRIPTS
from support.database import contents, create, overwrite, query, root_page, settings_in, wreck_page

LATEST = len(migrations.known_migrations())


def foreign(path):
    path.unlink()
    query(path, "PRAGMA journal_mode = WAL")
    query(path, "CREATE TABLE recipes (name)")


SPOILED = {
    "newer": (lambda p: query(p, "INSERT INTO schema_version VALUES (99, '', '')"), "newer Cairn"),
    "gap": (lambda p: query(p, "DELETE FROM schema_version WHERE version = 1"), "has a gap"),
    "foreign": (foreign, "another program's"),
    "text": (lambda p: p.write_text("notes\n" * 500), "not a database"),
    "one byte": (lambda p: p.write_bytes(b"S"), "too short"),
    "header": (lambda p: overwrite(p, 0, bytes(100)), "damaged"),
    "cut short": (lambda p: os.truncate(p, p.stat().st_size // 2), "damaged"),
    "one page": (lambda p: wreck_page(p, root_page(p, "app_settings")), "damaged"),
}


@pytest.mark.parametrize("case", SPOILED)
def test_a_file_that_is_not_sound_is_refused_and_left_byte_for_byte(home, case):
    spoil, words = SPOILED[case]
    spoil(create(home / "cairn.db", k="1"))
    before = contents(home)
    done = subprocess.run([SCRIPTS / "cairnd"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 78
    assert words in done.stderr and "cairn db restore" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(home) == before


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_damage_after_a_stop_or_a_crash_is_reported_by_the_client(daemon, client, home, ending):
    daemon.restart()
    client.settings.set(key="k", value=1)
    page = root_page(home / "cairn.db", "checkouts")
    daemon.stop(ending)
    wreck_page(home / "cairn.db", page)
    before = contents(home)
    assert "it is damaged" in daemon.cli("config", status=1).stderr
    assert contents(home) == before


def test_a_migration_is_preceded_by_a_backup_and_keeps_the_rows(stopped_daemon, home):
    create(home / "cairn.db", up_to=1, k="1")
    stopped_daemon.start()
    client = stopped_daemon.client()
    assert client.daemon.status()["schema_version"] == LATEST
    assert client.settings.get(key="k")["value"] == 1
    stopped_daemon.restart()
    (backup,) = (home / "backups").iterdir()
    assert query(backup, "SELECT version FROM schema_version") == [(1,)]
    assert settings_in(backup) == {"k": "1"}


def test_nothing_is_migrated_when_the_backup_fails(cli, home):
    create(home / "cairn.db", up_to=1)
    (home / "backups").write_text("in the way")
    before = contents(home)
    assert "was not migrated" in cli("start", status=1).stderr
    assert contents(home) == before


def test_a_failing_migration_applies_none(tmp_path, monkeypatch):
    path = create(tmp_path / "db", up_to=1)
    before = query(path, "SELECT name FROM sqlite_schema")
    broken = migrations.Migration(LATEST + 1, "broken", "CREATE TABLE fine (a); SELECT nonsense;")
    scripts = [*migrations.known_migrations(), broken]
    monkeypatch.setattr(migrations, "known_migrations", lambda: scripts)
    with closing(open_writer(path)) as db, pytest.raises(sqlite3.OperationalError):
        migrations.migrate(db)
    assert query(path, "SELECT name FROM sqlite_schema") == before


def test_a_sqlite_without_fts5_is_named(home):
    # Every SQLite at hand has FTS5, so this one is asked for a module that it lacks instead.
    script = """
import sqlite3, sys
connect = sqlite3.connect
def without_fts5(*arguments, **options):
    db = connect(*arguments, **options)
    def execute(sql):
        return db.execute(sql.replace("fts5", "absent"))
    return type("Connection", (), {"execute": staticmethod(execute), "close": db.close})()
sqlite3.connect = without_fts5
from cairnd.main import main
sys.exit(main())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1 and "built without FTS5; use a Python" in done.stderr
    assert not (home / "cairn.db").exists()


def test_everything_is_owner_only_whatever_the_umask(stopped_daemon, home):
    home.chmod(0o755)
    stopped_daemon.start(umask=0)
    stopped_daemon.client().db.backup()
    modes = {path.name: path.stat().st_mode & 0o777 for path in [home, *home.rglob("*")]}
    assert {"cairn.db", "cairn.db-wal", "cairn.sock", "cairnd.log", "backups"} <= modes.keys()
    assert set(modes.values()) == {0o600, 0o700}


def test_a_large_file_is_read_whole_after_a_crash_only_once_damage_was_seen(stopped_daemon, home):
    daemon, every_file_is_large = stopped_daemon, {"READ_AFTER_CRASH_BYTES": 0}
    page = root_page(create(home / "cairn.db"), "app_settings")
    daemon.start()
    daemon.client().conversations.create(title="In the log")
    daemon.stop(signal.SIGKILL)
    wreck_page(home / "cairn.db", page)
    daemon.start_probed(every_file_is_large)
    with pytest.raises(StorageFailed, match="damaged"):
        daemon.client().settings.set(key="k", value=1)
    daemon.stop(signal.SIGKILL)
    command = [sys.executable, PROBED_DAEMON, json.dumps(every_file_is_large)]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == 78


def test_a_linked_database_is_judged_with_its_log(stopped_daemon, cli, home, tmp_path):
    (home / "cairn.db").symlink_to(tmp_path / "elsewhere.db")
    stopped_daemon.start()
    client = stopped_daemon.client()
    client.settings.set(key="k", value=1)
    client.db.backup()
    stopped_daemon.stop(signal.SIGKILL)
    cli("db", "check")
    stopped_daemon.start()
    assert client.settings.get(key="k")["value"] == 1


def test_a_file_that_replaces_a_linked_database_gets_none_of_its_log(
    stopped_daemon, home, tmp_path
):
    (home / "cairn.db").symlink_to(real := tmp_path / "elsewhere.db")
    stopped_daemon.start()
    client = stopped_daemon.client()
    client.settings.set(key="old", value=1)
    create(tmp_path / "other", new="1").replace(real)
    stopped_daemon.process.wait(30)
    assert settings_in(real) == {"new": "1"}
    assert [settings_in(rescued) for rescued in (home / "backups").iterdir()] == [{"old": "1"}]


def test_no_backup_takes_the_name_of_a_linked_databases_journal(stopped_daemon, home, tmp_path):
    (home / "cairn.db").symlink_to(tmp_path / "elsewhere.db")
    stopped_daemon.start()
    with pytest.raises(InvalidParams, match="its own files"):
        stopped_daemon.client().db.backup(path=str(tmp_path / "elsewhere.db-journal"))


def test_the_last_backup_of_a_deleted_database_leaves_the_rotation(stopped_daemon, cli, home):
    (home / "backups").mkdir(0o700)
    create(home / "backups/cairn-daily-20200101Z.db", k="1").chmod(0o600)
    stopped_daemon.start()
    (kept,) = (home / "backups").iterdir()
    assert "daily" not in kept.name and settings_in(kept) == {"k": "1"}
    assert f"cairn db restore {kept}" in cli("doctor").stdout
