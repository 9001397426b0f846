import json
import os
import signal
import subprocess
import time

from support.database import create, root_page, wreck_page


def complaints(cli, status):
    findings = json.loads(cli("doctor", "--json", status=status).stdout)["findings"]
    found = {f["check"]: f for f in findings if f["level"] != "ok"}
    assert all(finding["fix"] for finding in found.values())
    return {check: f for check, f in found.items() if check not in ("disk", "watches")}


def test_a_new_installation_is_sound_and_is_left_as_it_was(cli, home):
    assert complaints(cli, 0) == {}
    assert list(home.iterdir()) == []


def test_the_fix_for_open_permissions_works(daemon, cli, home):
    assert complaints(cli, 0) == {}
    (home / "cairn.db").chmod(0o644)
    subprocess.run(complaints(cli, 1)["folder"]["fix"], shell=True, check=True)
    assert complaints(cli, 0) == {}


def test_a_damaged_file_and_old_backups_are_found_without_a_daemon(stopped_daemon, cli, home):
    wreck_page(path := create(home / "cairn.db"), root_page(path, "app_settings"))
    (home / "backups").mkdir()
    os.utime(create(home / "backups/old.db"), (time.time() - 9 * 24 * 3600,) * 2)
    found = complaints(cli, 1)
    assert "cairn db salvage" in found["database"]["fix"]
    assert found["backups"]["fix"] == "cairn db backup"
    assert not stopped_daemon.places.is_locked()


def test_a_paused_daemon_is_named(daemon, cli):
    daemon.process.send_signal(signal.SIGSTOP)
    assert f"kill -CONT {daemon.process.pid}" in complaints(cli, 1)["daemon"]["fix"]
