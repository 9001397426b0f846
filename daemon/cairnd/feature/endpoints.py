"""Binds declared methods to a running daemon: params in, transaction, errors out."""

from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import anyio
from pydantic import BaseModel, ValidationError

from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Method
from cairnd.feature.idempotency import AlreadyApplied, Attempt, result_in
from cairnd.feature.models import faults_in
from cairnd.rpc import errors
from cairnd.rpc.dispatch import Endpoint
from cairnd.rpc.peer import Peer
from cairnd.storage.errors import ConstraintBroken, DatabaseBusy, ReadTimedOut, StorageError

FAULTS_SHOWN = 5

_STORAGE_ERRORS: dict[type[StorageError], type[errors.RpcError]] = {
    ConstraintBroken: errors.Conflict,
    DatabaseBusy: errors.Busy,
    ReadTimedOut: errors.Timeout,
}
_attempts_under_way: WeakValueDictionary[bytes, anyio.Lock] = WeakValueDictionary()


def bind(method: Method, daemon: Daemon) -> Endpoint:
    long_write = 1 if method.style == "action" and method.writes else 0

    async def handle(peer: Peer, raw: dict[str, Any]) -> object:
        key = raw.pop("idempotency_key", None) if method.writes else None
        params = _validated(method.params, raw)
        attempt = None if key is None else Attempt.of(key, method.name, raw)
        call = Call(daemon, peer, attempt, params)
        daemon.long_writes += long_write
        try:
            if method.style == "read":
                async with peer.readers:
                    return await daemon.database.read(lambda db: method.handler(db, params))
            if method.style == "write":
                return await call.commit(lambda tx: method.handler(tx, params))
            if call.attempt is None:
                return await method.handler(call, params)
            return await _act_once(method, call, call.attempt, params)
        except StorageError as error:
            raise _STORAGE_ERRORS.get(type(error), errors.StorageFailed)(str(error)) from None
        finally:
            daemon.long_writes -= long_write

    return Endpoint(method.name, method.writes, handle, only_queues=method.style == "write")


async def _act_once(method: Method, call: Call, attempt: Attempt, params: BaseModel) -> object:
    # An action spans transactions, so a retry that arrives meanwhile has to wait for it.
    async with _attempts_under_way.setdefault(attempt.key_hash, anyio.Lock()):
        if (receipt := await call.daemon.database.read(attempt.receipt)) is None:
            try:
                return await _act(method, call, params)
            except AlreadyApplied as earlier:
                receipt = earlier.receipt
        from_receipt = partial(call.daemon.database.read, partial(result_in, receipt))
        if method.on_retry:
            return await method.on_retry(call, params, from_receipt)
        return await from_receipt()


async def _act(method: Method, call: Call, params: BaseModel) -> object:
    result = await method.handler(call, params)
    if not call.committed:
        # The action has happened, so it succeeds even if a full disk refuses its receipt.
        with suppress(StorageError):
            await call.commit(lambda _tx: result)
    return result


def _validated(model: type[BaseModel], raw: dict[str, Any]) -> BaseModel:
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        faults = [
            (place or "params", problem) for place, problem in faults_in(error)[:FAULTS_SHOWN]
        ]
    (field, problem), *others = faults
    raise errors.InvalidParams(field, "; ".join([problem, *map(": ".join, others)]))
