"""The blocking client."""

from __future__ import annotations

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from cairn_client.api import READS_MEMORY, WRITES
from cairn_client.errors import Busy, CairnError, DaemonUnavailable, OutcomeUnknown, rebuilt
from cairn_client.upgrading import finish_upgrade
from cairn_common.connection import Connection
from cairn_common.places import locate

DEFAULT_TIMEOUT_SECONDS = 30.0
ATTEMPTS = 4
BACKOFF_SECONDS = 0.1
RECONNECT_SECONDS = 0.25
LEAST_PATIENCE_SECONDS = 10.0

if TYPE_CHECKING:
    from cairn_client.api.typed import TypedMethods
else:

    class TypedMethods:
        """At run time `client.area.verb(...)` is only a spelling of `call`."""

        def __getattr__(self, area):
            if area.startswith("_"):
                raise AttributeError(area)
            return _Area(self, area)


class _Area:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name

    def __getattr__(self, verb: str) -> Any:
        def call(**params: Any) -> Any:
            named = {name.removesuffix("_"): value for name, value in params.items()}
            return self._client.call(f"{self._name}.{verb.removesuffix('_')}", named)

        return call


class Client(TypedMethods):
    """A connection for one thread. It starts the daemon on demand, and reconnects by itself.

    >>> with Client() as cairn:
    ...     packet = cairn.memory.search(root="/src/app", query="retry delay")
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
        start: bool = True,
        team_only: bool = False,
    ) -> None:
        self.places = locate(home)
        self.timeout = timeout
        # Then no answer has anything personal in it. Others read the output of CI.
        self.team_only = team_only or os.environ.get("CI", "").lower() not in ("", "0", "false")
        self._may_start = start
        self._connection: Connection | None = None
        self._subscribed_on: Connection | None = None
        self._last_id = 0
        self._events: deque[dict[str, Any]] = deque()

    def call(
        self,
        method: str,
        params: dict[str, Any] | None = None,
        *,
        on_event: Callable[[dict[str, Any]], object] | None = None,
    ) -> Any:
        """Call any method. A write carries an idempotency key, so that a retry is harmless.

        `on_event` takes the events that come before the reply, in place of `next_event`.
        """
        params = dict(params or {})
        if method in WRITES and params.get("idempotency_key") is None:
            params["idempotency_key"] = os.urandom(16).hex()
        if self.team_only and method in READS_MEMORY:
            params["team_only"] = True
        deadline = None
        failure: CairnError | None = None
        unknown: OutcomeUnknown | None = None
        for attempt in range(ATTEMPTS):
            if isinstance(failure, Busy):
                time.sleep(BACKOFF_SECONDS * attempt)
            try:
                # A retry must not start the daemon that the first try has stopped.
                connection = self._connected(may_start=method != "daemon.shutdown" or not attempt)
                if deadline is None and self.timeout is not None:
                    deadline = time.monotonic() + self.timeout
                return self._exchange(connection, method, params, deadline, on_event)
            except Busy as error:
                failure = error
            except CairnError as error:
                # If this try could not connect, an earlier one may still have had its effect.
                raise (unknown if self._connection is None else None) or error from None
            except TimeoutError:
                message = f"{method}: no answer in {self.timeout:g} s; see `cairn doctor`"
                raise OutcomeUnknown(message, params.get("idempotency_key")) from None
            except BrokenPipeError:
                failure = DaemonUnavailable("the daemon closed the connection")
            except OSError:
                message = f"{method}: the daemon closed the connection"
                failure = unknown = OutcomeUnknown(message, params.get("idempotency_key"))
        assert failure is not None
        raise unknown or failure

    def next_event(self, timeout: float | None = None) -> dict[str, Any] | None:
        """The next `{topic, data, cursor?}` after `call("subscribe", ...)`; None on a timeout.

        Raises DaemonUnavailable when the subscriptions were lost with their connection.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        if self._events:
            return self._events.popleft()
        if self._connection is not None and self._subscribed_on is self._connection:
            try:
                if event := self._connection.receive(deadline).get("params"):
                    return dict(event)
            except TimeoutError:
                return None
            except OSError:
                pass
            self.close()
        raise DaemonUnavailable("the connection has closed or follows nothing; subscribe again")

    def watch(self, *topics: str, after: int = 0) -> Iterator[dict[str, Any]]:
        """Yield events for ever, across restarts of the daemon.

        The topic `subscribed` comes first, and again after any break: read afresh what you show
        then. Logs go on from their last cursor. A stopped daemon is waited for, not restarted.
        """
        cursors = dict.fromkeys(topics, after)
        self._connected(may_start=True)
        while True:
            try:
                self._events.clear()
                for topic, cursor in cursors.items():
                    params = {"topics": [topic], "after": cursor}
                    self._exchange(self._connected(may_start=False), "subscribe", params, None)
                yield {"topic": "subscribed", "data": {"topics": list(topics)}}
                while (event := self.next_event()) and event["topic"] != "overflow":
                    if "cursor" in event:
                        cursors[event["topic"]] = event["cursor"]
                    yield event
            except (DaemonUnavailable, OSError):
                time.sleep(RECONNECT_SECONDS)
                while not self.places.is_locked():  # Connecting would wake a socket-activated one.
                    time.sleep(RECONNECT_SECONDS)
            self.close()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _exchange(
        self,
        connection: Connection,
        method: str,
        params: dict[str, Any],
        deadline: float | None,
        on_event: Callable[[dict[str, Any]], object] | None = None,
    ) -> Any:
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        try:
            reply = connection.ask(request, deadline, on_event or self._events.append)
        except BaseException:
            self.close()  # A late reply must not be taken for the next request's.
            raise
        if "error" in reply:
            if reply["id"] is None:
                self.close()  # The daemon has refused the connection or its stream.
            raise rebuilt(reply["error"])
        if method == "subscribe":
            self._subscribed_on = connection
        return reply["result"]

    def _connected(self, may_start: bool) -> Connection:
        if self._connection is not None:
            return self._connection
        finish_upgrade(self.places)
        self._connection = Connection.attempt(self.places)
        if self._connection is None and may_start and self._may_start:
            from cairn_client.launch import start_daemon

            patience = self.timeout and max(self.timeout, LEAST_PATIENCE_SECONDS)
            self._connection = start_daemon(self.places, patience)
        # A daemon that is alive without a socket is starting, stopping, or about to bind anew.
        deadline = time.monotonic() + min(self.timeout or math.inf, LEAST_PATIENCE_SECONDS)
        while self._connection is None:
            if not self.places.is_locked():
                raise DaemonUnavailable("the daemon is not running; `cairn start` starts it")
            if time.monotonic() > deadline:
                raise DaemonUnavailable(self.places.why_silent())
            time.sleep(0.01)
            self._connection = Connection.attempt(self.places)
        return self._connection
