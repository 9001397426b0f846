"""Hot paths use indexes, and their work, counted in SQLite's instructions, does not grow."""

import re
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from cairn_common.places import locate
from cairnd.feature.call import Call
from cairnd.workbench.feature import FEATURE
from support.costs import cost_of

METHODS = {method.name: method for method in FEATURE.methods}
TIME = "2025-01-01T00:00:00.000Z"
# Nearly always empty, or read whole on purpose.
SMALL = re.compile(r"SCAN (staged_imports|pending_deletions|providers|json_each|(\d+ )?CONSTANT)")
TOOL_CALL = {"root": ".", "preset": "coding", "path": "a.py"}
IMPORTED = {"role": "user", "content": "hello", "created_at": TIME, "source_id": "new"}

CALLS = [
    ("messages.append", {"conversation_id": 1, "role": "user", "content": "hello"}),
    ("messages.list", {"conversation_id": 1, "limit": 10}),
    ("messages.list", {"conversation_id": 1, "limit": 10, "cursor": f"{TIME}|80"}),
    ("messages.list", {"conversation_id": 1, "limit": 10, "from_id": 50, "newest_first": True}),
    ("conversations.export_page", {"id": 1, "limit": 10, "cursor": f"{TIME}|80"}),
    ("conversations.list", {"limit": 10, "cursor": f"{TIME}|50"}),
    ("conversations.list", {"limit": 10, "root": "/nowhere", "cursor": f"{TIME}|50"}),
    ("agent_steps.append", {"run_id": 1, "kind": "model_turn", "cost_micro_usd": 1}),
    ("agent_steps.list", {"run_id": 1, "limit": 10, "cursor": "80"}),
    ("agent_runs.list", {"conversation_id": 1, "limit": 10}),
    ("approvals.list", {"status": "pending"}),
    ("tasks.list", {"root": "/nowhere", "limit": 10}),
    ("tasks.lock", {"id": 1, "holder": "me"}),
    ("debt.list", {"root": "/nowhere", "limit": 10}),
    ("imports.known", {"source": "s", "source_id": "1", "message_source_ids": ["1", "2"]}),
    ("imports.append", {"id": 1, "offset": 0, "messages": [IMPORTED, IMPORTED]}),
    ("imports.commit", {"id": 1}),
    ("history.search", {"query": "needle"}),
    ("history.search", {"query": "needle", "root": "/nowhere"}),
    ("history.search", {"query": '"needle" thread', "role": "user", "since": TIME}),
    ("history.search", {"query": "needle", "conversation_id": 1, "status": "active"}),
    ("permissions.check", TOOL_CALL | {"tool": "read_file", "mode": "supervised"}),
    ("permissions.check", TOOL_CALL | {"tool": "read_file", "run_id": 1}),
    ("permissions.check", TOOL_CALL | {"tool": "write_file", "run_id": 1}),
    ("approvals.request", TOOL_CALL | {"tool": "read_file", "run_id": 1}),
    ("approvals.request", TOOL_CALL | {"tool": "write_file", "run_id": 1}),
    ("approvals.answer", {"id": 1, "effect": "allow", "scope": "group"}),
    ("approvals.list", {"status": "pending", "run_id": 1}),
    ("approvals.list", {"status": "pending", "root": "/nowhere"}),
    ("agent_runs.finish", {"id": 1}),
    ("messages.list", {"conversation_id": 1, "limit": 10, "newest_first": True}),
    ("attachments.list", {"conversation_id": 1, "draft": True}),
    ("agent_runs.list", {"root": "/nowhere", "limit": 10}),
    ("agent_runs.list", {"status": "running", "root": "/nowhere"}),
]
# These read a table in its order, and stop after a page.
FIRST_PAGES = [
    (f"{area}.list", {"limit": 10})
    for area in ("conversations", "agent_runs", "approvals", "tasks", "debt", "permissions")
]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def grow(db, first, last):
    numbers = f"WITH n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})"
    for insert in [
        "conversations (title, workspace_root, updated_at, source, source_id)"
        f" SELECT 't', '/nowhere', '{TIME}', 's', i",
        "messages (conversation_id, role, content, created_at, source_id, import_id)"
        f" SELECT 1, 'user', iif(i = 5, 'needle', 'hay'), '{TIME}', i, 99",
        "attachments (conversation_id, message_id, file_name, file_path) SELECT 1, i, 'f', 'f'",
        "agent_runs (conversation_id, project, model, mode, status, finished_at)"
        " SELECT 1, '/nowhere', 'm', 'semi_autonomous',"
        f" iif(i = 1, 'running', 'completed'), iif(i = 1, NULL, '{TIME}')",
        "approvals (run_id, project, root, preset, mode, tool, reason, expires_at, group_digest,"
        " group_key, status, decided_by, decided_at)"
        f" SELECT 1, '/nowhere', '{Path.cwd()}', 'p', 'supervised', 't', '', '9999-01-01T00:00Z',"
        " i % 2, '',"
        f" iif(i = 1, 'pending', 'allowed'), iif(i = 1, NULL, 'user'), iif(i = 1, NULL, '{TIME}')",
        "permission_rules (project, preset, tool_pattern, effect)"
        " SELECT '/' || i, '*', '*', 'deny'",
        "agent_steps (run_id, seq, kind) SELECT 1, i, 'tool_call'",
        "agent_tasks (title, project) SELECT 't', '/nowhere'",
        "debt_items (title, project) SELECT 't', '/nowhere'",
    ]:
        db.execute(f"{numbers} INSERT INTO {insert} FROM n")
    db.execute(
        "INSERT OR IGNORE INTO staged_imports (id, conversation_id, is_new, after_message_id)"
        " VALUES (1, 1, 0, 0)"
    )


def carry_out(db, method, params):
    """On this one connection, where the daemon would spread an action over several."""
    if method.style != "action":
        return method.handler(db, params)

    async def run(work, _lane=None):
        return work(db)

    database = SimpleNamespace(read=run, write=run)
    daemon = SimpleNamespace(database=database, places=locate(Path.cwd() / "home"))
    return anyio.run(method.handler, Call(daemon, peer=None, attempt=None), params)


def work_of(db, name, params):
    if params.get("root") == ".":
        params = params | {"root": str(Path.cwd())}
    return cost_of(db, lambda: carry_out(db, METHODS[name], METHODS[name].params(**params)))


def test_twenty_times_the_rows_cost_no_more(db):
    calls = CALLS + FIRST_PAGES
    grow(db, 1, 100)
    small = [work_of(db, *call)[0] for call in calls]
    grow(db, 101, 2000)
    grown = [
        call
        for call, before in zip(calls, small, strict=True)
        # A full-text search visits each segment of its index, and those grow with the logarithm.
        if work_of(db, *call)[0] > (2 if call[0] == "history.search" else 1.5) * before
    ]
    assert grown == []


@pytest.mark.parametrize(("name", "params"), CALLS)
def test_no_statement_scans_a_table_or_sorts_one(db, name, params):
    grow(db, 1, 100)
    instructions, steps = work_of(db, name, params)
    assert instructions
    for step in steps:
        scans = step.startswith("SCAN") and not (SMALL.match(step) or "VIRTUAL TABLE" in step)
        assert not scans and "TEMP B-TREE" not in step, step


def test_every_foreign_key_has_an_index_for_its_cascade(db):
    tables = ["messages", "attachments", "agent_runs", "agent_steps", "approvals", "agent_tasks"]
    for table in [*tables, "agent_task_steps", "task_locks"]:
        for child in db.column(
            f"SELECT \"from\" FROM pragma_foreign_key_list('{table}') WHERE seq = 0"
        ):
            [plan] = db.all(f"EXPLAIN QUERY PLAN SELECT 1 FROM {table} WHERE {child} = 1")
            assert plan["detail"].startswith("SEARCH"), (table, child)
