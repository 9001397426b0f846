"""One error tree, which tells "never sent" from "outcome unknown" from "the daemon said no"."""

from typing import Any

from cairn_common.errors import CairnError as CairnError
from cairn_common.errors import DaemonUnavailable as DaemonUnavailable


class OutcomeUnknown(CairnError):
    """The request was sent, and no answer came. Retry a write with this `idempotency_key`."""

    def __init__(self, message: str, idempotency_key: str | None = None) -> None:
        super().__init__(message)
        self.idempotency_key = idempotency_key


class RpcError(CairnError):
    """The daemon answered with an error."""

    code = 0

    def __init__(self, code: int, message: str, data: dict[str, Any]) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data
        self.kind: str = data.get("kind", "unknown")


class MethodNotFound(RpcError):
    code = -32601


class InvalidParams(RpcError):
    code = -32602


class NotFound(RpcError):
    code = -32001


class Conflict(RpcError):
    code = -32002


class Limit(RpcError):
    code = -32003


class Busy(RpcError):
    code = -32004


class Refused(RpcError):
    code = -32005


class StorageFailed(RpcError):
    code = -32006


class Timeout(RpcError):
    code = -32007


_BY_CODE = {kind.code: kind for kind in RpcError.__subclasses__()}


def rebuilt(error: dict[str, Any]) -> RpcError:
    kind = _BY_CODE.get(error["code"], RpcError)
    return kind(error["code"], error["message"], error.get("data") or {})
