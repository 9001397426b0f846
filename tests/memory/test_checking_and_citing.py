"""`cairn check`, and from code to the records that cite it."""

import json

import pytest

from cairn_client.errors import InvalidParams
from support.code import CODE, LINES, PATH
from support.records import line_of, record

RECORD = ".agent-memory/records/a.md"


@pytest.fixture
def revision(project):
    project.write(PATH, CODE)
    return project.commit()


def test_check_fails_for_missing_evidence_and_when_strict_for_changed(run, project, revision):
    project.record("a.md", text := record("a", (LINES, revision), ("make", "N/A", "command")))
    place = f"{RECORD}:{line_of(text, LINES)}: evidence {LINES}"
    clean = run("check", "--strict")
    assert (clean.stdout, "1 unchanged, 1 unverifiable" in clean.stderr) == ("", True)
    project.write(PATH, "# a\n" + CODE)
    assert run("check", "--strict").stdout == f"{place}  moved to {PATH}:9-11\n"
    project.write(PATH, CODE.replace("2**", "3**"))
    changed = f'{place}  changed; touched, in "It holds for a."\n'
    assert run("check").stdout == run("check", "--strict", status=1).stdout == changed
    (project.path / PATH).unlink()
    missing = f'{place}  missing: the file is gone; for "It holds for a."\n'
    assert run("check", status=1).stdout == missing
    report = json.loads(run("check", "--json", status=1).stdout)
    assert [found["check"]["state"] for found in report["evidence"]] == ["missing", "unverifiable"]


def test_check_names_a_broken_record_by_file_and_line(run, project):
    project.record("a.md", record("a").replace("status: active", "status: \\e[2J"))
    project.record("sub/b.md", record("b"))
    [line] = run("check", status=1).stdout.splitlines()
    assert line.startswith(f"{RECORD}:4: unknown status") and line.endswith("superseded, disputed")
    assert "1 record, 0 problems" in run("check", ".agent-memory/records/sub").stderr
    run("check", RECORD, status=1)
    run("check", ".", status=1)
    assert "misspelled.md" in run("check", "misspelled.md", status=1).stderr


def test_a_superseded_records_evidence_fails_no_check(run, memory, project, revision):
    project.record("a.md", record("a", (LINES, revision), ("gone.py", revision)))
    project.write(PATH, "")
    assert not memory.check()["ok"]
    memory.supersede(id="a", title="There are no retries")
    assert run("check", "--strict").stdout == ""
    assert "gone.py  missing" in run("check", "--all").stdout


def test_check_sees_at_once_where_missing_text_has_turned_up(memory, project, revision):
    project.record("a.md", record("a", (LINES, revision)))
    (project.path / PATH).unlink()
    assert memory.check()["sources"]["missing"] == 1
    project.write("lib/new.py", CODE)
    assert memory.check()["evidence"][0]["check"]["now"] == "lib/new.py:8-10"


def test_check_covers_more_records_than_fit_in_one_slice(memory, project):
    for number in range(501):
        project.record(f"{number}.md", record(f"r{number}", ("gone.py", "N/A")))
    report = memory.check()
    assert (report["records"], len(report["evidence"]), report["ok"]) == (501, 501, False)


@pytest.fixture
def cited(project, revision):
    references = {"whole": PATH, "lines": LINES, "line": f"{PATH}:9", "pause": f"{PATH}::pause"}
    for name, reference in (references | {"neighbour": "src/retry.pyi"}).items():
        project.record(f"{name}.md", record(name, (reference, revision)))


def test_the_narrowest_citation_comes_first(memory, project, cited):
    def citing(path, **params):
        return memory.for_path(path=path, **params)["record_ids"]

    assert citing(PATH) == citing(f"{project.root}/{PATH}") == ["line", "pause", "lines", "whole"]
    assert citing(PATH, line=9) == ["line", "lines", "whole"]
    assert citing(PATH, line=14) == ["pause", "whole"]
    assert (len(citing("src")), len(citing(".")), citing("sr")) == (5, 5, [])
    assert "limit of 1" in memory.for_path(path=PATH, limit=1)["omissions"][0]


def test_citations_follow_code_that_moved(memory, project, cited):
    (project.path / PATH).unlink()
    project.write("lib/new.py", "# a\n" * 5 + CODE)
    assert memory.for_path(path="lib/new.py", line=14)["record_ids"] == ["line", "lines", "whole"]
    assert memory.for_path(path="lib/new.py", line=9)["record_ids"] == ["whole"]
    assert len(memory.for_path(path=PATH)["record_ids"]) == 4


def test_a_link_is_found_by_the_name_that_was_cited(memory, project, revision):
    (project.path / "link.py").symlink_to(PATH)
    memory.create(id="a", title="A", sources=["link.py:9"])
    assert memory.for_path(path="link.py", line=9)["record_ids"] == ["a"]


@pytest.mark.parametrize("path", ["../a.py", "/a.py", ".git/config"])
def test_a_path_outside_the_checkout_is_refused(memory, path):
    with pytest.raises(InvalidParams, match="inside the checkout"):
        memory.for_path(path=path)


def test_why_works_from_any_folder(run, project, cited):
    shown = run("why", "retry.py:14:5:", cwd=project.path / "src").stdout
    assert shown.splitlines()[:3] == [
        "1. About pause (fact, 90%)",
        "   It holds for pause.",
        f"   source {PATH}::pause  unchanged",
    ]
    assert "No record cites other.py" in run("why", "other.py").stderr
    run("why", LINES, status=2)
