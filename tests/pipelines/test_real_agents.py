"""The presets against the real Codex CLI and Gemini CLI, with a scripted model."""

import json

from support.pipelines import COMMIT, agent_phase, attempts, envelope, pipeline
from support.real_agents import each_real_agent
from support.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS


@each_real_agent
def test_a_preset_takes_a_correction_and_a_resume(bench, real_agent):
    agent = real_agent(bench.folder / "agent")
    if agent.name == "gemini":
        # As a user has done who works in this project; its worktrees lie inside it.
        trusted = {bench.project.root: "TRUST_FOLDER"}
        (agent.home / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))
    bench.save_agent("real", envelope="build", model={"gemini": "gemini-2.5-flash"}.get(agent.name))
    agent.script(
        agent.edit("app.txt", "one", "two"),
        agent.say("No envelope."),
        agent.say(envelope(status="fail", summary="I am stuck")),
        agent.write("new.txt", "new\n"),
        agent.say(envelope(changed_files=["app.txt", "new.txt"])),
    )
    definition = pipeline(agent_phase("build", "real", gates=["diff_matches_claims"]), COMMIT)
    command = ("--agent-command", agent.bin / agent.name)
    done = bench.cli(*bench.arguments(definition), *command, status=1)
    assert "I am stuck" in done.stdout, done.stdout
    corrected = agent.requests[2]
    assert "No envelope." in corrected
    assert "did not end in a valid envelope" in corrected

    bench.cli("runs", "resume", 1, "--note", "Add new.txt", *command)
    detail = bench.client.runs.get(id=1)
    assert "Add new.txt" in agent.requests[3]
    assert attempts(detail)["build"] == ["fail", "success"]
    assert detail["run"]["total_tokens"] == 5 * (INPUT_TOKENS + OUTPUT_TOKENS)
    assert bench.project.git("show", "cairn/1:app.txt", "cairn/1:new.txt").split() == ["two", "new"]

    sessions = agent.home / {"codex": ".codex/sessions", "gemini": ".gemini/tmp"}[agent.name]
    assert json.loads(bench.cli("import", "--json", sessions).stdout)["messages_added"]
    usage = json.loads(bench.cli("usage", "--json").stdout)
    assert ([each["tokens"] for each in usage["pipelines"]], usage["tokens"]) == ([5250], [])
