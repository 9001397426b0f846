"""Receipts that let a write be retried without a second effect.

A receipt holds a hash of the request and the result with every `Row` reduced to its key. So a
write's result may carry users' content only inside a `Row`.
"""

import hashlib
import json
import time
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from cairnd import limits
from cairnd.feature.daemon import Daemon
from cairnd.feature.models import Row
from cairnd.rpc.errors import Conflict, InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction

KEY_LENGTH = 200
HASH_BYTES = 16
SWEPT_AT_A_TIME = 2000

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(slots=True)
class Attempt:
    key_hash: bytes
    request_hash: bytes

    @classmethod
    def of(cls, key: object, method: str, params: dict[str, Any]) -> "Attempt":
        if not isinstance(key, str) or not 0 < len(key) <= KEY_LENGTH:
            raise InvalidParams("idempotency_key", f"must be text of 1 to {KEY_LENGTH} characters")
        return cls(_hashed(key), _hashed(_canonical([method, params])))

    def receipt(self, db: Snapshot) -> str | None:
        receipt = db.execute(
            "SELECT request_hash, result FROM idempotency_keys"
            " WHERE key_hash = ? AND expires_at > ?",
            (self.key_hash, int(time.time())),
        ).fetchone()
        if receipt is None:
            return None
        request_hash, result = receipt
        if request_hash != self.request_hash:
            raise Conflict("this idempotency_key was used for another request; choose a new key")
        return str(result)

    def remember(self, tx: Transaction, receipt: str) -> None:
        tx.execute(
            "INSERT OR REPLACE INTO idempotency_keys VALUES (?, ?, ?, ?)",
            (self.key_hash, self.request_hash, receipt, int(time.time()) + limits.DAY_SECONDS),
        )


class AlreadyApplied(Exception):
    """An action found that an earlier try had its effect, and that try's receipt is now stored."""

    def __init__(self, receipt: str) -> None:
        self.receipt = receipt


def receipt_for(result: object) -> str:
    return to_json(_reduced(result)).decode()


def result_in(receipt: str, db: Snapshot) -> object:
    try:
        return _restored(db, json.loads(receipt))
    except NotFound as gone:
        raise NotFound(f"this write was already applied, but now {gone.message}") from None


async def forget_expired_keys(daemon: Daemon) -> None:
    after: bytes | None = b""
    while after is not None:
        after = await daemon.database.write(partial(_sweep_some, after), "bulk")


def _sweep_some(after: bytes, tx: Transaction) -> bytes | None:
    """Returns the last key that it looked at."""
    last: bytes | None = tx.value(
        "SELECT max(key_hash) FROM"
        " (SELECT key_hash FROM idempotency_keys WHERE key_hash > ? ORDER BY key_hash LIMIT ?)",
        (after, SWEPT_AT_A_TIME),
    )
    tx.execute(
        "DELETE FROM idempotency_keys WHERE key_hash > ? AND key_hash <= ? AND expires_at <= ?",
        (after, last, int(time.time())),
    )
    return last


def _hashed(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=HASH_BYTES).digest()


def _reduced(value: object) -> object:
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Row):
        kept = {name: _reduced(getattr(value, name)) for name in value.call_fields}
        return {"$row": type(value).__name__, "key": getattr(value, value.key_field), "kept": kept}
    if isinstance(value, BaseModel):
        fields = {sent: getattr(value, name) for name, sent in _names(type(value))}
        value = fields | (value.model_extra or {})
    if isinstance(value, dict):
        return {name: _reduced(held) for name, held in value.items()}
    if isinstance(value, list | tuple):
        return [_reduced(held) for held in value]
    return value


@cache
def _names(model: type[BaseModel]) -> list[tuple[str, str]]:
    """Each field's name in Python and on the wire."""
    return [(name, field.serialization_alias or name) for name, field in model.model_fields.items()]


def _restored(db: Snapshot, value: object) -> object:
    if isinstance(value, list):
        return [_restored(db, held) for held in value if not _is_left_out(db, held)]
    if not isinstance(value, dict):
        return value
    if "$row" in value:
        kept = {name: _restored(db, held) for name, held in value["kept"].items()}
        return Row.named[value["$row"]].load(db, value["key"], **kept)
    return {name: _restored(db, held) for name, held in value.items()}


def _is_left_out(db: Snapshot, value: object) -> bool:
    if not (isinstance(value, dict) and "$row" in value):
        return False
    row = Row.named[value["$row"]]
    return row.is_incidental and row.fetch(db, value["key"]) is None
