"""Pinning a record that someone has checked again."""

import shutil
from datetime import date
from hashlib import sha256

import pytest

from cairn_client.errors import Conflict, InvalidParams
from support.code import CODE, HEAD, LINES, PATH, TAIL
from support.project import Project
from support.records import record


@pytest.fixture
def revision(project):
    project.write(PATH, CODE)
    return project.commit()


def pinned(memory):
    found = memory.get(id="a")
    return [(source["reference"], source["check"]["state"]) for source in found["sources"]]


def test_sources_follow_their_text(memory, project, revision):
    references = [LINES, f"{PATH}#L14", f"{PATH} (delay)", f"{PATH} (pause)", PATH]
    file = project.record("a.md", record("a", *((each, revision) for each in references)))
    body = file.read_text().split("---")[2]
    project.write(PATH, "# a\n" + CODE.replace("2**attempt", "(\n        3**attempt\n    )"))
    head = project.commit()
    revisions = [source["revision"] for source in memory.reaffirm(id="a")["sources"]]
    assert revisions == [head, head, head, revision, head]
    now = [f"{PATH}:9-13", f"{PATH}:17", f"{PATH}::delay", f"{PATH} (pause)", PATH]
    assert pinned(memory) == [(reference, "unchanged") for reference in now]
    assert file.read_text().split("---")[2] == body
    shutil.rmtree(project.path / ".git")
    assert memory.get(id="a")["evidence"] == "unchanged"


def test_text_that_is_gone_needs_a_new_place(memory, project, revision):
    file = project.record("a.md", before := record("a", (LINES, revision)))
    project.write(PATH, HEAD + TAIL)
    with pytest.raises(Conflict, match="which is gone"):
        memory.reaffirm(id="a")
    with pytest.raises(InvalidParams, match="no source 'other'"):
        memory.reaffirm(id="a", references={"other": PATH})
    assert file.read_text() == before
    memory.reaffirm(id="a", references={"source-1": f"{PATH}::pause"})
    assert pinned(memory) == [(f"{PATH}::pause", "unchanged")]


def test_an_unverifiable_source_becomes_verifiable(memory, project, revision):
    project.record("a.md", record("a", (LINES, "N/A"), ("N/A", "N/A", "command")))
    memory.reaffirm(id="a", references={"source-2": PATH})
    assert pinned(memory) == [(LINES, "unchanged"), (PATH, "unchanged")]


def test_a_symbol_that_was_pinned_under_a_wrong_owner_is_refused(memory, project):
    method = "  legs() {\n    return 4;\n  }"
    project.write("b.ts", f"class Horse {{\n{method}\n}}\n")
    pin = f"    content_hash: sha256:{sha256(method.encode()).hexdigest()}\n    revision"
    project.record("a.md", record("a", ("b.ts::Unicorn.legs", "N/A")).replace("    revision", pin))
    assert pinned(memory) == [("b.ts::Unicorn.legs", "unverifiable")]
    with pytest.raises(Conflict, match=r"it has Horse\.legs"):
        memory.reaffirm(id="a")


def test_loose_references_that_still_hold_are_kept(memory, project, revision):
    references = [f"{PATH}:1-99", f"{PATH} (the retry loop)"]
    project.record("a.md", record("a", *((each, revision) for each in references)))
    memory.reaffirm(id="a")
    assert pinned(memory) == [(reference, "unchanged") for reference in references]


def test_sources_that_share_an_id_keep_their_own_places(memory, project, revision):
    text = record("a", (LINES, revision), (f"{PATH}:5", revision))
    project.record("a.md", text.replace("source-2", "source-1"))
    project.write(PATH, "# a\n" + CODE)
    memory.reaffirm(id="a")
    assert pinned(memory) == [(f"{PATH}:9-11", "unchanged"), (f"{PATH}:6", "unchanged")]


def test_a_heading_with_brackets_can_be_cited(memory, project):
    project.write("CHANGES.md", "# Changes\n## [1.0] First\ntext\n")
    memory.create(id="a", title="A", sources=["CHANGES.md ([1.0] First)"])
    assert pinned(memory) == [("CHANGES.md ([1.0] First)", "unchanged")]


def test_other_code_in_its_place_is_not_pinned(run, project, revision):
    file = project.record("a.md", before := record("a", (LINES, revision)))
    project.write(PATH, HEAD + "class Clock:\n    zone = None\n    drift = 0.5\n" + TAIL)
    refusal = run("reaffirm", "a", status=1).stderr
    assert "other code" in refusal and f"cairn reaffirm a --at source-1={LINES}" in refusal
    assert file.read_text() == before


def test_lines_are_not_pinned_blindly_when_git_lacks_their_text(memory, project, revision):
    project.record("a.md", record("a", (LINES, "0123abc")))
    project.write(PATH, "# a\n" * 4 + CODE)
    with pytest.raises(Conflict, match="cannot be followed"):
        memory.reaffirm(id="a")


def test_several_records_and_those_that_only_moved(run, memory, project, revision):
    for name, reference in {"a": LINES, "b": f"{PATH}:5", "c": f"{PATH}:14", "d": PATH}.items():
        project.record(f"{name}.md", record(name, (reference, revision)))
    project.write(PATH, "import os\n" + CODE.replace("30", "60"))
    assert run("reaffirm", "--moved").stdout.count("Reaffirmed") == 2
    assert [item["id"] for item in memory.list(stale=True)["items"]] == ["b", "d"]
    with pytest.raises(Conflict, match="is stale"):
        memory.reaffirm(id="b", unless_stale=True)
    assert "no record 'x'" in run("reaffirm", "b", "x", "d", status=1).stderr
    assert memory.check()["evidence"] == []


def test_two_clones_write_the_same_bytes(cairn, project, revision, tmp_path, monkeypatch):
    project.record("a.md", record("a", (f"{PATH}::delay", revision), ("make", "N/A", "command")))
    project.write(PATH, CODE.replace("2**", "3**"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-04-02T12:00:00Z")
    change = project.commit()
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    project.git("clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.write(PATH, CODE.replace("2**", "3**") + "\nLATER = 1\n")
    clone.commit("Go on")
    for each in (project, clone):
        written = cairn.memory.reaffirm(root=each.root, id="a")
        cairn.memory.unwatch(root=each.root)
        assert (written["sources"][0]["revision"], written["updated"]) == (change, "2026-04-02")
    text = (project.records / "a.md").read_text()
    assert text == (clone.records / "a.md").read_text() and date.today().isoformat() not in text
