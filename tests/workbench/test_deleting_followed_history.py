"""What the user deleted stays deleted, though another transcript repeats it."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.transcripts import claude_line, codex_line, codex_message, json_lines
from support.waiting import wait_until


def transcript(session, *said):
    return json_lines(*(claude_line(session, text, "user", text) for text in said))


@pytest.mark.parametrize(("deleted", "left"), [("messages", ["kept"]), ("conversations", [])])
def test_a_fork_does_not_bring_it_back(client, tmp_path, deleted, left):
    def hits(word):
        return client.history.search(query=word, kind="message")["items"]

    folder = tmp_path / "sessions"
    folder.mkdir()
    (folder / "parent.jsonl").write_text(transcript("parent", "kept", "regret"))
    client.imports.follow(path=str(folder))
    [hit] = wait_until(lambda: hits("regret"))
    client.call(f"{deleted}.delete", {"id": hit["id" if left else "conversation_id"]})

    (folder / "fork.jsonl").write_text(transcript("fork", "kept", "regret", "onward"))
    [hit] = wait_until(lambda: hits("onward"))
    messages = client.messages.list(conversation_id=hit["conversation_id"])["items"]
    assert [message["content"] for message in messages] == [*left, "onward"]


def rollout(session, *said, ancestors=(), title=None):
    """A fork starts with its own header and its ancestors', so each copy is a line further on."""
    ids = [session, *ancestors, None]
    lines = [
        codex_line("session_meta", id=one, forked_from_id=ids[at + 1])
        for at, one in enumerate(ids[:-1])
    ]
    lines += [codex_message("user", text) for text in said]
    lines.append(codex_line("event_msg", type="thread_name_updated", thread_name=title))
    return json_lines(*lines)


def stored(client):
    """By the source's id: the title, and then each message."""
    return {
        one["source_id"]: [
            one["title"],
            *(said["content"] for said in client.messages.list(conversation_id=one["id"])["items"]),
        ]
        for one in client.conversations.list()["items"]
    }


def delete(client, session, position=None):
    [one] = [one for one in client.conversations.list()["items"] if one["source_id"] == session]
    if position is None:
        client.conversations.delete(id=one["id"])
    else:
        message = client.messages.list(conversation_id=one["id"])["items"][position]
        client.messages.delete(id=message["id"])


def follow(client, folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.jsonl").write_text(text)
    client.imports.follow(path=str(folder))
    count = len(list(folder.iterdir()))
    wait_until(lambda: client.imports.following()["items"][0]["files"] == count)


def test_codex_forks_lose_the_deleted_copy_and_keep_the_same_words_said_anew(client, tmp_path):
    folder, said = tmp_path / "sessions", ["regret this very first message", "yes", "kept", "yes"]
    follow(
        client,
        folder,
        a=rollout("parent", *said),
        b=rollout("early", *said, "own", "yes", ancestors=["parent"]),
        c=rollout("stranger", *said),
    )
    delete(client, "parent", 3)
    delete(client, "early", 0)
    late = rollout("late", *said, "new", "yes", ancestors=["early", "parent"], title=said[0])
    follow(client, folder, d=late)
    assert stored(client) == {
        "parent": ["yes", "yes", "kept"],
        "early": ["yes", "yes", "kept", "own", "yes"],
        "late": ["yes", "yes", "kept", "new", "yes"],
        "stranger": [said[0], *said],
    }
    for session in ("parent", "early", "late"):
        delete(client, session)
    follow(client, folder, e=rollout("last", *said, "anew", "yes", ancestors=["late"]))
    assert stored(client)["last"] == ["anew", "anew", "yes"]


def test_a_codex_fork_does_not_bring_back_a_deleted_run(client, tmp_path):
    call = {"call_id": "c1", "name": "shell", "arguments": '{"cmd": "ocelot"}'}
    work = json_lines(
        codex_line("response_item", type="function_call", **call),
        codex_line("response_item", type="function_call_output", call_id="c1", output=""),
    )
    follow(client, tmp_path / "in", a=rollout("parent", "go") + work)
    [hit] = client.history.search(query="ocelot", activity=True)["activity"]
    client.agent_runs.delete(id=client.agent_steps.get(id=hit["id"])["run_id"])
    follow(client, tmp_path / "in", b=rollout("fork", "go", ancestors=["parent"]) + work)
    assert client.history.search(query="ocelot", activity=True)["activity"] == []


def test_a_title_goes_with_the_message_that_it_quotes(client, tmp_path):
    folder, first = tmp_path / "sessions", "My ocelot\nis called " + "Rex " * 30
    named = json_lines({"type": "custom-title", "customTitle": "Pets"})
    follow(
        client,
        folder,
        a=transcript("plain", first, "kept"),
        b=transcript("fork", first),
        c=rollout("quoted", first, "kept", title="My ocelot is called Rex"),
        d=transcript("named", "An ocelot", "also kept") + named,
    )
    for session in ("plain", "quoted", "named"):
        delete(client, session, 0)
    with (folder / "c.jsonl").open("a") as file:
        file.write(rollout("quoted", "more", title="My ocelot is called Rex").partition("\n")[2])
    wait_until(lambda: "more" in stored(client)["quoted"])
    follow(client, folder, e=transcript("fork", first, "onward"))
    assert stored(client) == {
        "plain": ["kept", "kept"],
        "fork": ["onward", "onward"],
        "quoted": ["kept", "kept", "more"],
        "named": ["Pets", "also kept"],
    }
    assert client.history.search(query="ocelot")["items"] == []


def start_from(daemon, release, script):
    packed = (Path(__file__).parents[1] / "releases" / release).read_bytes()
    daemon.places.database.write_bytes(gzip.decompress(packed))
    with closing(sqlite3.connect(daemon.places.database)) as db:
        db.executescript(script)
    daemon.start()
    return daemon.client()


def test_an_upgrade_removes_the_titles_and_copies_that_deletions_left(stopped_daemon):
    script = """
        INSERT INTO conversations (id, title, source, source_id) VALUES
            (100, 'ocelot', 'codex', 'p'), (101, 'ocelot', 'codex', 'f'),
            (102, 'Renamed', 'claude-code', 'a'), (103, 'start', 'claude-code', 'b');
        INSERT INTO conversations (id, title, source, source_id, created_at, updated_at) VALUES
            (104, 'Renamed', 'claude-code', 'r',
             '2025-01-01T00:00:00.000Z', '2999-01-01T00:00:00.000Z');
        INSERT INTO forks VALUES (101, 'p');
        INSERT INTO messages (id, conversation_id, role, source_id, content) VALUES
            (101, 100, 'assistant', '3:bbbbbbbbbbbb', 'kept'),
            (102, 101, 'user', '3:aaaaaaaaaaaa', 'ocelot'),
            (103, 101, 'assistant', '4:bbbbbbbbbbbb', 'kept'),
            (104, 102, 'user', 'u1', 'start'),
            (106, 103, 'user', 'u1', 'start'),
            (107, 103, 'user', 'u2', 'original'),
            (109, 104, 'assistant', 'r2', 'reply');
        INSERT INTO deleted_imports VALUES
            ('codex', 'p', '2:aaaaaaaaaaaa'), ('claude-code', 'a', 'u2'),
            ('codex', 'f', '5:cccccccccccc'), ('claude-code', 'r', 'r1');
        INSERT INTO messages (id, conversation_id, role, source_id, content) VALUES
            (110, 100, 'user', '4:cccccccccccc', 'original');
        INSERT INTO followed_folders VALUES ('/nowhere', '["/private"]');"""
    client = start_from(stopped_daemon, "0.2.0/cairn.db.gz", script)
    wait_until(lambda: not client.history.search(query="ocelot")["items"])
    assert [stored(client)[session] for session in "pfabr"] == [
        ["kept", "kept", "original"],
        ["kept", "kept"],
        ["Renamed", "start"],
        ["start", "start", "original"],
        ["Renamed", "reply"],
    ]
    for folder in client.imports.following()["items"]:
        assert "/private" in folder["excluded"] and folder["starts_at"] is None


@pytest.mark.parametrize("has_deleted", [True, False])
def test_following_leaves_out_what_may_have_been_deleted_unnoted(
    stopped_daemon, tmp_path, has_deleted
):
    script = "PRAGMA foreign_keys = ON; DELETE FROM conversations WHERE id = 2" * has_deleted
    client = start_from(stopped_daemon, "7d2a697/imported.db.gz", script)
    new = claude_line("resumed", "new", "user", "new", timestamp="2999-01-01T00:00:00Z")
    folder = tmp_path / "sessions"
    said = stopped_daemon.cli("import", "--follow", folder).stderr
    assert ("kept no note of what you deleted" in said) == has_deleted
    follow(client, folder, a=transcript("old", "a"), b=transcript("resumed", "b") + json_lines(new))
    found = [stored(client).get(session) for session in ("old", "resumed")]
    assert found == ([None, ["new", "new"]] if has_deleted else [["a", "a"], ["b", "b", "new"]])
    report = json.loads(stopped_daemon.cli("import", "--json", folder).stdout)
    assert report["messages_added"] == (2 if has_deleted else 0)
