"""How a feature declares its methods and topics.

A handler's name, annotations and docstring are the whole declaration: validation,
`rpc.discover`, the API reference and the client's typed methods all come from it.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from cairn_common.places import Places
from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.models import Unvalidated
from cairnd.storage.connection import Snapshot, Transaction

ReadHandler = TypeVar("ReadHandler", bound=Callable[[Snapshot, Any], BaseModel])
WriteHandler = TypeVar("WriteHandler", bound=Callable[[Transaction, Any], BaseModel])
ActionHandler = TypeVar(
    "ActionHandler", bound=Callable[[Call, Any], Awaitable[BaseModel | Unvalidated[Any]]]
)
# (call, params, from_receipt) gives the answer; `from_receipt()` reads the earlier result's rows.
OnRetry = Callable[[Call, Any, Callable[[], Awaitable[Any]]], Awaitable[BaseModel]]
Style = Literal["read", "write", "action"]
Replay = Callable[[Snapshot, str, int], Sequence[tuple[int, object]]]


@dataclass(frozen=True)
class Method:
    name: str
    style: Style
    writes: bool
    handler: Callable[..., Any]
    params: type[BaseModel]
    result: type[BaseModel]
    doc: str
    on_retry: OnRetry | None


class Methods:
    """The methods of one module."""

    def __init__(self, *, internal: bool = False) -> None:
        # Only Cairn's own processes call these, so they may change in any release. They are left
        # out of `rpc.discover`, the manual and the typed client.
        self.internal = internal
        self.declared: list[Method] = []

    def read(self, name: str) -> Callable[[ReadHandler], ReadHandler]:
        """A function of one snapshot, run on a reader's thread."""
        return self._declare(name, "read", writes=False)

    def write(self, name: str) -> Callable[[WriteHandler], WriteHandler]:
        """A function of one transaction, run on the writer's thread. Keep it short."""
        return self._declare(name, "write", writes=True)

    def action(
        self, name: str, *, writes: bool, on_retry: OnRetry | None = None
    ) -> Callable[[ActionHandler], ActionHandler]:
        """A coroutine, for work beyond one transaction. Only one that never writes is cancelled.

        `call.commit` runs the write that yields its result. Give `on_retry` if a retry needs more
        than to read that result's rows again, such as a new check of evidence.
        """
        return self._declare(name, "action", writes, on_retry)

    def _declare(
        self, name: str, style: Style, writes: bool, on_retry: OnRetry | None = None
    ) -> Callable[[Any], Any]:
        def declare(handler: Any) -> Any:
            hints = get_type_hints(handler)
            doc = inspect.cleandoc(handler.__doc__ or "")
            result = hints["return"]
            if get_origin(result) is Unvalidated:
                (result,) = get_args(result)
            self.declared.append(
                Method(name, style, writes, handler, hints["params"], result, doc, on_retry)
            )
            return handler

        return declare


@dataclass(frozen=True)
class Topic:
    """What `subscribe` accepts as `name`, or as `name:key` for one row or place."""

    name: str
    doc: str
    # Makes a keyed topic a log: (db, key, cursor) gives the next few (cursor, data) pairs.
    # Its subscribers are served from the database, and publishing only wakes them.
    replay: Replay | None = None
    # From a key as a client spells it to the key that is published.
    resolve: Callable[[Daemon, str], Awaitable[str]] | None = None


@dataclass(frozen=True)
class MaskedTable:
    """The columns whose text is masked on its way in, and so again when the masker learns more."""

    name: str
    columns: Sequence[str]
    # From a row's columns, and those that masking has changed, to what must change with them.
    derive: Callable[[Snapshot, dict[str, Any], dict[str, str]], dict[str, str]] = lambda *_: {}


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    modules: Sequence[Methods] = ()
    topics: Sequence[Topic] = ()
    # Runs before the first request is served. Long work belongs in `daemon.tasks`.
    start: Callable[[Daemon], Awaitable[None]] | None = None
    # Keys that the feature adds to `daemon.status`.
    status: Callable[[Daemon], dict[str, Any]] | None = None
    # (tx, old path, new path): re-points the feature's rows and returns how many.
    on_project_move: Callable[[Transaction, str, str], int] | None = None
    # (places, old path, new path): moves the feature's files first, and returns how many.
    move_project_files: Callable[[Places, str, str], int] | None = None
    # Deletes what the feature still keeps of deleted text.
    before_compaction: Callable[[Transaction], None] | None = None
    masked_tables: Sequence[MaskedTable] = ()
    masked_files: Callable[[Places], Iterator[Path]] | None = None

    @property
    def methods(self) -> Iterator[Method]:
        for module in self.modules:
            yield from module.declared

    @property
    def public_methods(self) -> list[Method]:
        return [one for module in self.modules if not module.internal for one in module.declared]


class Features(tuple[Feature, ...]):
    """All that the daemon serves. A handler gets them from `daemon.service(Features)`."""
