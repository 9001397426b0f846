"""What an earlier release stored in clear is masked again, and then is nowhere in the files."""

import gzip
import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cairn_client.errors import InvalidParams
from cairnd.text.secrets import MASK
from cairnd.workbench.search.word_parts import word_parts
from support.database import query
from support.waiting import wait_until

RELEASED = Path(__file__).parents[1] / "releases/0.2.0/cairn.db.gz"
# The index keeps it in lower case, in parts, and without the start that it shares with a neighbour.
SECRET, TRACE = "vq8ZebraWombat31", b"wombat"
COMMAND = f"PGPASSWORD={SECRET} psql"
AS_JSON = json.dumps({"command": f"cat > .env <<EOF\n{COMMAND}\nEOF"})
TEXTS = {
    "conversations": {"title": COMMAND},
    "messages": {"content": f"Run {COMMAND} for quokkaReports"},
    "attachments": {"file_path": f"/tmp/a?password={SECRET}"},
    "activity": {"content": COMMAND},
    "agent_steps": {"arguments": AS_JSON, "observation": COMMAND, "group_key": COMMAND},
    "agent_runs": {"error": COMMAND, "final_content": COMMAND},
    "approvals": {"command": COMMAND, "group_key": COMMAND},
    "agent_tasks": {"title": COMMAND, "description": COMMAND, "report": COMMAND},
    "agent_task_steps": {"title": COMMAND, "result": COMMAND},
    "debt_items": {"title": COMMAND, "note": COMMAND},
    "runs": {"request": COMMAND},
    "run_resumptions": {"note": COMMAND},
    "phases": {"error": COMMAND},
    "events": {"payload_json": AS_JSON},
    "envelopes": {"payload_json": AS_JSON},
    "gate_results": {"checks_json": json.dumps([{"item": COMMAND, "ok": True, "note": ""}])},
    "processes": {"command": COMMAND},
}
TRIGGERS = "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'"


@pytest.fixture
def database(home):
    path = home / "cairn.db"
    path.write_bytes(gzip.decompress(RELEASED.read_bytes()))
    return path


def plant(database, texts):
    """Put the texts in each table's first row, as if they had been stored so."""
    with closing(sqlite3.connect(database)) as db, db:
        triggers = db.execute(TRIGGERS).fetchall()
        for name, _ in triggers:
            db.execute(f"DROP TRIGGER {name}")
        for table, columns in texts.items():
            if is_searched := table in ("conversations", "messages", "activity"):
                columns = columns | {"word_parts": word_parts(*columns.values())}
            first = f"id = (SELECT min(id) FROM {table})"
            for column, text in columns.items():
                assert db.execute(f"UPDATE {table} SET {column} = ? WHERE {first}", [text]).rowcount
            if is_searched:
                db.execute(f"INSERT INTO {table}_fts ({table}_fts) VALUES ('rebuild')")
        for _, declaration in triggers:
            db.execute(declaration)


def add_messages(database, count):
    with closing(sqlite3.connect(database)) as db, db:
        sql = "INSERT INTO messages (conversation_id, role, content) VALUES (1, 'user', ?)"
        db.executemany(sql, [[f"{number} {COMMAND}"] for number in range(count)])


def masked_by(daemon):
    daemon.start()
    client = daemon.client()
    wait_until(lambda: client.db.masking()["state"] == "done")
    return client


def files_with_the_secret(home):
    files = [path for path in home.rglob("*") if path.is_file()]
    return sorted(str(path) for path in files if TRACE in path.read_bytes().lower())


def test_only_the_backups_that_are_named_still_hold_it(database, stopped_daemon, home):
    plant(database, TEXTS)
    add_messages(database, 3)
    query(database, "DELETE FROM messages WHERE id = (SELECT max(id) FROM messages)")
    (prompt := home / "projects/0a/runs/1/read.prompt.md").parent.mkdir(parents=True)
    prompt.write_text(COMMAND)
    dated = "SELECT updated_at FROM conversations WHERE id = 1 UNION ALL SELECT updated_at FROM"
    dated += " debt_items"
    dates, triggers = query(database, dated), query(database, TRIGGERS)

    client = masked_by(stopped_daemon)

    exposed = client.db.masking()["exposed_backups"]
    assert files_with_the_secret(home) == exposed
    [backup] = home.glob("backups/cairn-masking-*")
    assert query(backup, "SELECT title FROM conversations WHERE id = 1") == [(COMMAND,)]
    for table, columns in TEXTS.items():
        [row] = query(database, f"SELECT {', '.join(columns)} FROM {table} ORDER BY id LIMIT 1")
        assert list(row) == [text.replace(SECRET, MASK) for text in columns.values()]
    assert prompt.read_text() == COMMAND.replace(SECRET, MASK)
    assert query(database, dated) == dates
    assert dict(query(database, TRIGGERS)).keys() >= {"messages_immutable", "events_never_change"}
    assert len(query(database, TRIGGERS)) >= len(triggers)
    assert client.db.check()["problems"] == []
    assert len(client.history.search(query="quokka")["items"]) == 1
    with pytest.raises(InvalidParams, match="give the original again"):
        client.runs.resume(id=1, runner_pid=stopped_daemon.process.pid)

    later = client.db.backup()["path"]
    for command in ("status", "doctor"):
        shown = stopped_daemon.cli(command, status=None).stdout
        assert all(path in shown for path in exposed)
    assert later not in client.db.masking()["exposed_backups"]
    for path in exposed:
        Path(path).unlink()
    stopped_daemon.restart()
    assert stopped_daemon.client().db.masking() == {"state": "done", "exposed_backups": []}
    assert list(home.glob("backups/cairn-masking-*")) == []


def test_a_title_that_was_cut_inside_a_secret_is_made_anew(database, stopped_daemon):
    message = f"{'so ' * 15}use postgres://app:{SECRET}@db/app"
    plant(
        database,
        {"messages": {"content": message}, "conversations": {"title": f"{message[:79]}…"}},
    )
    title = masked_by(stopped_daemon).conversations.get(id=1)["title"]
    assert title.startswith(f"{'so ' * 15}use postgres://app:{MASK}@db")


def test_without_a_secret_no_backup_is_made_or_named(database, stopped_daemon, home):
    assert masked_by(stopped_daemon).db.masking()["exposed_backups"] == []
    assert list(home.glob("backups/cairn-masking-*")) == []


def test_nothing_changes_until_the_backup_is_made(database, stopped_daemon, home):
    plant(database, {"messages": TEXTS["messages"]})
    query(database, "REPLACE INTO app_settings VALUES ('backups.automatic', 'false')")
    (home / "backups").write_text("a file, where the folder should be")
    stopped_daemon.start()
    wait_until(stopped_daemon.places.log.exists)
    wait_until(lambda: "mask_again failed" in stopped_daemon.places.log.read_text())
    assert stopped_daemon.client().db.masking()["state"] == "running"
    assert query(database, "SELECT 1 FROM messages WHERE instr(content, ?)", [SECRET])
    stopped_daemon.stop()

    (home / "backups").unlink()
    exposed = masked_by(stopped_daemon).db.masking()["exposed_backups"]
    assert files_with_the_secret(home) == exposed != []


def test_it_goes_on_after_a_kill(database, stopped_daemon, home):
    add_messages(database, 5000)
    counted = "SELECT count(*) FROM messages WHERE instr(content, ?)"
    stopped_daemon.start()
    wait_until(lambda: query(database, counted, [MASK])[0][0] >= 1000)
    stopped_daemon.stop(signal.SIGKILL)

    client = masked_by(stopped_daemon)
    assert files_with_the_secret(home) == client.db.masking()["exposed_backups"]
    assert query(database, counted, [COMMAND.replace(SECRET, MASK)]) == [(5000,)]
    assert client.db.check()["problems"] == []
    assert len(list(home.glob("backups/cairn-masking-*"))) == 1
