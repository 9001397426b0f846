"""Bounds the memory that all clients together can make the daemon hold."""

import gc
from typing import Protocol

from cairnd import limits

# Requests and buffers this small are never refused, since their number is limited.
SMALL_REQUEST_BYTES = 4 << 10
SMALL_BUFFER_BYTES = 256 << 10
BYTES_PER_COLLECTION = 16 << 20


class Holder(Protocol):
    def shed(self) -> None:
        """Free buffers, then report what is left through `Budget.hold`."""


class Budget:
    def __init__(self) -> None:
        self.in_flight = 0
        self.buffered = 0
        self._uncollected = 0
        self._held: dict[Holder, int] = {}  # Ordered by last activity, oldest first.

    def has_room_for(self, weight: int) -> bool:
        return (
            weight <= SMALL_REQUEST_BYTES
            or not self.in_flight
            or self.in_flight + weight <= limits.IN_FLIGHT_BYTES
        )

    def admit(self, weight: int) -> None:
        self.in_flight += weight
        self._uncollected += weight
        # A failed request is kept alive by its traceback until the next collection. Python starts
        # one by the number of objects, so a few large requests would never cause it.
        if self._uncollected > BYTES_PER_COLLECTION:
            self._uncollected = 0
            gc.collect()

    def release(self, weight: int) -> None:
        self.in_flight -= weight

    def hold(self, holder: Holder, size: int) -> None:
        """Record a holder's unfinished frames and unsent replies, and shed any excess."""
        growth = size - self._held.pop(holder, 0)
        self.buffered += growth
        if size:
            self._held[holder] = size
        if growth > 0 and self.buffered > limits.BUFFERED_BYTES:
            for other, held in list(self._held.items()):
                if held > SMALL_BUFFER_BYTES and self.buffered > limits.BUFFERED_BYTES:
                    other.shed()
