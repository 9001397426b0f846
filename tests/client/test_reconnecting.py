"""The client across restarts of the daemon."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from cairn_client import DaemonUnavailable, OutcomeUnknown
from cairnd.rpc.envelope import error_response
from cairnd.rpc.errors import Limit
from support.daemon import SCRIPTS


def test_a_write_whose_reply_was_lost_is_retried_without_a_second_effect(daemon, home):
    def relay_twice(listening):
        for passes_reply_on in (False, True):
            with listening.accept()[0] as connection, connection.makefile("rb") as requests:
                reply = daemon.wire().ask(requests.readline().strip())
                if passes_reply_on:
                    connection.sendall(json.dumps(reply).encode() + b"\n")

    client = daemon.client()
    client.places.socket_name = f"{home}/relay.sock"
    with socket.socket(socket.AF_UNIX) as listening, ThreadPoolExecutor() as pool:
        listening.bind(str(client.places.socket))
        listening.settimeout(30)
        listening.listen()
        relay = pool.submit(relay_twice, listening)
        created = client.conversations.create(title="Once")
    relay.result()
    assert [row["id"] for row in daemon.client().conversations.list()["items"]] == [created["id"]]


def test_a_retry_that_is_turned_away_leaves_the_outcome_unknown(stopped_daemon):
    def hang_up_then_refuse(listening):
        for reply in (b"", error_response(None, Limit("too many connections")) + b"\n"):
            with listening.accept()[0] as connection, connection.makefile("rb") as requests:
                requests.readline()
                connection.sendall(reply)

    with socket.socket(socket.AF_UNIX) as listening, ThreadPoolExecutor() as pool:
        listening.bind(str(stopped_daemon.places.socket))
        listening.settimeout(30)
        listening.listen()
        pool.submit(hang_up_then_refuse, listening)
        with pytest.raises(OutcomeUnknown) as raised:
            stopped_daemon.client().conversations.create(title="Once", idempotency_key="mine")
    assert raised.value.idempotency_key == "mine"


def test_a_request_that_never_left_is_not_called_unknown(daemon, client):
    client.daemon.status()
    daemon.stop()
    with pytest.raises(DaemonUnavailable, match="not running"):
        client.settings.set(key="k", value=1)


def test_lost_subscriptions_are_not_waited_on_in_silence(daemon, client):
    client.call("subscribe", {"topics": ["settings"]})
    assert client.next_event(0.01) is None
    daemon.restart()
    client.daemon.status()
    with pytest.raises(DaemonUnavailable, match="subscribe again"):
        client.next_event(30)


def test_watch_goes_on_after_a_crash_and_says_that_there_was_a_break(daemon, client):
    with closing(daemon.client().watch("settings")) as events:
        for key in ("before", "after"):
            assert next(events)["topic"] == "subscribed"
            client.settings.set(key=key, value=1)
            assert next(events) == {"topic": "settings", "data": {"key": key}}
            daemon.restart(signal.SIGKILL)


def test_watching_memory_hears_a_saved_record(daemon, client, project):
    project.record("first.md", "# First\n")
    client.memory.sync(root=project.root)
    with closing(daemon.client().watch("memory")) as events:
        next(events)
        project.record("second.md", "# Second\n")
        assert next(events)["data"]["added"] == ["records/second.md"]


@contextmanager
def streaming(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([SCRIPTS / "cairn", *arguments], **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_watch_and_logs_print_at_once_and_outlast_a_restart(daemon, client):
    with streaming("watch", "--json") as watch, streaming("logs", "--follow") as logs:
        for key in ("before", "after"):
            assert "settings" in watch.stderr.readline()
            client.settings.set(key=key, value=1)
            assert json.loads(watch.stdout.readline()) == {
                "topic": "settings",
                "data": {"key": key},
            }
            assert any(f"pid {daemon.process.pid}," in line for line in logs.stdout)
            daemon.restart()
