"""The daemon's account of itself, and its off switch."""

import os
import sqlite3
from functools import cache
from typing import Any

import anyio.to_thread
from pydantic import ConfigDict, Field, RootModel

from cairn_common.version import VERSION
from cairnd.feature.call import Call
from cairnd.feature.declare import Features, Methods
from cairnd.feature.models import NoParams, Result
from cairnd.feature.openrpc import describe

methods = Methods()
# Describing is slow, so those who ask meanwhile wait for the first one's document.
_in_turn = anyio.CapacityLimiter(1)
_described = cache(describe)


class MeaningStatus(Result):
    waiting: int = Field(description="How many records wait for their vectors.")
    embedded: int = Field(description="How many vectors were made since the daemon started.")
    problem: str | None


class HooksStatus(Result):
    """Counts since the daemon started. All but the first are of answers that lacked time."""

    answered: int = 0
    past_deadline: int = Field(default=0, description="The rest was left for a later hook.")
    index_behind: int = Field(default=0, description="The last saves were not yet indexed.")
    sources_unchecked: int = Field(default=0, description="A first check was still under way.")
    still_searching: int = Field(
        default=0, description="A notice waited for a search for moved code."
    )
    without_model: int = Field(default=0, description="A prompt was matched by words alone.")


class Status(Result):
    version: str
    pid: int
    schema_version: int
    sqlite_version: str
    capabilities: list[str] = Field(description="The method areas that this daemon serves.")
    socket: str
    database: str
    roots: list[str] = Field(default=[], description="The watched checkouts.")
    meaning: MeaningStatus | None = Field(default=None, description="Null while it is off.")
    hooks: HooksStatus = HooksStatus()
    queue: int = Field(description="Writes that wait for the writer.")
    wal_bytes: int
    damage_seen: bool = Field(description="Whether any work has met damage since the start.")


class Stopping(Result):
    pid: int


class OpenRpcDocument(RootModel[dict[str, Any]]):
    model_config = ConfigDict(defer_build=True)


@methods.action("daemon.status", writes=False)
async def status(call: Call, params: NoParams) -> Status:
    """Report the daemon's version, process, files and load."""
    daemon, features = call.daemon, call.daemon.service(Features)
    names = [method.name for feature in features for method in feature.public_methods]
    added: dict[str, Any] = {}
    for feature in features:
        added |= feature.status(daemon) if feature.status else {}
    return Status(
        version=VERSION,
        pid=os.getpid(),
        schema_version=daemon.database.schema_version,
        sqlite_version=sqlite3.sqlite_version,
        capabilities=sorted({name.partition(".")[0] for name in names}),
        socket=str(daemon.places.socket),
        database=str(daemon.database.path),
        queue=daemon.database.writer.queued,
        wal_bytes=daemon.database.writer.wal.size,
        damage_seen=daemon.database.guard.damage_seen,
        **added,
    )


@methods.action("daemon.shutdown", writes=True)
async def shutdown(call: Call, params: NoParams) -> Stopping:
    """Finish every accepted write, then exit."""
    call.daemon.stop()
    return Stopping(pid=os.getpid())


@methods.action("rpc.discover", writes=False)
async def discover(call: Call, params: NoParams) -> OpenRpcDocument:
    """Describe every method as an OpenRPC document."""
    features = call.daemon.service(Features)
    return OpenRpcDocument(await anyio.to_thread.run_sync(_described, features, limiter=_in_turn))
