"""Copilot CLI's and OpenCode's conversations, Codex's scripts and names, and foreign paths."""

import json
import sqlite3
from contextlib import closing

import pytest

from cairn_agents.opencode import transcript as opencode
from support.transcripts import claude_line, codex_line, codex_message, json_lines
from support.waiting import wait_until

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE credential (value);
INSERT INTO credential VALUES ('wombat');
CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, fork_session_id, directory, title,
    time_created, time_updated, time_archived);
CREATE TABLE session_message (id, session_id, type, seq, time_created, data,
    PRIMARY KEY (session_id, seq));
"""
TIME = 1_750_000_000_000


def stored(cairn):
    """Each conversation's texts, by its title."""
    return {
        one["title"]: [
            m["content"] for m in cairn.messages.list(conversation_id=one["id"])["items"]
        ]
        for one in cairn.conversations.list()["items"]
    }


def calls(cairn):
    [conversation] = cairn.conversations.list()["items"]
    return [
        (step["tool_name"], *json.loads(step["arguments"] or "{}").values(), step["status"])
        for run in cairn.agent_runs.list(conversation_id=conversation["id"])["items"]
        for step in cairn.agent_steps.list(run_id=run["id"])["items"]
        if step["kind"] == "tool_call"
    ]


def imported(daemon, path):
    report = json.loads(daemon.cli("import", "--json", path).stdout)
    assert report["lines_not_understood"] == 0
    return report


def test_of_copilots_events_only_the_users_and_its_own_words_are_kept(daemon, client, tmp_path):
    events = [
        ("session.start", {"sessionId": "s", "context": {"cwd": "/app"}}),
        ("user.message", {"content": "Fix it", "transformedContent": "<time/> Fix it"}),
        ("user.message", {"content": "A skill", "source": "skill-pdf"}),
        ("user.message", {"content": "Go on", "isAutopilotContinuation": True}),
        ("assistant.message", {"content": "A subagent", "parentToolCallId": "t"}),
        ("tool.execution_start", {"toolCallId": "1", "toolName": "apply_patch"}),
        ("tool.execution_complete", {"toolCallId": "1", "success": True}),
        ("tool.execution_start", {"toolCallId": "2", "toolName": "bash"}),
        ("tool.execution_complete", {"toolCallId": "2", "error": {"code": "denied"}}),
        ("assistant.message", {"content": "Fixed", "reasoningText": "Hmm"}),
    ]
    events[5][1]["arguments"] = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"
    (folder := tmp_path / "state/s/files").mkdir(parents=True)
    (folder / "data.jsonl").write_text('{"no": "transcript"}\n')
    (folder.parent / "workspace.yaml").write_text("id: s\nname: 'A fix: 1'\n")
    lines = ({"type": kind, "data": data, "id": f"e{n}"} for n, (kind, data) in enumerate(events))
    (folder.parent / "events.jsonl").write_text(json_lines(*lines))
    assert imported(daemon, tmp_path / "state")["files"] == 1
    assert stored(client) == {"A fix: 1": ["Fix it", "Fixed"]}
    assert calls(client) == [("apply_patch", "/app/a.py", "succeeded"), ("bash", "denied")]


@pytest.fixture
def database(tmp_path):
    (tmp_path / "opencode").mkdir()
    with closing(sqlite3.connect(tmp_path / "opencode/opencode.db", isolation_level=None)) as db:
        db.executescript(SCHEMA)
        yield db


def add_session(db, name, parent=None, fork_of=None, folder="/app"):
    row = (name, parent, fork_of, folder, name, TIME + db.total_changes, TIME)
    db.execute("INSERT INTO session_v2 VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", row)


def add_message(db, session, seq, kind, text, *more, is_complete=True):
    data = {"text": text, "time": {"completed": 1} if is_complete else {}}
    if kind == "assistant":
        data["content"] = [{"type": "text", "text": text}, *more]
    row = (f"{session}{seq}", session, kind, seq, TIME + seq, json.dumps(data))
    db.execute("REPLACE INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)


def test_opencodes_database_is_followed_while_it_is_written(client, database, tmp_path):
    add_session(database, "Main")
    add_message(database, "Main", 1, "user", "Regret")
    add_message(database, "Main", 2, "synthetic", "Injected")
    add_message(database, "Main", 3, "assistant", "Hal", is_complete=False)
    client.imports.follow(path=str(tmp_path / "opencode"))
    wait_until(lambda: stored(client) == {"Main": ["Regret"]})
    add_message(database, "Main", 3, "assistant", "Half and half")
    add_session(database, "Sub", parent="Main")
    state = {"status": "completed", "input": {"command": "make"}, "metadata": {"exit": 2}}
    call = {"type": "tool", "id": "1", "name": "shell", "state": state}
    add_message(database, "Sub", 9, "assistant", "A subagent", call)
    wait_until(lambda: calls(client) == [("shell", "make", "failed")])
    assert stored(client) == {"Main": ["Regret", "Half and half"]}
    client.messages.delete(id=client.history.search(query="regret")["items"][0]["id"])
    add_session(database, "Fork", fork_of="Main")
    add_message(database, "Fork", 1, "user", "Regret")
    add_message(database, "Fork", 4, "user", "Onward")
    wait_until(lambda: stored(client) == {"Main": ["Half and half"], "Fork": ["Onward"]})
    assert client.imports.following()["items"][0]["problems"] == []


def test_a_database_is_known_by_its_content_and_left_as_it_is(daemon, client, database, tmp_path):
    add_session(database, "Main")
    add_message(database, "Main", 1, "user", "Hello")
    database.close()
    (folder := tmp_path / "opencode").joinpath("auth.json").write_text("{}")
    report = imported(daemon, folder)
    assert (report["files"], stored(client)) == (1, {"Main": ["Hello"]})
    copy = (folder / "opencode.db").rename(folder / "a copy?#1")
    assert imported(daemon, copy)["messages_known"] == 1
    assert sorted(path.name for path in folder.iterdir()) == ["a copy?#1", "auth.json"]
    with closing(opencode._connect(copy)) as db, pytest.raises(sqlite3.Error, match="prohibited"):
        db.execute("SELECT value FROM credential")
    copy.write_bytes(copy.read_bytes()[:5000])
    assert "the database cannot be read" in daemon.cli("import", copy, status=1).stderr


def script(call_id, source, *items, output="Script completed\nOutput:\n"):
    return [
        codex_line(
            "response_item", type="custom_tool_call", name="exec", call_id=call_id, input=source
        ),
        *(codex_line("event_msg", type="item_completed", item=item) for item in items),
        codex_line("response_item", type="custom_tool_call_output", call_id=call_id, output=output),
    ]


def test_codexs_scripts_are_read_also_where_no_outcome_is_recorded(daemon, client, tmp_path):
    patch = json.dumps("*** Begin Patch\n*** Add File: a.py\n+wombat\n*** End Patch")
    lines = [
        codex_line("session_meta", id="s", cwd="/app"),
        codex_message("user", "Go"),
        *script("1", r'await tools.exec_command({cmd: "echo \"a\""})'),
        *script("2", f"await tools.apply_patch({patch})"),
        *script("3", "nope()", output="Script failed\nOutput:\nReferenceError"),
    ]
    (tmp_path / "rollout.jsonl").write_text(json_lines(*lines))
    imported(daemon, tmp_path / "rollout.jsonl")
    assert calls(client) == [
        ("exec", 'echo "a"', "succeeded"),
        ("exec", "/app/a.py", "succeeded"),
        ("exec", "failed"),
    ]


def test_codexs_archive_and_names_are_followed_with_its_sessions(client, tmp_path):
    def write(name, *lines):
        (file := tmp_path / "codex" / name).parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as opened:
            opened.write(json_lines(*lines))

    def thread(name):
        return codex_line("session_meta", id=name), codex_message("user", f"Say {name}")

    write("sessions/2025/a.jsonl", *thread("a"))
    write("elsewhere/c.jsonl", *thread("c"))
    write("session_index.jsonl", *({"id": name, "thread_name": name.upper()} for name in "ab"))
    client.imports.follow(path=str(tmp_path / "codex/sessions"))
    wait_until(lambda: stored(client) == {"A": ["Say a"]})
    write("archived_sessions/b.jsonl", *thread("b"))
    wait_until(lambda: stored(client).keys() == {"A", "B"})
    [b] = [one for one in client.conversations.list()["items"] if one["title"] == "B"]
    client.conversations.update(id=b["id"], title="Mine")
    write("session_index.jsonl", *({"id": name, "thread_name": "Renamed"} for name in "ba"))
    wait_until(lambda: stored(client) == {"Renamed": ["Say a"], "Mine": ["Say b"]})
    assert client.imports.following()["items"][0]["problems"] == []


def test_a_teammates_message_is_not_the_users(daemon, client, tmp_path):
    message = '<teammate-message teammate_id="qa" color="blue">\nAll green\n</teammate-message>'
    relayed = f"Another Claude session sent a message:\n{message}\n\nIt is not from your user."
    said = ["What is a <teammate-message>?", f"{message}\n\n{message}", relayed, f"{message}\nOK"]
    lines = [claude_line("s", str(n), "user", text) for n, text in enumerate(said)]
    (tmp_path / "s.jsonl").write_text(json_lines(*lines, {"type": "cost-state"}))
    imported(daemon, tmp_path / "s.jsonl")
    assert [*stored(client).values()] == [[said[0], "OK"]]


def test_edits_are_found_from_another_machine_and_a_removed_worktree(daemon, project, tmp_path):
    cairn, old = daemon.client(), "/Users/ada/app"
    project.write("src/a.py", "")
    project.write("a.py", "")
    places = {
        "top": (old, old),
        "subfolder": (f"{old}/src", old),
        "above": ("/Users/ada", old),
        "its worktree": (f"{old}/.worktrees/ada/fix",) * 2,
        "entered later": (old, f"{old}/.claude/worktrees/fix"),
        "removed here": (f"{project.root}/.claude/worktrees/fix",) * 2,
        "removed beside": (f"{project.root}-fix",) * 2,
        "a neighbour": (f"{old}-2",) * 2,
    }
    (folder := tmp_path / "projects").mkdir()
    for name, (cwd, top) in places.items():
        use = {"type": "tool_use", "id": name, "name": "Edit"}
        use["input"] = {"file_path": f"{top}/src/a.py"}
        said = [name, [use], [{"type": "tool_result", "tool_use_id": name, "content": ""}]]
        lines = [
            claude_line(name, f"{name}{n}", "assistant" if n == 1 else "user", content, cwd=cwd)
            for n, content in enumerate(said)
        ]
        (folder / f"{name}.jsonl").write_text(json_lines(*lines))

    def editors(path):
        found = cairn.history.edits(root=project.root, path=path, limit=20)["items"]
        return {one["title"] for one in found}

    imported(daemon, folder)
    assert editors("src/a.py") == {"removed here"}
    for place in (old, f"{project.root}-fix"):
        daemon.cli("project", "move", place, project.root)
    imported(daemon, folder)
    assert editors("src/a.py") == editors(".") == places.keys() - {"a neighbour"}
    assert editors("a.py") == set()
    assert len(cairn.conversations.list(root=project.root)["items"]) == 6
