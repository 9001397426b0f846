"""The worker's connection to the daemon that started it.

While the daemon stores one conversation, the worker reads the next. A second thread makes the
requests for that, one job at a time. Any other request first waits for the job to end, so the
daemon gets all of them in order, and the two threads never use the socket at once.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from cairn_common.connection import Connection
from cairn_common.places import Places
from cairnd.process.lanes import DaemonGone
from cairnd.rpc.errors import Busy, rebuilt

ATTEMPTS = 4
BACKOFF_SECONDS = 0.1


class DaemonConnection:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._connection: Connection | None = None
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None

    def meanwhile(self, job: Callable[[], None]) -> None:
        self.wait()
        self._job = self._thread.submit(job)

    def wait(self) -> None:
        """Until the job has ended. Raises what it raised."""
        job, self._job = self._job, None
        if job:
            job.result()

    def call(self, method: str, params: dict[str, Any]) -> Any:
        if threading.current_thread() is threading.main_thread():
            self.wait()
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        for attempt in range(ATTEMPTS):
            if attempt:
                time.sleep(BACKOFF_SECONDS * attempt)
            reply = self._ask(request)
            if "error" not in reply:
                return reply["result"]
            if reply["error"]["code"] != Busy.code:
                break
        raise rebuilt(reply["error"])

    def _ask(self, request: dict[str, Any]) -> Any:
        # Given back only after a whole exchange, or a late reply would answer the next request.
        connection, self._connection = self._connection or Connection.attempt(self._places), None
        if connection is None:
            raise DaemonGone
        try:
            reply = connection.ask(request, None, lambda _event: None)
        except OSError:
            raise DaemonGone from None
        if reply["id"] is None:  # The daemon has refused the connection or its stream.
            connection.close()
        else:
            self._connection = connection
        return reply
