"""RecordFilters, successors, pruning, and the account that `memory.explain` gives of them."""

import pytest

from cairn_client.errors import InvalidParams, NotFound
from cairnd.memory.search.retrieval import CHEAP_MATCHES
from support.project import Project
from support.records import FULL, record


def test_a_superseded_record_brings_its_successors_above_it(project, memory):
    project.record("a.md", record("old", title="Zeppelin delays", status="superseded"))
    project.record("b.md", record("newer", relations=["supersedes old"]))
    project.record("c.md", record("newest", relations=["supersedes newer"]))
    packet = memory.search(query="zeppelin")
    assert packet["record_ids"] == ["newest", "newer", "old"]
    assert [c["superseded_by"] for c in packet["candidate_records"]] == [[], ["newest"], ["newer"]]
    assert memory.search(query="zeppelin", limit=1)["record_ids"] == ["newest"]
    assert memory.search(query="zeppelin", status="superseded")["record_ids"] == ["old"]
    assert "superseded by newer" in memory.explain(query="zeppelin", id="old")["reason"]


def test_records_that_supersede_each_other_both_appear(project, memory):
    project.record("a.md", record("one", title="Zeppelin", relations=["supersedes two"]))
    project.record("b.md", record("two", relations=["supersedes one", "supersedes two"]))
    assert sorted(memory.search(query="zeppelin")["record_ids"]) == ["one", "two"]


def test_an_id_finds_its_record_before_those_that_mention_it(project, memory):
    project.record("a.md", record("retry-plan", title="Something else"))
    project.record("b.md", "# The retry-plan\n\nretry-plan, retry-plan and again retry-plan.")
    assert memory.search(query="retry-plan")["record_ids"] == ["retry-plan", "b"]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"kind": "note"}, {"note"}),
        ({"kind": ["Decision", "fact"]}, {"decision-retry", "doubt"}),
        ({"status": "disputed"}, {"doubt"}),
        ({"tags": ["HTTP"]}, {"decision-retry", "note"}),
        ({"tags": ["http", "retries"]}, {"decision-retry"}),
        ({"min_confidence": 90}, {"decision-retry", "doubt"}),
        ({"min_confidence": 91}, set()),
    ],
)
def test_filters_say_what_they_hid(project, memory, filters, expected):
    project.record("full.md", FULL)
    project.record("doubt.md", record("doubt", title="Retries", status="disputed"))
    project.record("note.md", "---\ntags: Http\n---\nRetries.")
    packet = memory.search(query="retries", **filters)
    assert set(packet["record_ids"]) == expected
    [name] = filters
    assert f"Matching records filtered out by {name}: {3 - len(expected)}." in packet["omissions"]


def test_a_repeated_question_sees_a_save_and_its_own_filters(project, memory):
    project.record("a.md", "apples")
    assert memory.search(query="apples")["record_ids"] == ["a"]
    assert memory.search(query="apples", kind="fact")["record_ids"] == []
    project.record("a.md", "pears")
    assert memory.search(query="apples")["record_ids"] == []


def test_a_misspelled_filter_is_refused(memory):
    with pytest.raises(InvalidParams, match="kind: 'decison' is not one of"):
        memory.search(query="x", kind="decison")


def test_common_words_still_count_in_a_large_checkout(project, memory):
    for number in range(2 * CHEAP_MATCHES):
        words = ["rare" if number < 100 else "common" if number % 2 else "usual", f"w{number}"]
        project.record(f"{number}.md", " ".join(words))
    project.record("zz-both.md", "rare and common")
    memory.sync()
    assert memory.search(query="common rare")["record_ids"][0] == "zz-both"
    assert memory.search(query="common w7", limit=3)["record_ids"][0] == "7"
    assert len(memory.search(query="common w7", limit=200)["record_ids"]) == 200


@pytest.mark.parametrize("word", ["common", "isCommon"])
def test_a_word_of_little_worth_counts_in_the_title_and_beside_a_rare_one(project, memory, word):
    for number in range(2 * CHEAP_MATCHES):
        project.record(f"{number}.md", f"# Note\n\n{'usual' if number % 2 else 'common'} w{number}")
    project.record("a-apart.md", f"# Note\n\nrare x y\n\nother\n\nz {word}")
    project.record("b-together.md", f"# Note\n\nrare x {word}\n\nother\n\ny z")
    project.record("c-title.md", f"# {word}\n\nrare x y\n\nother\n\nz note")
    memory.sync()
    candidates = memory.search(query="rare common", limit=4)["candidate_records"]
    assert [each["id"] for each in candidates[:3]] == ["c-title", "b-together", "a-apart"]
    excerpts = [each["excerpt"] for each in candidates]
    assert excerpts[1] == f"[rare] x [{word}]" and excerpts[3].startswith("[common] w")


def test_another_checkouts_words_change_no_score(cairn, project, memory, tmp_path):
    project.record("a.md", "apples and pears")
    project.record("b.md", "apples")
    before = memory.search(query="apples pears")["candidate_records"]
    other = Project.create(tmp_path / "other")
    for number in range(20):
        other.record(f"{number}.md", "pears")
    assert len(cairn.memory.search(root=other.root, query="pears", limit=50)["record_ids"]) == 20
    assert memory.search(query="apples pears")["candidate_records"] == before


def test_explain_gives_each_reason(project, memory, run):
    project.record("best.md", "apples and pears")
    project.record("weak.md", "pears are not like apples")
    project.record("none.md", "plums")
    project.record("binary.md", b"\x89PNG\0\0\0\r\1\2")

    def reason(record_id, query="apples and pears", **more):
        explanation = memory.explain(query=query, id=record_id, **more)
        return explanation["returned"], explanation["rank"], explanation["reason"]

    assert reason("best") == (True, 1, "It ranks 1: it has 2 of the query's 2 terms.")
    assert reason("weak", limit=1)[:2] == (False, 2)
    assert "below the limit of 1" in reason("weak", limit=1)[2]
    assert reason("none") == (False, None, "It has none of the query's words.")
    assert reason("best", kind="fact")[2] == "It is filtered out by kind."
    assert reason("weak", '"and pears" apples')[2] == "It lacks the quoted phrase."
    with pytest.raises(NotFound, match=r"binary\.md is not indexed: the file is binary"):
        reason("binary")
    assert "none of the query's words" in run("search", "--explain", "none", "apples").stdout


def test_explain_blames_no_other_file_for_an_unknown_id(project, memory):
    project.record("planning.md", b"\0\1\2\0\0\3" * 50)
    project.record("readable.md", record("other", relations=["supports nothing"]))
    for unknown in ("plan", "readable"):
        with pytest.raises(NotFound, match="there is no record"):
            memory.explain(query="x", id=unknown)
    with pytest.raises(NotFound, match="is not indexed"):
        memory.explain(query="x", id="planning")


def test_equal_matches_are_chosen_by_path_and_not_by_age(memory, project):
    for numbers in (range(30, 60), range(10, 30)):
        for number in numbers:
            project.record(f"n{number}.md", "# Note\n\nA needle.\n")
        found = memory.search(query="needle")["record_ids"]
    assert found == [f"n{number}" for number in range(10, 20)]
