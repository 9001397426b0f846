"""The real daemon, with a few more methods that misbehave on request."""

import json
import os
import sys
import time

import anyio
from pydantic import RootModel

from cairnd import app, limits
from cairnd.feature.call import Call
from cairnd.feature.declare import Feature, Methods, Topic
from cairnd.feature.models import Params
from cairnd.feature.tool_rules import AgentToolCall, RuleOpinion, ToolRules
from cairnd.main import main
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.tool_calls import read_tool_call

methods = Methods()
Anything = RootModel[object]


class Sql(Params):
    statements: list[str]


class Gate(Params):
    path: str


class Amount(Params):
    size: int = 0
    times: int = 1
    padding: object = None


@methods.read("probe.read")
def read(db: Snapshot, params: Sql) -> Anything:
    return Anything([db.execute(sql).fetchall() for sql in params.statements][-1])


@methods.action("probe.judge", writes=False)
async def judge(call: Call, params: AgentToolCall) -> RuleOpinion:
    """Ask the permission rules as another feature does."""
    use = read_tool_call(params.tool, params.input, params.cwd, params.agent)
    return await call.daemon.service(ToolRules).judge(params, use, True)


@methods.write("probe.write")
def write(tx: Transaction, params: Sql) -> Anything:
    tx.publish("probe", params.statements)
    return Anything([tx.execute(sql).fetchall() for sql in params.statements][-1])


@methods.write("probe.hold_writer")
def hold_writer(tx: Transaction, params: Gate) -> Anything:
    """Make the file, and keep the writer busy until it is gone."""
    open(params.path, "x").close()
    while os.path.exists(params.path):
        time.sleep(0.005)
    return Anything(True)


@methods.action("probe.hold_snapshot", writes=False)
async def hold_snapshot(call: Call, params: Gate) -> Anything:
    """Make the file, and read as a backup does until the request is cancelled."""

    def hold(db, is_cancelled):
        db.execute("BEGIN")
        db.value("SELECT count(*) FROM app_settings")
        open(params.path, "x").close()
        while not is_cancelled():
            time.sleep(0.005)
        time.sleep(0.3)  # Such as the sync of a large file, which nothing cuts short.

    return Anything(await call.daemon.database.read_whole(hold))


@methods.action("probe.wait", writes=False)
async def wait(call: Call, params: Amount) -> Anything:
    await anyio.sleep_forever()


@methods.action("probe.text", writes=False)
async def text(call: Call, params: Amount) -> Anything:
    return Anything("x" * params.size)


@methods.action("probe.publish", writes=False)
async def publish(call: Call, params: Amount) -> Anything:
    for _ in range(params.times):
        call.daemon.hub.publish("probe", "x" * params.size)
    return Anything(True)


@methods.action("probe.fail", writes=False)
async def fail(call: Call, params: Amount) -> Anything:
    raise ValueError(params.padding)


@methods.action("probe.use_up_descriptors", writes=False)
async def use_up_descriptors(call: Call, params: Amount) -> Anything:
    """They are given back when this request is cancelled."""
    taken = []
    try:
        while True:
            try:
                taken.append(os.dup(0))
            except OSError:
                await anyio.sleep_forever()
    finally:
        for descriptor in taken:
            os.close(descriptor)


def serve():
    for name, value in json.loads(sys.argv.pop(1)).items():
        assert hasattr(limits, name), name
        setattr(limits, name, value)
    app.FEATURES = (*app.FEATURES, Feature("probe", [methods], [Topic("probe", "")]))
    sys.exit(main())


if __name__ == "__main__":
    serve()
