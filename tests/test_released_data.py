"""What a release has stored opens whole. support/release_data.py wrote each of `releases/`."""

import gzip
import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from cairn_client.errors import Conflict, NotFound
from support.database import query
from support.pipelines import StandIn, attempts, turn
from support.release_data import DATA, RETRIED_WRITE, ROOT
from support.waiting import wait_until

RELEASES = sorted(path for path in Path(__file__).with_name("releases").iterdir() if path.is_dir())
PATH_COLUMNS = {"root", "workspace_root", "project", "checkout"}
# Old rows expire, so the sample is made as young as it was on the day of its release.
REJUVENATE = """
    UPDATE idempotency_keys SET expires_at = expires_at * 2;
    UPDATE task_locks SET expires_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+1 hour');
    UPDATE staged_imports SET touched_at = strftime('%Y-%m-%dT%H:%M:%fZ');
    UPDATE checkouts SET last_used_at = strftime('%Y-%m-%dT%H:%M:%fZ');
    UPDATE usage_ledger SET day = date();
"""
REJUVENATE_HOOKS = "UPDATE hook_conversations SET updated_at = strftime('%Y-%m-%dT%H:%M:%fZ')"
# A start settles the interrupted save, and forgets the transcripts, whose folder is gone.
# Another Python has another version of Unicode, for which the terms are renewed.
PASSING_TABLES = {"record_saves", "followed_files", "term_renewals"}
# Moved above, or worked out afresh. The test of rows covers those that are stored.
UNSTABLE_KEYS = {"expires_at", "day", "indexed_at", "reason"}
UNSTABLE_COLUMNS = {"word_parts", "last_used_at"}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def database(release, stopped_daemon, project):
    """The release's database and repository, put where this test's daemon will find them."""
    history = (release / "project.export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.path, input=history, check=True)
    project.git("reset", "--hard")
    for personal in release.glob("personal.json"):
        for name, text in json.loads(personal.read_text().replace(ROOT, project.root)).items():
            (record := stopped_daemon.places.home / name).parent.mkdir(parents=True, exist_ok=True)
            record.write_text(text)
    path = stopped_daemon.places.home / "cairn.db"
    path.write_bytes(gzip.decompress((release / "cairn.db.gz").read_bytes()))
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(REJUVENATE)
        if "hook_conversations" in tables_in(path):
            db.execute(REJUVENATE_HOOKS)
        for table, columns in tables_in(path).items():
            for column in PATH_COLUMNS.intersection(columns):
                move = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                db.execute(move, (project.root, ROOT))
    return path


@pytest.fixture
def upgraded(database, stopped_daemon):
    stopped_daemon.start()
    return stopped_daemon.client()


def tables_in(path):
    """Each table's columns. The inner tables of FTS5 are left out."""
    listed = "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual')"
    return {
        table: [name for [name] in query(path, "SELECT name FROM pragma_table_info(?)", [table])]
        for [table] in query(path, f"{listed} AND name NOT LIKE 'sqlite%'")
    }


# Tables that a migration has rearranged since 0.2.0, each with a query for its rows as they were.
REARRANGED = {
    "forks": """(SELECT id AS conversation_id, parent_source_id
                 FROM forks JOIN conversations USING (source, source_id))""",
    "followed_folders": """(SELECT path, (SELECT json_group_array(path) FROM exclusions) AS excluded
                            FROM followed_folders)""",
}


def rows_in(path, tables, rearranged=()):
    sources = {table: table for table in tables} | dict(rearranged)
    return {
        table: set(query(path, f"SELECT {', '.join(columns)} FROM {sources[table]}"))
        for table, columns in tables.items()
    }


def cut_to(released, today, unstable=UNSTABLE_KEYS):
    """Today's answer without the keys that have been added since."""
    if isinstance(released, dict) and isinstance(today, dict):
        return {
            key: value if key in unstable else cut_to(value, today[key], unstable)
            for key, value in released.items()
            if key in today
        }
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return [cut_to(*pair, unstable) for pair in zip(released, today, strict=True)]
    return today


def test_the_sample_has_rows_in_every_table(database):
    tables = tables_in(database)
    assert {"messages", "run_records", "memory_citations"} < tables.keys()
    assert [name for name in tables if not query(database, f"SELECT 1 FROM {name}")] == []


def test_every_row_is_kept_and_an_interrupted_delete_is_finished(release, database, stopped_daemon):
    durable = {
        table: [column for column in columns if column not in UNSTABLE_COLUMNS]
        for table, columns in tables_in(database).items()
        if not table.startswith("memory_")
        and not table.endswith("_fts")
        and table not in PASSING_TABLES
    }
    before = rows_in(database, durable)
    stopped_daemon.start()
    wait_until(lambda: not query(database, "SELECT 1 FROM pending_deletions"))
    with pytest.raises(NotFound):
        stopped_daemon.client().conversations.get(id=3)
    assert stopped_daemon.client().db.check()["problems"] == []
    stopped_daemon.stop()

    after = rows_in(database, durable, REARRANGED if release.name == "0.2.0" else {})
    lost = {table: [row[:2] for row in before[table] - after[table]] for table in durable}
    assert {table: rows for table, rows in lost.items() if rows} == {
        "pending_deletions": [("conversation", 3)],
        "conversations": [(3, "Half deleted")],
        "messages": [(3, 3)],
    }


def test_everything_reads_as_the_release_read_it(release, upgraded, project, home):
    for method, params, released in json.loads((release / "answers.json").read_text()):
        params = params | ({"root": project.root} if "root" in params else {})
        text = json.dumps(upgraded.call(method, params))
        today = json.loads(text.replace(project.root, ROOT).replace(str(home), DATA))
        assert cut_to(released, today) == released, (method, params)


def test_records_and_history_are_found_and_evidence_is_judged(upgraded, project):
    found = upgraded.memory.search(root=project.root, query="delay doubles")["candidate_records"]
    assert {record["id"]: record["evidence"] for record in found if record["id"] != "old"} == {
        "symbol": "unchanged",
        **{name: name for name in ("unchanged", "moved", "changed", "missing", "unverifiable")},
    }
    for words, kind in [("retry delay", "message"), ("back", "conversation"), ("diff", "prompt")]:
        assert len(upgraded.history.search(query=words, kind=kind)["items"]) == 1, kind


def test_work_that_was_under_way_goes_on(database, upgraded):
    assert upgraded.prompts.create(**RETRIED_WRITE)["id"] == 1
    with pytest.raises(Conflict):
        upgraded.tasks.lock(id=1, holder="another")
    imported = upgraded.imports.commit(id=1)["id"]
    [message] = upgraded.messages.list(conversation_id=imported)["items"]
    assert message["content"] == "Half imported"
    [[last]] = query(database, "SELECT seq FROM sqlite_sequence WHERE name = 'messages'")
    added = upgraded.messages.append(conversation_id=1, role="user", content="And now?")
    assert added["id"] == last + 1 > 4
    assert query(database, "SELECT 1 FROM record_saves") == []


def test_a_run_is_resumed_from_its_trace(database, stopped_daemon, project, tmp_path):
    worktree = project.path / ".cairn-worktrees/1"
    project.git("worktree", "add", "-B", "cairn/1", str(worktree))
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("UPDATE runs SET worktree = ?", (str(worktree),))
    stopped_daemon.start()
    agent = StandIn(tmp_path / "bin", "claude", [turn()])
    resume = ("runs", "resume", 1, "--agent-command", agent.path)

    stopped_daemon.cli(*resume, "--from", "test")
    assert agent.calls == []
    stopped_daemon.cli(*resume, "--note", "Look again")
    assert "retries delay" in agent.calls[0]["prompt"]
    assert "Look again" in agent.calls[0]["prompt"]
    detail = stopped_daemon.client().runs.get(id=1)
    assert attempts(detail) == {"read": ["success"] * 2, "test": ["success"] * 3}
    assert detail["run"]["total_cost_micro_usd"] == 500_000


def test_an_export_imports_whole(release, client):
    released = json.loads((release / "export.json").read_text())
    today = client.conversations.export(id=client.conversations.import_(document=released)["id"])
    assert cut_to(released, today, {"exported_at"}) == released
