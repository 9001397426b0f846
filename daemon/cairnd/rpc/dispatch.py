"""Takes one request to its handler and back. The only module that knows jsonrpcserver."""

import inspect
import logging
import sys
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec, module_from_spec
from typing import Any

from cairnd import limits
from cairnd.rpc.envelope import Request, encode, error_response, named_params
from cairnd.rpc.errors import Internal, Limit, MethodNotFound, RpcError
from cairnd.rpc.peer import Peer

# The library's public `async_dispatch*` functions cannot be used. They run the handler in a bare
# asyncio task, where a cancellation breaks through anyio's shields and skips clean-up, such as
# closing a backup's connection. A second task could guard it, but adds a third to a write's cost.
# So this module calls the library's inner steps itself.
#
# The package's `__init__` is never run. For those public functions it loads jsonschema and an HTTP
# server, which take 5 MB.
if "jsonrpcserver" not in sys.modules and (_package := find_spec("jsonrpcserver")):
    sys.modules["jsonrpcserver"] = module_from_spec(_package)

from jsonrpcserver.async_dispatcher import dispatch_request
from jsonrpcserver.dispatcher import to_response
from jsonrpcserver.request import Request as LibraryRequest
from jsonrpcserver.response import to_serializable
from jsonrpcserver.result import Error, Success

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Endpoint:
    name: str
    writes: bool
    handle: Callable[[Peer, dict[str, Any]], Awaitable[object]]
    # Its handler joins the writer's queue before it waits for anything else.
    only_queues: bool = False


class Dispatcher:
    def __init__(self, endpoints: Iterable[Endpoint]) -> None:
        self._endpoints = {endpoint.name: endpoint for endpoint in endpoints}
        invoke: Any = partial(self._invoke)
        invoke.__signature__ = inspect.signature(invoke)  # The library asks for it on every call.
        self._methods = dict.fromkeys(self._endpoints, invoke)

    def writes(self, request: Request) -> bool:
        endpoint = self._endpoints.get(request.method)
        return endpoint is not None and endpoint.writes

    def only_queues(self, request: Request) -> bool:
        return self._endpoints[request.method].only_queues

    async def respond(self, peer: Peer, request: Request) -> bytes:
        if request.method not in self._endpoints:
            message = f"no method {request.method[:100]!r}; `rpc.discover` lists them"
            return error_response(request.id, MethodNotFound(message))
        member = LibraryRequest(request.method, [], request.id)
        outcome = await dispatch_request(self._methods, (peer, request), member)
        response: Any = to_serializable(to_response(*outcome))
        try:
            reply = encode(response)
        except ValueError as error:
            return error_response(request.id, _internal(request.method, error))
        if len(reply) > limits.REPLY_BYTES and not self.writes(request):
            too_long = Limit(f"a reply may hold {limits.REPLY_BYTES >> 20} MiB; ask for less")
            return error_response(request.id, too_long)
        return reply

    async def _invoke(self, context: tuple[Peer, Request]) -> Any:
        peer, request = context
        try:
            handle = self._endpoints[request.method].handle
            return Success(await handle(peer, named_params(request.params)))
        except Exception as cause:
            error = cause if isinstance(cause, RpcError) else _internal(request.method, cause)
            return Error(error.code, error.message.encode(errors="replace").decode(), error.data)


def _internal(method: str, error: Exception) -> RpcError:
    log.error("%s failed", method, exc_info=error)
    return Internal(f"{method} failed inside Cairn; `cairn logs` has the details")
