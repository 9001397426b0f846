"""Agents keep the memory up to date, and a run answers for the records that it makes stale."""

import pytest

from support.daemon import SCRIPTS
from support.pipelines import COMMIT, agent_phase, code_phase, pipeline, shell, turn

CAIRN = SCRIPTS / "cairn"
COUNT = ".agent-memory/records/count.md"


@pytest.fixture
def remembered(bench):
    bench.project.write("other.txt", "old\n")
    bench.cli("remember", "The count is one", "--id", "count", "--source", "app.txt:1")
    bench.cli("remember", "Stale already", "--id", "other", "--source", "other.txt:1")
    bench.project.write("other.txt", "new\n")
    bench.project.commit()
    return bench


@pytest.mark.parametrize(
    ("writes", "script", "changes"),
    [
        ([], f"{CAIRN} remember New --id new", ["added"]),
        ([], f"{CAIRN} reaffirm other --at source-1=other.txt:1", None),
        (["docs/"], f"{CAIRN} reaffirm other --at source-1=other.txt:1", ["reaffirmed"]),
        (["docs/"], f"{CAIRN} supersede count Newer", ["added", "superseded"]),
        (["docs/"], f"echo Another claim >> {COUNT}", None),
        (["docs/"], f"rm {COUNT}", None),
        ([], "ln -s ../../app.txt .agent-memory/records/link.md", None),
    ],
)
def test_what_an_agent_may_do_to_records(remembered, writes, script, changes):
    remembered.save_agent("limited", writes=writes)
    phase = agent_phase("work", "limited", gates=["diff_matches_claims", "memory_holds"])
    detail = remembered.run(
        pipeline(phase), remembered.agent(turn(script)), status=int(not changes)
    )
    assert sorted(detail["record_changes"].values()) == (changes or [])
    assert ("outside its boundary" in detail["run"]["outcome_detail"]) == (not changes)


def test_the_end_of_a_run_and_its_merge_name_what_it_made_stale(remembered):
    edit = code_phase("edit", shell("echo two > app.txt"))
    report = remembered.cli(*remembered.arguments(pipeline(edit, COMMIT))).stdout
    assert ".cairn-worktrees" not in remembered.cli("status").stdout
    for text in (report, remembered.cli("runs", "merge", 1).stderr):
        assert text.count("count cites app.txt:1 (changed)") == 1
        assert "other" not in text


def test_in_the_checkout_the_gate_blames_the_agent_only_for_its_own_edits(remembered):
    remembered.project.write("app.txt", "mine\n")
    agent = remembered.agent(turn("echo x > new.txt"), turn("echo theirs > app.txt"))
    definition = pipeline(agent_phase("build", gates=["memory_holds"]), isolation=False)
    assert remembered.run(definition, agent)["stale_records"] == []
    stale = remembered.run(definition, agent, status=1)["stale_records"]
    assert [each["record_id"] for each in stale] == ["count"]
