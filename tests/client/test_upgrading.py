"""A daemon whose own installation is upgraded gives way to the new version."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import cairn_common
from cairn_client.hook_fallback import LONGER_SECONDS
from cairn_common.version import VERSION
from support.daemon import SCRIPTS, request
from support.pipelines import code_phase, pipeline
from support.programs import needs
from support.waiting import wait_until

NEXT = "99.0"
# As 0.2.0 did, it notes no Python, and never looks at its installation.
UNAWARE = """
import sys, cairn_common.version as version
version.VERSION = "0.2.0"
from cairnd import app, main
run = app.run
async def run_unaware(places, parent):
    places.pid_note.write_text(" ".join(places.pid_note.read_text().split()[:2]))
    return await run(places, parent)
app.run = run_unaware
sys.exit(main.main())
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a version for the processes that the test starts, which share the other files."""
    folder = tmp_path / "site"
    shutil.copytree(Path(cairn_common.__file__).parent, folder / "cairn_common")
    monkeypatch.setenv("PYTHONPATH", str(folder))

    def install(version):
        (folder / "draft").write_text(f'VERSION = "{version}"\n')
        (folder / "draft").replace(folder / "cairn_common/version.py")

    return install


def running(daemon):
    """The version and the pid, asked as an editor does: without the Python client's help."""
    with suppress(OSError, ValueError):
        status = daemon.wire().ask(request("daemon.status"))["result"]
        return status["version"], status["pid"]


def takeovers(daemon):
    return daemon.places.log.read_text().count("takes over")


def test_it_replaces_itself_once_and_loses_no_write_and_no_run(install, daemon, project, tmp_path):
    project.write("app.txt", "one\n")
    project.commit()
    os.mkfifo(gate := tmp_path / "gate")
    (file := tmp_path / "p.json").write_text(
        json.dumps(pipeline(code_phase("a", ["cat", str(gate)])))
    )
    command = [SCRIPTS / "cairn", "run", file, "Do it"]
    client, written = daemon.client(), []
    with subprocess.Popen(command, cwd=project.path, stderr=subprocess.PIPE, text=True) as runner:
        with gate.open("w"):
            install(NEXT)

            def write_until_upgraded():
                written.append(client.conversations.create(title="Kept")["id"])
                return daemon.places.noted_daemon()[1] == NEXT

            wait_until(write_until_upgraded, 60)
        assert "daemon is" not in runner.communicate()[1] and runner.returncode == 0
    assert running(daemon) == (NEXT, daemon.process.pid)
    assert client.conversations.create(title="Next")["id"] == len(written) + 1
    assert takeovers(daemon) == 1
    assert daemon.stop() == 0 and not daemon.places.socket.exists()


def test_it_waits_for_a_whole_installation(install, daemon, cli, tmp_path):
    (half := tmp_path / "site/anyio.py").write_text("raise ImportError('half installed')")
    install(NEXT)
    assert f"still {VERSION}. {NEXT} replaces it" in cli("config", "set", "k", "v").stderr
    assert "cannot take over yet: ImportError: half" in daemon.places.log.read_text()
    half.unlink()
    wait_until(lambda: daemon.places.noted_daemon()[1] == NEXT, 60)


@pytest.mark.parametrize("command", [[SCRIPTS / "cairnd"], [sys.executable, "-c", UNAWARE]])
def test_it_waits_for_an_import(install, stopped_daemon, cli, tmp_path, command):
    stopped_daemon.start(command)
    export = {"format": "nexora-conversation", "version": 1, "conversation": {"title": "T"}}
    messages = [{"role": "user", "content": "capybara", "created_at": 1}] * 100
    (file := tmp_path / "export.json").write_text(json.dumps(export | {"messages": messages}))
    importing = stopped_daemon.wire()
    importing.send(request("imports.read_files", inputs=[{"path": str(file)}]))
    children = psutil.Process(stopped_daemon.process.pid).children
    [worker] = wait_until(lambda: [one for one in children() if "cairnd" in str(one.cmdline()[3:])])
    worker.suspend()
    try:
        install(NEXT)
        assert f"{NEXT} replaces it once its work is done" in cli("start").stderr
    finally:
        worker.resume()
    assert importing.receive()["result"]["messages_added"] == 100
    assert json.loads(cli("start", "--json").stdout)["version"] == NEXT


def test_the_first_command_after_an_upgrade_reaches_the_new_version(install, daemon, cli):
    install(NEXT)
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda _: cli("call", "daemon.status", "--json"), range(3)))
    assert {json.loads(one.stdout)["version"] for one in done} == {NEXT}
    # Whether the wait is long enough to be mentioned depends on the machine's load.
    said = [line for one in done for line in one.stderr.splitlines()]
    assert [line for line in said if "still waiting" not in line] == []
    assert takeovers(daemon) == 1


@needs("systemd-socket-activate")
def test_a_service_keeps_its_process_and_its_socket(install, stopped_daemon, home):
    daemon = stopped_daemon
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(home / "notify"))
        manager.settimeout(60)
        passed = ["CAIRN_HOME", "PYTHONPATH", f"NOTIFY_SOCKET={home}/notify"]
        options = ["--listen", daemon.places.socket, *(f"--setenv={one}" for one in passed)]
        daemon.start(["systemd-socket-activate", *options, SCRIPTS / "cairnd"])
        assert manager.recv(100) == b"READY=1"
        install(NEXT)
        assert manager.recv(100) == b"READY=1"
    assert running(daemon) == (NEXT, daemon.process.pid)
    assert daemon.stop() == 0 and daemon.places.socket.exists()


def test_a_client_replaces_a_daemon_from_before_self_replacement(stopped_daemon, cli):
    stopped_daemon.start([sys.executable, "-c", UNAWARE])
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda _: cli("start", "--json"), range(3)))
    [(version, _pid)] = {tuple(map(json.loads(one.stdout).get, ["version", "pid"])) for one in done}
    assert (version, stopped_daemon.process.wait(30)) == (VERSION, 0)


@pytest.mark.parametrize("is_aware", [True, False])
def test_another_installations_client_names_both(stopped_daemon, cli, tmp_path, is_aware):
    (other := tmp_path / "other").mkdir()
    for part in ("lib", "pyvenv.cfg"):
        (other / part).symlink_to(Path(sys.prefix, part))
    (other / "bin").mkdir()
    (other / "bin/python").symlink_to(os.path.realpath(sys.executable))
    program = UNAWARE if not is_aware else UNAWARE.replace("app.run = run_unaware", "")
    stopped_daemon.start([other / "bin/python", "-c", program])
    both = f"Cairn 0.2.0 in {other}/bin, and this is {VERSION} in {SCRIPTS.resolve()}."
    assert both in cli("config", "set", "k", "v").stderr
    assert both in cli("doctor").stdout
    assert running(stopped_daemon) == ("0.2.0", stopped_daemon.process.pid)


def test_a_hook_before_a_tool_waits_for_a_daemon_that_is_being_replaced(stopped_daemon, project):
    stopped_daemon.start([sys.executable, "-c", UNAWARE])
    rule = {"root": project.root, "preset": "coding", "effect": "deny", "tool_pattern": "*"}
    assert "result" in stopped_daemon.wire().ask(request("permissions.add", **rule))
    stopped_daemon.process.send_signal(signal.SIGSTOP)
    payload = {"hook_event_name": "PreToolUse", "cwd": project.root, "tool_name": "Bash"}
    with ThreadPoolExecutor() as pool:
        began = time.monotonic()
        hook = pool.submit(stopped_daemon.cli, "hook", "claude", input=json.dumps(payload))
        time.sleep(2.2)  # Past the usual deadline.
        stopped_daemon.process.send_signal(signal.SIGCONT)
        said = hook.result().stdout
    # A busy machine may need even longer than an agent allows.
    assert '"deny"' in said or time.monotonic() - began > LONGER_SECONDS
    wait_until(lambda: (running(stopped_daemon) or [0])[0] == VERSION)
