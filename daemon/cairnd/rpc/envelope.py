"""Reads a frame into requests, and writes responses."""

import json
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic_core import to_json

from cairn_common.characters import UNSTORABLE
from cairnd import limits
from cairnd.rpc.errors import InvalidParams, InvalidRequest, Limit, ParseError, RpcError
from cairnd.rpc.storable import TooDeep, Unstorable, require_storable, scalar_fault

RequestId = str | int | float | None

_BYTES_PER_VALUE = 64
_TOO_DEEP = f"JSON may nest {limits.NESTING} levels deep"


@dataclass(slots=True)
class Request:
    method: str
    params: Any
    id: RequestId
    wants_reply: bool


@dataclass(slots=True)
class Malformed:
    """A member that is not a request. It gets an error, and the rest of its batch still runs."""

    error: RpcError
    id: RequestId = None


Message = Request | Malformed | list[Request | Malformed]


def weigh(frame: bytes) -> int:
    """About how much memory the frame takes once parsed. Refuses one with too many values."""
    values = _count_marks(frame)
    if values > limits.VALUES:
        # Count again without the strings, unless there are too many strings to begin with.
        # A value with its key has at most four quotes.
        bare = frame.replace(b"\\\\", b"").replace(b'\\"', b"")
        if bare.count(b'"') <= 4 * limits.VALUES:
            values = _count_marks(b"".join(bare.split(b'"')[::2]))
        if values > limits.VALUES:
            raise Limit(
                f"a frame may hold {limits.VALUES:,} values, nested {limits.NESTING} deep,"
                f" and a batch {limits.BATCH} requests; send less at a time"
            )
    return len(frame) + _BYTES_PER_VALUE * values


def _count_marks(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def read_frame(frame: bytes) -> Message:
    try:
        message = _DECODER.decode(frame.decode("utf-8").removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        return Malformed(ParseError(f"the frame is not UTF-8 (byte {error.start})"))
    except RecursionError:
        return Malformed(Limit(_TOO_DEEP))
    except ValueError as error:
        # Python's message may go on, after a semicolon, with advice that a client cannot use.
        return Malformed(ParseError(f"the frame is not JSON: {str(error).partition(';')[0]}"))
    if not isinstance(message, list):
        return _read_member(message)
    if not message:
        return Malformed(InvalidRequest("a batch must hold at least one request"))
    if len(message) > limits.BATCH:
        return Malformed(Limit(f"a batch may hold {limits.BATCH} requests"))
    return [_read_member(member) for member in message]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def _read_member(member: Any) -> Request | Malformed:
    if not isinstance(member, dict):
        return Malformed(InvalidRequest("a request must be a JSON object"))
    request_id = member.get("id")
    if isinstance(request_id, bool | list | dict) or scalar_fault(request_id):
        return Malformed(InvalidRequest("id must be a string, a 64-bit number or null"))
    if member.get("jsonrpc") != "2.0":
        return Malformed(InvalidRequest('jsonrpc must be "2.0"'), request_id)
    method, params = member.get("method"), member.get("params")
    if not isinstance(method, str) or scalar_fault(method):
        return Malformed(InvalidRequest("method must be a string"), request_id)
    if not isinstance(params, dict | list | None):
        return Malformed(InvalidRequest("params must be an object or an array"), request_id)
    return Request(method, params, request_id, wants_reply="id" in member)


def named_params(params: Any) -> dict[str, Any]:
    """The params as an object that holds only values SQLite can store unchanged."""
    if isinstance(params, list) and len(params) == 1:
        params = params[0]  # Some editor libraries wrap the object in an array.
    if params is None or params == []:
        return {}
    if not isinstance(params, dict):
        raise InvalidParams("params", "give them by name, in an object")
    if isinstance(query := params.get("query"), str):
        params["query"] = UNSTORABLE.sub(" ", query)  # Any text is a valid search.
    try:
        require_storable(params, limits.NESTING - 1)
    except TooDeep:
        raise Limit(_TOO_DEEP) from None
    except Unstorable as error:
        raise InvalidParams(error.place or "params", error.fault) from None
    return params


def encode(message: object) -> bytes:
    return to_json(message, by_alias=True, inf_nan_mode="null")


def error_response(request_id: RequestId, error: RpcError) -> bytes:
    body = {"code": error.code, "message": error.message, "data": error.data}
    # The standard encoder can escape a file name that is not UTF-8.
    return json.dumps({"jsonrpc": "2.0", "error": body, "id": request_id}, default=str).encode()


def event_notification(topic: str, data: object, cursor: int | None = None) -> bytes:
    params = {"topic": topic, "data": data} | ({} if cursor is None else {"cursor": cursor})
    return encode({"jsonrpc": "2.0", "method": "event", "params": params})
