"""The presets' command lines and outputs, against stand-ins."""

import json
import re

import pytest

from cairn_client.runner.agent_output import read_output
from support.pipelines import agent_phase, pipeline, turn
from support.transcripts import claude_line, json_lines, text_block

BUILD = pipeline(agent_phase("build", "tuned"))
TUNED = {"model": "m1", "reasoningEffort": "high", "tools": ["Read"], "disabledTools": ["Bash"]}
FIRST_AND_RESUMED = {
    "claude": (
        "-p --output-format json --model m1 --effort high --permission-mode acceptEdits"
        " --tools Read --disallowedTools Bash",
        "--disallowedTools Bash --resume session-0",
    ),
    "codex": (
        "exec --json --sandbox workspace-write --cd {} -m m1 -c model_reasoning_effort=high -",
        "model_reasoning_effort=high resume thread-0 -",
    ),
    "droid": (
        "exec --output-format json --cwd {} --auto low -m m1 -r high --restrict-tools Read"
        " --disabled-tools Bash -f ",
        "Bash --session-id session-0 -f ",
    ),
}


@pytest.mark.parametrize("name", FIRST_AND_RESUMED)
def test_a_preset_passes_the_agents_fields_and_resumes_for_a_correction(bench, name):
    bench.save_agent("tuned", systemPrompt="Be brief.", **TUNED)
    agent = bench.agent({"reply": "Oops."}, turn(), name=name)
    done = bench.cli(*bench.arguments(BUILD, agent), "--json")

    detail, (first, second) = json.loads(done.stdout), agent.calls
    expected, resumed = FIRST_AND_RESUMED[name]
    assert " ".join(first["argv"]).startswith(expected.format(detail["run"]["worktree"]))
    assert resumed in " ".join(second["argv"])
    assert first["prompt"].startswith("Be brief.\n\nWork.")
    assert second["prompt"].startswith("Your last reply did not end in a valid envelope")
    assert detail["run"]["total_tokens"] == 2400
    assert detail["sessions"][0]["model"] == "m1"
    assert ("cannot enforce `tools`" in done.stderr) == (name == "codex")
    assert ("cannot enforce `disabledTools`" in done.stderr) == (name == "codex")


@pytest.mark.parametrize("name", FIRST_AND_RESUMED)
def test_a_read_only_agent_gets_no_leave_to_write(bench, name):
    agent = bench.agent(turn(), name=name)
    bench.run(pipeline(agent_phase("look", "scout")), agent)
    argv = agent.calls[0]["argv"]
    assert not {"acceptEdits", "workspace-write", "--auto", "--model", "-m"} & set(argv)
    assert ("read-only" in argv) == (name == "codex")


def test_an_agents_failure_is_retried_afresh_and_still_billed(bench):
    agent = bench.agent(
        {"reply": "Out of credit", "error": True}, turn() | {"exit": 3}, name="claude"
    )
    detail = bench.run(pipeline(agent_phase("build", retries=1)), agent, status=1)
    assert [each["error"] for each in detail["phases"][0]["attempts"]] == [
        "the agent failed: Out of credit",
        "the agent failed: exit status 3",
    ]
    assert "--resume" not in agent.calls[1]["argv"]
    assert detail["run"]["total_cost_micro_usd"] == 500_000


@pytest.mark.parametrize("version", ["2.1.276", "2.1.277", "2.10.0"])
def test_resumed_turns_of_claude_are_each_billed_once(bench, monkeypatch, version):
    monkeypatch.setenv("STAND_IN_VERSION", version)
    agent = bench.agent({"reply": "Oops."}, {"reply": "Oops."}, turn(), name="claude")
    run = bench.run(pipeline(agent_phase("build")), agent)["run"]
    assert (run["total_cost_micro_usd"], run["total_tokens"]) == (750_000, 3600)


def test_usage_counts_a_run_once_though_its_transcripts_are_imported(bench):
    agent = bench.agent({"reply": "Oops."}, turn(), name="claude")
    bench.run(pipeline(agent_phase("build")), agent)
    for session in ("session-0", "session-1", "by-hand"):
        reply = claude_line(session, f"{session}-b", "assistant", text_block("Done."))
        reply["message"]["usage"] = {"input_tokens": 7, "output_tokens": 1}
        file = bench.folder / f"{session}.jsonl"
        file.write_text(json_lines(claude_line(session, f"{session}-a", "user", "Go"), reply))
        bench.cli("import", file)
    usage = json.loads(bench.cli("usage", "--days", 36_500, "--json").stdout)
    assert usage["pipelines"] == [
        {"pipeline_id": "trial", "runs": 1, "spent_micro_usd": 500_000, "tokens": 2400}
    ]
    assert [each["input_tokens"] for each in usage["tokens"]] == [7]
    assert re.search(r"^spent +\$0\.50", bench.cli("usage").stdout, re.M)


def test_any_command_can_take_placeholders_and_a_relative_path(bench):
    bench.save_agent("tuned", model="two words")
    agent = bench.agent(turn())
    command = '../bin/agent --model={model} --effort={effort} \'{"as": "typed"}\''
    bench.cli(*bench.arguments(BUILD), "--agent-command", command)
    assert agent.calls[0]["argv"] == ["--model=two words", '{"as": "typed"}']
    assert agent.calls[0]["env"]["CAIRN_AGENT"] == "tuned"


def test_an_interpreters_script_is_found_from_where_the_user_stands(bench):
    bench.project.write("untracked.sh", """echo '{"status": "success"}'""")
    arguments = bench.arguments(pipeline(agent_phase("build")))
    assert "accepted" in bench.cli(*arguments, "--agent-command", "sh untracked.sh").stdout


def lines(*events):
    return "\n".join(each if isinstance(each, str) else json.dumps(each) for each in events)


STARTED = {"type": "thread.started", "thread_id": "t"}
SAID = {"type": "item.completed", "item": {"type": "agent_message", "text": "hi"}}
RESULT = {"type": "result", "result": "hi", "session_id": "s"}


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (lines("A new version is out", RESULT), {"reply": "hi", "session_id": "s", "error": None}),
        (json.dumps([{"type": "system"}, RESULT], indent=2), {"reply": "hi"}),
        (lines({"type": "result", "is_error": True, "subtype": "limit"}), {"error": "limit"}),
        (lines(RESULT | {"session_id": "--flag"}), {"session_id": None}),
        (
            lines(RESULT | {"usage": [], "total_cost_usd": -1}),
            {"tokens": None, "cost_micro_usd": None},
        ),
        (lines(RESULT | {"result": "a\ud800\0"}), {"reply": "a\ufffd\ufffd"}),
        (lines(RESULT | {"status": "success"}), {"session_id": None}),
        (
            lines(STARTED, {"type": "error"}, SAID, {"type": "turn.completed"}, '{"ty'),
            {"reply": "hi", "error": None},
        ),
        (lines(STARTED, {"type": "turn.failed", "error": {"message": "no"}}), {"error": "no"}),
        (lines(STARTED, SAID), {"error": "its output ended before its turn did"}),
        ("plain words", {"reply": "plain words", "error": None}),
    ],
)
def test_output_is_read_by_its_shape(printed, expected):
    output = vars(read_output(printed))
    assert {key: output[key] for key in expected} == expected


def test_settings_choose_the_command_and_replace_a_presets_words(bench):
    agent = bench.agent(turn(), name="claude")
    words = [str(agent.path), "--own", ["--model", "{model}"], ["{if_writes}", "--edit"]]
    bench.client.settings.set(key="agent_command", value="claude")
    bench.client.settings.set(key="agent_preset.claude", value=words)
    bench.run(pipeline(agent_phase("build")))
    assert agent.calls[0]["argv"] == ["--own", "--edit"]
    bench.client.settings.set(key="agent_preset.claude", value=7)
    assert "agent_preset.claude must be" in bench.cli("run", "scout", status=1).stderr
