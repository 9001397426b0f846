"""No test can reach the files of the user who runs it."""

import os
import pwd
from pathlib import Path

import psutil


def test_a_test_and_a_shared_daemon_each_have_a_temporary_home(shared_daemon):
    daemons_home = Path(psutil.Process(shared_daemon.process.pid).environ()["HOME"])
    real_home = Path(pwd.getpwuid(os.getuid()).pw_dir)
    assert len({Path.home(), daemons_home, real_home}) == 3
    assert list(Path.home().iterdir()) == []
    assert Path(os.environ["CAIRN_HOME"]).parent == Path.home()
