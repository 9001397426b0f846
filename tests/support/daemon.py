import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from cairn_client import Client, DaemonUnavailable
from cairn_common.connection import Connection
from cairn_common.places import locate
from support.waiting import wait_until

SCRIPTS = Path(sys.executable).parent
PROBED_DAEMON = Path(__file__).with_name("probed_daemon.py")


def request(method, request_id=1, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


class Wire:
    """A raw connection with one JSON text per line."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(path))
        self.stream = self.socket.makefile("rb")

    def send(self, message):
        data = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.socket.sendall(data + b"\n")

    def receive(self):
        return json.loads(self.stream.readline())

    def ask(self, message):
        self.send(message)
        return self.receive()

    def send_together(self, messages):
        self.send("\n".join(map(json.dumps, messages)).encode())

    def close(self):
        self.stream.close()
        self.socket.close()


class DaemonProcess:
    def __init__(self, home):
        self.places = locate(home)
        self.process = None
        self._opened = []

    @property
    def environment(self):
        return os.environ | {"CAIRN_HOME": str(self.places.home)}

    def start(self, command=(SCRIPTS / "cairnd",), **options):
        self.process = subprocess.Popen(command, env=self.environment, **options)

        def listening():
            assert self.process.poll() is None, "the daemon exited"
            return Connection.attempt(self.places)

        wait_until(listening).close()

    def start_probed(self, constants=None, **options):
        """Start with the `probe.*` methods, and some of `cairnd.limits` changed."""
        self.start([sys.executable, PROBED_DAEMON, json.dumps(constants or {})], **options)

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait(30)

    def restart(self, signal_number=signal.SIGTERM):
        self.stop(signal_number)
        self.start()

    def client(self, **options):
        self._opened.append(Client(self.places.home, **{"start": False} | options))
        return self._opened[-1]

    def wire(self):
        self._opened.append(Wire(self.places.socket))
        return self._opened[-1]

    def cli(self, *arguments, status=0, timeout=120, **options):
        """Run `cairn`, and check its exit status unless `status` is None."""
        options.setdefault("env", self.environment)
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [SCRIPTS / "cairn", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status")
        if not status.exists():
            return psutil.Process(self.process.pid).memory_info().rss >> 20
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) >> 10

    def close(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()
        if self.places.is_locked():  # A client started one.
            with suppress(DaemonUnavailable):
                os.kill(self.client().daemon.status()["pid"], signal.SIGKILL)
            wait_until(lambda: not self.places.is_locked())
        for opened in self._opened:
            opened.close()
