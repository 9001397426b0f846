"""Subscriptions: `event` notifications pushed on the connection that asked for them.

An ordinary topic is pushed as it is published. For a topic that is a log, a task reads on from the
subscriber's cursor, and publishing only wakes that task. So a slow subscriber misses no entry.
"""

from collections.abc import Sequence
from functools import partial

from pydantic import Field

from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.declare import Features, Methods, Replay
from cairnd.feature.models import Params, Result
from cairnd.rpc.envelope import event_notification
from cairnd.rpc.errors import InvalidParams, Limit, RpcError
from cairnd.rpc.peer import Peer
from cairnd.storage.errors import StorageError

methods = Methods()


class Subscribe(Params):
    topics: list[str] = Field(min_length=1, description="Each is `name`, or `name:key`.")
    after: int = Field(default=0, ge=0, description="For a log: the last `cursor` already seen.")


class Unsubscribe(Params):
    topics: list[str] | None = Field(default=None, description="All of them when left out.")


class Subscribed(Result):
    topics: list[str] = Field(description="Every topic that this connection now follows.")


@methods.action("subscribe", writes=False)
async def subscribe(call: Call, params: Subscribe) -> Subscribed:
    """Push `event` notifications, `{topic, data, cursor?}`, on this connection.

    A subscriber that stops reading gets a last event with the topic `overflow`, and loses the
    subscriptions that it names.
    """
    features = call.daemon.service(Features)
    known = {topic.name: topic for feature in features for topic in feature.topics}
    if len({*call.peer.topics, *params.topics}) > limits.TOPICS:
        raise Limit(f"a connection may follow {limits.TOPICS} topics")
    logs: dict[str, Replay] = {}
    published_as: dict[str, str] = {}
    for topic in params.topics:
        name, _, key = topic.partition(":")
        if name not in known:
            raise InvalidParams("topics", f"no topic {name!r}; use {', '.join(sorted(known))}")
        if replay := known[name].replay:
            # Read once now, so that a bad key is reported as the error of this request.
            await _replay(call, replay, key, params.after)
            logs[topic] = replay
        if key and (resolve := known[name].resolve):
            published_as[topic] = f"{name}:{await resolve(call.daemon, key)}"
    for topic in params.topics:
        if topic in logs:
            stop = call.peer.start(partial(_follow, call, topic, logs[topic], params.after))
        else:
            stop = call.daemon.hub.listen(published_as.get(topic, topic), partial(_push, call.peer))
        call.peer.subscribe(topic, stop)
    return Subscribed(topics=call.peer.topics)


@methods.action("unsubscribe", writes=False)
async def unsubscribe(call: Call, params: Unsubscribe) -> Subscribed:
    """Stop following topics."""
    call.peer.unsubscribe(call.peer.topics if params.topics is None else params.topics)
    return Subscribed(topics=call.peer.topics)


def _push(peer: Peer, topic: str, data: object) -> None:
    if not peer.is_behind:
        peer.send(event_notification(topic, data))
    elif topics := peer.topics:
        peer.unsubscribe(topics)
        peer.send(event_notification("overflow", {"topics": topics}))


async def _replay(call: Call, replay: Replay, key: str, after: int) -> Sequence[tuple[int, object]]:
    return await call.daemon.database.read(lambda db: replay(db, key, after))


async def _follow(call: Call, topic: str, replay: Replay, after: int) -> None:
    key = topic.partition(":")[2]
    while True:
        with call.daemon.hub.next_on(topic) as announced:
            try:
                entries = await _replay(call, replay, key, after)
            except (RpcError, StorageError):
                # Subscribing again either goes on from the cursor, or fails with the reason.
                call.peer.send(event_notification("overflow", {"topics": [topic]}))
                call.peer.unsubscribe([topic])
                return
            for cursor, data in entries:
                call.peer.send(event_notification(topic, data, cursor))
                after = cursor
            await (call.peer.flushed() if entries else announced.wait())
