import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.daemon import DaemonProcess
from support.project import Project

pytest_plugins = ["support.skips"]

# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Each of these would lead a program past HOME, to the user's own files.
OTHER_HOMES = [
    *(f"XDG_{kind}_HOME" for kind in ("CONFIG", "DATA", "STATE", "CACHE")),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "ZDOTDIR"),
]


@contextmanager
def temporary_user():
    with (
        tempfile.TemporaryDirectory(prefix="user-", dir="/tmp", ignore_cleanup_errors=True) as name,
        pytest.MonkeyPatch.context() as patch,
    ):
        folder = Path(name).resolve()
        patch.setenv("HOME", str(folder))
        patch.setenv("CAIRN_HOME", str(folder / "cairn"))
        # In CI, Cairn would leave out what is personal.
        for variable in (*OTHER_HOMES, "CI"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(scope="module", autouse=True)
def user_of_module():
    """What a file's tests share, such as a daemon, starts with an empty HOME and CAIRN_HOME."""
    with temporary_user():
        yield


@pytest.fixture(autouse=True)
def user_of_test():
    """So does each test."""
    with temporary_user():
        yield


@pytest.fixture
def home(monkeypatch):
    """A temporary CAIRN_HOME, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="cairn-", dir="/tmp")).resolve()
    monkeypatch.setenv("CAIRN_HOME", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def stopped_daemon(home):
    """Not started yet. Whatever daemon runs on `home` when the test ends is stopped."""
    process = DaemonProcess(home)
    yield process
    process.close()


@pytest.fixture
def daemon(stopped_daemon):
    stopped_daemon.start()
    return stopped_daemon


@pytest.fixture
def client(daemon):
    return daemon.client()


@pytest.fixture
def cli(stopped_daemon):
    """Runs `cairn`, which starts the daemon on demand."""
    return stopped_daemon.cli


@pytest.fixture(scope="module")
def shared_daemon():
    """One daemon for a file whose tests keep to their own rows or checkouts."""
    home = Path(tempfile.mkdtemp(prefix="cairn-", dir="/tmp")).resolve()
    process = DaemonProcess(home)
    try:
        process.start()
        yield process
    finally:
        process.close()
        shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def cairn(shared_daemon):
    with shared_daemon.client() as client:
        yield client


@pytest.fixture
def project(tmp_path):
    """An empty git repository."""
    return Project.create(tmp_path / "project")


@pytest.fixture
def probed(stopped_daemon):
    """A daemon with the `probe.*` methods of support/probed_daemon.py."""
    stopped_daemon.start_probed()
    return stopped_daemon
