"""A search sees the last save, with no sleep and no sync."""

import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from support.project import Project


def found(memory, word):
    packet = memory.search(query=word, limit=1000)
    assert packet["index"]["complete"]
    return sorted(packet["record_ids"])


def test_writes_of_the_same_size_within_one_clock_tick(project, memory):
    for number in range(100, 200):
        project.record("a.md", f"word{number}x")
        assert found(memory, f"word{number}x")[:1] == ["a"]
        assert memory.get(id="a")["body"] == f"word{number}x"


def test_an_edit_that_keeps_size_and_modification_time(project, memory):
    file = project.record("a.md", "apples")
    before = file.stat()
    memory.sync()
    file.write_text("grapes")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found(memory, "grapes") == ["a"]


def test_a_save_by_rename_a_swap_and_a_delete(project, memory):
    one, two = project.record("one.md", "apples"), project.record("two.md", "pears")
    assert found(memory, "apples") == ["one"]
    project.record(".one.md.tmp", "plums").replace(one)
    assert (found(memory, "plums"), found(memory, "apples")) == (["one"], [])
    spare = one.rename(project.records / "spare")
    two.rename(one)
    spare.rename(two)
    assert (found(memory, "plums"), found(memory, "pears")) == (["two"], ["one"])
    two.unlink()
    assert found(memory, "plums") == []


def test_moved_folders_are_watched_in_their_new_place(project, memory):
    project.record("a/deep/note.md", "apples")
    assert found(memory, "apples") == ["a/deep/note"]
    (project.records / "a").rename(project.records / "b")
    assert found(memory, "apples") == ["b/deep/note"]
    project.record("b/deep/note.md", "pears")
    assert found(memory, "pears") == ["b/deep/note"]
    (project.records / "b").rename(project.path / "outside")
    assert found(memory, "pears") == []


def test_git_checkout_through_a_branch_without_records(project, memory):
    project.commit()
    project.git("branch", "bare")
    project.record("a.md", "apples")
    project.commit()
    for _ in range(5):
        assert found(memory, "apples") == ["a"]
        project.git("checkout", "bare")
        packet = memory.search(query="apples")
        assert (packet["record_ids"], packet["index"]["records_folder"]) == ([], False)
        assert packet["failures"][0]["reason"] == "the records folder is missing"
        project.git("checkout", "main")
    project.record("a.md", "pears")
    assert found(memory, "pears") == ["a"]


@pytest.mark.parametrize("linked", [".agent-memory", ".agent-memory/records"])
def test_a_folder_linked_out_of_the_checkout_is_not_called_missing(
    project, memory, run, tmp_path, linked
):
    project.record("a.md", "apples")
    (project.path / linked).rename(tmp_path / "outside")
    (project.path / linked).symlink_to(tmp_path / "outside")
    packet = memory.search(query="apples")
    [failure] = packet["failures"]
    assert failure["reason"] == "it is a link that leads out of the checkout"
    said = [*packet["limitations"], run("sync").stderr, run("check", status=1).stderr]
    assert "cairn init" not in "".join(said)


def test_the_whole_checkout_replaced_from_above(cairn, tmp_path):
    first = Project.create(tmp_path / "parent" / "project")
    first.record("a.md", "apples")
    assert cairn.memory.search(root=first.root, query="apples")["record_ids"] == ["a"]
    (tmp_path / "parent").rename(tmp_path / "aside")
    Project.create(first.path).record("b.md", "apples")
    assert cairn.memory.search(root=first.root, query="apples")["record_ids"] == ["b"]


def test_a_linked_record_follows_its_target(project, memory):
    soft, hard = project.write("docs/soft.md", "apples"), project.write("docs/hard.md", "apples")
    project.records.mkdir(parents=True)
    (project.records / "soft.md").symlink_to(soft)
    (project.records / "hard.md").hardlink_to(hard)
    assert found(memory, "apples") == ["hard", "soft"]
    soft.write_text("grapes")
    assert found(memory, "grapes") == ["soft"]
    hard.write_text("grapes")
    assert found(memory, "grapes") == ["hard", "soft"]


def test_a_burst_that_overflows_the_kernels_queue(project, memory, shared_daemon):
    limit = Path("/proc/sys/fs/inotify/max_queued_events")
    noise = [project.record(f".noise{number}", "") for number in range(2)]
    memory.sync()
    shared_daemon.process.send_signal(signal.SIGSTOP)
    try:
        for number in range(int(limit.read_text()) + 100 if limit.exists() else 100):
            os.utime(noise[number % 2])
        project.record("last.md", "apples")
    finally:
        shared_daemon.process.send_signal(signal.SIGCONT)
    assert found(memory, "apples") == ["last"]


def test_no_delete_is_lost_while_others_keep_searching(project, memory, shared_daemon):
    files = [project.record(f"{number}.md", "apples") for number in range(60)]
    finished, other = threading.Event(), shared_daemon.client()

    def keep_searching():
        while not finished.is_set():
            other.memory.search(root=project.root, query="pears")

    searcher = threading.Thread(target=keep_searching)
    searcher.start()
    try:
        while files:
            files.pop().unlink()
            assert len(found(memory, "apples")) == len(files)
    finally:
        finished.set()
        searcher.join()


def test_edits_while_the_daemon_was_down_and_nothing_else_is_read_again(daemon, client, project):
    for name in ("kept", "edited", "deleted"):
        project.record(f"{name}.md", "apples")
    kept = client.memory.get(root=project.root, id="kept")["indexed_at"]
    daemon.stop(signal.SIGKILL)
    project.record("edited.md", "grapes")
    project.record("added.md", "grapes")
    (project.records / "deleted.md").unlink()
    daemon.start()
    assert client.daemon.status()["roots"] == [project.root]
    assert client.memory.search(root=project.root, query="apples")["record_ids"] == ["kept"]
    assert len(client.memory.search(root=project.root, query="grapes")["record_ids"]) == 2
    assert client.memory.get(root=project.root, id="kept")["indexed_at"] == kept


def test_a_search_during_a_first_index_answers_with_what_it_has(project, memory, shared_daemon):
    for number in range(1500):
        project.record(f"{number}.md", f"apples {number}")
    early = memory.search(query="apples", wait_ms=0)
    assert not early["index"]["complete"]
    assert "incomplete" in early["freshness"]
    assert "indexing is still under way" in early["omissions"][-1]
    assert memory.sync()["records"] == 1500
    assert memory.search(query="apples", wait_ms=0)["index"]["records"] == 1500
    shutil.rmtree(project.records)
    assert found(memory, "apples") == []
