"""The service files, and the client's dealings with a service manager."""

import json
import os
import plistlib
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cairn_client.errors import StorageFailed
from cairn_client.service import DAEMON_COMMAND, Systemd
from cairn_common.places import locate
from support.daemon import SCRIPTS, DaemonProcess, Wire, request
from support.programs import needs

REPOSITORY = Path(__file__).parents[2]
needs_systemd = needs("systemd-analyze", "systemd-socket-activate")

# Stands in for systemctl and launchctl: it notes its arguments, and starts what it is told to.
MANAGER = f"""#!/bin/sh
echo "$*" >>"$HOME/calls"
[ -e "$HOME/no-bus" ] && echo "Failed to connect to bus" >&2 && exit 1
case "$*" in
*" start "* | kickstart* | bootstrap*) exec '{SCRIPTS}/cairnd' --detach ;;
*" disable "* | bootout*) exec '{SCRIPTS}/cairn' stop ;;
*" show "*) echo active ;;
print*) echo "  state = running" ;;
esac
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder of its own, with the stand-in managers first on the PATH."""
    folder = tmp_path / "Ada Lovelace"
    (folder / "bin").mkdir(parents=True)
    for name in ("systemctl", "launchctl"):
        (folder / "bin" / name).write_text(MANAGER)
        (folder / "bin" / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
    return folder


@pytest.fixture
def oddly_housed(home, user):
    daemon = DaemonProcess(home / 'my "100%" $data\\ é')
    yield daemon
    daemon.close()


def service(daemon, *arguments):
    return json.loads(daemon.cli("service", *arguments, "--json").stdout)


def as_systemd_reads(unit, runtime):
    """systemd's own account of the unit, once it has found nothing to complain of."""
    command = ["systemd-analyze", "--user", "--man=no", "verify", unit]
    environment = os.environ | {"XDG_RUNTIME_DIR": str(runtime)}
    verdict = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert verdict.returncode == 0 and "cairnd." not in verdict.stderr, verdict.stderr
    environment["SYSTEMD_LOG_LEVEL"] = "debug"
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


@needs_systemd
def test_the_installed_units_are_the_shipped_ones_and_systemd_reads_their_paths(oddly_housed, home):
    files = service(oddly_housed, "install", "--files-only", "--manager", "systemd")["files"]
    changed = set()
    for file in map(Path, files):
        shipped = (REPOSITORY / "systemd" / file.name).read_text().splitlines()
        pairs = zip(file.read_text().splitlines(), shipped, strict=True)
        changed |= {line.partition("=")[0] for line, original in pairs if line != original}
    assert changed == {"ExecStart", "Environment", "ListenStream"}
    places = oddly_housed.places
    assert f"Environment: CAIRN_HOME={places.home}\n" in as_systemd_reads(files[0], home)
    assert f"RequiresMountsFor: {places.socket} (" in as_systemd_reads(files[1], home)


@needs_systemd
@pytest.mark.parametrize("folder", ["my tools 100%", "Ada's $tools"])
def test_systemd_accepts_a_python_in_an_odd_folder(user, home, folder):
    (user / folder).mkdir()
    (python := user / folder / "python").symlink_to(sys.executable)
    files = Systemd().files([str(python), "-m", "cairnd"], locate())
    for path, content in files.items():
        (user / path.name).write_bytes(content)
    assert "python" in as_systemd_reads(user / "cairnd.service", home)


def test_the_launch_agent_is_the_shipped_one_with_its_paths(oddly_housed, user):
    (file,) = service(oddly_housed, "install", "--files-only", "--manager", "launchd")["files"]
    assert Path(file) == user / "Library/LaunchAgents/local.cairnd.plist"
    agent = plistlib.loads(Path(file).read_bytes())
    python = agent["ProgramArguments"][0]
    assert agent == plistlib.loads((REPOSITORY / "launchd/local.cairnd.plist").read_bytes()) | {
        "ProgramArguments": [python, *DAEMON_COMMAND[1:]],
        "EnvironmentVariables": {
            "CAIRN_HOME": str(oddly_housed.places.home),
            "CAIRN_SERVICE": "launchd",
        },
    }
    assert os.path.samefile(python, sys.executable)


def test_launchd_does_not_restart_a_daemon_that_refuses_its_database(stopped_daemon, user, home):
    (file,) = service(stopped_daemon, "install", "--files-only", "--manager", "launchd")["files"]
    agent = plistlib.loads(Path(file).read_bytes())
    (home / "cairn.db").write_text("notes\n" * 500)
    job = subprocess.run(agent["ProgramArguments"], env=os.environ | agent["EnvironmentVariables"])
    assert (agent["KeepAlive"], job.returncode) == ({"SuccessfulExit": False}, 0)
    assert "not a database" in stopped_daemon.places.noted_failure()


@pytest.mark.parametrize(("manager", "verb"), [("systemd", " start "), ("launchd", "kickstart")])
def test_the_client_leaves_starting_to_an_installed_service(
    stopped_daemon, cli, user, manager, verb
):
    installed = service(stopped_daemon, "install", "--manager", manager)
    assert installed["installed"] and installed["running"]
    (user / "calls").unlink()
    cli("restart")
    assert verb in (user / "calls").read_text()
    cli("stop")
    (user / "no-bus").touch()
    assert "Failed to connect to bus" in cli("start", status=1).stderr
    assert not stopped_daemon.places.is_locked()
    assert "fix: cairn service install" in cli("doctor", status=1).stdout
    removed = service(stopped_daemon, "uninstall", "--manager", manager)["removed"]
    assert removed == installed["files"] and not any(map(os.path.exists, removed))
    cli("start")


def test_a_failed_installation_leaves_starting_on_demand(stopped_daemon, cli, user):
    (user / "no-bus").touch()
    assert "still starts the daemon on demand" in cli("service", "install", status=1).stderr
    assert not service(stopped_daemon, "status")["installed"]
    cli("start")


def activate(daemon, *options):
    daemon.places.prepare()
    command = ["systemd-socket-activate", "--listen", daemon.places.socket, "--setenv=CAIRN_HOME"]
    daemon.process = subprocess.Popen(
        [*command, *options, *DAEMON_COMMAND], env=daemon.environment, stderr=subprocess.PIPE
    )
    assert b"Listening on" in daemon.process.stderr.readline()


@needs_systemd
def test_socket_activation_with_readiness(stopped_daemon, home):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(home / "notify"))
        manager.settimeout(30)
        activate(stopped_daemon, f"--setenv=NOTIFY_SOCKET={home}/notify")
        inode = stopped_daemon.places.socket.stat().st_ino
        assert "not running" in stopped_daemon.cli("status", status=1).stderr
        assert not (home / "cairn.db").exists()
        assert (
            stopped_daemon.client(start=True).daemon.status()["pid"] == stopped_daemon.process.pid
        )
        assert manager.recv(100) == b"READY=1"
        assert stopped_daemon.stop() == 0
        assert manager.recv(100) == b"STOPPING=1"
    assert stopped_daemon.places.socket.stat().st_ino == inode


@needs_systemd
def test_an_activated_daemon_tells_the_waiting_client_why_it_cannot_start(stopped_daemon, home):
    (home / "cairn.db").write_text("notes\n" * 500)
    activate(stopped_daemon)
    with pytest.raises(StorageFailed, match="not a database"):
        stopped_daemon.client().daemon.status()
    assert stopped_daemon.process.wait(30) == 78
    assert "RestartPreventExitStatus=78" in (REPOSITORY / "systemd/cairnd.service").read_text()


@needs_systemd
def test_a_passed_socket_that_a_dead_one_has_displaced_is_bound_anew(stopped_daemon, home):
    """As after `rm cairn.sock` and a crash: the manager passes on a socket that has no name."""
    path = stopped_daemon.places.socket
    activate(stopped_daemon)
    path.rename(home / "passed.sock")
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with closing(Wire(home / "passed.sock")) as waiting:
        pid = waiting.ask(request("daemon.status"))["result"]["pid"]
    assert stopped_daemon.client().daemon.status()["pid"] == pid


def test_the_service_outlasts_an_upgrade_by_homebrew(user, home, tmp_path):
    (keg := tmp_path / "Cellar/cairn/1.4.0/bin").mkdir(parents=True)
    for part in ("lib", "pyvenv.cfg"):
        (keg.parent / part).symlink_to(Path(sys.prefix, part))
    (keg / "python").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "opt").mkdir()
    (tmp_path / "opt/cairn").symlink_to(keg.parent)
    command = [keg / "python", "-m", "cairn_client", "service", "install", "--files-only"]
    subprocess.run([*command, "--manager", "launchd"], check=True)
    agent = plistlib.loads((user / "Library/LaunchAgents/local.cairnd.plist").read_bytes())
    assert agent["ProgramArguments"][0] == f"{tmp_path}/opt/cairn/bin/python"
