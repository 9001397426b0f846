"""What lets an agent settle a stale claim: approval, the right checkout, and one more turn."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from cairn_agents import HOOKED
from cairn_agents.own_tools import FOR_THE_LOOP
from cairn_client.mcp_bridge.server import bridge_for
from cairn_common.rendering import BYTES_PER_TOKEN
from support.daemon import SCRIPTS
from support.hook_sessions import FILE, Session, replace
from support.project import Project


@pytest.fixture
def call_tool(shared_daemon, project):
    """Starts our MCP server as a child of this process, which thus is an agent with our tools."""
    server = StdioServerParameters(
        command=str(SCRIPTS / "cairn"),
        args=["mcp"],
        cwd=project.path,
        env=shared_daemon.environment,
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):
        yield lambda tool, arguments: portal.call(client.call_tool, tool, arguments).content[0].text


@pytest.fixture
def worktree(project, backoff, tmp_path):
    project.commit()
    project.git("worktree", "add", tmp_path / "worktree")
    return Project(tmp_path / "worktree")


def started(daemon, project, agent="claude"):
    (session := Session(daemon, project, agent)).start()
    return session


def effect_of(session, tool, event="PreToolUse", **arguments):
    output = session.send(event, tool_name=tool, tool_input=arguments)
    return next(iter(re.findall('"(allow|ask|deny)"', json.dumps(output))), None)


def test_setup_approves_only_the_memory_of_this_project(daemon, project, tmp_path):
    project.write(FILE, "LIMIT = 30\n")
    project.commit()
    project.git("worktree", "add", tmp_path / "worktree")
    (other := tmp_path / "other/.agent-memory").mkdir(parents=True)
    (project.path / "link").symlink_to(other.parent)
    claude, remember = Session(daemon, project), "mcp__cairn__remember"
    daemon.cli("setup", "claude", "--project", "--yes", cwd=project.path)
    assert effect_of(claude, remember) is None
    assert "reaffirm_memory" in daemon.cli("setup", "claude", "--yes").stdout
    for root in (None, "", ".", "net", "../worktree"):
        assert effect_of(claude, remember, root=root) == "allow"
    for root in ("../other", [str(other)], "link", "~", "/"):
        assert effect_of(claude, remember, root=root) == "ask"
    for tool in ("mcp__cairn__search_history", "mcp__cairn__create_task", "mcp__x__remember"):
        assert effect_of(claude, tool) is None
    assert effect_of(claude, "Bash", command="cairn remember x") is None
    # Claude Code gets here when a rule of the user's says to ask.
    assert effect_of(claude, remember, "PermissionRequest") is None

    for agent, event, tool, here, elsewhere in [
        ("codex", "PreToolUse", remember, None, "deny"),
        ("codex", "PermissionRequest", remember, "allow", "deny"),
        ("copilot", "PreToolUse", "cairn-remember", "allow", "ask"),
        ("gemini", "BeforeTool", "mcp_cairn_remember", None, "deny"),
        ("opencode", "PreToolUse", "cairn_remember", None, "ask"),
        ("opencode", "PreToolUse", "cairn_search_history", "ask", "ask"),
    ]:
        daemon.cli("setup", agent, "--yes")
        session = Session(daemon, project, agent)
        found = [effect_of(session, tool, event, root=root) for root in (".", str(other))]
        assert found == [here, elsewhere], agent

    for flags, effect in [(["--no-approve"], None), ([], None), (["--approve"], "allow")]:
        daemon.cli("setup", "claude", "--yes", *flags)
        assert effect_of(claude, remember) == effect
    rule = {"effect": "deny", "tool_pattern": "mcp__cairn__update_memory"}
    daemon.client().permissions.add(root=project.root, preset="coding", **rule)
    assert effect_of(claude, rule["tool_pattern"]) == "deny"
    daemon.cli("setup", "claude", "--yes", "--remove")
    assert effect_of(claude, remember) is None
    assert (policy := Path.home() / ".gemini/policies/zz-cairn.toml").exists()
    daemon.cli("setup", "gemini", "--yes", "--no-approve")
    assert not policy.parent.exists()


def test_declining_the_approval_opens_no_other_project(daemon, project, tmp_path):
    (other := tmp_path / "other/.agent-memory").mkdir(parents=True)
    for agent, elsewhere in [("codex", "deny"), ("copilot", "ask")]:
        daemon.cli("setup", agent, "--yes", "--no-approve")
        session, tool = Session(daemon, project, agent), f"{HOOKED[agent].tool_prefix}search_memory"
        found = [effect_of(session, tool, root=root) for root in (".", str(other))]
        assert found == [None, elsewhere], agent


def test_setting_up_again_keeps_the_history_tool_that_a_user_gave_codex(cli):
    cli("setup", "codex", "--yes")
    file = Path.home() / ".codex/config.toml"
    file.write_text(mine := file.read_text().replace('"prompt"', '"approve"', 1))
    assert "already set up" in cli("setup", "codex", "--yes").stdout
    assert file.read_text() == mine and mine.count('"prompt"') == 3


def test_the_loops_tools_take_about_a_thousand_tokens():
    tools = [tool for tool in anyio.run(bridge_for("/").list_tools) if tool.meta]
    assert {tool.name for tool in tools} == {*FOR_THE_LOOP}
    sent = [[tool.name, tool.description, tool.input_schema] for tool in tools]
    assert len(json.dumps(sent, separators=(",", ":"))) / BYTES_PER_TOKEN < 1100


def test_a_file_of_the_users_is_not_taken_for_cairns_plugin(cli):
    (file := Path.home() / HOOKED["opencode"].hooks_file).parent.mkdir(parents=True)
    file.write_text("// Mine.")
    assert "not from `cairn setup`" in cli("setup", "opencode", "--yes", status=1).stderr
    cli("setup", "opencode", "--yes", "--remove")
    assert file.read_text() == "// Mine."


def test_it_is_sent_back_once_and_never_twice_in_a_row(
    shared_daemon, cairn, project, backoff, remember, call_tool
):
    jitter = remember("Jitter", "Jitter is 0.1 of it.", source=f"{FILE}::jitter")
    session = started(shared_daemon, project)

    def stop():
        session.send("UserPromptSubmit", prompt="hello")
        return session.send("Stop")

    def sent_back():
        return stop().get("hookSpecificOutput", {}).get("additionalContext", "")

    session.edit("2**", "3**")
    assert backoff in (text := sent_back()) and "reaffirm_memory(id=" in text
    session.edit("0.1", "0.2")
    assert jitter in stop()["systemMessage"]
    assert jitter in sent_back()
    assert [stop().keys() for _ in range(2)] == [{"systemMessage"}] * 2
    successor = {"id": jitter, "title": "Jitter is 0.2 of it", "sources": [f"{FILE}::jitter"]}
    call_tool("supersede_memory", successor)
    session.edit("0.2", "0.3")
    cairn.settings.set(key="hooks.send_back", value=False)
    try:
        assert stop().keys() == {"systemMessage"}
    finally:
        cairn.settings.delete(key="hooks.send_back")
    assert sent_back()


def test_cursor_is_sent_back_only_from_a_completed_turn(shared_daemon, project, backoff, call_tool):
    session = Session(shared_daemon, project, "cursor")
    shared_daemon.cli("brief", cwd=project.path)
    call = {"tool_name": "Shell", "tool_input": {"command": "make"}}
    session.send("preToolUse", **call)
    replace(project.path / FILE, "2**", "3**")
    session.send("postToolUse", **call)
    assert "followup_message" not in session.send("stop", status="aborted")
    session.send("preToolUse", **call)
    assert backoff in session.send("stop", status="completed", loop_count=0)["followup_message"]


@pytest.mark.parametrize("is_pipeline", [False, True])
def test_it_is_not_sent_back_in_a_pipeline(shared_daemon, project, backoff, is_pipeline):
    session = started(shared_daemon, project)
    session.edit("2**", "3**")
    script = f"""if True:
        import subprocess as s
        with s.Popen(["{SCRIPTS}/cairn", "mcp"], stdin=s.PIPE) as server:
            s.run(["{SCRIPTS}/cairn", "hook", "claude"])
            server.kill()"""
    stop = json.dumps({"hook_event_name": "Stop", "session_id": session.id, "cwd": project.root})
    held, lifeline = socket.socketpair()
    keeper = [sys.executable, "-m", "cairn_client.runner.keeper", str(held.fileno()), project.root]
    with held, lifeline:
        lifeline.send(b"1")
        done = subprocess.run(
            [*(keeper if is_pipeline else ()), sys.executable, "-c", script],
            input=stop.encode(),
            env=shared_daemon.environment,
            capture_output=True,
            pass_fds=[held.fileno()],
            start_new_session=True,
        )
    assert [*json.loads(done.stdout)] == ["systemMessage" if is_pipeline else "hookSpecificOutput"]


def test_a_command_in_another_worktree_is_noticed_and_settled_there(
    shared_daemon, project, backoff, worktree, call_tool
):
    shared_daemon.cli("brief", cwd=worktree.path)
    session = started(shared_daemon, project)
    worktree.write("codemod.sh", f"sed -i s/2/3/ {FILE}")
    notice = session.shell("cd ../worktree && sh codemod.sh")
    assert backoff in notice and f'root="{worktree.root}"' in notice
    arguments = {"id": backoff, "title": "The delay triples"}
    session.send("PreToolUse", tool_name="mcp__cairn__supersede_memory", tool_input=arguments)
    assert "Superseded" in call_tool("supersede_memory", arguments)
    assert [len(os.listdir(each.records)) for each in (project, worktree)] == [1, 2]

    replace(project.path / FILE, "2**", "4**")
    session.send("PreToolUse", tool_name="mcp__cairn__review_memory", cwd=worktree.root)
    assert call_tool("review_memory", {}) == "No record is stale."
    assert backoff in call_tool("review_memory", {})


def test_each_of_cursors_folders_is_briefed_once(shared_daemon, project, worktree):
    for each in (project, worktree):
        shared_daemon.cli("brief", cwd=each.path)
    session, roots = Session(shared_daemon, project, "cursor"), [project.root, worktree.root]
    told = session.send("sessionStart", cwd=None, workspace_roots=roots)["additional_context"]
    assert told.count("It holds 1 record") == 2 and all(f'root="{root}"' in told for root in roots)
    call = {"tool_name": "Shell", "tool_input": {"command": "ls"}, "workspace_roots": roots}
    assert session.send("postToolUse", cwd=worktree.root, **call) == {}


@pytest.mark.parametrize("how", ["tool", "command", "unfinished"])
def test_an_agent_is_not_blamed_for_another_agents_edit(
    shared_daemon, project, backoff, remember, how
):
    project.write("limits.py", "MOST = 5\n")
    most = remember("Five at most", "`MOST` is 5.", source="limits.py:1")
    one, other = (started(shared_daemon, project) for _ in range(2))

    def meanwhile():
        if how == "tool":
            assert backoff in other.edit("2**", "3**")
        elif how == "command":
            assert backoff in other.shell(f"sed -i s/2/3/ {FILE}")
        else:
            other.send("PreToolUse", tool_name="Edit", tool_input={"file_path": FILE})
            replace(project.path / FILE, "2**", "3**")
        project.write("limits.py", "MOST = 6\n")

    notice = one.tool("Bash", {"command": "make"}, meanwhile)
    assert most in notice and backoff not in notice


def test_an_event_that_copilot_gives_to_claudes_hook_too_counts_once(
    shared_daemon, project, backoff
):
    copilot, claude = (Session(shared_daemon, project, agent) for agent in ("copilot", "claude"))
    shared_daemon.cli("brief", cwd=project.path)
    prompt = {"session_id": copilot.id, "timestamp": "2026-01-01T00:00:00Z", "prompt": "Hello."}
    first, second = (each.send("UserPromptSubmit", **prompt) for each in (claude, copilot))
    assert "It holds 1 record" in first["additionalContext"] and second == {}


@pytest.mark.parametrize(
    ("agent", "concerning", "others"),
    [
        ("claude", "Read Edit Bash mcp__files__write", "Grep WebFetch Agent"),
        ("codex", "Bash apply_patch mcp__files__write", "update_plan view_image"),
        ("copilot", "Read Edit Bash view files-write", "Grep web_fetch task"),
        ("cursor", "Read Write Shell MCP:write", "Grep Task"),
        ("gemini", "read_file write_file replace run_shell_command", "glob web_fetch"),
    ],
)
def test_a_hook_sees_all_tools_before_and_only_some_after(agent, concerning, others):
    entries = dict(HOOKED[agent].hook_entries("x"))
    by_moment = {moment: entries[event] for event, moment in HOOKED[agent].events.items()}
    assert "matcher" not in by_moment["before_tool"]
    tools = f"{concerning} {others}".split()
    matched = [tool for tool in tools if re.search(by_moment["after_tool"]["matcher"], tool)]
    assert matched == concerning.split()
