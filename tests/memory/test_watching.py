"""Checkouts are watched from first use until they are gone, and the index is only a cache."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from cairn_client.errors import NotFound
from support.database import query
from support.project import Project
from support.waiting import wait_until


def test_a_subscriber_hears_of_a_save_that_nobody_asked_about(cairn, project, memory):
    project.record("old.md", "apples")
    memory.sync()
    cairn.call("subscribe", {"topics": [f"memory:{project.records}/"]})
    project.record(".new", "pears").rename(project.records / "new.md")
    news = cairn.next_event(timeout=30)["data"]
    assert news == {"root": project.root, "added": ["records/new.md"], "changed": [], "removed": []}


def test_a_subscriber_hears_of_a_save_though_another_checkout_emptied_the_queue(
    cairn, project, memory, tmp_path
):
    other = Project.create(tmp_path / "other")
    for each in (project, other):
        each.record("old.md", "apples")
        memory.sync(root=each.root)
    cairn.call("subscribe", {"topics": [f"memory:{project.root}"]})
    project.record("new.md", "pears")
    memory.search(root=other.root, query="pears")
    assert cairn.next_event(timeout=30)["data"]["added"] == ["records/new.md"]
    memory.unwatch(root=other.root)


def test_edits_are_counted_only_in_cited_files(project, memory):
    def rises_after(change):
        def settled():
            count = memory.edits()["count"]
            return [count] if memory.edits()["count"] == count else None

        [before] = wait_until(settled)
        change()
        return memory.edits()["count"] > before

    project.write("old.py", "size = 1\n")
    memory.create(title="It is small", sources=["old.py"])
    assert not rises_after(lambda: project.write("other.py", "size = 2\n"))
    assert rises_after(lambda: project.write("old.py", "size = 2\n"))
    project.write("new/late.py", "size = 1\n")
    memory.create(title="It came late", sources=["new/late.py"])
    assert rises_after(lambda: shutil.rmtree(project.path / "new"))
    assert rises_after(lambda: project.write("new/late.py", "size = 3\n"))


def test_sync_counts_what_changed(project, memory, run):
    def counts(**params):
        synced = memory.sync(**params)
        return [synced[key] for key in ("records", "added", "changed", "removed")]

    files = [project.record(f"{name}.md", "apples") for name in "abc"]
    assert counts() == [3, 3, 0, 0]
    files[0].touch()
    assert counts() == [3, 0, 0, 0]
    project.record(".b", "pears").replace(files[1])
    files[2].unlink()
    assert counts() == [2, 0, 1, 1]
    assert counts(rebuild=True) == [2, 2, 0, 0]
    assert run("sync").stdout == "2 records: 0 added, 0 changed, 0 removed\n"


def test_indexing_writes_nothing_in_the_checkout(project, memory):
    project.record("broken.md", b"---\nid: [\n---\ncaf\xe9")
    project.write(".agent-memory/local/index.db", "the scripts' own cache")
    project.commit()

    def state():
        return {file: file.lstat().st_ctime_ns for file in project.path.rglob("*")}

    before = state()
    assert memory.sync(rebuild=True)["records"] == 1
    assert memory.check()["problems"]
    assert state() == before


def test_a_place_outside_any_checkout_is_told_to_init(cairn, shared_daemon, tmp_path):
    with pytest.raises(NotFound, match="cairn init"):
        cairn.memory.search(root=str(tmp_path), query="x")
    assert "Created .agent-memory/records/" in shared_daemon.cli("init", cwd=tmp_path).stdout
    assert cairn.memory.search(root=str(tmp_path / "deep" / "er"), query="x")["failures"] == []


def test_init_in_a_subfolder_sets_up_the_repositorys_top(project, memory, run):
    run("init", cwd=project.write("src/a.py", "").parent)
    assert project.records.is_dir()
    assert memory.init()["created"] is False


def test_unwatching_deletes_the_index_and_not_the_files(daemon, client, project):
    file = project.record("a.md", "apples")
    client.memory.sync(root=project.root)
    assert [root["records"] for root in client.memory.roots()["items"]] == [1]
    assert client.memory.unwatch(root=project.root)["unwatched"]
    assert not client.memory.unwatch(root=project.root)["unwatched"]
    assert client.memory.roots()["items"] == []
    daemon.stop()
    assert query(daemon.places.database, "SELECT * FROM memory_contents") == []
    assert file.read_text() == "apples"


def test_vanished_and_unused_checkouts_are_forgotten(daemon, client, tmp_path):
    kept, gone, unused = (Project.create(tmp_path / name) for name in ("kept", "gone", "unused"))
    for project in (kept, gone, unused):
        client.memory.sync(root=project.root)
    daemon.stop()
    shutil.rmtree(gone.path)
    aged = "UPDATE checkouts SET last_used_at = datetime('now', '-31 days') WHERE root = ?"
    query(daemon.places.database, aged, [unused.root])
    daemon.start()
    wait_until(lambda: client.daemon.status()["roots"] == [kept.root])


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE memory_version SET version = 'another'",
        "DROP TABLE memory_relations",
        "DROP TABLE memory_terms_1",
    ],
)
def test_an_incompatible_index_rebuilds_itself_and_spares_history(daemon, client, project, damage):
    project.record("a.md", "apples")
    before = client.memory.get(root=project.root, id="a")["indexed_at"]
    client.settings.set(key="theme", value="dark")
    daemon.stop()
    query(daemon.places.database, damage)
    daemon.start()
    [found] = client.memory.search(root=project.root, query="apples")["candidate_records"]
    assert found["indexed_at"] > before
    assert client.settings.get(key="theme")["value"] == "dark"


def fill(project):
    for number in range(600):
        project.record(f"{number}.md", f"apples {number} " + "and so on. " * 200)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_in_mid_index_leaves_no_worker_and_the_index_resumes(
    daemon, client, project, signal_number
):
    fill(project)
    client.memory.search(root=project.root, query="apples", wait_ms=0)
    workers = wait_until(psutil.Process(daemon.process.pid).children)
    daemon.stop(signal_number)
    wait_until(lambda: all(map(has_ended, workers)))
    daemon.start()
    assert client.memory.sync(root=project.root)["records"] == 600
    assert psutil.Process(daemon.process.pid).children() == []


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_worker_loses_no_record(daemon, client, project):
    fill(project)
    client.memory.search(root=project.root, query="apples", wait_ms=0)
    wait_until(psutil.Process(daemon.process.pid).children)[0].kill()
    wait_until(lambda: client.memory.roots()["items"][0]["complete"])
    assert client.memory.roots()["items"][0]["records"] == 600


def test_without_a_journal_every_search_sweeps(stopped_daemon, project, monkeypatch):
    """As on macOS, or once the user's inotify instances are used up."""
    monkeypatch.setenv("CAIRN_TEST_NO_INOTIFY", "1")
    stopped_daemon.start()
    client = stopped_daemon.client()
    for number in range(100, 130):
        project.record(f"folder{number % 3}/a.md", f"word{number}x")
        packet = client.memory.search(root=project.root, query=f'"word{number}x"')
        assert packet["record_ids"] == [f"folder{number % 3}/a"]
        assert packet["index"]["method"] == "sweep"
    client.call("subscribe", {"topics": [f"memory:{project.root}"]})
    project.record("unasked.md", "pears")
    while "records/unasked.md" not in client.next_event(timeout=30)["data"]["added"]:
        pass


def test_without_inotify_a_note_in_a_new_place_is_found_unasked(
    stopped_daemon, project, monkeypatch
):
    monkeypatch.setenv("CAIRN_TEST_NO_INOTIFY", "1")
    project.write(".agent-memory/cairn.toml", 'include = ["**/AGENTS.md"]')
    project.write("lib/deep/a.py", "")
    stopped_daemon.start()
    client = stopped_daemon.client()
    client.call("subscribe", {"topics": [f"memory:{project.root}"]})
    # Several, because the sweeps that begin a watch may find the first ones.
    for note in ("AGENTS.md", "lib/AGENTS.md", "lib/deep/AGENTS.md"):
        project.write(note, "pears")
        assert client.next_event(timeout=30)["data"]["added"] == [f"../{note}"]


@pytest.mark.skipif(sys.platform != "linux", reason="inotify needs Linux")
def test_records_cited_code_and_transcripts_share_one_queue(
    stopped_daemon, project, tmp_path, monkeypatch
):
    monkeypatch.delenv("CAIRN_TEST_NO_INOTIFY", raising=False)
    project.write("a.py", "WAIT = 1\n")
    (tmp_path / "sessions").mkdir()
    stopped_daemon.start()
    client = stopped_daemon.client()
    client.imports.follow(path=str(tmp_path / "sessions"))
    stopped_daemon.cli("remember", "It waits", "--source", "a.py", cwd=project.root)
    client.hooks.brief(root=project.root)
    descriptors = Path(f"/proc/{stopped_daemon.process.pid}/fd").iterdir()
    assert [os.path.realpath(each).endswith(":inotify") for each in descriptors].count(True) == 1


def test_rebuilds_that_overlap_leave_a_whole_index(shared_daemon, project, memory):
    project.record("a.md", "apples")
    memory.sync()

    def rebuild(client):
        return client.memory.sync(root=project.root, rebuild=True)

    with shared_daemon.client() as one, shared_daemon.client() as two, ThreadPoolExecutor() as pool:
        for _ in range(20):
            assert [synced["records"] for synced in pool.map(rebuild, [one, two])] == [1, 1]
            assert memory.search(query="apples")["record_ids"] == ["a"]


@pytest.mark.skipif(sys.platform != "linux", reason="paths this long need Linux")
def test_very_long_paths_do_not_jam_a_workers_pipes(project, memory):
    folder = "/".join(["f" * 250] * 14)
    for number in range(700):
        project.record(f"{folder}/{number}.md", "apples " * 100)
    assert memory.sync()["records"] == 700
