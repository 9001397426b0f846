"""Mutated byte streams. CAIRN_FUZZ_SECONDS lengthens the run, and CAIRN_FUZZ_SEED varies it.

Frames must not depend on how the bytes arrive, and a daemon must never answer with `internal`.
"""

import itertools
import json
import os
import random
import socket
import time

import pytest

from cairnd.rpc.envelope import Malformed, error_response, named_params, read_frame, weigh
from cairnd.rpc.errors import RpcError
from cairnd.rpc.framing import Framer
from support.daemon import request
from support.probing import cancel

SECONDS = float(os.environ.get("CAIRN_FUZZ_SECONDS", 0))
SEED = int(os.environ.get("CAIRN_FUZZ_SEED", 0))
pytestmark = pytest.mark.timeout(SECONDS + 180)

MESSAGES = [
    request("settings.set", "é", key="k", value={"a": [1, 2.5, None, "山\n"]}),
    request("settings.set", 2, key="j", value="v", idempotency_key="once"),
    request("settings.list", 3, limit=2, cursor="k", prefix=""),
    request("subscribe", 4.5, topics=["settings:k"], after=0),
    [request("settings.get", key="k"), cancel(1), 7],
    {"jsonrpc": "2.0", "method": "settings.delete", "params": [{"key": "k"}]},
    cancel(3),
]
SPLINTERS = [
    *rb'" \ \u0000 \ud800 \udc00 \" [ ] { } , : NaN 1e999 -0 null true [] {} "id": 0'.split(),
    *(b"\n", b"\r\n", b"\r\n\r\n", b" ", b"\x0b", b"\0", b"\xff", b"\xed\xa0\x80", b"\xef\xbb\xbf"),
    *(
        b"Content-Length: ",
        b"content-",
        b"9" * 20,
        b"9" * 4400,
        b"[" * 70,
        b"[" * 3000,
        b" " * 9000,
    ),
]
ODD_VALUES = [None, True, -1, 2**63, 1e308, "", "\ud800", "\0", [], {}, [[]], {"id": []}, "x" * 300]


def streams(quick_count):
    chance, deadline = random.Random(SEED), time.monotonic() + SECONDS
    for count in itertools.count():
        if count >= quick_count and time.monotonic() > deadline:
            print(f"{count:,} streams")
            return
        messages = [altered(m, chance) for m in chance.choices(MESSAGES, k=chance.randint(1, 4))]
        bodies = [json.dumps(message).encode() for message in messages]
        if chance.random() < 0.5:
            stream = bytearray(b"\n".join(bodies))
        else:
            stream = bytearray().join(b"Content-Length: %d\r\n\r\n%b" % (len(b), b) for b in bodies)
        for _ in range(chance.randint(0, 3)):
            at = chance.randint(0, len(stream))
            piece = chance.choice([chance.choice(SPLINTERS), chance.randbytes(1), b""])
            stream[at : at + chance.choice([0, 0, 1, 5, 500])] = piece
        yield bytes(stream), chance


def altered(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {name: altered(held, chance) for name, held in value.items()}
    return [altered(held, chance) for held in value] if isinstance(value, list) else value


def frames_of(chunks):
    framer, frames = Framer(), []
    try:
        for chunk in chunks:
            framer.feed(chunk)
            frames += iter(framer.next_frame, None)
        return [*frames, framer.last_frame()]
    except RpcError as error:
        return [*frames, error.message]


def test_frames_do_not_depend_on_how_the_bytes_arrive_and_each_is_judged():
    for stream, chance in streams(3000):
        cuts = [0, *sorted(chance.choices(range(len(stream) + 1), k=chance.randint(1, 30))), None]
        frames = frames_of([stream])
        assert frames_of(stream[a:b] for a, b in itertools.pairwise(cuts)) == frames, stream
        for frame in (frame for frame in frames if isinstance(frame, bytes)):
            assert weigh(frame) >= len(frame)
            message = read_frame(frame)
            for member in message if isinstance(message, list) else [message]:
                try:
                    if isinstance(member, Malformed):
                        raise member.error
                    text = json.dumps(
                        named_params(member.params), ensure_ascii=False, allow_nan=False
                    )
                    text.encode()
                except RpcError as error:
                    assert json.loads(error_response(member.id, error))["id"] == member.id, stream


def test_a_daemon_answers_any_stream_with_json_rpc_and_no_internal_error(daemon):
    kinds = set()
    for stream, _ in streams(400):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(str(daemon.places.socket))
            connection.sendall(stream)
            connection.shutdown(socket.SHUT_WR)
            *frames, rest = frames_of(iter(lambda c=connection: c.recv(65536), b""))
        assert rest is None, stream
        for message in map(json.loads, frames):
            for reply in message if isinstance(message, list) else [message]:
                assert len(reply.keys() & {"result", "error", "method"}) == 1, stream
                kinds.add(reply["error"]["data"]["kind"] if "error" in reply else "ok")
                assert "internal" not in kinds, stream
    assert kinds >= {"ok", "parse_error", "invalid_request", "invalid_params"}
    assert "ERROR" not in daemon.places.log.read_text()
