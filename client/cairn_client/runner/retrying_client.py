"""A client whose calls wait out a restart of the daemon, so that a run loses nothing."""

import os
import time
from contextlib import suppress
from typing import Any

from cairn_client.api import WRITES
from cairn_client.client import Client
from cairn_client.errors import Busy, DaemonUnavailable, OutcomeUnknown, Timeout

# Whoever stopped the daemon gets this long to start it again.
START_IT_AFTER_SECONDS = 5.0
GIVE_UP_AFTER_SECONDS = 300.0
RETRY_SECONDS = 0.05


class RetryingClient(Client):
    def __init__(self) -> None:
        super().__init__(start=False)

    def call(self, method: str, params: dict[str, Any] | None = None, **options: Any) -> Any:
        if method in WRITES:
            params = {"idempotency_key": os.urandom(16).hex(), **(params or {})}
        began = time.monotonic()
        while True:
            try:
                return super().call(method, params, **options)
            except (DaemonUnavailable, OutcomeUnknown, Busy, Timeout):
                waited = time.monotonic() - began
                if waited > GIVE_UP_AFTER_SECONDS:
                    raise
            if waited > START_IT_AFTER_SECONDS:
                with suppress(DaemonUnavailable, OutcomeUnknown), Client() as starter:
                    starter.daemon.status()
            time.sleep(max(RETRY_SECONDS, waited / 50))
