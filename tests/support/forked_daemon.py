"""The real daemon, forked from a process that has its imports, for tests that start it often."""

import os
import signal
import subprocess
import sys
from importlib import import_module

from cairn_common.connection import Connection
from cairnd.main import main
from cairnd.storage.connection import Transaction
from support.waiting import wait_until


class ForkedDaemon:
    def __init__(self, daemon):
        self.places, self._pid = daemon.places, None
        self._parent = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=os.path.dirname(os.path.dirname(__file__)),
            env=daemon.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def launch(self, fatal_table=""):
        """If a table is named, the daemon is killed as it inserts a row there."""
        print(fatal_table, file=self._parent.stdin, flush=True)
        self._pid = int(self._parent.stdout.readline())

    def start(self):
        self.launch()
        wait_until(lambda: Connection.attempt(self.places)).close()

    def stop(self, signal_number):
        os.kill(self._pid, signal_number)
        return self.wait()

    def wait(self):
        status, self._pid = int(self._parent.stdout.readline()), None
        return status

    def close(self):
        if self._pid:
            self.stop(signal.SIGKILL)
        self._parent.communicate()


def _die_at_insert(fatal_table):
    insert = Transaction.insert

    def insert_or_die(tx, table, /, **values):
        if table == fatal_table:
            os.kill(os.getpid(), signal.SIGKILL)
        return insert(tx, table, **values)

    Transaction.insert = insert_or_die


if __name__ == "__main__":
    import_module("cairnd.app")
    for line in sys.stdin:
        if not (pid := os.fork()):
            _die_at_insert(line.strip())
            os._exit(main())
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
