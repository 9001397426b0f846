import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cairn_client import CairnError
from cairn_client.agents.saving import save_all
from cairn_client.agents.settings_text import TomlText
from cairn_common.connection import Connection
from support.daemon import SCRIPTS
from support.skips import UNPRIVILEGED
from support.waiting import wait_until

AGENTS = ["claude", "codex", "gemini", "cursor"]
ALL_AGENTS = [*AGENTS, "copilot", "opencode"]
GEMINI = ".gemini/settings.json"


def files_under(folder):
    found = [path for path in folder.rglob("*") if ".git" not in path.parts]
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in found}


def save(name, content):
    (file := Path.home() / name).parent.mkdir(exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def commands_in(file):
    hooks = json.loads(file.read_bytes())["hooks"]
    entries = [entry for entries in hooks.values() for entry in entries]
    return {hook["command"] for entry in entries for hook in entry.get("hooks", [entry])}


@pytest.mark.parametrize("agent", ALL_AGENTS)
def test_setup_asks_is_idempotent_and_leaves_no_trace(cli, agent):
    assert f"hook {agent}" in cli("setup", agent, "--dry-run").stdout
    assert "--yes" in cli("setup", agent, status=2).stderr
    assert files_under(Path.home()) == {}
    assert "Next: " in cli("setup", agent, "--yes").stdout
    installed = files_under(Path.home())
    assert "already" in cli("setup", agent).stdout
    assert files_under(Path.home()) == installed
    found = {each["agent"]: each for each in json.loads(cli("setup", "--json").stdout)["agents"]}
    assert [
        (name, each["hooks"], each["mcp"]) for name, each in found.items() if each["hooks"]
    ] == [(agent, ["user"], ["user"])]
    cli("setup", agent, "--remove", "--yes")
    assert files_under(Path.home()) == {}


SAVED_FORMS = {
    "empty": "",
    "bare": "{\n}",
    "one line": '{"theme":"dark","hooks":{},"mcpServers":{"other":{"command":"x"}}}',
    "comments": '// Mine.\n{\n\t"url": "http://x//y", // Why.\n\t/* é */ "hooks": {\n\t\t'
    '"AfterTool": [{"hooks": [{"command": "fmt"}]} // Last.\n\t\t]\n\t} // End.\n}\n',
    "exponents": '{"most": 1e+21, "path": "C:\\\\", "glob": "/*.py */"} // "',
    "only a comment": "// Nothing yet.",
    "windows": '\ufeff{\r\n    "big": 1.10e3,\r\n    "hooks": {\r\n    }\r\n}\r\n',
    "UTF-16": '{"name": "Zoë"}'.encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_is_only_added_to_and_comes_back_byte_for_byte(cli, form):
    file = save(GEMINI, SAVED_FORMS[form])
    file.chmod(0o640)
    before = file.read_bytes()
    cli("setup", "gemini", "--yes")
    after = iter(file.read_bytes())
    assert all(byte in after for byte in before)
    assert "hooks for the user; MCP for the user" in cli("setup").stdout
    cli("setup", "gemini", "--remove", "--yes")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (before, 0o640)


def test_removal_keeps_what_the_user_has_changed_since(cli):
    file = save(GEMINI, SAVED_FORMS["comments"])
    toml = save(".codex/config.toml", '# Mine.\nmodel = "x"  # Why.\n')
    for agent in ("gemini", "codex"):
        cli("setup", agent, "--yes")
    assert tomllib.loads(toml.read_text())["mcp_servers"]["cairn"]["args"] == ["mcp"]
    file.write_text(file.read_text().replace("Why.", "Because."))
    later = '\n# Later.\n[profiles.fast]\nmodel = "y"\n'
    toml.write_text(toml.read_text() + later)
    for agent in ("gemini", "codex"):
        cli("setup", agent, "--remove", "--yes")
    assert file.read_text() == SAVED_FORMS["comments"].replace("Why.", "Because.")
    assert toml.read_text().split() == f'# Mine.\nmodel = "x"  # Why.\n{later}'.split()


def test_a_server_that_the_user_named_cairn_stays(cli):
    own = '{"mcpServers": {"cairn": {"command": "cairn", "args": ["mcp"]}}}'
    file = save(".claude.json", own)
    for flags in ([], ["--remove"]):
        cli("setup", "claude", "--yes", *flags)
        assert file.read_text() == own


@pytest.mark.parametrize(
    ("agent", "name", "content", "cause"),
    [
        ("claude", ".claude.json", '{"a": 1\n"b": 2}', "line 2"),
        ("claude", ".claude/settings.json", '{"hooks": []}', "`hooks` is not an object"),
        ("claude", ".claude.json", '{"a": NaN}', "NaN is not JSON"),
        ("cursor", ".cursor/mcp.json", "[]", "no JSON object"),
        ("codex", ".codex/config.toml", "model = ", "Invalid value"),
        ("codex", ".codex/config.toml", "mcp_servers = {}", "cannot add"),
        ("gemini", GEMINI, b'{"name": "Zo\xeb"}', "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_refused_before_any_is_changed(
    cli, agent, name, content, cause
):
    save(name, content)
    before = files_under(Path.home())
    complaint = cli("setup", agent, "--yes", status=1).stderr
    assert name in complaint and cause in complaint
    assert files_under(Path.home()) == before


def test_a_linked_file_stays_a_link_and_a_moved_folder_is_found(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (tmp_path / "settings.json").symlink_to(dotfile := save("dotfile.json", "{}"))
    cli("setup", "claude", "--yes")
    assert (tmp_path / "settings.json").is_symlink() and commands_in(dotfile)
    assert "cairn" in json.loads((tmp_path / ".claude.json").read_text())["mcpServers"]


def test_a_users_hook_needs_no_environment_and_follows_a_new_data_folder(daemon, project, tmp_path):
    elsewhere = daemon.environment | {"CAIRN_HOME": str(tmp_path / "it's $old")}
    daemon.cli("setup", "claude", "--yes", env=elsewhere)
    daemon.cli("setup", "claude", "--yes")
    assert "$old" not in (Path.home() / ".claude.json").read_text()
    daemon.cli("remember", "Use one writer", "--kind", "decision", cwd=project.path)
    assert "no hook has run yet" in daemon.cli("doctor").stdout
    (command,) = commands_in(Path.home() / ".claude/settings.json")
    payload = json.dumps({"hook_event_name": "SessionStart", "cwd": project.root})
    done = subprocess.run(
        command, shell=True, env={}, input=payload, capture_output=True, text=True
    )
    assert "Use one writer" in done.stdout
    assert "a hook last ran" in daemon.cli("doctor").stdout


def refusal_by(command, project):
    """What the hook says, run as an agent runs it, of a call that a rule denies."""
    payload = {"hook_event_name": "PreToolUse", "cwd": project.root, "tool_name": "Bash"}
    payload["tool_input"] = {"command": 'git push "é\\" 😀\n'}
    text = json.dumps(payload, ensure_ascii=False).encode()
    done = subprocess.run(command, shell=True, env={}, input=text, capture_output=True, check=True)
    output = json.loads(done.stdout)
    return output.get("systemMessage") or output["hookSpecificOutput"]["permissionDecision"]


def test_the_installed_hook_applies_rules_also_without_a_daemon_or_its_script(daemon, project):
    rule = {"effect": "deny", "tool_pattern": "*", "command_pattern": "git push *"}
    daemon.client().permissions.add(root=project.root, preset="coding", **rule)
    daemon.cli("setup", "claude", "--yes")
    (command,) = commands_in(Path.home() / ".claude/settings.json")
    script = command.partition(" 2>")[0]
    python, _, *arguments = shlex.split(script)
    timed = [python, "-IS", "-X", "importtime", *arguments]
    imported = subprocess.run(timed, input="{}", capture_output=True, text=True).stderr.split()
    assert "_socket" in imported and {"os", "json", "cairn_client"}.isdisjoint(imported)
    assert refusal_by(script, project) == "deny"
    assert refusal_by(command.replace("hook.py", "gone.py"), project) == "deny"
    daemon.stop()
    # A busy machine may take longer to start the daemon than a hook waits.
    assert (first := refusal_by(script, project)) == "deny" or "not answer in time" in first
    wait_until(lambda: Connection.attempt(daemon.places)).close()
    assert refusal_by(script, project) == "deny"


def test_setting_up_again_replaces_the_hooks_of_0_2_0(daemon):
    old = f"{SCRIPTS}/cairn hook claude --home {daemon.places.home} 2>/dev/null || true"
    group = {"hooks": [{"type": "command", "command": old, "timeout": 5}]}
    file = save(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [group]}}))
    daemon.cli("setup", "claude", "--yes")
    (command,) = commands_in(file)
    assert "-IS" in command and len(json.loads(file.read_text())["hooks"]["PreToolUse"]) == 1


@pytest.mark.parametrize("agent", AGENTS)
def test_a_projects_files_hold_no_path_and_are_harmless_without_cairn(
    cli, project, agent, tmp_path
):
    cli("setup", agent, "--project", "--yes", cwd=project.path)
    files = {name: data for name, data in files_under(project.path).items() if data}
    assert files_under(Path.home()) == {}
    assert all(b"/" not in data.replace(b"2>/dev/null", b"") for data in files.values())
    (command,) = commands_in(
        next(project.path / n for n, data in files.items() if b"hooks" in data)
    )
    done = subprocess.run(command, shell=True, env={"PATH": str(tmp_path)}, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    teammate = os.environ | {"CAIRN_HOME": str(tmp_path / "other")}
    cli("setup", agent, "--project", "--remove", "--yes", cwd=project.path, env=teammate)
    assert not any(files_under(project.path).values())


@pytest.mark.parametrize("agent", ["copilot", "opencode"])
def test_a_teammate_can_take_out_a_projects_files(cli, project, agent, tmp_path):
    cli("setup", agent, "--project", "--yes", cwd=project.path)
    files = [data for data in files_under(project.path).values() if data]
    assert len(files) == 2 and not any(str(SCRIPTS).encode() in data for data in files)
    teammate = os.environ | {"CAIRN_HOME": str(tmp_path / "other")}
    cli("setup", agent, "--project", "--remove", "--yes", cwd=project.path, env=teammate)
    assert not any(files_under(project.path).values())


def test_a_project_cannot_lead_setup_to_a_file_outside_it(cli, project, tmp_path):
    (project.path / ".mcp.json").symlink_to(tmp_path / "outside.json")
    refusal = cli("setup", "claude", "--project", "--yes", cwd=project.path, status=1).stderr
    assert "leads out of the project" in refusal and not (tmp_path / "outside.json").exists()


def test_following_is_a_question_of_its_own(daemon, client):
    def followed():
        return [each["path"] for each in client.imports.following()["items"]]

    def answering(agent, answers):
        ours, its = os.openpty()
        os.write(ours, answers)
        with open(ours), open(its) as terminal:
            return daemon.cli("setup", agent, stdin=terminal).stderr

    assert "cairn import --follow" in daemon.cli("setup", "claude", "--yes").stdout
    assert answering("codex", b"y\nn\n").count("[y/N]") == 2
    assert followed() == []
    answering("codex", b"y\n")
    daemon.cli("setup", "gemini", "--yes", "--follow")
    assert followed() == [f"{Path.home()}/{name}" for name in (".codex/sessions", ".gemini/tmp")]
    assert "--unfollow" in daemon.cli("setup", "gemini", "--remove", "--yes").stdout
    assert "--unfollow" not in daemon.cli("setup", "claude", "--remove", "--yes").stdout


def test_setting_up_again_keeps_what_the_user_added_or_says_what_goes(cli, tmp_path):
    cli("setup", "gemini", "--yes", env=os.environ | {"CAIRN_HOME": str(tmp_path / "old")})
    settings = json.loads((file := Path.home() / GEMINI).read_text())
    server, hooks = settings["mcpServers"]["cairn"], settings["hooks"]
    server["excludeTools"], server["env"]["TZ"] = ["remember"], "UTC"
    server["args"].append("--read-only")
    hook = hooks["BeforeTool"][0]["hooks"][0]
    hook |= {"command": f"nice {hook['command']}; echo 'a b' >>log", "timeout": 9000, "name": "c"}
    hooks["AfterTool"][0]["hooks"][0]["command"] = "cairn hook gemini | tee log"
    file.write_text(json.dumps(settings))
    assert "your own: cairn hook gemini | tee log" in cli("setup", "gemini", "--yes").stdout
    settings = json.loads(file.read_text())
    [plain] = settings["hooks"]["AfterTool"][0]["hooks"]
    assert settings["hooks"]["BeforeTool"][0]["hooks"] == [
        hook | {"command": f"nice {plain['command']}; echo 'a b' >>log"}
    ]
    server["env"]["CAIRN_HOME"] = os.environ["CAIRN_HOME"]
    assert settings["mcpServers"]["cairn"] == server and "/old" not in file.read_text()
    assert "already" in cli("setup", "gemini").stdout


@pytest.mark.parametrize(
    ("ours", "left"),
    [
        (
            '[mcp_servers.cairn]\ncommand = "c"\n\n# B.\n[b]\nx = """\n[mcp_servers.cairn]\n"""\n'
            '\n[mcp_servers."cairn".tools.remember]\napproval_mode = "prompt"',
            '\n# B.\n[b]\nx = """\n[mcp_servers.cairn]\n"""\n',
        ),
        ('[mcp_servers]\ncairn.args = [\n"mcp"]\na.b = 1\ncairn.x = 2', "[mcp_servers]\na.b = 1\n"),
        ("mcp_servers = {a = {b = 1}, cairn = {x = 2}}\n", "mcp_servers = {a = {b = 1}}\n"),
    ],
)
def test_a_table_is_removed_however_it_is_spelled(ours, left):
    text = TomlText(ours.encode())
    text.remove(["mcp_servers", "cairn"])
    assert text.data.decode().replace(" }", "}") == left


def test_a_read_only_file_is_refused_before_any_is_changed(cli):
    save(".claude.json", "{}").chmod(0o444)
    assert ".claude.json is read-only" in cli("setup", "claude", "--yes", status=1).stderr
    assert files_under(Path.home()) == {".claude.json": b"{}"}


def test_files_are_put_back_when_a_later_one_cannot_be_written(tmp_path):
    (folder := tmp_path / "settings").mkdir()
    (old := folder / "old").write_text("old")
    files = {old: (b"new", 0o600), folder / "a/b": (b"", 0o600), old / "c": (b"", 0o600)}
    with pytest.raises(CairnError, match="old/c: Not a directory; nothing was changed"):
        save_all(files)
    assert files_under(folder) == {"old": b"old"}


def test_a_file_that_is_mounted_by_itself_is_written_in_place(tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip(f"{UNPRIVILEGED} mount a file")
    (mounted := tmp_path / "mounted").write_text("{}")
    script = 'mount --bind "$0" "$1" && "$2" setup claude --yes'
    words = [mounted, save(".claude.json", "{}"), SCRIPTS / "cairn"]
    subprocess.run(["unshare", "-rm", "sh", "-c", script, *words], check=True)
    assert "cairn" in json.loads(mounted.read_text())["mcpServers"]


@pytest.mark.parametrize("has_opt", [True, False])
def test_a_lasting_link_is_preferred_to_a_versioned_path(tmp_path, has_opt):
    (keg := tmp_path / "Cellar/cairn/1.4.0/bin").mkdir(parents=True)
    for part in ("lib", "pyvenv.cfg"):
        (keg.parent / part).symlink_to(Path(sys.prefix, part))
    (keg / "python").symlink_to(os.path.realpath(sys.executable))
    shutil.copy(SCRIPTS / "cairn", keg)
    for folder in ("bin", "opt"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/cairn").symlink_to(keg / "cairn")
    if has_opt:
        (tmp_path / "opt/cairn").symlink_to(keg.parent)
    command = [keg / "python", "-m", "cairn_client", "setup", "gemini", "--yes"]
    subprocess.run(command, env=os.environ | {"PATH": str(tmp_path / "bin")}, check=True)
    written = (Path.home() / GEMINI).read_text()
    assert "1.4.0" not in written and f"{tmp_path}/bin/cairn hook" in written
    assert ("-IS" in written) == has_opt
