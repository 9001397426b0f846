"""The daemon on other builds of Python, and on other file systems."""

import json
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

REFUSING_CHMOD = """
import errno, os
def refuse(*_, **__):
    raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
os.chmod = os.fchmod = refuse
"""
KEYWORDS_ONLY = """
import sqlite3
connect = sqlite3.connect
sqlite3.connect = lambda database, **options: connect(database, **options)
"""


def start_after(daemon, change):
    daemon.start([sys.executable, "-c", f"{change}\nfrom cairnd.main import main\nexit(main())"])


def test_it_serves_where_chmod_is_refused(stopped_daemon, project):
    start_after(stopped_daemon, REFUSING_CHMOD)
    assert stopped_daemon.client().memory.create(root=project.root, title="A")["title"] == "A"
    stopped_daemon.places.socket.chmod(0o755)  # As such a mount shows it.
    assert json.loads(stopped_daemon.cli("doctor", "--json").stdout)["ok"]


def test_it_opens_the_database_as_python_3_15_demands(stopped_daemon):
    start_after(stopped_daemon, KEYWORDS_ONLY)
    assert stopped_daemon.client().db.check()["ok"]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS queues 128 at most")
def test_the_listen_queue_does_not_depend_on_the_build_of_python(stopped_daemon):
    start_after(stopped_daemon, "import socket; socket.SOMAXCONN = 128")
    stopped_daemon.process.send_signal(signal.SIGSTOP)
    with ExitStack() as stack:
        for _ in range(min(300, int(Path("/proc/sys/net/core/somaxconn").read_text()) - 1)):
            waiting = stack.enter_context(socket.socket(socket.AF_UNIX))
            waiting.setblocking(False)
            assert waiting.connect_ex(str(stopped_daemon.places.socket)) == 0
