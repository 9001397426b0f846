"""Definitions that were written for Foundry mean the same here."""

import json

import pytest

from cairnd.pipelines.rules.boundary import outside
from support.pipelines import (
    COMMIT,
    agent_phase,
    code_phase,
    engineer_phase,
    pipeline,
    shell,
    turn,
)

PATHS = ["a.md", "docs/a.md", "docs/deep/er/a.md", "docs/a.py", "src/a.md"]


@pytest.mark.parametrize(
    ("pattern", "refused"),
    [
        ("**.md", ["docs/a.py"]),
        ("docs/**.md", ["a.md", "docs/a.py", "src/a.md"]),
        ("do**", ["a.md", "src/a.md"]),
        ("docs/*.md", ["a.md", "docs/a.py", "docs/deep/er/a.md", "src/a.md"]),
    ],
)
def test_two_stars_cross_folders(pattern, refused):
    assert outside([pattern], PATHS) == refused


def test_foundrys_handoff_folder_is_the_handoff_folder(bench):
    bench.save_agent("planner", writes=["specs/", ".foundry-handoff/"])
    agent = bench.agent(turn("echo notes > .foundry-handoff/notes.md"), turn("echo 2 > app.txt"))
    definition = pipeline(
        agent_phase("plan", "planner", gates=["diff_matches_claims"]),
        agent_phase("build", prompt={"inputs": ["handoff_files"]}),
        code_phase("read", ["cat", ".foundry-handoff/plan.json"]),
        COMMIT,
    )
    bench.run(definition, agent)
    assert "/.foundry-handoff/notes.md" in agent.calls[1]["prompt"]
    assert bench.project.git("diff", "--name-only", "main", "cairn/1") == "app.txt"
    bench.cli("runs", "merge", 1)


def test_an_import_warns_of_no_timeout_until_a_default_is_set(bench):
    client = bench.client
    definition = pipeline(code_phase("hang", shell("sleep 60")), engineer_phase("ask"))
    file = bench.folder / "pipelines.json"
    file.write_text(json.dumps([definition, *client.pipelines.list()["items"]]))
    warnings = bench.cli("pipelines", "import", file).stderr
    assert warnings.count("warning") == 1
    assert "nothing limits the time of hang;" in warnings

    bench.cli("config", "set", "pipelines.timeout_minutes", "soon", status=1)
    bench.cli("config", "set", "pipelines.timeout_minutes", "0.002")
    assert "warning" not in bench.cli("pipelines", "import", file).stderr
    assert "timed out" in bench.run("trial", status=1)["run"]["outcome_detail"]
