from functools import partial

import pytest

from cairnd.memory.answers.models import Packet


class MemoryAt:
    """The `memory.*` methods with `root` filled in."""

    def __init__(self, client, root):
        self._methods, self._root = client.memory, root

    def __getattr__(self, name):
        return partial(self._call, getattr(self._methods, name))

    def _call(self, method, /, **params):
        result = method(**{"root": self._root} | params)
        if "candidate_records" in result:  # The daemon writes packets without their model.
            assert result == Packet.model_validate(result).model_dump(mode="json")
        return result


@pytest.fixture
def memory(cairn, project):
    yield MemoryAt(cairn, project.root)
    cairn.memory.unwatch(root=project.root)


@pytest.fixture
def run(shared_daemon, project):
    """Runs `cairn` in the project."""
    return partial(shared_daemon.cli, cwd=project.path)
