"""Framings, pipelining and cancellation."""

import json
import socket

from support.daemon import request
from support.probing import ENDLESS, cancel, kind, put, writer_held
from support.waiting import wait_until


def with_headers(message, extra=b""):
    body = json.dumps(message, ensure_ascii=False).encode()
    return b"%bContent-Length: %d\r\n\r\n%b" % (extra, len(body), body)


def receive_with_headers(wire):
    name, length = wire.stream.readline().split(b": ")
    assert (name, wire.stream.readline()) == (b"Content-Length", b"\r\n")
    return json.loads(wire.stream.read(int(length)))


def test_content_length_counts_bytes_and_frames_events_too(daemon):
    wire = daemon.wire()
    content_type = b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\n"
    for byte in with_headers(request("subscribe", topics=["settings"]), content_type):
        wire.socket.sendall(bytes([byte]))
    assert receive_with_headers(wire)["result"] == {"topics": ["settings"]}
    wire.socket.sendall(b"\r\n\r\n" + with_headers(request("settings.set", key="é", value="山\n")))
    assert receive_with_headers(wire)["params"] == {"topic": "settings", "data": {"key": "é"}}
    assert receive_with_headers(wire)["result"] == {"key": "é", "value": "山\n"}


def test_lines_as_a_shell_or_windows_sends_them(daemon):
    wire = daemon.wire()
    first, last = (json.dumps(request("daemon.status", n)).encode() for n in (1, 2))
    wire.socket.sendall(b"\xef\xbb\xbf" + first + b"\r\n\r\n  \n" + last)
    wire.socket.shutdown(socket.SHUT_WR)
    assert sorted(reply["id"] for reply in map(json.loads, wire.stream) if "result" in reply) == [
        1,
        2,
    ]


def test_pipelined_requests_see_every_write_sent_before_them(probed):
    wire, sent = probed.wire(), []
    wire.ask(request("settings.list"))  # So the first write goes to a task that is waiting.
    for n in range(150):
        write = request("probe.write", f"w{n}", statements=[put(n)])
        sent.append([write] if n % 50 == 7 else write)
        if n % 40 == 0:
            sent.append(request("settings.set", f"bad{n}"))
            sent.append(request("settings.get", f"r{n}", key=str(n)))
    wire.send_together(sent)
    replies = [wire.receive() for _ in sent]
    failed = {r["id"] for r in replies if isinstance(r, dict) and kind(r) != "ok"}
    assert failed == {"bad0", "bad40", "bad80", "bad120"}
    order = wire.ask(
        request("probe.read", statements=["SELECT key FROM app_settings ORDER BY rowid"])
    )
    assert order["result"] == [[str(n)] for n in range(150)]


def test_cancelling_ends_a_read_and_frees_its_reader_but_never_a_write(probed, tmp_path):
    wire = probed.wire()
    for n in range(6):  # More than there are readers.
        wire.send(request("probe.read", n, statements=[ENDLESS]))
        assert wire.ask(request("settings.list", "quick"))["id"] == "quick"
        reply = wire.ask(cancel(n))
        assert (reply["id"], reply["error"]["code"]) == (n, -32800)
    with writer_held(probed.wire(), tmp_path / "gate"):
        wire.send(request("settings.set", "write", key="k", value=1))
        assert wire.ask(cancel("write") | {"id": "c"}) == {
            "jsonrpc": "2.0",
            "result": None,
            "id": "c",
        }
    assert wire.receive()["result"] == {"key": "k", "value": 1}


def test_a_write_is_stored_though_its_client_hangs_up_at_once(daemon, client):
    wire = daemon.wire()
    wire.send(request("settings.set", key="k", value=1))
    wire.close()
    assert wait_until(lambda: client.settings.list()["items"]) == [{"key": "k", "value": 1}]
