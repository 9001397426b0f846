"""A search knows when it has no answer."""

import pytest

from support.records import SHOP_NOTES, record

LOG = "".join(
    f'  File "/srv/lib/layer{n}.py", line {n}, in dispatch{n}\n    return "a" or handler(item{n})\n'
    for n in range(40)
)


@pytest.fixture(autouse=True)
def notes(project):
    for name, text in SHOP_NOTES.items():
        project.record(f"{name}.md", text)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("why do retries back off exponentially?", ["retries"]),
        ("when do sessions expire", ["sessions"]),
        ("thumbnails", ["images"]),
        ('"fixed delay"', ["retries"]),
        ("zones", ["zones"]),
        (f"{LOG}Why are prices stored in cents?", ["money"]),
        (f"{LOG}    load_user_prefs(path)\nKeyError: 3", ["prefs"]),
        ("yes, go ahead", []),
        ("looks good", []),
        ("add a second axis to the histogram, and sort its legend", []),
        (LOG, []),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_only_what_bears_on_the_query_is_returned(memory, query, expected):
    assert memory.search(query=query, confident=True)["record_ids"] == expected


def test_a_large_checkout_has_the_same_bar(memory, project):
    for number in range(1000):
        project.record(
            f"n{number}.md", f"# Ticket {number}\n\nThe legend of axis{number} is stored."
        )
    assert memory.search(query="when do sessions expire", confident=True)["record_ids"] == [
        "sessions"
    ]
    assert memory.search(query="sort the histogram's legend", confident=True)["record_ids"] == []


def test_a_small_memory_has_a_lower_bar(memory, project):
    query = "can I turn preferences caching off in staging?"
    assert memory.search(query=query, confident=True)["record_ids"] == ["prefs"]
    for number in range(250):
        project.record(f"n{number}.md", "Lorem ipsum dolor sit amet. " * 3)
    assert memory.search(query=query, confident=True)["record_ids"] == []


def test_a_successor_comes_with_the_record_that_matches(memory, project):
    project.record("new.md", record("new", title="Tokens", relations=["supersedes sessions"]))
    found = memory.search(query="when do sessions expire", confident=True)
    assert found["record_ids"] == ["new", "sessions"]


def test_weak_hits_are_marked_and_the_memory_says_what_it_covers(memory, run):
    query = "add a second axis to the histogram"
    packet = memory.search(query=query)
    assert [hit["weak"] for hit in packet["candidate_records"]] == [True]
    assert len(packet["coverage"]["titles"]) == 5
    done = run("search", query)
    assert "[WEAK]" in done.stdout and done.stderr.startswith("No record matches well")
    assert "too weakly" in memory.explain(query=query, id="mail", confident=True)["reason"]
    packet = memory.search(query="encrypted")
    assert not packet["candidate_records"][0]["weak"] and packet["coverage"] is None


def test_a_long_query_leaves_the_budget_to_records(memory):
    packet = memory.search(query=f"{LOG}load_user_prefs", max_tokens=600)
    assert packet["record_ids"][0] == "prefs" and packet["query"].endswith("…")
