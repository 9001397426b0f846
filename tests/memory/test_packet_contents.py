"""The packet has every key of the convention, and says what it lacks."""

import json

import pytest

from support.records import FULL, TOKEN, line_of, record


def test_the_whole_packet(project, memory):
    project.record("sub/retry.md", FULL)
    project.record("other.md", record("other", relations=["contradicts decision-retry"]))
    packet = memory.search(query="doubles", limit=3)
    relation = "other--contradicts--decision-retry"
    assert (packet["mode"], packet["query"], packet["limit"]) == ("full-text", "doubles", 3)
    assert (packet["record_ids"], packet["relation_ids"]) == (["decision-retry"], [relation])
    assert packet["candidate_records"][0].items() >= {
        "id": "decision-retry",
        "path": "records/sub/retry.md",
        "file": str(project.records / "sub/retry.md"),
        "line": line_of(FULL, "The delay doubles"),
        "title": "Retries back off exponentially",
        "kind": "decision",
        "status": "active",
        "confidence": 90,
        "excerpt": "The delay [doubles] on each attempt, up to 30 s.",
        "problems": [],
    }.items()  # fmt: skip
    assert packet["claims"][0] == {
        "record_id": "decision-retry",
        "ordinal": 1,
        "classification": "Fact",
        "text": "The delay doubles on each attempt, up to 30 s.",
        "confidence": 95,
        "primary_source_id": "source-1",
        "retrieval_id": None,
        "line": line_of(FULL, "The delay doubles"),
        "quotes": [],
        "overruled": None,
        "impact": "touched",
        "change": {
            "source_id": "source-1",
            "reference": "src/net/retry.py:12-30",
            "impact": "touched",
            "others": [],
            "lines": [],
            "more_lines": 0,
            "stated": None,
            "now": None,
        },
    }
    assert packet["claims"][1]["retrieval_id"] == "lookup-1"
    [source], [lookup] = packet["primary_sources"], packet["record_retrievals"]
    assert (source["reference"], source["revision"]) == ("src/net/retry.py:12-30", "9fceb02")
    assert (source["retrieved_at"], source["execution"]["exit_status"]) == ("2026-03-01", 0)
    assert (lookup["mode"], lookup["record_ids"]) == ("full-text", ["decision-fixed-delay"])
    [conflict] = packet["conflicts"]
    assert (conflict["relation_id"], conflict["record_ids"]) == (
        relation,
        ["other", "decision-retry"],
    )
    assert packet["index"].items() >= {"records": 2, "complete": True, "pending": 0}.items()
    assert "current" in packet["freshness"]
    assert "candidates" in packet["limitations"][-1]
    assert packet["omissions"] == packet["failures"] == []


def test_a_cut_and_unmatched_words_are_named(project, memory):
    for number in range(3):
        project.record(f"{number}.md", "apples")
    assert memory.search(query="apples", limit=3)["omissions"] == []
    cut, unmatched = memory.search(query="apples or zeppelins?", limit=2)["omissions"]
    assert "limit of 2" in cut
    assert unmatched == 'These words matched nothing: "zeppelins".'


def test_only_twenty_failures_are_listed_and_no_file_crowds_out_another(project, memory):
    project.record("a.md", FULL + "## Claims\n" + "- unlabelled\n" * 15)
    for number in range(10):
        project.record(f"b{number}.md", b"\x89PNG\0\0\0\r\1\2")
    packet = memory.search(query="anything")
    assert len(packet["failures"]) == 20
    assert len({failure["path"] for failure in packet["failures"]}) == 11
    assert any(sentence.startswith("20 more failures") for sentence in packet["omissions"])


def test_max_tokens_drops_whole_records_from_the_end(project, memory):
    for number in range(8):
        project.record(f"{number}.md", record(f"r{number}", title="Apples"))
    whole = memory.search(query="apples")
    packet = memory.search(query="apples", max_tokens=1000)
    kept = len(packet["record_ids"])
    assert 0 < kept < 8
    assert len(json.dumps(packet, separators=(",", ":"))) <= 4000
    assert packet["claims"] == whole["claims"][:kept]
    assert f"{8 - kept} lower-ranked records were left out" in packet["omissions"][-1]
    assert memory.search(query="apples", max_tokens=1)["record_ids"] == []


def test_a_secret_is_masked_in_the_index_and_stays_in_the_file(project, memory, shared_daemon):
    file = project.record("a.md", f"Deploy with {TOKEN} today.")
    packet = memory.search(query="deploy")
    assert packet["candidate_records"][0]["excerpt"] == "[Deploy] with (redacted) today."
    assert "1 secret was masked" in packet["access_limits"][-1]
    assert memory.search(query=TOKEN)["record_ids"] == []
    assert TOKEN in file.read_text()
    for stored in shared_daemon.places.home.glob("cairn.db*"):
        assert TOKEN[4:].lower().encode() not in stored.read_bytes().lower()


def test_an_excerpt_comes_from_the_matching_part_of_a_long_text(project, memory):
    text = "# Log\n\n" + "Nothing of note happened today.\n" * 500 + "A [zeppelin] landed.\n"
    project.record("a.md", text + "So it goes.\n" * 500)
    project.record("b.md", "word " * 50_000 + "blimp" + " word" * 50_000)
    [found] = memory.search(query="zeppelin")["candidate_records"]
    [(opening, closing)] = found["marks"]
    assert found["excerpt"][opening - 1 : closing + 2] == "[[zeppelin]]"
    assert found["line"] == line_of(text, "zeppelin")
    [found] = memory.search(query="blimp")["candidate_records"]
    assert "word [blimp] word" in found["excerpt"]
    assert len(found["excerpt"]) < 400


def test_search_shows_people_the_claim_its_source_and_its_marks(project, run):
    project.write("a.py", "x = 1\n")
    source = ("a.py:1", project.commit())
    project.record("old.md", record("old", source, title="Apples \x1b[31m", status="superseded"))
    project.record("new.md", record("new", source, status="disputed", relations=["supersedes old"]))
    project.write("a.py", "x = 2\n")
    assert run("search", "apples").stdout.splitlines() == [
        "1. About new (fact, 90%) [STALE] [DISPUTED]",
        "   It holds for new.",
        "   source a.py:1  changed",
        "   supersedes old",
        "   record .agent-memory/records/new.md:26",
        "",
        "2. Apples \\x1b[31m (fact, 90%) [STALE] [SUPERSEDED]",
        "   It holds for old.",
        "   source a.py:1  changed",
        "   superseded by new",
        "   record .agent-memory/records/old.md:19",
    ]
    nothing = run("search", "zeppelin")
    assert (nothing.stdout, nothing.stderr.splitlines()[0]) == ("", "Nothing found in 2 records.")


@pytest.mark.parametrize(
    ("query", "params", "excerpt"),
    [
        ('"fixed delay"', {}, "A delay is fixed; the [fixed] [delay] stays"),
        ('"fixed delay" stays', {}, "A delay is fixed; the [fixed] [delay] [stays]"),
        ("parse_http_header", {"syntax": "fts5"}, "See [parseHttpHeader]"),
        ("连接", {}, "[连接]和[连接]池"),
        ("连接", {"prefix": True}, "[连接]和[连接]池"),
        ("连接池很", {"prefix": True}, "[连接]和[连接池]"),
        ("डेटाब", {"prefix": True}, "यह [डेटाबेस]"),
    ],
)
def test_only_what_matched_is_marked(project, memory, query, params, excerpt):
    project.record("a.md", "# Note\n\n" + excerpt.replace("[", "").replace("]", ""))
    assert memory.search(query=query, **params)["candidate_records"][0]["excerpt"] == excerpt


def test_the_line_is_that_of_the_phrase_and_not_of_a_stray_word(project, memory):
    project.record("a.md", "# Note\n\nthe first line\nand the fixed delay\n")
    assert memory.search(query='"the fixed delay"')["candidate_records"][0]["line"] == 4


@pytest.mark.parametrize("query", ["apples", "pears"])
def test_a_budget_that_cannot_be_met_is_admitted(project, memory, query):
    project.record("a.md", "apples")
    assert "over max_tokens" in memory.search(query=query, max_tokens=5)["omissions"][-1]


def test_the_parts_of_a_record_carry_the_id_that_it_goes_by(project, memory):
    def owners():
        packet = memory.search(query="delay doubles")
        keys = ("claims", "primary_sources", "record_retrievals", "relations")
        assert all(
            {item["record_id"] for item in packet[k]} == {*packet["record_ids"]} for k in keys
        )
        return {record["path"]: record["id"] for record in packet["candidate_records"]}

    text = FULL.replace(
        "sources:", "relations: [{id: r, predicate: supports, target: x}]\nsources:"
    )
    first = project.record("a.md", text)
    project.record("b.md", text)
    declared = owners()["records/a.md"]
    assert owners()["records/b.md"] == "records/b.md"
    first.unlink()
    assert owners() == {"records/b.md": declared}
