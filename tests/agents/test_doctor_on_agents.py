"""`cairn doctor` says when an agent's hooks do not work, and so does a hook that cannot start."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import SCRIPTS


def faults(cli, agent, status=0, **how):
    findings = json.loads(cli("doctor", "--json", status=status, **how).stdout)["findings"]
    return [each for each in findings if each["check"] == agent and each["level"] != "ok"]


def edit(name, change):
    settings = json.loads((file := Path.home() / name).read_text())
    change(settings)
    file.write_text(json.dumps(settings))


def test_hooks_that_are_switched_off_are_named(cli, project):
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text("[features]\nhooks = false\n")
    assert "switched off by `features.hooks`" in cli("setup", "codex", "--yes").stdout
    for agent in ("claude", "gemini"):
        cli("setup", agent, "--yes")
    edit(".gemini/settings.json", lambda its: its.update(hooksConfig={"enabled": False}))
    edit(".claude/settings.json", lambda its: its.update(disableAllHooks=True))
    assert cli("doctor").stdout.count("switched off") == 3
    project.write(".claude/settings.json", '{"disableAllHooks": false}')
    assert faults(cli, "claude", cwd=project.path) == []
    project.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    [fault] = faults(cli, "claude", cwd=project.path)
    assert fault["fix"].endswith("settings.local.json")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda hooks: hooks.update(PreToolUse=[{"hooks": []}]), "Cairn's on PreToolUse"),
        (lambda hooks: hooks["Stop"].append(hooks["Stop"][0]), "setup would renew the hooks"),
    ],
)
def test_changed_events_are_found_and_setup_mends_them(cli, change, said):
    cli("setup", "claude", "--yes")
    edit(".claude/settings.json", lambda its: change(its["hooks"]))
    [fault] = faults(cli, "claude")
    assert said in fault["detail"]
    cli(*fault["fix"].split()[1:], "--yes")
    assert faults(cli, "claude") == []


def test_doctor_says_what_a_new_setup_would_add(cli, home):
    cli("setup", "gemini", "--yes")
    (home / "approval-gemini").unlink()
    edit(".gemini/settings.json", lambda its: its.pop("mcpServers"))
    [fault] = faults(cli, "gemini")
    assert "add the MCP server" in fault["detail"] and "without asking you" in fault["detail"]
    assert "hooks" not in fault["detail"]


def test_a_hook_whose_python_is_gone_is_an_error_and_tells_the_user_once(cli, home, tmp_path):
    cli("setup", "claude", "--yes")
    file = Path.home() / ".claude/settings.json"
    file.write_text(file.read_text().replace(str(SCRIPTS), str(tmp_path)))
    (tmp_path / Path(sys.executable).name).symlink_to("gone")
    (tmp_path / "cairn").write_text(f"#!{tmp_path}/gone\n")
    (tmp_path / "cairn").chmod(0o755)
    assert "does not answer" in faults(cli, "claude", 1)[0]["detail"]

    def run():
        command = json.loads(file.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
        done = subprocess.run(command, shell=True, env={}, input=b"{}", capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout and json.loads(done.stdout)["systemMessage"]

    assert "cairn setup claude" in run()
    assert not run()
    os.utime(home / "no-hook-claude.sh.told", (1, 1))
    (home / "logs/hook-claude").touch()  # It was mended, and has broken again.
    assert run() and not run()


def test_a_projects_own_command_is_never_run(cli, project):
    cli("setup", "claude", "--project", "--yes", cwd=project.path)
    file = project.path / ".claude/settings.json"
    file.write_text(file.read_text().replace("cairn hook", "touch ran; cairn hook"))
    path = {"PATH": f"{SCRIPTS}:{os.defpath}"}
    assert faults(cli, "claude", cwd=project.path, env=os.environ | path) == []
    [fault] = faults(cli, "claude", cwd=project.path, env=os.environ | {"PATH": os.defpath})
    assert "from PATH" in fault["detail"] and not (project.path / "ran").exists()
