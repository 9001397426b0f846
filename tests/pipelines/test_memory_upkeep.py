"""Agents keep the memory up to date, and a run answers for the records that it makes stale."""

from pathlib import Path

import pytest

from cairn_client.runner.records import fate_of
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
        (["docs/"], f"{CAIRN} supersede other --by count", ["linked", "superseded"]),
        (["docs/"], f"sed -i.old 's/^confidence:.*/confidence: 1/' {COUNT}; rm {COUNT}.old", None),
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


RECORD = """---
id: count
status: active
updated: 2026-01-01
tags: [a]
relations: []
sources:
  - id: source-1
    type: repository
    reference: app.txt:1
    content_hash: sha256:11
    note: not YAML: but it is read
---
Text
"""


@pytest.mark.parametrize(
    ("old", "new", "fate"),
    [
        ("sha256:11", "sha256:22\n    fingerprint: 33", "reaffirmed"),
        ("active\nupdated: 2026-01-01", "superseded\nupdated: 2026-02-02", "superseded"),
        (" []", "\n  - id: r\n    predicate: supersedes\n    target: old", "linked"),
        (" []", "\n  - id: r\n    predicate: contradicts\n    target: old", "edited"),
        ("active", "deprecated", "edited"),
        ("active\nupdated", "superseded\nkind: fact\nupdated", "edited"),
        ("id: count", "id: other", "edited"),
        ("[a]", "[a]\ntitle: Another claim", "edited"),
        ("2026-01-01", "2026-02-02", "edited"),
        ("    content_hash: sha256:11\n", "", "edited"),
        ("type: repository", "type: command", "edited"),
        ("is read\n", "is read\n  - id: source-2\n    reference: other.txt\n", "edited"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_what_reaffirming_and_superseding_write_is_upkeep(old, new, fate, line_end):
    texts = (RECORD, RECORD.replace(old, new))
    assert fate_of(*(text.replace("\n", line_end) for text in texts)) == fate


def test_a_note_without_front_matter_can_be_superseded():
    assert fate_of("# Note\n", "---\nstatus: superseded\n---\n\n# Note\n") == "superseded"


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


def test_a_record_that_git_ignores_outlives_the_merge_of_its_run(bench):
    bench.project.write(".gitignore", ".agent-memory\n")
    bench.project.commit()
    work = code_phase("work", shell(f"echo two > app.txt; {CAIRN} remember New --id new"))
    run = bench.run(pipeline(work, COMMIT))["run"]
    assert ".agent-memory/records/new.md" in bench.cli("runs", "merge", run["id"]).stderr
    assert (bench.project.path / "app.txt").read_text() == "two\n"
    assert Path(run["worktree"], ".agent-memory/records/new.md").exists()
