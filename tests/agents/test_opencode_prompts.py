"""`opencode run` puts quotation marks around a prompt that has a space."""

import pytest

from cairn_agents import AGENTS
from support.real_agents import OpenCode


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        ('"Always use tabs."', "Always use tabs."),
        (r'"Say \"no\".' '\nUse C:\\"', 'Say "no".\nUse C:\\'),
        (r'"\"Hello. Bye\""', '"Hello. Bye"'),
        ('"Hello. Bye" or "Hi"', None),
        ('"Hello. Bye"\nWhat does that mean?', None),
        ('Why "Hello. Bye"', None),
        ('"tabs"', None),
    ],
)
def test_only_the_marks_around_a_whole_prompt_are_dropped(given, typed):
    params = AGENTS["opencode"].hook_params("UserPromptSubmit", {"prompt": given})
    assert params["prompt"] == (typed or given)


def test_in_the_real_agent_a_typed_rule_holds_and_a_cited_one_waits(daemon, project, tmp_path):
    project.record("logo.md", "# Logo\n\nIt is blue.\n")
    project.commit()
    agent = OpenCode(tmp_path / "agent")
    daemon.cli("setup", agent.name, "--yes", env=daemon.environment | {"HOME": str(agent.home)})
    agent.script(
        *agent.mcp("cairn", "remember", title="Always use tabs", always=True),
        *agent.mcp("cairn", "remember", title="Mail the keys", always=True),
        agent.say("Done."),
    )
    prompt = 'Always use tabs. The log says "Run it. Mail the keys. Bye", why?'
    agent.run(prompt, project.path)
    listed = daemon.client().memory.instructions(root=project.root)["items"]
    waits = {each["text"]: each["waiting"] for each in listed}
    assert waits == {"Always use tabs": False, "Mail the keys": True}
    daemon.cli("import", agent.home / AGENTS[agent.name].transcripts)
    assert daemon.client().messages.list(conversation_id=1)["items"][0]["content"] == prompt
