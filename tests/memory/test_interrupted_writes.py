"""A record is written exactly once, and a write's files stay consistent, whatever cuts it short."""

import resource
import signal
import sys

import pytest

from cairn_client.errors import Conflict, StorageFailed
from support.daemon import request
from support.fated_daemon import fated
from support.records import record

WRITES = {
    "create": ("memory.create", {"title": "New"}),
    "update": ("memory.update", {"id": "a", "add_claims": ["Once."]}),
    "delete": ("memory.delete", {"id": "a"}),
    "supersede": ("memory.supersede", {"id": "a", "title": "New"}),
    "link": ("memory.supersede", {"id": "a", "by": "b"}),
}


@pytest.fixture(autouse=True)
def two_records(project):
    for name in "ab":
        project.record(f"{name}.md", record(name))


def files(project):
    return {file.name: file.read_text() for file in project.records.iterdir()}


def keyed(project, write):
    method, params = WRITES[write]
    return method, params | {"root": project.root, "idempotency_key": write}


def kill_during(daemon, project, write, ending=".md"):
    method, params = keyed(project, write)
    daemon.start(fated("kill", ending))
    daemon.wire().send(request(method, **params))
    assert daemon.process.wait(30) == -signal.SIGKILL


def assert_done_once(project, write):
    now = files(project)
    new = [name for name in now if name not in ("a.md", "b.md")]
    assert len(new) == (write in ("create", "supersede")), new
    assert ("a.md" in now) == (write != "delete")
    assert now.get("a.md", "").count("Once.") == (write == "update")
    is_supersession = write in ("supersede", "link")
    assert ("status: superseded" in now.get("a.md", "")) == is_supersession
    assert "".join(now.values()).count("predicate: supersedes") == is_supersession


@pytest.mark.parametrize("write", WRITES)
def test_a_write_killed_as_its_first_file_changes_is_whole_and_not_repeated(
    stopped_daemon, project, write
):
    kill_during(stopped_daemon, project, write)
    stopped_daemon.start()
    assert_done_once(project, write)
    whole = files(project)
    assert stopped_daemon.client().call(*keyed(project, write))["id"]
    assert files(project) == whole
    method, params = keyed(project, write)
    with pytest.raises(Conflict, match="another request"):
        stopped_daemon.client().call(method, params | {"root": f"{project.root}/."})


def test_a_write_killed_before_any_file_changed_leaves_nothing(stopped_daemon, project):
    before = files(project)
    kill_during(stopped_daemon, project, "supersede", "drafted")
    assert files(project).items() > before.items()
    stopped_daemon.start()
    stopped_daemon.client().call(*keyed(project, "supersede"))
    assert_done_once(project, "supersede")


def test_an_edit_between_the_kill_and_the_retry_is_kept(stopped_daemon, project):
    kill_during(stopped_daemon, project, "update")
    edited = files(project)["a.md"] + "Mine.\n"
    project.record("a.md", edited)
    stopped_daemon.start()
    stopped_daemon.client().call(*keyed(project, "update"))
    assert files(project) == {"a.md": edited, "b.md": record("b")}


def test_half_a_supersession_is_undone_if_the_other_file_was_edited(stopped_daemon, project):
    kill_during(stopped_daemon, project, "link")
    project.record("a.md", edited := record("a") + "Mine.\n")
    stopped_daemon.start()
    assert files(project) == {"a.md": edited, "b.md": record("b")}
    stopped_daemon.client().call(*keyed(project, "link"))
    assert_done_once(project, "link")
    assert files(project)["a.md"].endswith("Mine.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize("ending", ["drafted", ".md"], ids=["before", "midway"])
def test_a_full_disk_that_says_nothing_was_stored_has_changed_no_file(
    stopped_daemon, project, ending
):
    stopped_daemon.start(fated("fill", ending))
    client, before = stopped_daemon.client(), files(project)

    def free_space():
        unlimited = (resource.RLIM_INFINITY,) * 2
        resource.prlimit(stopped_daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)

    for write in WRITES:
        with pytest.raises(StorageFailed):
            client.call(*keyed(project, write))
        assert files(project) == before, write
        free_space()
    stopped_daemon.restart()
    stopped_daemon.client().call(*keyed(project, "supersede"))
    assert_done_once(project, "supersede")
