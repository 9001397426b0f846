import json
import re
import signal
import subprocess
import sys

import pytest

from cairn_client.commands import catalog


def test_every_command_and_action_has_an_example_and_json():
    names = catalog.names()
    assert len(set(names)) == len(names)
    for name in names:
        for parser in catalog.parsers_below(catalog.parser_for(name)):
            assert "Example" in parser.format_help(), parser.prog
            assert "--json" in parser.format_help(), parser.prog


def test_a_command_starts_the_daemon_and_stop_leaves_one_file(cli, home):
    assert "not running" in cli("status", status=1).stderr
    pid = json.loads(cli("call", "daemon.status").stdout)["pid"]
    assert f"pid {pid}" in cli("status").stdout
    assert cli("socket-path").stdout == f"{home}/cairn.sock\n"
    cli("stop")
    assert [file.name for file in home.glob("cairn.*")] == ["cairn.db"]


def test_usage_errors_exit_with_2(cli):
    assert "did you mean `cairn status`" in cli("stauts", status=2).stderr
    assert "not JSON" in cli("call", "daemon.status", "{", status=2).stderr


def test_a_missing_action_is_named_and_an_action_shows_its_own_usage(cli):
    assert "name an action: backup, check" in cli("db", status=2).stderr
    assert cli("db", "restore", status=2).stderr.startswith("usage: cairn db restore")


def test_help_fits_80_columns_but_for_its_examples(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, catalog.overview().splitlines())) <= 80
    for name in ("start", "watch", "db"):
        prose = catalog.parser_for(name).format_help().partition("\nExample")[0]
        assert max(map(len, prose.splitlines())) <= 80, name


def test_help_leads_with_the_everyday_commands_and_names_all_in_45_lines(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = catalog.overview()
    assert len(text.splitlines()) <= 45
    _usage, _purpose, everyday, others, *_ = text.split("\n\n")
    described = re.findall(r"^  ([a-z-]+) +[A-Z]", everyday, re.MULTILINE)
    named = [name for line in re.findall("^  (.+)", others, re.MULTILINE) for name in line.split()]
    assert {"search", "why", "remember", "check"} <= set(described)
    assert len(described) <= 12
    assert sorted(described + [name.rstrip(",") for name in named]) == sorted(catalog.names())
    assert "Everyday commands:" in cli("--help").stdout


def test_json_may_stand_before_or_after_an_action():
    parse = catalog.parser_for("db").parse_args
    assert parse(["--json", "check"]).json and parse(["check", "--json"]).json
    assert not parse(["check"]).json


def test_a_failure_of_the_client_itself_is_json_too(cli):
    error = json.loads(cli("status", "--json", status=1).stdout)["error"]
    assert error["code"] is None
    assert "not running" in error["message"]


@pytest.mark.parametrize("command", [("search", "x"), ("tasks", "add", "x")])
def test_a_deleted_working_directory_is_named(cli, tmp_path, command):
    gone = tmp_path / "gone"
    gone.mkdir()
    done = cli(*command, status=1, cwd=gone, preexec_fn=gone.rmdir)
    assert done.stderr.startswith("cairn: the working directory has been deleted")


def test_a_wait_on_a_paused_daemon_is_explained_and_then_finishes(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    command = [sys.executable, "-m", "cairn_client", "call", "daemon.status"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=daemon.environment, text=True, **pipes) as call:
        try:
            assert f"kill -CONT {daemon.process.pid}" in call.stderr.readline()
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert json.load(call.stdout)["pid"] == daemon.process.pid
    assert call.returncode == 0


def test_definitions_are_exported_to_a_file_as_to_stdout(cli, tmp_path):
    cli("agents", "export", "-o", tmp_path / "roster.json")
    assert (tmp_path / "roster.json").read_text() == cli("agents", "export").stdout


def test_a_bad_run_number_or_age_is_explained(cli):
    assert "a run's number" in cli("runs", "show", "x", status=2).stderr
    assert "7d" in cli("runs", "prune", "--older-than", "soon", status=2).stderr
