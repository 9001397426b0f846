"""Starting, stopping and dying."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from cairn_client import DaemonUnavailable, OutcomeUnknown, launch
from cairn_common.places import locate
from support.daemon import SCRIPTS, DaemonProcess, request
from support.database import create, query, settings_in
from support.probing import ENDLESS, writer_held
from support.waiting import wait_until


def second_daemon(daemon):
    return subprocess.run([SCRIPTS / "cairnd"], env=daemon.environment, timeout=60).returncode


def test_twenty_cold_clients_start_one_daemon(stopped_daemon, cli):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: cli("call", "daemon.status"), range(20)))
    assert len({json.loads(answer.stdout)["pid"] for answer in answers}) == 1
    assert stopped_daemon.places.log.read_text().count("serves on") == 1


def test_of_racing_daemons_one_serves(stopped_daemon):
    command = [SCRIPTS / "cairnd", "--detach"]
    racers = [subprocess.Popen(command, env=stopped_daemon.environment) for _ in range(5)]
    assert sorted(racer.wait(60) for racer in racers) == [0, 3, 3, 3, 3]


def test_a_client_carries_on_after_kill_9(daemon):
    client = daemon.client(start=True)
    client.settings.set(key="k", value=1)
    daemon.stop(signal.SIGKILL)
    assert daemon.places.socket.exists()
    assert client.settings.get(key="k")["value"] == 1


def test_a_paused_daemon_is_not_taken_for_dead(daemon):
    client = daemon.client(start=True, timeout=0.3)
    daemon.process.send_signal(signal.SIGSTOP)
    with pytest.raises(OutcomeUnknown, match=r"no answer in 0\.3 s") as unknown:
        client.conversations.create(title="Once")
    assert second_daemon(daemon) == 3
    daemon.process.send_signal(signal.SIGCONT)
    client.timeout = 30
    client.conversations.create(title="Once", idempotency_key=unknown.value.idempotency_key)
    assert len(client.conversations.list()["items"]) == 1
    assert client.daemon.status()["pid"] == daemon.process.pid


def test_deleting_the_socket_and_every_note_yields_no_second_writer(daemon, home):
    daemon.places.socket.unlink()
    shutil.rmtree(home / "logs")
    assert second_daemon(daemon) == 3
    assert json.loads(daemon.cli("call", "daemon.status").stdout)["pid"] == daemon.process.pid
    assert daemon.places.socket.stat().st_mode & 0o777 == 0o600
    wait_until(lambda: "bound anew" in daemon.cli("logs").stdout)


@pytest.mark.parametrize("mishap", ["deleted", "replaced", "wal deleted"])
def test_a_database_taken_from_under_the_daemon_is_rescued(daemon, client, home, mishap):
    client.settings.set(key="precious", value=1)
    if mishap == "replaced":
        create(home / "other", other="1").replace(home / "cairn.db")
    else:
        (home / ("cairn.db" if mishap == "deleted" else "cairn.db-wal")).unlink()
    daemon.process.wait(30)
    (rescued,) = (home / "backups").iterdir()
    assert settings_in(rescued) == {"precious": "1"}
    keys = [item["key"] for item in daemon.client(start=True).settings.list()["items"]]
    assert keys == {"deleted": [], "replaced": ["other"], "wal deleted": ["precious"]}[mishap]
    assert f"cairn db restore {rescued}" in daemon.cli("doctor").stdout


def test_a_daemon_whose_folder_was_deleted_leaves_its_successor_alone(daemon, home):
    daemon.process.send_signal(signal.SIGSTOP)
    shutil.rmtree(home)
    successor = daemon.client(start=True)
    successor.settings.set(key="k", value=1)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.process.wait(30) == 0
    assert (home / "cairn.db-wal").exists()
    assert daemon.client().settings.get(key="k")["value"] == 1


def test_a_home_too_long_for_a_socket_works(home):
    daemon = DaemonProcess(home / "long é".ljust(150, "x"))
    try:
        daemon.cli("config", "set", "k", "v")
        path = Path(daemon.cli("socket-path").stdout.strip())
        assert len(bytes(path)) <= 103 and path.parent.stat().st_mode & 0o777 == 0o700
        assert daemon.wire().ask(request("settings.get", key="k"))["result"]["value"] == "v"
        daemon.cli("stop")
        assert not path.exists()
    finally:
        daemon.close()


def test_a_socket_folder_that_is_not_ones_own_is_never_used(stopped_daemon, tmp_path):
    client = stopped_daemon.client(start=True)
    (tmp_path / "planted").symlink_to(tmp_path)
    client.places.socket_name = f"{tmp_path}/planted/cairn.sock"
    with pytest.raises(DaemonUnavailable, match="not a folder of your own"):
        client.daemon.status()


def test_a_shared_folder_is_not_closed_to_others(cli, home, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(home))
    home.chmod(0o1777)
    assert "is shared" in cli("start", status=1).stderr
    assert home.stat().st_mode & 0o7777 == 0o1777


def test_a_shell_and_cron_find_the_same_daemon(monkeypatch, tmp_path):
    for name in ("CAIRN_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    from_cron = locate()
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "run"))
    assert locate().socket == from_cron.socket
    assert from_cron.home.is_relative_to(tmp_path.resolve())


def test_sigterm_finishes_accepted_writes_and_waits_for_no_read(probed, home, tmp_path):
    reader, writer = probed.wire(), probed.wire()
    reader.send_together([request("probe.wait"), request("probe.read", statements=[ENDLESS])])
    probed.wire().socket.sendall(b'{"half')
    with writer_held(probed.wire(), tmp_path / "gate"):
        writer.send_together(request("settings.set", n, key=str(n), value=n) for n in range(20))
        wait_until(lambda: reader.ask(request("daemon.status"))["result"]["queue"] == 20)
        probed.process.terminate()
        wait_until(lambda: not probed.places.socket.exists())
        probed.process.terminate()
    assert [writer.receive()["result"]["value"] for _ in range(20)] == list(range(20))
    assert probed.process.wait(30) == 0
    assert [file.name for file in home.glob("cairn.*")] == ["cairn.db"]
    assert len(settings_in(shutil.copy(home / "cairn.db", tmp_path))) == 20


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_in_mid_index_leaves_no_worker_and_the_index_resumes(
    daemon, client, project, ending
):
    for number in range(3000):
        project.record(f"{number}.md", f"# Note {number}\n\n" + f"Word{number} goes here. " * 40)

    def indexed():
        return query(daemon.places.database, "SELECT count(*) FROM memory_files")[0][0]

    daemon.wire().send(request("memory.sync", root=project.root))
    wait_until(indexed)
    workers = psutil.Process(daemon.process.pid).children(recursive=True)
    assert daemon.stop(ending) == (0 if ending == signal.SIGTERM else -ending)
    assert not daemon.places.is_locked()
    daemon.start()
    assert client.memory.sync(root=project.root)["records"] == 3000
    wait_until(lambda: not any(map(is_running, workers)))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_daemon_started_on_demand_keeps_nothing_of_its_caller(stopped_daemon, cli, tmp_path):
    reading, writing = os.pipe()
    cli(
        "start",
        input="",
        pass_fds=[writing],
        cwd=tmp_path,
        env=stopped_daemon.environment | {"GIT_DIR": str(tmp_path)},
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]),
    )
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert pipe.read() == b""
    process = psutil.Process(stopped_daemon.client().daemon.status()["pid"])
    assert process.cwd() == "/" and os.getsid(process.pid) == process.pid
    process.terminate()
    wait_until(lambda: not stopped_daemon.places.is_locked())


def test_the_python_client_leaves_no_child_behind(stopped_daemon):
    before = psutil.Process().children()
    stopped_daemon.client(start=True).daemon.status()
    assert psutil.Process().children() == before


def test_the_client_says_why_the_daemon_cannot_start(stopped_daemon, cli, home, tmp_path):
    (tmp_path / "anyio.py").write_text("raise ImportError('anyio is half installed')")
    broken = stopped_daemon.environment | {"PYTHONPATH": str(tmp_path)}
    assert "cannot start: anyio is half installed" in cli("start", env=broken, status=1).stderr
    assert "anyio is half installed" in cli("doctor", env=broken, status=1).stdout
    (home / "cairn.sock").mkdir()
    assert f"{home}/cairn.sock" in cli("start", status=1).stderr
    nowhere = stopped_daemon.environment | {"CAIRN_HOME": str(tmp_path / "anyio.py/home")}
    assert "Not a directory" in cli("start", env=nowhere, status=1).stderr


def test_logs_rotate_and_hold_no_content(stopped_daemon, cli, home):
    stopped_daemon.start_probed({"LOG_FILE_BYTES": 3000}, stderr=subprocess.DEVNULL)
    wire = stopped_daemon.wire()
    for _ in range(40):
        reply = wire.ask(request("probe.fail", padding="my private words"))
    assert (
        reply["error"]["message"] == "probe.fail failed inside Cairn; `cairn logs` has the details"
    )
    files = list((home / "logs").glob("cairnd.log*"))
    assert len(files) == 4 and all(file.stat().st_size <= 3000 for file in files)
    cli("stop")
    shown = cli("logs", "--lines", 1000).stdout
    assert len(shown) == sum(file.stat().st_size for file in files)
    assert "ValueError" in shown and "private" not in shown
    assert cli("logs", "-n", 1).stdout.endswith(" INFO stopped\n")


def test_everyday_commands_import_only_the_standard_library(daemon):
    script = """
import sys
before = set(sys.modules)
from cairn_client.cli import main
for sys.argv[1:] in (["status"], ["call", "settings.list"], ["config"], ["logs"], ["stop"]):
    assert main() == 0
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
assert loaded - sys.stdlib_module_names == {"cairn_client", "cairn_common"}, loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_a_home_that_cannot_be_used_is_refused_by_its_cause(cli, home):
    (home / "file").touch()
    for name, cause in [("file", "is not a folder"), ("caf\udce9", "is not UTF-8")]:
        environment = os.environ | {"CAIRN_HOME": str(home / name)}
        assert cause in cli("db", "check", env=environment, status=1).stderr


def test_a_slow_start_by_another_client_is_waited_for(stopped_daemon):
    places = stopped_daemon.places
    places.prepare()
    with ThreadPoolExecutor() as pool, launch.turn_to_start(places):
        waiting = pool.submit(launch.start_daemon, places, patience=1)
        with pytest.raises(TimeoutError):
            waiting.result(1.5)
        stopped_daemon.start()
        waiting.result().close()
