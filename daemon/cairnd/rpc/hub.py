"""Carries announcements to whoever listens. A topic is `name` or `name:key`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio

Subscriber = Callable[[str, object], None]


class Hub:
    def __init__(self) -> None:
        self._listeners: dict[str, list[Subscriber]] = {}

    def publish(self, topic: str, data: object = None) -> None:
        """Subscribers of `name` hear `name:key` too."""
        for heard_on in {topic, topic.partition(":")[0]}:
            for listener in tuple(self._listeners.get(heard_on, ())):
                listener(topic, data)

    def listen(self, topic: str, listener: Subscriber) -> Callable[[], None]:
        """Returns the function that ends the listening."""
        self._listeners.setdefault(topic, []).append(listener)

        def stop() -> None:
            self._listeners[topic].remove(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]

        return stop

    @contextmanager
    def next_on(self, topic: str) -> Iterator[anyio.Event]:
        """An event that the next announcement sets. Enter, then look, then wait: none is missed."""
        heard = anyio.Event()
        stop = self.listen(topic, lambda _topic, _data: heard.set())
        try:
            yield heard
        finally:
            stop()
