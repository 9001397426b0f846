"""The watching service, with inotify, with watchfiles on each folder, and with one on the tree."""

import shutil
import sys
from contextlib import asynccontextmanager

import anyio
import pytest

from cairnd.memory.watched_files import WatchedFiles
from cairnd.watching import service
from cairnd.watching.inotify import UNHEARD
from cairnd.watching.service import Watcher


@pytest.fixture(params=["inotify", "folders", "trees"])
def way(request, monkeypatch):
    monkeypatch.setenv("CAIRN_TEST_NO_INOTIFY", "" if request.param == "inotify" else "1")
    monkeypatch.setattr(service, "WATCHES_TREES", request.param == "trees")
    monkeypatch.setattr(service, "STEP_MILLISECONDS", 10)
    monkeypatch.setattr(service, "DEBOUNCE_MILLISECONDS", 50)
    monkeypatch.setattr(service, "QUIET_MILLISECONDS", 50)
    return request.param


@asynccontextmanager
async def running():
    with anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            watcher = Watcher()
            tasks.start_soon(watcher.run)
            yield watcher
            tasks.cancel_scope.cancel()


def test_a_tree_is_followed_through_new_and_replaced_folders(way, tmp_path):
    async def hear(changes, file):
        """Like a subscriber, it looks wherever it is told to. Only events make it look."""
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        while await changes.wait():
            taken = changes.take()
            if str(file) in changes.walk([""] if taken is None else taken):
                return

    async def main():
        async with running() as watcher:
            changes = watcher.subscribe(str(tmp_path))
            assert changes.take() is None and changes.walk([""]) == []
            for name in ("a", "new/deep/b", "new/deep/c"):
                await hear(changes, tmp_path / name)
            shutil.rmtree(tmp_path / "new")
            for name in ("new/d", "new/e", "new/f"):
                await hear(changes, tmp_path / name)
            assert list(changes.folders) == ["", "new"]
            changes.close()
            assert not await changes.wait()

    anyio.run(main)


@pytest.mark.skipif(sys.platform != "linux", reason="inotify needs Linux")
def test_a_shared_watch_outlives_one_subscriber_and_a_refused_one_is_owned_up_to(
    tmp_path, monkeypatch
):
    monkeypatch.delenv("CAIRN_TEST_NO_INOTIFY", raising=False)
    (tmp_path / "inner").mkdir()
    watcher = Watcher()
    outer, inner = watcher.subscribe(str(tmp_path)), watcher.subscribe(str(tmp_path / "inner"))
    for each in (outer, inner):
        each.take()
        each.walk([""])
    inner.close()
    (tmp_path / "inner/a").touch()
    outer.watch("absent")
    assert outer.take() == {"inner/a"} and outer.is_exact
    with monkeypatch.context() as at_the_limit:
        at_the_limit.setattr(watcher.inotify, "add", lambda folder: UNHEARD)
        outer.watch("inner")
    assert not outer.is_exact
    outer.watch("inner")
    assert outer.is_exact


def test_watched_files_are_known_to_have_changed_at_once(way, project):
    async def main():
        files = WatchedFiles(Watcher(), project.root)
        await files.add(["lib/a.py", "lib/b.py", "later/c.py", "link/d.py", "no\0name"])
        await anyio.sleep(0.06)  # A file that is newer than this always counts as changed.
        await files.changed()
        assert await files.changed() == set()
        project.write("lib/a.py", "2")
        project.write("lib/other.py", "2")
        assert await files.changed() == {"lib/a.py"}
        project.write("later/c.py", "2")
        assert "later/c.py" in await files.changed()
        (project.path / "link").symlink_to("real")
        assert "link/d.py" in await files.changed()
        (project.path / "lib").rename(project.path / "moved")
        assert "lib/b.py" in await files.changed()
        files.close()

    for path in ("lib/a.py", "lib/b.py", "real/d.py"):
        project.write(path, "1")
    anyio.run(main)
