"""One writer: shared commits, savepoints and a full disk."""

import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import PROBED_DAEMON, Wire, request
from support.probing import commit_together, kind, put
from support.skips import UNPRIVILEGED
from support.waiting import wait_until

MIB = 1 << 20


def keys(wire):
    rows = wire.ask(request("probe.read", statements=["SELECT key FROM app_settings ORDER BY key"]))
    return [key for (key,) in rows["result"]]


def commits_in_wal(daemon):
    log = Path(f"{daemon.places.database}-wal").read_bytes()
    frames = range(32, len(log), 24 + 4096)
    return sum(bool(struct.unpack_from(">I", log, at + 4)[0]) for at in frames)


def test_the_writer_is_durable_and_readers_cannot_write(probed):
    wire = probed.wire()
    for pragma, value in [("journal_mode", "wal"), ("synchronous", 2), ("foreign_keys", 1)]:
        assert wire.ask(request("probe.write", statements=[f"PRAGMA {pragma}"]))["result"] == [
            [value]
        ]
    assert kind(wire.ask(request("probe.read", statements=[put("a")]))) == "storage"


def test_waiting_writes_share_a_commit_and_a_failing_one_harms_no_other(probed, tmp_path):
    probed.client().settings.set(key="first", value=1)
    before = commits_in_wal(probed)
    jobs = [[put("a")], [put("half done"), put("a")], ["SELECT nonsense"], [put("b")], [put("c")]]
    replies = commit_together(probed.wire, tmp_path / "gate", jobs)
    assert list(map(kind, replies)) == ["ok", "conflict", "internal", "ok", "ok"]
    assert keys(probed.wire()) == ["a", "b", "c", "first"]
    assert commits_in_wal(probed) == before + 1


def test_when_sqlite_undoes_the_whole_group_none_of_it_is_acknowledged(probed, tmp_path):
    listener = probed.wire()
    listener.ask(request("subscribe", topics=["probe"]))
    undoing = put("a").replace("INSERT", "INSERT OR ROLLBACK")
    replies = commit_together(probed.wire, tmp_path / "gate", [[put("a")], [undoing], [put("b")]])
    assert list(map(kind, replies)) == ["busy", "conflict", "busy"]
    assert keys(listener) == []  # Its first message is this reply, so it heard no event.
    assert kind(probed.wire().ask(request("probe.write", statements=[put("a")]))) == "ok"


def can_mount():
    command = ["unshare", "--map-root-user", "--mount", "true"]
    return shutil.which("unshare") and not subprocess.run(command, capture_output=True).returncode


@pytest.mark.skipif(not can_mount(), reason=f"{UNPRIVILEGED} mount a small file system")
def test_a_full_disk_fails_writes_clearly_until_space_returns(stopped_daemon, home, tmp_path):
    script = 'mount -t tmpfs -o size=8m tmpfs "$CAIRN_HOME" && exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    daemon = stopped_daemon.process = subprocess.Popen(
        [*command, sys.executable, PROBED_DAEMON, "{}"]
    )
    inside = Path(f"/proc/{daemon.pid}/root{home}")
    wait_until((inside / "logs/cairnd.log").exists)

    def connect():
        return Wire(inside / "cairn.sock")

    wire = connect()
    assert kind(wire.ask(request("settings.set", key="before", value=1))) == "ok"
    with pytest.raises(OSError, match="No space"):
        (inside / "filler").write_bytes(bytes(9 * MIB))
    # The small group fails at its commit; the large one spills to the disk in mid-group.
    for middle in (put("small"), put("large", f"hex(zeroblob({3 * MIB}))")):
        replies = commit_together(connect, tmp_path / "gate", [[put("a")], [middle], [put("b")]])
        assert list(map(kind, replies)) == ["storage"] * 3
        assert all("disk is full" in reply["error"]["message"] for reply in replies)
    assert keys(wire) == ["before"]
    assert kind(wire.ask(request("db.backup"))) == "storage"
    assert list((inside / "backups").iterdir()) == []
    assert (
        kind(wire.ask(request("db.backup", path=str(tmp_path / "b"), idempotency_key="k"))) == "ok"
    )
    (inside / "filler").unlink()
    assert kind(wire.ask(request("settings.set", key="later", value=1))) == "ok"
    assert keys(wire) == ["before", "later"]
    assert wire.ask(request("db.check"))["result"]["ok"]
