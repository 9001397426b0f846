"""No answer passes over a record that could not be read."""

import pytest

from support.records import record

TEXT = record("a")


def conflicted(part):
    assert part in TEXT
    return TEXT.replace(part, f"<<<<<<< HEAD\n{part}=======\n{part}>>>>>>> topic\n", 1)


CONFLICTS = {
    "sources": conflicted("    retrieved: 2026-03-01\n"),
    "key": conflicted("confidence: 90\n"),
    "body": conflicted("## Claims\n"),
    "whole": conflicted(TEXT),
}


@pytest.mark.parametrize("where", CONFLICTS)
def test_conflict_markers_are_named_as_the_cause(run, memory, project, where):
    project.record("a.md", CONFLICTS[where])
    for command in (["reaffirm"], ["reaffirm", "--at", "nine=a.py"], ["update", "--title", "B"]):
        assert "conflict markers" in run(*command, "a", status=1).stderr
    assert (project.records / "a.md").read_text() == CONFLICTS[where]
    for told in (run("brief").stdout, run("review").stderr):
        assert "records/a.md" in told and "conflict markers" in told
    assert "none is stale" not in run("brief").stdout
    project.record("a.md", TEXT)
    assert "none is stale" in run("brief").stdout


def test_other_faults_count_only_if_they_hide_a_part_of_the_record(run, memory, project):
    project.record("a.md", TEXT.replace("sources:\n", "sources: [\n"))
    (project.records / "b.md").write_bytes(b"\0" * 100)
    project.record("c.md", record("c").replace("confidence: 90\n", "confidence: high\n"))
    project.record("d.md", "# Merging\n\n```\n<<<<<<< HEAD\n=======\n>>>>>>> topic\n```\n")
    assert "not valid YAML" in run("reaffirm", "a", status=1).stderr
    assert [each["path"] for each in memory.review()["unreadable"]] == [
        "records/a.md",
        "records/b.md",
    ]
    assert "2 record files could not be read" in run("brief").stdout
    run("update", "d", "--title", "Merges")


def test_an_instruction_in_conflict_is_no_order(run, project):
    sides = "<<<<<<< HEAD\nIndent with tabs\n=======\nIndent with spaces\n>>>>>>> topic\n"
    project.record("indent.md", f"---\nalways: true\n---\n{sides}")
    brief = run("brief").stdout
    assert "Indent with" not in brief and "records/indent.md" in brief
    project.record("indent.md", "---\nalways: true\n---\nIndent with tabs\n")
    assert "- Indent with tabs" in run("brief").stdout
