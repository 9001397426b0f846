"""The WAL stays bounded, and long reads hold up neither writes nor a stop."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from support.daemon import request
from support.probing import put
from support.waiting import wait_until

MIB = 1 << 20
ALWAYS_URGENT = {
    "WAL_STEP_BYTES": 1,
    "WAL_URGENT_BYTES": 1,
    "WAL_WAIT_SECONDS": 3600,
}


def test_the_wal_stays_bounded_under_constant_reads_and_writes(probed):
    slow = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)"
        " SELECT count(*), (SELECT count(*) FROM app_settings) FROM n"
    )
    done, writer, sizes = threading.Event(), probed.client(), []

    def keep_reading(client):
        while not done.is_set():
            client.call("probe.read", {"statements": ["SELECT count(*) FROM app_settings", slow]})

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(keep_reading, probed.client()) for _ in range(3)]
        try:
            for n in range(200):
                row = put("k", f"hex(randomblob({MIB // 2 + n}))").replace("INSERT", "REPLACE")
                writer.call("probe.write", {"statements": [row]})
                sizes.append(writer.daemon.status()["wal_bytes"])
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [None] * 3
    assert max(sizes) < 85 * MIB


def test_another_programs_open_read_does_not_stop_writes(daemon, client):
    with closing(sqlite3.connect(daemon.places.database, isolation_level=None)) as outsider:
        outsider.execute("BEGIN")
        outsider.execute("SELECT count(*) FROM app_settings").fetchall()
        for n in range(24):
            client.settings.set(key=f"k{n}", value="a b " * 250_000)
        assert client.daemon.status()["wal_bytes"] > 20 * MIB
    client.db.compact()
    assert client.daemon.status()["wal_bytes"] < MIB


def test_writes_do_not_wait_for_a_long_backup(stopped_daemon, tmp_path):
    stopped_daemon.start_probed(ALWAYS_URGENT)
    stopped_daemon.wire().send(request("probe.hold_snapshot", path=str(tmp_path / "reading")))
    wait_until((tmp_path / "reading").exists)
    client = stopped_daemon.client()
    for key in "abc":
        client.settings.set(key=key, value=1)
    assert client.daemon.status()["wal_bytes"] > 0


def test_a_backup_that_starts_during_a_trim_ends_its_wait(stopped_daemon, tmp_path):
    stopped_daemon.start_probed(ALWAYS_URGENT)
    client, backup = stopped_daemon.client(), stopped_daemon.wire()
    client.settings.set(key="a", value=1)
    wait_until(lambda: client.daemon.status()["wal_bytes"] == 0)
    with closing(sqlite3.connect(stopped_daemon.places.database, isolation_level=None)) as outsider:
        outsider.execute("BEGIN")
        outsider.execute("SELECT count(*) FROM app_settings").fetchall()
        client.settings.set(key="b", value=1)  # The trim after it waits for the outsider.
        backup.send(request("probe.hold_snapshot", path=str(tmp_path / "reading")))
        wait_until((tmp_path / "reading").exists)
        assert client.settings.set(key="c", value=1)["value"] == 1


def test_a_stop_during_a_long_read_still_leaves_one_file(probed, home, tmp_path):
    probed.client().settings.set(key="k", value=1)
    probed.wire().send(request("probe.hold_snapshot", path=str(tmp_path / "reading")))
    wait_until((tmp_path / "reading").exists)
    assert probed.stop() == 0
    assert [file.name for file in home.glob("cairn.db*")] == ["cairn.db"]
