"""Keys that make a retry harmless, and their receipts."""

import signal

from support.daemon import request
from support.database import create, query
from support.probing import kind
from support.waiting import wait_until


def test_a_key_makes_a_retry_harmless_across_a_crash_and_keeps_no_content(daemon):
    once = request("conversations.create", title="Zanzibar", idempotency_key="once")
    first = daemon.wire().ask(once)["result"]
    daemon.stop(signal.SIGKILL)
    daemon.start_probed()
    wire = daemon.wire()
    assert wire.ask(once)["result"] == first
    other = request("conversations.create", title="Other", idempotency_key="once")
    assert kind(wire.ask(other)) == "conflict"
    receipts = wire.ask(request("probe.read", statements=["SELECT result FROM idempotency_keys"]))
    assert len(receipts["result"]) == 1 and "Zanzibar" not in str(receipts)
    wire.ask(request("probe.write", statements=["UPDATE idempotency_keys SET expires_at = 1"]))
    assert wire.ask(other)["result"]["id"] == first["id"] + 1


def test_expired_receipts_are_swept_and_no_others(stopped_daemon):
    database = create(stopped_daemon.places.database)
    query(
        database,
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
        " INSERT INTO idempotency_keys SELECT randomblob(16), x'', '', (i % 2) << 40 FROM n",
    )
    stopped_daemon.start()
    left = "SELECT count(*), min(expires_at) FROM idempotency_keys"
    wait_until(lambda: query(database, left) == [(2500, 1 << 40)])
