"""ADRs, rules and other notes, as their own tools write them."""

import pytest

from cairn_client.errors import Conflict
from cairnd.memory.records.parse import parse_record
from support.records import line_of

OLD, NEW = "docs/adr/0001-poll", "docs/adr/0002-queue"
HANDBOOK = "# Handbook\n\nWelcome.\n\n" + "".join(
    f"## Topic {number}\n\n{'Some words about nothing much. ' * 30}\n\n" for number in range(24)
)
HANDBOOK += "## Rollbacks\n\nRun the undo script.\n\n### Databases\n\n    restore --all\n\n## End\n"


@pytest.fixture
def adrs(project):
    project.write(".agent-memory/cairn.toml", 'include = ["docs/**"]')
    return lambda name, text: project.write(f"{name}.md", text)


@pytest.mark.parametrize(
    ("text", "status", "word"),
    [
        ("---\nstatus: accepted\n---\n# A", "active", "accepted"),
        ("+++\nstatus = 'Rejected'\n+++\n# A", "superseded", "rejected"),
        ("# A\n\nDate: today\n\n## Status\n\nDeprecated, since May\n", "superseded", "deprecated"),
        ("# A\n\n## Status\n\n~~Accepted~~ **Superceded**\n", "superseded", "superceded"),
        ("# A\n\n- Status: proposed\n- Date: today", "active", "proposed"),
        ("# A\n\n**Date:** today\n**Status:** ❌ Rejected (too slow)", "superseded", "rejected"),
        ("# A\n\n| | |\n|-|-|\n| **Status** | Withdrawn |", "superseded", "withdrawn"),
        ("---\nstatus: {proposed}\nby: {me | [you](a.md)}\n---\n# A", "active", "proposed"),
        ("# A\n\n## Status: Accepted", "active", "accepted"),
        ("# A\n\n## Status\n\nAccepted\n\nSuperseded by ADR-7", "superseded", "superseded"),
        ("# A\n\n## Status\n\nAccepted\n\nSuperseded in part by ADR-7", "active", "accepted"),
        ("# A\n\n## Options\n\n- Status: rejected", "active", None),
        ("# A\n\n```\nStatus: rejected\n```", "active", None),
    ],
)
def test_the_status_is_read_in_each_usual_place(text, status, word):
    adr = parse_record(text, "a", "docs/adr/0001-a.md")
    assert (adr.kind, adr.is_adr, adr.status, adr.stated_status) == ("note", True, status, word)
    assert adr.problems == []


@pytest.mark.parametrize(
    ("path", "text", "is_adr"),
    [
        ("docs/architecture/ADR-12.md", "# A", True),
        ("docs/decisions/use-go.md", "# A\n\nStatus: accepted", True),
        ("notes/use-go.md", "# A\n\n## Status\n\nAccepted\n\n## Decision\n\nGo.", True),
        ("docs/adr/README.md", "# ADRs\n\nStatus: rejected", False),
        ("docs/adr/0000-template.md", "# A\n\n- Status: rejected | accepted", False),
        ("docs/api.md", "# A\n\n## Status\n\nRejected requests get a 400.", False),
        ("journal/2026-03-01.md", "# A\n\nStatus: rejected", False),
    ],
)
def test_what_is_an_adr(path, text, is_adr):
    note = parse_record(text, "a", path)
    assert (note.is_adr, note.status) == (is_adr, "active")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("## Status\n\nSuperseded by [2. Use a queue](0002-queue.md)", "## Status\n\nAccepted"),
        ("- Status: superseded by ADR-0002", ""),
        ("- Status: superseded by [[0002-queue]]", "- Supersedes: [1](./0001-poll.md)"),
        ("- Status: accepted", "## Status\n\nAccepted\n\nSupersedes [1. Poll](0001-poll.md)"),
    ],
)
def test_a_successor_ranks_and_draws_as_a_relation(memory, adrs, run, old, new):
    adrs(OLD, f"# 1. Poll for jobs\n\n{old}\n\n## Decision\n\nJobs, jobs and jobs.")
    assert memory.check()["ok"]
    adrs(NEW, f"---\nid: queue\n---\n# 2. Use a queue\n\n{new}\n\n## Decision\n\nA broker.")
    packet = memory.search(query="poll for jobs", kind="decision")
    assert packet["record_ids"] == ["queue", OLD]
    assert [r["id"] for r in packet["relations"]] == [f"queue--supersedes--{OLD}"]
    superseded = packet["candidate_records"][1]
    assert (superseded["flags"], superseded["superseded_by"]) == (["superseded"], ["queue"])
    assert "└─ superseded by 2. Use a queue" in run("graph", OLD).stdout
    assert run("check", "--pedantic").returncode == 0


@pytest.mark.parametrize(
    "new", ["- Status: proposed\n- Supersedes: ADR-1", "- Supersedes: ADR-1 (the timeout only)"]
)
def test_a_proposal_or_an_amendment_supersedes_nothing(memory, adrs, new):
    adrs(OLD, "# Poll\n\n- Status: accepted")
    adrs(NEW, f"# Queue\n\n{new}")
    assert memory.get(id=OLD)["flags"] == []


def test_several_adrs_may_replace_one(memory, adrs):
    adrs(OLD, "# Poll\n\n- Status: superseded by ADR-2 and ADR-3")
    adrs(NEW, "# Queue")
    adrs("docs/adr/0003-cron", "# Cron")
    assert memory.get(id=OLD)["superseded_by"] == [NEW, "docs/adr/0003-cron"]
    assert memory.check()["warnings"] == []


def test_a_rejected_adr_shows_its_own_word(memory, adrs, run):
    adrs(OLD, "# Poll\n\n- Status: Rejected\n\nZebras.")
    adrs(NEW, "# Queue\n\n- Status: Proposed\n\nZebras.")
    printed = run("search", "zebras").stdout
    assert "1. Queue (ADR, proposed)\n" in printed and "2. Poll (ADR) [REJECTED]\n" in printed
    assert memory.search(query="zebras", status="active")["record_ids"] == [NEW]


def test_links_and_wikilinks_are_drawn_when_asked_for(memory, adrs, run):
    adrs("docs/home", "# Home\n\n[Ops](team/ops.md#rota), [[On Call|the rota]], [[gone]], `[[x]]`")
    adrs("docs/team/ops", "# Ops")
    adrs("docs/team/on call", "# On call\n\n![[team/ops#Rota]]")
    adrs("docs/x", "# X")
    assert memory.graph(id="docs/home")["record_ids"] == ["docs/home"]
    packet = memory.graph(id="docs/home", links=True)
    assert packet["record_ids"] == ["docs/home", "docs/team/ops", "docs/team/on call"]
    assert [relation["predicate"] for relation in packet["relations"]] == ["links-to"] * 3
    assert run("graph", "docs/team/ops").stdout.count("linked from") == 2
    assert run("graph", "docs/home", "--mermaid").stdout.count("|links-to|") == 3
    assert memory.check()["problems"] == []


@pytest.mark.parametrize(
    ("line", "globs"),
    [
        ("globs: *.go", ["*.go"]),
        ("globs: *.go,**/*_test.go", ["*.go", "**/*_test.go"]),
        ("globs: [*.go, *.mod]", ["*.go", "*.mod"]),
        ('globs: "*.go", "*.mod"', ["*.go", "*.mod"]),
        ("globs: {cmd,pkg}/*.{go,s}", ["cmd/*.go", "cmd/*.s", "pkg/*.go", "pkg/*.s"]),
        ("globs:\n  - *.go\n  - *_test.go", ["*.go", "*_test.go"]),
        ("paths: app/[id]/*.ts", ["/app/[id]/*.ts"]),
        ("globs:", []),
    ],
)
def test_a_rule_needs_no_quotes(line, globs):
    rule = parse_record(f"---\ndescription: Go: style\n{line}\n---\nText", "a")
    assert (rule.problems, [pointer.target for pointer in rule.pointers]) == ([], globs)


def test_a_toml_header_gives_title_and_tags(memory, project):
    text = (
        '+++\ntitle = "On call"\ndate = 2026-03-01\n[taxonomies]\ntags = ["ops"]\n+++\n\nZebras.\n'
    )
    file = project.record("a.md", text)
    note = memory.get(id="a")
    assert [note[key] for key in ("title", "tags", "created", "body")] == [
        *("On call", ["ops"], "2026-03-01", "Zebras.")
    ]
    with pytest.raises(Conflict, match="TOML"):
        memory.update(id="a", title="Other")
    assert file.read_text() == text
    project.record("b.md", "+++\ntitle = \n+++\nOkapis.")
    assert memory.check()["ok"] and memory.search(query="okapis")["record_ids"] == ["b"]


def test_tags_in_the_body(memory, project):
    body = (
        "#ops, #on-call/night. Not `#code`, #12, #ff00aa, C#, [a](#top) or x.md#y.\n\n```\n#no\n```"
    )
    project.record("a.md", f"---\ntags: [a]\n---\n# Zebras\n\n{body}")
    [found] = memory.search(query="zebras", tags="ops")["candidate_records"]
    assert found["tags"] == ["a", "ops", "on-call/night"]


def test_in_a_long_note_the_hit_is_a_section(memory, project, run):
    project.record("handbook.md", HANDBOOK)
    project.record("short.md", "# Short\n\n## Okapis\n\nOkapis.")
    [hit] = memory.search(query="rollbacks")["candidate_records"]
    first = line_of(HANDBOOK, "## Rollbacks")
    assert hit["section"] == {"heading": "Rollbacks", "line": first, "last_line": first + 7}
    assert (hit["excerpt"], hit["line"]) == ("Run the undo script.", first + 2)
    section = memory.get(id="handbook", line=hit["line"])
    assert section["body_line"] == first
    assert section["body"] == HANDBOOK[HANDBOOK.index("## Roll") : HANDBOOK.index("\n\n## End")]
    printed = run("search", "restore").stdout
    assert "§ Databases" in printed and f"handbook.md:{first + 6}" in printed
    assert memory.search(query="okapis")["candidate_records"][0]["section"] is None


@pytest.mark.parametrize(
    "text",
    [
        "Date: 2026-01-02\n\n## Status\n\nAccepted\n\n## Context\n\nCron.\n\n## Decision\n\n{}",
        "- Status: accepted\n\n## 3. Decision Outcome\n\n{}\n\n## Links\n\nNone.",
        "**Status**: Accepted\n**Deciders**: Ann Lee, Bo Chen, Cy Dunn and Di Ek\n\n## Why\n\n{}",
    ],
)
def test_the_brief_gives_what_an_adr_decided(run, project, text):
    decided = "Every job goes through one queue, which retries it."
    project.write(".agent-memory/cairn.toml", 'include = ["docs/adr/**"]')
    project.write("docs/adr/0002-queue.md", f"# Use a queue\n\n{text.format(decided)}")
    assert f'"Use a queue" (ADR, accepted)\n  "{decided}"' in run("brief").stdout
