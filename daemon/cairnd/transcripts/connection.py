"""The worker's connection to the daemon that started it."""

import time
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

    def call(self, method: str, params: dict[str, Any]) -> Any:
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
