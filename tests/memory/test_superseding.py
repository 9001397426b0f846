"""Records that have been replaced, once or by two branches."""

import json

import pytest

from cairn_client.errors import Conflict, NotFound
from support.records import record


def test_a_record_is_superseded_once(memory, run):
    memory.create(id="a", title="First")
    second = memory.supersede(id="a", title="Second")["id"]
    third = memory.supersede(id=second, title="Third")["id"]
    with pytest.raises(Conflict, match=f"a is already superseded by {third}"):
        memory.supersede(id="a", title="Other")
    assert memory.supersede(id="a", by=third)["id"] == third
    fourth = json.loads(run("supersede", "a", "Fourth", "--latest", "--json").stdout)["id"]
    assert memory.get(id=third)["superseded_by"] == [fourth]


def test_two_active_successors_are_a_conflict_until_one_wins(memory, run, project):
    project.record("a.md", record("a", status="superseded"))
    project.record("b.md", record("b", status="superseded", relations=["supersedes a"]))
    project.record("c.md", record("c", relations=["supersedes a"]))
    project.record("d.md", record("d", title="Zebras", relations=["supersedes b"]))
    [conflict] = [c for c in memory.search(query="zebras")["conflicts"] if c["rivals"]]
    assert conflict["record_ids"] == ["a", "c", "d"]
    for arguments in (["search", "zebras"], ["show", "c"], ["check"]):
        assert "a has 2 active successors: c, d" in run(*arguments).stdout
    run("check", "--pedantic", status=1)
    with pytest.raises(Conflict, match="already superseded by c and d"):
        memory.supersede(id="a", title="Other", latest=True)
    run("supersede", "c", "--by", "d")
    assert run("check", "--pedantic").stdout == ""


def test_history_stays_out_of_totals_and_advice(memory, run, project):
    project.write("a.py", "size = 4\n")
    memory.create(id="a", title="The pool holds four", sources=["a.py"])
    memory.create(id="b", title="Workers are started lazily", sources=["a.py"])
    memory.create(id="c", title="Nothing to cite")
    project.write("a.py", "size = 5\n")
    memory.update(id="c", add_relations=[{"predicate": "supersedes", "target": "a"}])
    assert "2 records, 0 problems. Sources: 1 unverifiable, 1 changed." in run("check").stderr
    assert run("records", "--stale").stdout.splitlines()[1].split()[::3][:2] == ["b", "changed"]
    assert [item["id"] for item in memory.list(stale=True, limit=1)["items"]] == ["b"]
    status = run("status").stdout
    assert "2 records, and 1 superseded" in status and "1 stale record: `cairn review`" in status
    assert "may be stale" not in str(memory.search(query="pool")["limitations"])
    assert memory.create(title="The pool holds four")["similar"] == []


def test_status_starts_no_watch_in_a_project_without_a_memory(run, project):
    status = json.loads(run("status", "--json").stdout)
    assert status["memory"] is None and project.root not in status["roots"]


def test_an_id_may_be_any_unique_prefix(memory, run, project):
    for name in ("fact-pool", "fact-pool-size", "fact-queue", "twin-2"):
        project.record(f"{name}.md", record(name))
    assert [memory.get(id=name)["id"] for name in ("fact-q", "fact-pool", "fact-pool-")] == [
        *("fact-queue", "fact-pool", "fact-pool-size")
    ]
    assert "fact-pool, fact-pool-size, fact-queue" in run("show", "fact", status=1).stderr
    run("update", "fact-q", "--relation", "supports:fact-pool-s")
    assert memory.get(id="fact-queue")["relations"][0]["target"] == "fact-pool-size"
    for name in ("", "twin", "%"):
        with pytest.raises(NotFound, match="no record"):
            memory.get(id=name)
    with pytest.raises(NotFound, match="whole id"):
        memory.delete(id="fact-q")
    run("forget", "fact-q", "--yes")
