"""Cuts a byte stream into frames: one JSON text per line, or LSP's `Content-Length` headers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from cairnd import limits
from cairnd.rpc.errors import Limit, ParseError

_HEADER_PREFIX = b"content-"
_BLANK = re.compile(rb"\s+")
_HEADER_END = re.compile(rb"\r?\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"^content-length:[ \t]*(\d{1,20})[ \t\r]*$", re.I | re.M)


class Framer:
    """A connection's first bytes choose its framing, and replies use the same."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._has_headers: bool | None = None
        self._searched = 0
        self._waiting = 0

    @property
    def held(self) -> int:
        return len(self._buffer) + self._waiting

    @contextmanager
    def holding(self, frame: bytes) -> Iterator[None]:
        """Count a frame that is whole, and has to wait, as still held."""
        self._waiting = len(frame)
        try:
            yield
        finally:
            self._waiting = 0

    def feed(self, data: bytes) -> None:
        self._buffer += data
        if self._has_headers is None:
            self._skip_blanks()
            start = bytes(self._buffer[: len(_HEADER_PREFIX)]).lower()
            if start == _HEADER_PREFIX or not _HEADER_PREFIX.startswith(start):
                self._has_headers = start == _HEADER_PREFIX

    def discard(self) -> None:
        self._buffer, self._searched, self._waiting = bytearray(), 0, 0

    def next_frame(self) -> bytes | None:
        """None until a frame is whole. After an error the stream cannot be followed further."""
        if self._has_headers is None:
            return None
        self._skip_blanks()
        return self._next_body() if self._has_headers else self._next_line()

    def last_frame(self) -> bytes | None:
        """What is left when the peer stops sending: a last line needs no line end."""
        if not self._buffer.strip():
            return None
        if self._has_headers:
            raise ParseError("the connection ended in the middle of a frame")
        return self._take(0, len(self._buffer))

    def wrap(self, body: bytes) -> bytes:
        if self._has_headers:
            return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
        return body + b"\n"

    def _skip_blanks(self) -> None:
        if blank := _BLANK.match(self._buffer):
            del self._buffer[: blank.end()]

    def _next_line(self) -> bytes | None:
        if (end := self._buffer.find(b"\n", self._searched)) >= 0:
            _require_size(end)
            return self._take(0, end + 1)
        self._searched = len(self._buffer)
        _require_size(self._searched)
        return None

    def _next_body(self) -> bytes | None:
        end = _HEADER_END.search(self._buffer, 0, limits.HEADER_BYTES)
        if end is None:
            if len(self._buffer) >= limits.HEADER_BYTES:
                raise Limit(f"a frame's headers may hold {limits.HEADER_BYTES} bytes")
            return None
        length = _CONTENT_LENGTH.search(self._buffer, 0, end.start())
        if length is None:
            raise ParseError("a frame's headers must give its Content-Length")
        size = int(length[1])
        _require_size(size)
        if len(self._buffer) < end.end() + size:
            return None
        return self._take(end.end(), end.end() + size)

    def _take(self, start: int, end: int) -> bytes:
        frame = bytes(memoryview(self._buffer)[start:end])
        del self._buffer[:end]
        self._searched = 0
        return frame


def _require_size(size: int) -> None:
    if size > limits.FRAME_BYTES:
        raise Limit(f"a frame may hold {limits.FRAME_BYTES >> 20} MiB; send less at a time")
