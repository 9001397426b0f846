import pytest

RETRY = """\
LIMIT = 30


def delay(attempt):
    return min(2**attempt, LIMIT)


def jitter(seconds):
    return seconds * 0.1
"""


@pytest.fixture
def remember(cairn, project):
    def create(title, *claims, source="net/retry.py::delay", **more):
        sources = [source] if source else None
        return cairn.memory.create(
            root=project.root, title=title, claims=list(claims), sources=sources, **more
        )["id"]

    project.write("net/retry.py", RETRY)
    project.commit()
    return create


@pytest.fixture
def backoff(remember):
    """The id of a record that cites the function `delay` in net/retry.py."""
    return remember("Retries back off", "The retry delay doubles on each attempt, up to 30 s.")
