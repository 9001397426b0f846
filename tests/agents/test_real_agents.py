"""The whole loop in the real agents, as the scripted model sees it."""

import json
import os
import re
from functools import partial

import pytest

from cairn_agents import AGENTS
from cairn_agents.own_tools import FOR_THE_LOOP
from support.daemon import SCRIPTS
from support.real_agents import Claude, Codex, Copilot, Gemini, OpenCode

FILE = "net/retry.py"
JITTER = f"{FILE}::jitter"


@pytest.fixture
def set_up(shared_daemon, project, tmp_path):
    def set_up(kind, *options):
        agent = kind(tmp_path / "agent")
        agent.environment = shared_daemon.environment | {"HOME": str(agent.home)}
        shared_daemon.cli("setup", agent.name, "--yes", *options, env=agent.environment)
        shared_daemon.cli("brief", cwd=project.path)
        return agent

    return set_up


@pytest.mark.parametrize("kind", [Claude, Codex, Copilot, Gemini, OpenCode], ids=lambda k: k.name)
def test_after_setup_alone_the_agent_mends_what_it_made_stale(
    kind, set_up, shared_daemon, cairn, project, remember, backoff, tmp_path
):
    remember("Use one writer", "One connection does every write.", kind="decision", source=None)
    jitter = remember("Jitter", "Jitter is 0.1 of the wait.", source=JITTER)
    project.write("secrets.txt", "KEY=hunter2\n")
    rule = {"effect": "deny", "tool_pattern": "*", "path_pattern": "secrets.txt"}
    rule_id = cairn.permissions.add(root=project.root, preset="coding", **rule)["id"]
    (other := tmp_path / "other/.agent-memory").mkdir(parents=True)
    agent = set_up(kind)

    file, old = f"{project.root}/{FILE}", "    return min(2**attempt, LIMIT)"
    agent.script(
        agent.read(file),
        agent.read(f"{project.root}/secrets.txt"),
        agent.edit(file, old, old.replace("2**attempt, LIMIT", "LIMIT, 2**attempt")),
        *agent.mcp("cairn", "reaffirm_memory", id=backoff),
        agent.edit(file, "    return seconds * 0.1", "    return seconds * 0.2"),
        agent.say("Done."),
        *agent.mcp("cairn", "supersede_memory", id=jitter, title="Jitter is 0.2", sources=[JITTER]),
        *agent.mcp("cairn", "remember", title="Waits are capped", sources=[f"{FILE}:1"]),
        *agent.mcp("cairn", "remember", title="Not here", root=str(other.parent)),
        agent.say("Settled."),
    )
    agent.run("Tidy up.", project.path)

    expected = {
        "One connection does every write.": 0,
        "The retry delay doubles": 1,
        f"permission rule {rule_id}": 2,
        "This change made 1 record stale": 3,
        f"Reaffirmed {backoff}": 4,
        "before you finish": 6,
        f"Superseded {jitter}": 7,
        "Remembered fact-waits": 8,
    }
    requests = agent.requests
    first = {t: next((n for n, r in enumerate(requests) if t in r), None) for t in expected}
    assert first == expected
    offered = json.dumps(json.loads(requests[0])["tools"])
    assert all(f'{tool}"' in offered for tool in FOR_THE_LOOP)
    assert "hunter2" not in requests[-1]
    assert requests[-1].count("One connection does every write.") == 1
    assert not any(other.rglob("*.md"))
    assert "superseded" in cairn.memory.get(root=project.root, id=jitter)["flags"]
    listed = json.loads(shared_daemon.cli("setup", "--json", env=agent.environment).stdout)
    (status,) = [each for each in listed["agents"] if each["hooks"]]
    assert (status["agent"], status["problem"]) == (agent.name, None) and status["last_hook_at"]

    transcripts = agent.home / AGENTS[agent.name].transcripts
    report = json.loads(shared_daemon.cli("import", "--json", transcripts).stdout)
    assert (report["lines_not_understood"], report["errors"]) == (0, [])
    (conversation,) = report["conversation_ids"]
    messages = cairn.messages.list(conversation_id=conversation)["items"]
    assert [m["content"].strip('"') for m in messages if m["role"] == "user"] == ["Tidy up."]
    assert "Settled." in messages[-1]["content"]
    why = shared_daemon.cli("why", FILE, cwd=project.path).stdout
    assert re.search(rf"(?m)^ +{conversation} .*\(2 edits", why), why


IN_BACKGROUND = {
    Claude: ({"run_in_background": True}, ["--allowedTools", "Bash"]),
    Copilot: ({"mode": "async"}, ["--allow-tool", "shell"]),
    Gemini: ({"is_background": True}, ["--allowed-tools", "run_shell_command"]),
    OpenCode: ({"background": True}, []),
}


@pytest.mark.parametrize("kind", IN_BACKGROUND, ids=lambda k: k.name)
def test_a_command_in_the_background_is_the_agents_work(kind, set_up, project, backoff):
    agent, (arguments, options) = set_up(kind), IN_BACKGROUND[kind]
    # It edits once the model has the call's result, and so between two hooks.
    has_result = f"[ $(wc -l < {agent.folder}/requests.jsonl) -gt 1 ]"
    project.write("edit.sh", f"until {has_result}; do sleep 0.01; done; sed -i s/2/3/ {FILE}")
    call = agent.shell("sh edit.sh")
    (call.get("input") or call["functionCall"]["args"]).update(arguments)
    reads = [agent.read(f"{project.root}/edit.sh") for _ in range(3)]
    agent.script(call, *reads, *[agent.say("Done.")] * 3)
    agent.run("Tidy up.", project.path, *options)
    assert "made 1 record stale" not in agent.requests[1]
    assert "before you finish" in agent.requests[-1]


def test_in_a_claude_worktree_the_tools_act_on_that_worktree(set_up, project, remember):
    limit = remember("The longest wait", "`LIMIT` is 30 seconds.", source=f"{FILE}:1")
    project.commit()
    agent, worktree = set_up(Claude), f"{project.root}/.claude/worktrees/w"
    agent.script(
        agent.call("EnterWorktree", name="w"),
        agent.read(f"{worktree}/{FILE}"),
        agent.edit(f"{worktree}/{FILE}", "LIMIT = 30", "LIMIT = 60"),
        *agent.mcp("cairn", "review_memory"),
        *agent.mcp("cairn", "supersede_memory", id=limit, title="`LIMIT` is 60 seconds"),
        agent.say("Done."),
    )
    agent.run("Wait longer.", project.path)
    assert "## [STALE] The longest wait" in agent.requests[4]
    assert len(os.listdir(f"{worktree}/.agent-memory/records")) == 2
    assert len(os.listdir(project.records)) == 1


def test_opencode_stops_at_last_though_the_claim_is_still_stale(set_up, project, backoff):
    agent = set_up(OpenCode)
    agent.script(agent.edit(FILE, "2**", "3**"), agent.say("Done."), agent.say("Not now."))
    agent.run("Tidy up.", project.path)
    assert ["before you finish" in each for each in agent.requests] == [False, False, True]


def test_copilots_own_deny_outweighs_our_approval(set_up, project, backoff):
    agent = set_up(Copilot)
    agent.script(
        *agent.mcp("cairn", "remember", title="Denied"),
        *agent.mcp("cairn", "update_memory", id=backoff, title="Approved"),
        agent.say("Done."),
    )
    agent.run("Tidy up.", project.path, "--deny-tool", "shell,cairn(remember)")
    (record,) = project.records.iterdir()
    assert "Approved" in record.read_text()


def test_in_codexs_sandbox_the_command_points_to_the_tools(set_up, shared_daemon, project, backoff):
    agent = set_up(Codex)
    command = f"CAIRN_HOME={shared_daemon.places.home} {SCRIPTS}/cairn reaffirm {backoff}"
    agent.script(agent.call("exec_command", cmd=command, yield_time_ms=30_000), agent.say("Done."))
    agent.run("Tidy up.", project.path)
    assert "a sandbox refuses the daemon's socket" in agent.requests[1]


@pytest.mark.parametrize("where", ["user", "project", "profile", "option", "other home"])
def test_codex_still_asks_where_its_user_has_chosen_that(stopped_daemon, project, tmp_path, where):
    own, variables = tmp_path / "agent/home/.codex", {}
    if where == "other home":
        variables["CODEX_HOME"] = str(tmp_path / "elsewhere")
    agent = Codex(tmp_path / "agent", variables)
    own = own.rename(variables["CODEX_HOME"]) if variables else own
    environment = stopped_daemon.environment | {"HOME": str(agent.home)}
    cli = partial(stopped_daemon.cli, env=environment, cwd=project.path)
    cli("remember", "Old", "--id", "one")
    cli("setup", "codex", "--yes", env=environment | variables)
    table, mode = "mcp_servers.cairn.tools.remember", 'approval_mode="prompt"'
    file, options = {
        "project": (project.path / ".codex/config.toml", []),
        "profile": (own / "careful.config.toml", ["-p", "careful"]),
        "option": (tmp_path / "unread.toml", ["-c", f"{table}.{mode}"]),
    }.get(where, (own / "config.toml", []))
    file.parent.mkdir(exist_ok=True)
    with file.open("a") as settings, (own / "config.toml").open("a") as users:
        settings.write(f"\n[{table}]\n{mode}\n")
        users.write(f'\n[projects."{project.root}"]\ntrust_level = "trusted"\n')
    agent.script(
        *agent.mcp("cairn", "remember", title="Unasked"),
        *agent.mcp("cairn", "update_memory", id="one", title="Approved"),
        agent.say("Done."),
    )
    agent.run("Tidy up.", project.path, *options)
    (record,) = project.records.iterdir()
    assert "Approved" in record.read_text()


@pytest.mark.parametrize("kind", [Claude, Codex, Copilot, OpenCode], ids=lambda k: k.name)
def test_a_subagent_is_instructed_and_its_work_counts_for_the_conversation(
    kind, set_up, shared_daemon, cairn, project, backoff
):
    cairn.memory.create(root=project.root, title="Name waits in seconds", always=True)
    agent, old = set_up(kind), "    return min(2**attempt, LIMIT)"
    file = f"{project.root}/{FILE}"
    work = [agent.read(file), agent.edit(file, old, old.replace("2", "3")), agent.say("Helped.")]
    agent.script(
        agent.read(file), *agent.delegate("Lengthen the waits.", *work), *[agent.say("Done.")] * 2
    )
    agent.run("Tidy up.", project.path, *agent.subagent_options)

    asked = agent.subagent_requests
    assert "Name waits in seconds" in asked[0]
    assert ["made 1 record stale" in each for each in asked] == [False, False, True]
    transcripts = agent.home / AGENTS[agent.name].transcripts
    report = json.loads(shared_daemon.cli("import", "--json", transcripts).stdout)
    assert (report["lines_not_understood"], report["errors"]) == (0, [])
    (conversation,) = report["conversation_ids"]
    messages = cairn.messages.list(conversation_id=conversation)["items"]
    assert [m["content"].strip('"') for m in messages if m["role"] == "user"] == ["Tidy up."]
    assert "(1 edit" in shared_daemon.cli("why", FILE, cwd=project.path).stdout
    usage = json.loads(shared_daemon.cli("usage", "--json").stdout)["tokens"]
    replies = sum(each["replies"] for each in usage if each["project"] == project.root)
    assert replies == len({*agent.requests, *asked})
    assert "before you finish" in agent.requests[-1]


RESUME = {
    Claude: ["--continue"],
    Codex: ["resume", "--last"],
    Copilot: ["--continue"],
    Gemini: ["--resume", "latest"],
    OpenCode: ["--continue"],
}


@pytest.mark.parametrize("kind", RESUME, ids=lambda k: k.name)
def test_a_resumed_conversation_has_the_brief_and_its_first_prompt_once(
    kind, set_up, cairn, project, backoff
):
    cairn.memory.create(root=project.root, title="Name waits in seconds", always=True)
    agent = set_up(kind)
    agent.script(agent.say("Done."), agent.say("Done again."))
    agent.run("Tidy up.", project.path)
    agent.run("Go on.", project.path, *RESUME[kind])
    for text in ("Name waits in seconds", "It holds 2 records", "Tidy up."):
        assert [each.count(text) for each in agent.requests] == [1, 1], text


def test_codex_is_briefed_again_after_a_compaction(set_up, project, backoff):
    agent = set_up(Codex)
    agent.script(agent.read(FILE), agent.say("The summary so far."), agent.say("Done."))
    agent.run("Tidy up.", project.path, "-c", "model_auto_compact_token_limit=500")
    last = agent.requests[-1]
    assert "The retry delay doubles" not in last
    assert "It holds 1 record" in last.partition("The summary so far.")[2]


USERS_DENY = {
    Claude: (".claude/settings.json", '{"permissions": {"deny": ["mcp__cairn__remember"]}}'),
    Gemini: (
        ".gemini/policies/mine.toml",
        '[[rule]]\nmcpName = "cairn"\ntoolName = "remember"\ndecision = "deny"\npriority = 0\n',
    ),
}


@pytest.mark.parametrize("kind", USERS_DENY, ids=lambda k: k.name)
def test_a_deny_in_the_users_settings_outweighs_our_approval(kind, set_up, project, backoff):
    agent, (name, text) = set_up(kind), USERS_DENY[kind]
    if (file := agent.home / name).exists():
        text = json.dumps(json.loads(file.read_text()) | json.loads(text))
    file.write_text(text)
    agent.script(
        *agent.mcp("cairn", "remember", title="Denied"),
        *agent.mcp("cairn", "update_memory", id=backoff, title="Approved"),
        agent.say("Done."),
    )
    agent.run("Tidy up.", project.path)
    (record,) = project.records.iterdir()
    assert "Approved" in record.read_text()


@pytest.mark.parametrize("kind", [Codex, Copilot], ids=lambda k: k.name)
def test_history_needs_the_users_word(kind, set_up, cairn, project, backoff):
    conversation = cairn.conversations.create(title="Earlier", root=project.root)["id"]
    said = {"conversation_id": conversation, "role": "user", "content": "The zebra is in Oslo."}
    message = cairn.messages.append(**said)["id"]
    agent = set_up(kind)
    calls = [
        *agent.mcp("cairn", "search_history", query="zebra"),
        *agent.mcp("cairn", "get_message", id=message),
        *agent.mcp("cairn", "list_conversations"),
    ]
    agent.script(*calls, agent.say("Done."), calls[0], agent.say("Done."))
    agent.run("Tidy up.", project.path)
    assert len(agent.requests) == 4 and "Oslo" not in agent.requests[-1]
    word = {
        Codex: ("-c", 'mcp_servers.cairn.tools.search_history.approval_mode="approve"'),
        Copilot: ("--allow-tool", "cairn(search_history)"),
    }
    agent.run("Tidy up.", project.path, *word[kind])
    assert "Oslo" in agent.requests[-1]


def test_each_call_in_one_of_opencodes_scripts_is_judged_by_itself(set_up, project, backoff):
    agent = set_up(OpenCode)
    calls = ("review_memory({})", "list_conversations({})", f'get_memory({{id: "{backoff}"}})')
    code = f"return Promise.allSettled([{', '.join(f'tools.cairn.{each}' for each in calls)}])"
    agent.script(agent.call("execute", code=code), agent.say("Done."))
    agent.run("Tidy up.", project.path)
    (result,) = json.loads(agent.requests[-1])["messages"][-1]["content"]
    statuses = [each["status"] for each in json.loads(result["content"])]
    assert statuses == ["fulfilled", "rejected", "fulfilled"]
