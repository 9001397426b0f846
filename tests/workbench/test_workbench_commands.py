import filecmp
import json
import os
import pty
import subprocess
import sys

import psutil
import pytest

from cairn_client.errors import Limit
from support.daemon import SCRIPTS
from support.waiting import wait_until


@pytest.fixture
def run(shared_daemon, project):
    def in_project(*arguments, **options):
        done = shared_daemon.cli(*arguments, cwd=project.path, **options)
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return in_project


def test_a_hit_leads_to_its_message_and_no_control_character_gets_through(run, cairn, project):
    talk = run("conversations", "add", "Title\x1b[2J", "--json")["id"]
    run("messages", "add", talk, "earlier")
    draft = run("attachments", "add", talk, project.write("log.txt", "12345"), "--json")
    assert (draft["size"], draft["mime_type"]) == (5, "text/plain")
    run("messages", "add", talk, "-", "--attach", draft["id"], input="a pangolin\x1b]0;x\x07")
    hits = run("history", "pangolins", "--root", ".", "--since", "2020-01-01")
    assert "a [pangolin]" in hits
    read = run(*hits.split("cairn ")[1].split())
    assert "pangolin" in read and "log.txt" in read and "earlier" not in read
    others = [run("history"), run("messages", "list", talk), run("export", talk, "--markdown")]
    assert all("\\x1b" in text and "\x1b" not in text for text in (hits, read, *others))

    assert "--yes" in run("conversations", "delete", talk, status=2)
    run("conversations", "edit", talk, "--status", "archived", "--root", "")
    assert cairn.conversations.get(id=talk)["workspace_root"] is None
    run("conversations", "delete", talk, "--yes")
    assert f"no conversation {talk}" in run("conversations", "show", talk, status=1)


def test_an_export_too_large_for_a_frame_imports_again(run, cairn, tmp_path):
    talk = cairn.conversations.create(title="Large")["id"]
    for _ in range(6):
        # Each of these characters takes six bytes as JSON.
        cairn.messages.append(conversation_id=talk, role="user", content="\x01" * 1_000_000)
    with pytest.raises(Limit, match="cairn export"):
        cairn.conversations.export(id=talk)
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    run("export", talk, "--output", first)
    [copy] = run("import", first, "--json")["conversation_ids"]
    run("export", copy, "--output", second)
    assert first.stat().st_size > 32 << 20 and filecmp.cmp(first, second, shallow=False)
    run("export", 999999, "--output", second, status=1)
    assert filecmp.cmp(first, second, shallow=False)


def test_prompts_and_providers(run, token):
    prompt = run("prompts", "add", "Review", "Be brief.", "--json")["id"]
    run("prompts", "edit", prompt, "--content", "-", input="Be thorough.\n")
    assert run("prompts", "show", prompt) == "Be thorough.\n"
    assert "credential" in run("prompts", "add", "Deploy", token, status=1)
    assert "what to change" in run("prompts", "edit", prompt, status=2)
    run("providers", "edit", run("providers", "add", "x", "--json")["id"], "--display-name", "Ex")
    assert "Ex" in run("providers") and "Review" in run("prompts")


def test_a_rule_belongs_to_the_project_it_was_added_in(run, project):
    rule = run("permissions", "add", "deny", "read_*", "--path", ".env", "--json")
    assert rule["project"] == project.root
    assert run("permissions", "check", "read_file", "--path", "./.env").startswith("deny: rule")
    run("permissions", "edit", rule["id"], "--effect", "allow", "--path", "")
    assert run("permissions", "check", "read_file", "--path", "a").startswith("allow: rule")
    page = run("permissions", "list", "--limit", 1, "--json")
    assert len(page["items"]) == 1 and page["next_cursor"]


def test_tasks_and_debt(run):
    task = run("tasks", "add", "Release", "test", "tag", "--json")["id"]
    token = run("tasks", "lock", task, "--holder", "nightly").strip()
    assert "locked by 'nightly'" in run("tasks", "finish-step", task, status=1)
    assert "green" in run("tasks", "finish-step", task, "--token", token, "--result", "green")
    assert "1/2" in run("tasks")
    audit = json.dumps([{"message": "Too long", "path": "a.py", "line": 3}])
    assert "Added 1 finding" in run("debt", "import", "-", input=audit)
    assert "a.py:3" in run("debt", "--root", ".", "--status", "open")
    assert "not JSON" in run("debt", "import", "-", input="a.py:3: too long", status=1)


def test_runs_show_their_spend_in_dollars(run, cairn, project):
    agent = cairn.agent_runs.create(model="m", root=project.root)["id"]
    cairn.agent_steps.append(run_id=agent, kind="model_turn", cost_micro_usd=1_250_000)
    assert "$1.25" in run("agent-runs", "show", agent) and "$1.25" in run("usage", "--root", ".")
    assert "spend_limit_exceeded" in run("agent-runs", "edit", agent, "--limit-usd", "1.2")


def test_a_person_answers_approvals_at_a_terminal(run, cairn, shared_daemon, project):
    agent = cairn.agent_runs.create(model="m")["id"]

    def request(command):
        call = {"root": project.root, "preset": "coding", "tool": "execute_command"}
        return cairn.approvals.request(**call, command=command, run_id=agent)["id"]

    first = request("make clean")
    assert "make clean" in run("approvals")
    assert "is denied" in run("approvals", "deny", first)

    keyboard, terminal = pty.openpty()
    command = [SCRIPTS / "cairn", "approvals", "watch"]
    ends = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, env=shared_daemon.environment, **ends) as watcher:
        try:
            second = request("make test")
            shown = b""
            while b"skip: " not in shown:
                shown += os.read(keyboard, 4096)
            os.write(keyboard, b"a\n")
            answered = cairn.approvals.wait(id=second, timeout_seconds=20)
        finally:
            watcher.kill()
            os.close(keyboard)
            os.close(terminal)
    assert b"make test" in shown
    assert (answered["status"], answered["scope"]) == ("allowed", "group")


def test_the_commands_start_with_the_standard_library_alone():
    script = """
import sys
before = set(sys.modules)
from cairn_client.commands import catalog
for name in catalog.commands_in("workbench"):
    catalog.parser_for(name)
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert sorted(loaded.split()) == ["cairn_agents", "cairn_client", "cairn_common"]


def test_watching_approvals_outlasts_a_restart(daemon, project):
    call = {"root": project.root, "preset": "p", "mode": "supervised", "tool": "fetch"}
    command = [SCRIPTS / "cairn", "approvals", "watch", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=daemon.environment, **pipes) as watcher:
        try:
            assert b"Waiting" in watcher.stderr.readline()
            process = psutil.Process(watcher.pid)
            process.suspend()  # So that it hears of this one only when the daemon has stopped.
            approvals = [daemon.client().approvals.request(**call)]
            daemon.stop()
            process.resume()
            wait_until(lambda: not process.net_connections("unix"))
            daemon.start()  # It would fail if the watcher had started one.
            approvals.append(daemon.client().approvals.request(**call))
            for approval in approvals:
                assert json.loads(watcher.stdout.readline())["id"] == approval["id"]
        finally:
            watcher.kill()
