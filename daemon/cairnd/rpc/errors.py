"""The errors that a client can get. Codes and kinds never change."""

from typing import Any, ClassVar


class RpcError(Exception):
    """The message says what to do. Keyword arguments join `kind` in the error's `data`."""

    code: ClassVar[int] = -32603
    kind: ClassVar[str] = "internal"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.data = {"kind": self.kind, **details}

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker passes the daemon's refusal back in a pickle."""
        return rebuilt, ({"code": self.code, "message": self.message, "data": self.data},)


class Internal(RpcError):
    """A fault in Cairn. The daemon's log has the details."""


class ParseError(RpcError):
    """The frame is not UTF-8 JSON."""

    code, kind = -32700, "parse_error"


class InvalidRequest(RpcError):
    """The JSON is not a JSON-RPC 2.0 request."""

    code, kind = -32600, "invalid_request"


class MethodNotFound(RpcError):
    """No such method. `rpc.discover` lists them."""

    code, kind = -32601, "method_not_found"


class InvalidParams(RpcError):
    """A param is missing, unknown or wrong. `data.field` names it."""

    code, kind = -32602, "invalid_params"

    def __init__(self, field: str, problem: str, **details: Any) -> None:
        super().__init__(f"{field}: {problem}", field=field, **details)


class NotFound(RpcError):
    """The row, record or checkout does not exist."""

    code, kind = -32001, "not_found"


class Conflict(RpcError):
    """The request does not fit what is stored now."""

    code, kind = -32002, "conflict"


class Limit(RpcError):
    """The request is over one of the stated limits."""

    code, kind = -32003, "limit"


class Busy(RpcError):
    """Nothing was done. The same request can succeed later."""

    code, kind = -32004, "busy"


class Refused(RpcError):
    """Cairn will not do this, such as storing a credential."""

    code, kind = -32005, "refused"


class StorageFailed(RpcError):
    """The disk is full or failing, or the database is damaged. Nothing was stored."""

    code, kind = -32006, "storage"


class Timeout(RpcError):
    """A read ran past its deadline."""

    code, kind = -32007, "timeout"


class Cancelled(RpcError):
    """The client sent `$/cancelRequest`. The code is the one that LSP uses."""

    code, kind = -32800, "cancelled"


def rebuilt(error: dict[str, Any]) -> RpcError:
    """The exception for an error object of JSON-RPC."""
    kind = next((one for one in RpcError.__subclasses__() if one.code == error["code"]), Internal)
    exception = kind.__new__(kind)  # Some kinds word their own message, and this one is worded.
    RpcError.__init__(exception, error["message"], **error.get("data", {}))
    return exception
