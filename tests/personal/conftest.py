import shutil
import uuid
from functools import partial

import pytest

from support.project import Project


class Conversation:
    """An agent's hooks and its `remember`, as the daemon gets them."""

    def __init__(self, cairn, root, agent="claude"):
        self.cairn, self.root, self.agent, self.id = cairn, root, agent, str(uuid.uuid4())

    def hook(self, moment, **fields):
        event = {"agent": self.agent, "conversation": self.id, "cwd": self.root, "wait_ms": 20_000}
        return self.cairn.hooks.handle(moment=moment, **event | fields)

    def told(self, moment, **fields):
        return self.hook(moment, **fields)["context"] or ""

    def start(self, **fields):
        self.cairn.memory.sync(root=self.root)  # So that no test depends on the clock.
        return self.told("start", **fields)

    def read(self, path):
        call = {"tool": "Read", "input": {"file_path": f"{self.root}/{path}"}}
        return self.told("after_tool", call_id=str(uuid.uuid4()), **call)

    def keep(self, title, **more):
        return self.cairn.memory.create(
            root=self.root, title=title, always=True, by_agent=True, **more
        )


@pytest.fixture(autouse=True)
def own_memory(shared_daemon):
    """The folder of all the user's own records. Each test starts without it."""
    folder = shared_daemon.places.home / "memory"
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def project(project, cairn):
    project.write("net/retry.py", "def delay(attempt):\n    return 2**attempt\n")
    project.record("logo.md", "# Logo\n\nIt is blue.\n")
    project.commit()
    yield project
    for watched in cairn.memory.roots()["items"]:
        cairn.memory.unwatch(root=watched["root"])


@pytest.fixture
def worktree(project, tmp_path):
    def add(name="side"):
        project.git("worktree", "add", "-b", name, tmp_path / name)
        return Project(tmp_path / name)

    return add


@pytest.fixture
def run(shared_daemon, project):
    """Runs `cairn` in the project."""
    return partial(shared_daemon.cli, cwd=project.path)


@pytest.fixture
def remember(cairn, project):
    return lambda title, **more: cairn.memory.create(**{"root": project.root} | more, title=title)


@pytest.fixture
def talk(cairn, project):
    """Begins a conversation."""
    return lambda root=project.root, agent="claude": Conversation(cairn, str(root), agent)
