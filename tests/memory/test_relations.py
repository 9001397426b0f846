"""The graph, and conflicts between records."""

import pytest

from cairn_client.errors import NotFound
from support.records import record


@pytest.fixture
def web(project):
    """api -> cache -> store -> api is a cycle."""
    relations = {
        "api": ["depends-on cache"],
        "cache": ["depends-on store"],
        "store": ["supports api"],
        "report": ["depends-on api", "implements absent", "supports records/cache.md"],
        "alone": ["supports alone"],
    }
    for name, own in relations.items():
        project.record(f"{name}.md", record(name, relations=own))


def test_what_depends_on_a_record_comes_with_its_path(memory, web):
    packet = memory.graph(id="store", depth=9, predicates=["depends-on"], direction="in")
    assert (packet["mode"], packet["omissions"]) == ("graph", [])
    assert packet["record_ids"] == ["store", "cache", "api", "report"]
    last = packet["candidate_records"][-1]
    assert (last["depth"], [step["record_id"] for step in last["via"]]) == (
        3,
        ["cache", "api", "report"],
    )


def test_a_cycle_gives_each_record_once_by_its_shortest_path(memory, web):
    packet = memory.graph(id="api", depth=100)
    assert sorted((found["id"], found["depth"]) for found in packet["candidate_records"]) == [
        *[("api", 0), ("cache", 1), ("report", 1), ("store", 1)]
    ]
    assert memory.graph(id="alone")["record_ids"] == ["alone"]


@pytest.mark.parametrize(
    ("params", "reached", "omission"),
    [
        ({"id": "api", "depth": 1, "direction": "out"}, ["api", "cache"], "beyond the depth of 1"),
        ({"id": "api", "depth": 0}, ["api"], "beyond the depth of 0"),
        ({"id": "api", "limit": 2}, ["api", "cache"], "limit of 2"),
        ({"id": "report", "predicates": ["implements"]}, ["report"], "missing records: absent"),
    ],
)
def test_a_walk_says_what_it_left_out(memory, web, params, reached, omission):
    packet = memory.graph(**params)
    assert packet["record_ids"] == reached
    assert omission in " ".join(packet["omissions"])


def test_an_unknown_start_is_not_found(memory, web):
    with pytest.raises(NotFound):
        memory.graph(id="absent")


def test_the_graph_is_drawn_as_a_tree(run, web):
    assert run("graph", "cache", "--depth", "3").stdout.splitlines() == [
        "About cache (fact, 90%) cache",
        "├─ needed by About api (fact, 90%) api",
        "│  └─ needed by About report (fact, 90%) report",
        "└─ depends-on About store (fact, 90%) store",
    ]


def test_mermaid_has_every_edge_and_keeps_titles_as_text(run, project):
    project.record("a.md", record("a", title='Say "x"] --> <b>', relations=["supports end"]))
    project.record("end.md", record("end", relations=["contradicts a"]))
    assert run("graph", "a", "--mermaid").stdout.splitlines() == [
        "flowchart LR",
        '  r0["Say #34;x#34;#93; --#62; #60;b#62;<br>a"]',
        '  r1["About end<br>end"]',
        "  r1 -->|contradicts| r0",
        "  r0 -->|supports| r1",
    ]


def test_conflicts_name_both_sides_whichever_was_found(memory, project):
    project.record("a.md", record("a", title="Zebra", status="disputed"))
    project.record("b.md", record("b", title="Okapi", relations=["contradicts a", "supports c"]))
    project.record("c.md", record("c", title="Tapir", relations=["supersedes d"]))
    project.record("d.md", record("d", title="Dodo"))
    project.record("e.md", record("e", title="Quagga", status="superseded"))

    def conflicts(query):
        found = memory.search(query=query)["conflicts"]
        assert all(name in each["reason"] for each in found for name in each["record_ids"][:1])
        return [(each["kind"], each["relation_id"], each["record_ids"]) for each in found]

    contradiction = ("contradiction", "b--contradicts--a", ["b", "a"])
    assert conflicts("okapi") == [contradiction]
    assert conflicts("zebra") == [contradiction, ("dispute", None, ["a", "b"])]
    assert (
        conflicts("tapir")
        == conflicts("dodo")
        == [("supersession", "c--supersedes--d", ["c", "d"])]
    )
    assert conflicts("quagga") == [("supersession", None, ["e"])]
    assert memory.get(id="b")["conflicts"][0]["reason"] == "b contradicts a"


def test_every_method_gives_a_record_the_same_flags(memory, project):
    code = project.path / "pool.py"
    code.write_text("SIZE = 4\n")
    title = "The connection pool holds four connections"
    old = memory.create(title=title, id="old", sources=["pool.py:1"])
    assert (old["flags"], old["sources"][0]["check"]["stale"]) == ([], False)
    code.unlink()
    project.record("new.md", record("new", title="Okapi", relations=["supersedes old"]))

    flags = ["stale", "superseded", "disputed"]
    updated = memory.update(id="old", status="disputed")
    assert (updated["flags"], updated["sources"][0]["check"]["stale"]) == (flags, True)
    assert memory.get(id="old")["flags"] == flags
    for records in (
        memory.list()["items"],
        memory.search(query="pool")["candidate_records"],
        memory.graph(id="new")["candidate_records"],
        memory.for_path(path="pool.py")["candidate_records"],
    ):
        assert [found["flags"] for found in records if found["id"] == "old"] == [flags]
