"""The queue of stale records, and going through it."""

import json
import shlex
import sys

import pytest

from support.code import CITED, CODE, HEAD, LINES, PATH, TAIL
from support.records import TOKEN
from support.terminal import at_a_terminal


@pytest.fixture(autouse=True)
def records(memory, project):
    project.write(PATH, CODE)
    project.commit()
    memory.create(id="a-pause", title="Waiting blocks the thread", sources=[f"{PATH}::pause"])
    memory.create(id="b-delay", title="The delay is capped by `LIMIT`", sources=[LINES])
    memory.create(id="c-limit", title="The cap is 30 seconds", sources=[f"{PATH}:5"])
    project.commit()


def test_a_diff_that_there_was_no_time_for_is_reported(memory, project):
    project.write(PATH, CODE.replace("LIMIT)", "60)"))
    assert memory.review()["unchecked"] == 0
    queue = memory.review(seconds=1e-9)
    [source] = queue["items"][0]["sources"]
    assert (queue["unchecked"], source["check"]["diff"]) == (1, None)
    assert "ran out of time" in source["check"]["reason"]


def test_the_queue_has_the_texts_and_the_commits_behind_them(memory, project):
    project.write(PATH, CODE.replace("sleep(", "sleep(1 + "))
    slower = project.commit("Wait longer")
    project.write(PATH, (project.path / PATH).read_text().replace("LIMIT)", "60)"))
    project.commit("Cap at a minute")
    project.write(PATH, "# a\n" + (project.path / PATH).read_text())
    queue = memory.review()
    assert (queue["total"], queue["moved"], queue["unchecked"]) == (2, ["c-limit"], 0)
    first, second = queue["items"]
    assert (first["id"], first["mentions"], first["flags"]) == ("b-delay", ["LIMIT"], ["stale"])
    [source] = first["sources"]
    assert source["old"] == {"first_line": 8, "text": CITED.rstrip()}
    assert source["new"] == {"first_line": 9, "text": CITED.rstrip().replace("LIMIT", "60")}
    assert "+    return min(seconds, 60)" in source["check"]["diff"]
    assert [commit["subject"] for commit in source["commits"]] == ["Cap at a minute"]
    assert not source["uncommitted"]
    assert [commit["id"] for commit in second["sources"][0]["commits"]] == [slower]
    assert [item["id"] for item in memory.review(limit=1)["items"]] == ["b-delay"]
    assert memory.review(ids=["a-pause"])["total"] == 1
    assert memory.review(paths=["docs"])["total"] == 0


def test_deleted_and_uncommitted_code(memory, project):
    project.write(PATH, HEAD + CITED)
    project.commit("Drop pause")
    project.write(PATH, HEAD.replace("30", repr(TOKEN)) + CITED)
    queue = memory.review()
    sources = {item["id"]: item["sources"][0] for item in queue["items"]}
    limit, pause = sources.pop("c-limit"), sources.pop("a-pause")
    assert [*sources] == ["b-delay"]  # It names the constant.
    assert (limit["commits"], limit["uncommitted"]) == ([], True)
    assert (pause["old"]["text"], pause["new"]) == (TAIL.strip(), None)
    assert [commit["subject"] for commit in pause["commits"]] == ["Drop pause"]
    assert TOKEN not in str(queue)
    memory.supersede(id="a-pause", title="Nothing waits")
    assert memory.review()["total"] == 2


@pytest.fixture
def all_stale(project):
    project.write(PATH, HEAD.replace("30", "60") + CITED.replace("2**", "3**"))


def test_one_key_keeps_edits_or_retires(memory, project, shared_daemon, all_stale):
    editor = project.write("edit.py", "import sys\nopen(sys.argv[1], 'a').write('Edited.')\n")
    at_a_terminal(
        shared_daemon,
        project,
        ["review"],
        ("+LIMIT = 60", ""),
        ("quit > ", "e"),
        ("go back) ", "The cap is 60 seconds\n"),
        ("quit > ", "k"),
        ("Waiting blocks", ""),
        ("quit > ", "k"),
        ("go back) ", "\n"),
        ("quit > ", "r"),
        ("1 edited, 1 kept, 1 retired. No record is stale.", ""),
        VISUAL=shlex.join([sys.executable, str(editor)]),
    )
    assert memory.get(id="c-limit")["body"].endswith("Edited.")
    assert memory.get(id="a-pause")["status"] == "superseded"
    assert memory.review()["total"] == 0


def test_one_key_keeps_all_that_changed_elsewhere(memory, project, shared_daemon):
    memory.create(id="d-cap", title="It returns at most `LIMIT`", sources=[PATH])
    memory.create(id="e-cap", title="`LIMIT` is 30", sources=[PATH])
    project.write(PATH, CODE.replace("time.sleep", "time.wait"))
    assert memory.review()["elsewhere"] == ["d-cap", "e-cap"]
    at_a_terminal(
        shared_daemon,
        project,
        ["review"],
        ("keep all 2 changed elsewhere > ", "a"),
        ("quit > ", "n"),
        ("2 kept. 1 stale record left.", ""),
    )


def test_one_key_supersedes_skips_or_quits(memory, run, project, shared_daemon, all_stale):
    at_a_terminal(
        shared_daemon,
        project,
        ["review"],
        ("quit > ", "s"),
        ("go back) ", "The cap is a minute\n"),
        ("quit > ", "n"),
        ("quit > ", "q"),
        ("1 superseded. 2 stale records left.", ""),
    )
    [successor] = memory.get(id="c-limit")["superseded_by"]
    assert memory.get(id=successor)["sources"][0]["reference"] == f"{PATH}:5"
    assert json.loads(run("review", "--json").stdout) == memory.review()
    assert "+    seconds = 3**attempt" in run("review").stdout
