"""Each limit is a clear refusal, in bounded memory, while other clients are served."""

import json
import os
import resource
import select
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from cairn_client.errors import Limit
from cairnd import limits
from support.daemon import request
from support.probing import ENDLESS, cancel, kind, put
from support.skips import UNPRIVILEGED
from support.waiting import wait_until

MIB = 1 << 20


def setting(value):
    return (
        b'{"jsonrpc":"2.0","id":1,"method":"settings.set","params":{"key":"k","value":%b}}' % value
    )


def has_news(wire):
    return bool(select.select([wire.socket], [], [], 0)[0])


def test_bad_values_are_refused_by_name_and_the_connection_goes_on(daemon):
    wire = daemon.wire()
    for frame, expected, words in [
        (setting(b'"\xff"'), "parse_error", "not UTF-8"),
        (setting(b'"a\0"'), "parse_error", "control character"),
        (setting(b"NaN"), "parse_error", "NaN"),
        (setting(b"-Infinity"), "parse_error", "Infinity"),
        (setting(b"9" * 5000), "parse_error", "digits"),
        (setting(b"1e999"), "invalid_params", "value: is not a finite"),
        (setting(b'["\\ud800"]'), "invalid_params", "value.0: holds a lone surrogate"),
        (setting(b'"a\\u0000"'), "invalid_params", "value: holds a NUL"),
        (setting(b'{"\\u0000":1}'), "invalid_params", "a key holds"),
        (setting(b'{"\\ud83d":1,"\\ude00":1}'), "invalid_params", "a key holds"),
        (setting(b"%d" % 2**63), "invalid_params", "64 bits"),
        (setting(b"[" * 63 + b"]" * 63), "limit", "64 levels"),
        (setting(b"[" * 100_000 + b"]" * 100_000), "limit", "64 levels"),
        (setting(b"[" + b"{}," * (10 * MIB) + b"0]"), "limit", "500,000 values"),
        (json.dumps([request("daemon.status")] * 1001).encode(), "limit", "1000 requests"),
    ]:
        reply = wire.ask(frame)
        assert kind(reply) == expected and words in reply["error"]["message"], frame[-40:]
    assert wire.ask(request("settings.list"))["result"]["items"] == []
    assert daemon.peak_megabytes() < 250


def test_what_just_fits_is_served(probed):
    wire = probed.wire()
    assert kind(wire.ask(setting(b"[" * 62 + b"]" * 62))) == "ok"
    assert wire.ask(setting(b"%d" % (2**63 - 1)))["result"]["value"] == 2**63 - 1
    assert len(wire.ask([request("daemon.status", n) for n in range(1000)])) == 1000
    assert kind(wire.ask(request("probe.text", padding='",[{\\' * MIB))) == "ok"
    room = limits.FRAME_BYTES - len(json.dumps(request("probe.text", padding="")))
    assert kind(wire.ask(request("probe.text", padding="x" * room))) == "ok"
    assert kind(wire.ask(request("probe.text", padding="x" * (room + 1)))) == "limit"


def test_an_oversized_frame_gets_its_reason_in_either_framing(daemon, client):
    with pytest.raises(Limit, match="32 MiB"):
        client.settings.set(key="k", value="x" * 40 * MIB)
    assert client.settings.list()["items"] == []
    for headers, words in [
        (b"Content-Length: 99999999999\r\n\r\n", b"32 MiB"),
        (b"Content-Length: -1\r\n\r\n", b"must give its Content-Length"),
        (b"Content-Type: " + b"x" * 9000, b"8192 bytes"),
    ]:
        wire = daemon.wire()
        wire.socket.sendall(headers)
        answer = wire.stream.read()
        assert answer.startswith(b"Content-Length") and words in answer


def test_an_oversized_reply_is_refused(stopped_daemon):
    stopped_daemon.start_probed({"REPLY_BYTES": MIB})
    wire = stopped_daemon.wire()
    assert kind(wire.ask(request("probe.text", size=MIB))) == "limit"
    replies = wire.ask([request("probe.text", n, size=MIB // 2) for n in range(4)])
    assert list(map(kind, replies)) == ["ok", "ok", "limit", "limit"]


def test_a_half_sent_frame_times_out_and_an_idle_connection_does_not(stopped_daemon):
    stopped_daemon.start_probed({"HALF_FRAME_SECONDS": 0.2})
    idle, half = stopped_daemon.wire(), stopped_daemon.wire()
    idle.ask(json.dumps(request("daemon.status")).encode() + b"\n ")
    half.socket.sendall(b'{"jsonrpc": "2.0", ')
    assert "did not come within" in half.receive()["error"]["message"]
    assert half.stream.read() == b""
    assert kind(idle.ask(request("daemon.status"))) == "ok"


def test_a_refused_client_that_never_pauses_is_dropped(stopped_daemon):
    stopped_daemon.start_probed({"FRAME_BYTES": MIB, "LINGER_SECONDS": 0.1})
    wire = stopped_daemon.wire()
    with pytest.raises((BrokenPipeError, ConnectionResetError)):
        for _ in range(20_000):
            wire.socket.sendall(b"x" * MIB)
    assert kind(stopped_daemon.wire().ask(request("daemon.status"))) == "ok"


def test_many_unfinished_frames_share_one_budget(daemon, client):
    wires = [daemon.wire() for _ in range(25)]
    for wire in wires:
        wire.socket.sendall(b'"' + b"x" * 20 * MIB)
    assert kind(wires[0].receive()) == "busy"
    assert not has_news(wires[-1])
    assert client.settings.set(key="k", value=1)
    assert daemon.peak_megabytes() < 350


def test_nothing_runs_that_arrived_as_its_connection_was_refused(stopped_daemon):
    stopped_daemon.start_probed({"BUFFERED_BYTES": MIB})
    client, refused, other = stopped_daemon.client(), stopped_daemon.wire(), stopped_daemon.wire()
    for wire, size in ((refused, MIB - 101_000), (other, 100_000)):
        wire.socket.sendall(b'"' + b"x" * size)
        for _ in range(20):  # The daemon reads some of it for each of these.
            client.daemon.status()
    process = psutil.Process(stopped_daemon.process.pid)
    process.suspend()  # So that it finds both of these at once.
    try:
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        other.socket.sendall(b"x" * 2000)
        refused.socket.sendall(b'"\n' + setting(b"1") + b"\n")
    finally:
        process.resume()
    assert [kind(json.loads(line)) for line in refused.stream] == ["busy"]
    assert client.settings.list()["items"] == []


def test_clients_that_never_read_are_cut_off(stopped_daemon):
    stopped_daemon.start_probed({"UNREAD_SECONDS": 600})
    wires = [stopped_daemon.wire() for _ in range(8)]
    for wire in wires:
        wire.send_together(request("probe.text", n, size=MIB) for n in range(64))
        assert stopped_daemon.client().settings.set(key="k", value=1)
    assert len(wires[0].stream.read()) < 64 * MIB
    assert all(kind(wires[-1].receive()) == "ok" for _ in range(64))
    assert stopped_daemon.peak_megabytes() < 400


def test_a_client_that_reads_too_late_is_told_why_it_was_cut_off(stopped_daemon):
    stopped_daemon.start_probed({"BUFFERED_BYTES": MIB})
    late = stopped_daemon.wire()
    late.send_together(request("probe.text", n, size=50_000) for n in range(60))
    wait_until(lambda: has_news(late))
    stopped_daemon.client().settings.list()
    *served, last = map(json.loads, late.stream)
    assert len(served) < 60 and "did not read its replies" in last["error"]["message"]


def test_a_client_that_only_sends_is_dropped_in_the_end(stopped_daemon):
    stopped_daemon.start_probed({"UNREAD_SECONDS": 0.2})
    wire = stopped_daemon.wire()
    with pytest.raises((BrokenPipeError, ConnectionResetError)):
        for n in range(100_000):
            wire.send(request("probe.text", n, size=100_000))
    assert stopped_daemon.peak_megabytes() < 150


def test_requests_in_flight_are_capped_and_can_still_be_cancelled(stopped_daemon):
    stopped_daemon.start_probed({"ROOM_SECONDS": 0.1, "IN_FLIGHT_BYTES": MIB})
    wire = stopped_daemon.wire()
    wire.send_together(request("probe.wait", n) for n in range(65))
    refusal = wire.receive()
    assert (refusal["id"], kind(refusal)) == (64, "busy")
    assert kind(wire.ask(cancel(3))) == "cancelled"
    wire.send(request("probe.wait", "large", padding="x" * (MIB // 2)))
    assert kind(wire.ask(request("daemon.status"))) == "busy"
    other, large = stopped_daemon.wire(), request("probe.text", padding="x" * (MIB // 2))
    assert "large requests" in other.ask(large)["error"]["message"]
    wire.close()  # Nobody is left to hear its reads, so they end.
    wait_until(lambda: kind(other.ask(large)) == "ok")


@pytest.mark.parametrize("descriptors", [100, 4096])
def test_connections_are_capped_below_the_descriptor_limit(stopped_daemon, descriptors):
    limit = (min(descriptors, resource.getrlimit(resource.RLIMIT_NOFILE)[1]),) * 2
    stopped_daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
    wires = []
    while kind(reply := (wire := stopped_daemon.wire()).ask(request("settings.list"))) == "ok":
        wires.append(wire)
    assert f"serves {len(wires)} connections" in reply["error"]["message"]
    assert len(wires) == min(256, descriptors - 64)
    flood = [stopped_daemon.wire() for _ in range(150)]
    assert {kind(wire.receive()) for wire in flood} == {"limit"}
    with pytest.raises(Limit, match="connections"):
        stopped_daemon.client().daemon.status()
    assert kind(wires[0].ask(request("settings.set", key="k", value=1))) == "ok"
    wires.pop().close()

    def is_served():
        with suppress(Limit):
            return stopped_daemon.client().daemon.status()

    wait_until(is_served)


def test_running_out_of_descriptors_is_said_and_survived(probed):
    wire = probed.wire()
    wire.send(request("probe.use_up_descriptors", "all"))
    assert kind(wire.ask(request("settings.set", key="k", value=1))) == "ok"
    assert kind(wire.ask(request("settings.get", key="k"))) == "ok"
    with pytest.raises(Limit, match="out of file descriptors"):
        probed.client().daemon.status()
    wire.ask(cancel("all"))
    assert probed.client().settings.get(key="k")["value"] == 1


def test_runaway_queries_end_and_starve_nobody(stopped_daemon):
    stopped_daemon.start_probed({"JAM_SECONDS": 0.3})
    greedy, client = stopped_daemon.wire(), stopped_daemon.client()
    greedy.send_together(request("probe.read", n, statements=[ENDLESS]) for n in range(8))
    greedy.ask(request("daemon.status"))
    assert client.settings.list()["items"] == []
    assert not has_news(greedy)
    second = stopped_daemon.wire()
    second.send_together(request("probe.read", n, statements=[ENDLESS]) for n in range(2))
    second.ask(request("daemon.status"))
    assert client.settings.list()["items"] == []
    ended = wait_until(lambda: [wire for wire in (greedy, second) if has_news(wire)])
    assert kind(ended[0].receive()) == "timeout"
    assert len(ended) == 1  # One gave way; the others run on to their deadline.


@pytest.mark.skipif(os.getuid() != 0, reason=f"{UNPRIVILEGED} connect as another user")
def test_another_user_is_refused_even_through_an_open_socket(daemon, home):
    home.chmod(0o755)
    daemon.places.socket.chmod(0o666)
    script = f"""
import os, socket
os.setuid(65534)
with socket.socket(socket.AF_UNIX) as s:
    s.connect({str(daemon.places.socket)!r})
    s.sendall({json.dumps(request("daemon.status")).encode()!r} + b"\\n")
    print(s.recv(4096).decode())
"""
    assert kind(json.loads(subprocess.check_output([sys.executable, "-c", script]))) == "refused"


def test_large_requests_are_let_go_of_whether_they_succeed_or_fail(probed):
    wire, large = probed.wire(), "x" * 6 * MIB
    for message, expected in [
        (request("probe.text", padding=large), "ok"),
        (request("probe.fail", padding=large), "internal"),
        (request("probe.text", size=large), "invalid_params"),
        (request("probe.read", statements=["SELECT nonsense", large]), "internal"),
        (request("probe.write", statements=[put(""), large]), "conflict"),
        (request("settings.set", key="k", value=large), "limit"),
    ]:
        frame = json.dumps(message).encode()
        assert {kind(wire.ask(frame)) for _ in range(15)} == {expected}
        assert probed.peak_megabytes() < 170, message["method"]


def test_idle_connections_keep_nothing_of_their_earlier_requests(probed):
    large = request("probe.text", padding="x" * 10 * MIB)
    wires = [probed.wire() for _ in range(15)]
    for wire in wires:
        assert [kind(wire.ask(large)) for _ in range(2)] == ["ok", "ok"]
    assert probed.peak_megabytes() < 170
