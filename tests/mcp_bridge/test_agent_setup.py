import json
import re
import shlex
from pathlib import Path

from cairn_client.mcp_bridge import setup

MANUAL = Path(__file__).parents[2] / "docs" / "mcp.md"


def test_what_setup_prints_starts_a_bridge_to_the_same_daemon(cli, start_agent, project, tmp_path):
    printed = cli("mcp", "--setup", cwd=project.path).stdout
    project.record("deploys.md", "# Deploys\n\nReleases ship on Tuesdays.\n")
    claude, codex = map(shlex.split, re.findall(r"mcp add cairn -- (.*)", printed))
    cursor, vscode = map(json.loads, re.findall(r"^ +(\{.*\})$", printed, re.M))
    server = vscode["servers"]["cairn"]
    assert claude == codex and cursor["mcpServers"]["cairn"] == server
    arguments = [word.replace("${workspaceFolder}", project.root) for word in server["args"]]
    # Without CAIRN_HOME, as agents start their servers.
    bare = {"HOME": str(tmp_path)}
    for cwd, command in ((project.path, claude), (tmp_path, [server["command"], *arguments])):
        agent = start_agent(cwd, command, env=bare)
        assert "Tuesdays" in agent("search_memory", query="releases")
    assert not (tmp_path / ".local").exists()
    assert {*re.findall(r"`(\w+)`", setup.FOR_AGENTS_MD)} < agent.tools().keys()


def test_the_manual_gives_what_the_command_prints(monkeypatch):
    monkeypatch.setattr(setup, "_launcher", lambda: ["cairn"])
    manual = MANUAL.read_text("utf-8")
    shown = re.findall(r"^\w+ mcp add .*", manual, re.M)
    assert shown and all(line in setup.instructions() for line in shown)
