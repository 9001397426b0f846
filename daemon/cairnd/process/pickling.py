"""Messages between the daemon and its own workers: a length, and then a pickle."""

import pickle
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from _typeshed import SupportsRead
    from anyio.streams.buffered import BufferedByteReceiveStream

_LENGTH = struct.Struct("!I")


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return _LENGTH.pack(len(data)) + data


def messages_in(stream: "SupportsRead[bytes]") -> Iterator[Any]:
    """A worker's side: each message, until the daemon hangs up."""
    while header := stream.read(_LENGTH.size):
        yield pickle.loads(stream.read(*_LENGTH.unpack(header)))


async def next_message(stream: "BufferedByteReceiveStream") -> Any:
    """The daemon's side."""
    [size] = _LENGTH.unpack(await stream.receive_exactly(_LENGTH.size))
    return pickle.loads(await stream.receive_exactly(size))
