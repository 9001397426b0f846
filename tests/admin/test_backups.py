import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cairn_client.errors import Conflict, InvalidParams, StorageFailed
from cairnd.memory.index.schema import prepare_index
from cairnd.storage.connection import open_writer
from support.daemon import request
from support.database import create, query, root_page, settings_in, wreck_page
from support.fated_daemon import fated
from support.waiting import wait_until

DAY = 24 * 3600


def test_a_backup_under_load_is_one_private_file_with_all_that_was_acknowledged(daemon, tmp_path):
    done, written = threading.Event(), []

    def keep_writing(client):
        while not done.is_set():
            written.append(client.settings.set(key=str(len(written)), value=1)["key"])

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(keep_writing, daemon.client())
        try:
            wait_until(lambda: len(written) > 20)
            before = set(written)
            daemon.cli("db", "backup", "it's 100% a ?copy#.db", cwd=tmp_path)
        finally:
            done.set()
    writing.result()
    (backup,) = tmp_path.iterdir()
    assert backup.stat().st_mode & 0o777 == 0o600
    assert before <= settings_in(backup).keys()
    assert query(backup, "PRAGMA journal_mode") == [("delete",)]


def test_a_backup_brings_back_own_records_and_replaces_none(cli, home, project, tmp_path):
    backup, dotfiles = tmp_path / "copy.db", tmp_path / "dotfiles"
    project.record("team.md", "# In git\n")
    cli("remember", "I like zanzibar", "--personal", cwd=project.path)
    (dotfiles / "deep").mkdir(parents=True)
    (dotfiles / "deep/loop").symlink_to("..")
    (dotfiles / "deep/café.md").write_bytes(b"# Zanzibar\r\n\xe9")
    (dotfiles / "kept.md").write_text("# Then\n")
    (home / "memory/global").symlink_to(dotfiles)
    cli("db", "backup", backup)
    assert len(query(backup, "SELECT name FROM sqlar")) == 3
    shutil.rmtree(home / "memory/projects")
    shutil.rmtree(dotfiles / "deep")
    (dotfiles / "kept.md").write_text("# Now\n")
    cli("config", "set", "backups.keep", "7")

    assert "Put back 2 missing records" in cli("db", "restore", backup, "--records", "--yes").stderr
    assert (dotfiles / "deep/café.md").read_bytes() == b"# Zanzibar\r\n\xe9"
    assert (dotfiles / "kept.md").read_text() == "# Now\n"
    assert "I like zanzibar" in cli("search", "zanzibar", cwd=project.path).stdout
    assert cli("config", "get", "backups.keep").stdout == "7\n"

    shutil.rmtree(home / "memory")
    assert "Put back 3 missing records" in cli("db", "restore", backup, "--yes").stderr
    assert (home / "memory/global/kept.md").read_text() == "# Then\n"
    assert query(home / "cairn.db", "SELECT 1 FROM sqlite_schema WHERE name = 'sqlar'") == []


def test_the_daily_backup_holds_own_records(stopped_daemon, home):
    (home / "memory/global").mkdir(parents=True)
    (home / "memory/global/a.md").write_text("# Mine\n")
    stopped_daemon.start_probed({"CHORE_SECONDS": 0.05, "FIRST_BACKUP_SECONDS": 0})
    wait_until(lambda: any((home / "backups").glob("cairn-daily-*")))
    (backup,) = (home / "backups").glob("cairn-daily-*")
    assert query(backup, "SELECT name, data FROM sqlar") == [("global/a.md", b"# Mine\n")]


def test_a_backup_replaces_nothing(client, home, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for path in (tmp_path / "notes", home / "cairn.db"):
        with pytest.raises(Conflict, match="exists"):
            client.db.backup(path=str(path))
    for path in ("relative.db", tmp_path / "absent/b.db", home / "cairn.db-journal"):
        with pytest.raises(InvalidParams, match="path"):
            client.db.backup(path=str(path))
    assert (tmp_path / "notes").read_text() == "mine"
    assert os.path.dirname(client.db.backup(path=str(tmp_path))["path"]) == str(tmp_path)


def test_damage_while_running_fails_check_and_backup_and_the_next_start(daemon, client, home):
    client.db.compact()
    wreck_page(home / "cairn.db", root_page(home / "cairn.db", "app_settings"))
    assert not client.db.check()["ok"]
    with pytest.raises(StorageFailed, match="damaged"):
        client.db.backup()
    assert list((home / "backups").iterdir()) == []
    daemon.stop()
    assert "it is damaged" in daemon.cli("start", status=1).stderr


@pytest.mark.parametrize(("part", "copies"), [("debt_items", 0), ("debt_items_by_project", 1)])
def test_the_daily_backup_finds_damage_and_status_shows_it(daemon, cli, home, part, copies):
    assert "damage" not in cli("status").stdout
    page = root_page(home / "cairn.db", part)
    daemon.restart()
    daemon.client().settings.set(key="in the log", value=1)
    daemon.stop(signal.SIGKILL)
    wreck_page(home / "cairn.db", page)
    daemon.start_probed(
        {
            "READ_AFTER_CRASH_BYTES": 0,
            "FIRST_BACKUP_SECONDS": 0,
        }
    )
    wait_until(lambda: "is damaged" in daemon.places.log.read_text())
    assert len(list((home / "backups").iterdir())) == copies
    assert "cairn db check" in cli("status").stdout
    assert "cairn db salvage" in cli("doctor", status=1).stdout


def backups_after_a_start(daemon, backup_ages, changed_days_ago, **settings):
    """The daily backups' contents, oldest first, once the daemon has had its chance."""
    database = create(daemon.places.database, **settings)
    query(database, "UPDATE schema_version SET applied_at = '2020-01-01T00:00:00Z'")
    with closing(open_writer(database)) as db:
        prepare_index(db)  # Or the start itself would be a change.
    daemon.places.backups.mkdir()
    ages = {database: changed_days_ago}
    for number, age in enumerate(backup_ages):
        ages[create(daemon.places.backups / f"cairn-daily-2020010{number}Z.db", age=age)] = age
    for path, age in ages.items():
        os.utime(path, (time.time() - age * DAY,) * 2)
    daemon.start()
    # The chore began first, and has less to do than these.
    for _ in range(3):
        daemon.client().call("db.check")
    return lambda: [settings_in(path) for path in sorted(daemon.places.backups.glob("*daily*.db"))]


def test_a_daily_backup_follows_a_change_and_a_few_are_kept(stopped_daemon):
    backups = backups_after_a_start(stopped_daemon, [4, 3, 2], 1, k="1")
    wait_until(stopped_daemon.places.log.exists)
    wait_until(lambda: "backed up to" in stopped_daemon.places.log.read_text())
    assert backups() == [{"age": "3"}, {"age": "2"}, {"k": "1"}]


@pytest.mark.parametrize(
    ("ages", "changed", "settings"),
    [([2], 3, {}), ([0.5], 0, {}), ([2], 1, {"backups.automatic": "false"}), ([0.5, -99], 0, {})],
    ids=["unchanged", "recent", "turned off", "one from the future"],
)
def test_no_daily_backup_is_made_without_need(stopped_daemon, ages, changed, settings):
    backups = backups_after_a_start(stopped_daemon, ages, changed, **settings)
    stopped_daemon.stop()
    assert backups() == [{"age": str(age)} for age in ages]


@pytest.mark.parametrize("ending", ["drafted", ".db"], ids=["as a draft", "as it appears"])
@pytest.mark.parametrize("name", ["", "copy.db"], ids=["to a folder", "to a file"])
def test_a_killed_backup_leaves_no_draft_and_its_retry_makes_one_file(
    stopped_daemon, tmp_path, ending, name
):
    params = {"path": str(tmp_path / name), "idempotency_key": "k"}
    stopped_daemon.start(fated("kill", ending))
    stopped_daemon.wire().send(request("db.backup", **params))
    assert stopped_daemon.process.wait(30) == -signal.SIGKILL
    assert any(tmp_path.glob(".cairn-draft-*"))
    stopped_daemon.start()
    assert not any(tmp_path.glob(".*")) and not any(stopped_daemon.places.backups.iterdir())
    made = stopped_daemon.client().db.backup(**params)
    (backup,) = tmp_path.iterdir()
    assert made == {"path": str(backup), "bytes": backup.stat().st_size}


def test_the_draft_of_a_killed_restore_goes_at_the_next_start(stopped_daemon, home):
    (home / ".cairn-draft-left").write_text("history")
    stopped_daemon.start()
    assert not any(home.glob(".cairn-draft-*"))
