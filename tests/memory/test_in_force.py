"""Which records are in force, and that only the index says so."""

import re
from pathlib import Path

from support.records import record

DAEMON = Path(__file__).parents[2] / "daemon/cairnd"


def test_only_the_index_and_search_name_its_tables():
    schema = (DAEMON.parents[1] / "sql/cairn_sql/memory_index.sql").read_text("utf-8")
    tables = "|".join(["memory_terms", *re.findall(r"CREATE TABLE (\w+)", schema)])
    naming = {
        str(file.parent.relative_to(DAEMON))
        for file in DAEMON.rglob("*.py")
        if re.search(tables, file.read_text("utf-8"))
    }
    assert naming == {"memory/index", "memory/search"}


def test_every_answer_takes_the_same_records_for_history(memory, project, shared_daemon):
    def save(name, **fields):
        text = record(name, ("gone.py", "N/A"), title=f"Okapi {name}", **fields)
        project.record(f"{name}.md", text.replace("kind: fact", "kind: decision"))

    save("by-status", status="superseded")
    save("by-relation")
    save("successor", relations=["supersedes by-relation"])
    save("by-itself", relations=["supersedes by-itself"])
    project.record("adr/0001-no.md", "# Okapi no\n\n- Status: rejected\n")
    current = {"successor", "by-itself"}

    def unflagged(records):
        return {each["id"] for each in records if "superseded" not in each["flags"]}

    assert unflagged(memory.search(query="okapi")["candidate_records"]) == current
    assert unflagged(memory.list()["items"]) == current
    assert unflagged(memory.overview()["records"]) == current
    assert {each["id"] for each in memory.review()["items"]} == current
    assert memory.check()["superseded"] == 3
    titles = {f"Okapi {name}" for name in current}
    assert {*memory.search(query="histogram")["coverage"]["titles"]} == titles
    brief = shared_daemon.client().hooks.brief(root=project.root)["text"]
    assert {*re.findall(r'"(Okapi [\w-]+)" \(', brief)} == titles


def test_the_latest_handoff_goes_by_its_creation_if_it_was_never_updated(project, shared_daemon):
    project.record("a.md", "---\nid: new\nkind: handoff\nupdated: 2026-05-01\n---\n# New\n")
    project.record("b.md", "---\nid: old\nkind: handoff\ncreated: 2026-01-01\n---\n# Old\n")
    brief = shared_daemon.client().hooks.brief(root=project.root)["text"]
    assert brief.index("\n- new ") < brief.index("\n- old ")
