"""The whole loop in the real agents, as the scripted model sees it."""

import json

import pytest

from cairn_agents.own_tools import FOR_THE_LOOP
from support.real_agents import Claude, Codex, Copilot, Gemini, OpenCode

FILE = "net/retry.py"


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
    limit = remember("The longest wait", "`LIMIT` is 30 seconds.", source=f"{FILE}:1")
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
        agent.edit(file, "LIMIT = 30", "LIMIT = 60"),
        agent.say("Done."),
        *agent.mcp("cairn", "supersede_memory", id=limit, title="`LIMIT` is 60 seconds"),
        *agent.mcp("cairn", "remember", title="Jitter is a tenth", sources=[f"{FILE}::jitter"]),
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
        f"Superseded {limit}": 7,
        "Remembered fact-jitter": 8,
    }
    requests = agent.requests
    first = {t: next((n for n, r in enumerate(requests) if t in r), None) for t in expected}
    assert first == expected
    offered = json.dumps(json.loads(requests[0])["tools"])
    assert all(f'{tool}"' in offered for tool in FOR_THE_LOOP)
    assert "hunter2" not in requests[-1]
    assert requests[-1].count("One connection does every write.") == 1
    assert not any(other.rglob("*.md"))
    assert "superseded" in cairn.memory.get(root=project.root, id=limit)["flags"]
    listed = json.loads(shared_daemon.cli("setup", "--json", env=agent.environment).stdout)
    (status,) = [each for each in listed["agents"] if each["hooks"]]
    assert (status["agent"], status["problem"]) == (agent.name, None) and status["last_hook_at"]


def test_codex_is_briefed_again_after_a_compaction(set_up, project, backoff):
    agent = set_up(Codex)
    agent.script(agent.read(FILE), agent.say("The summary so far."), agent.say("Done."))
    agent.run("Tidy up.", project.path, "-c", "model_auto_compact_token_limit=500")
    last = agent.requests[-1]
    assert "The retry delay doubles" not in last
    assert "It holds 1 record" in last.partition("The summary so far.")[2]
