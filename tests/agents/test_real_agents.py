"""The whole loop in the real agents, as the scripted model sees it."""

import json

from support.real_agents import Codex, each_real_agent

FILE = "net/retry.py"


@each_real_agent
def test_an_agent_is_briefed_told_denied_warned_and_reaffirms(
    real_agent, shared_daemon, cairn, project, remember, backoff, tmp_path
):
    agent = real_agent(tmp_path / "agent")
    remember("Use one writer", "One connection does every write.", kind="decision", source=None)
    project.write("secrets.txt", "KEY=hunter2\n")
    rule = {"effect": "deny", "tool_pattern": "*", "path_pattern": "secrets.txt"}
    rule_id = cairn.permissions.add(root=project.root, preset="coding", **rule)["id"]
    as_its_user = shared_daemon.environment | {"HOME": str(agent.home)}
    shared_daemon.cli("setup", agent.name, "--yes", env=as_its_user)
    shared_daemon.cli("brief", cwd=project.path)

    old = "    return min(2**attempt, LIMIT)"
    agent.script(
        agent.read(FILE),
        agent.read("secrets.txt"),
        agent.edit(FILE, old, old.replace("2**attempt", "1 << attempt")),
        *agent.mcp("cairn", "reaffirm_memory", id=backoff),
        agent.say("Done."),
    )
    agent.run("Tidy up.", project.path, *agent.approving("cairn", "reaffirm_memory"))

    expected = [
        "One connection does every write.",
        "The retry delay doubles",
        f"permission rule {rule_id}",
        "This change made 1 record stale",
    ]
    requests = agent.requests
    arrivals = [[text in request for request in requests].index(True) for text in expected]
    assert arrivals == [0, 1, 2, 3]
    assert "hunter2" not in requests[-1]
    assert requests[-1].count(expected[0]) == 1
    assert "1 << attempt" in (project.path / FILE).read_text()
    assert cairn.memory.get(root=project.root, id=backoff)["evidence"] == "unchanged"
    listed = json.loads(shared_daemon.cli("setup", "--json", env=as_its_user).stdout)["agents"]
    assert [each["agent"] for each in listed if each["hooks"] and each["last_hook_at"]] == [
        agent.name
    ]


def test_codex_is_briefed_again_after_a_compaction(shared_daemon, project, backoff, tmp_path):
    agent = Codex(tmp_path / "agent")
    as_its_user = shared_daemon.environment | {"HOME": str(agent.home)}
    shared_daemon.cli("setup", "codex", "--yes", env=as_its_user)
    shared_daemon.cli("brief", cwd=project.path)
    agent.script(agent.read(FILE), agent.say("The summary so far."), agent.say("Done."))
    agent.run("Tidy up.", project.path, "-c", "model_auto_compact_token_limit=500")
    last = agent.requests[-1]
    assert "The retry delay doubles" not in last
    assert "It holds 1 record" in last.partition("The summary so far.")[2]
