"""What the user took back in an agent is kept, and marked wherever it is shown."""

import json

import pytest

from support.transcripts import claude_line, codex_line, codex_message, json_lines
from support.waiting import wait_until


def gemini(name, kind, text):
    return {"id": name, "type": kind, "content": text}


def claude(name, role, parent):
    return claude_line("s", name, role, name, parentUuid=parent)


# The lines before the rewind, and those from it on.
TRANSCRIPTS = {
    "gemini": (
        [
            {"sessionId": "s", "projectHash": "0"},
            gemini("1", "user", "start"),
            gemini("2", "user", ""),
            gemini("3", "user", "ocelot"),
            gemini("4", "gemini", "draft"),
            gemini("4", "gemini", "reply"),
        ],
        [{"$rewindTo": "2"}, gemini("5", "user", "instead")],
    ),
    "codex": (
        [
            codex_line("session_meta", id="s"),
            *(codex_message("user", text) for text in ("start", "ocelot")),
            codex_message("assistant", "reply"),
        ],
        [
            codex_line("event_msg", type="thread_rolled_back", num_turns=1),
            codex_message("user", "instead"),
        ],
    ),
    "claude": (
        [
            claude("start", "user", None),
            claude("ocelot", "user", "start"),
            claude("reply", "assistant", "ocelot"),
        ],
        [claude("instead", "user", "start")],
    ),
}
MARKED = [("start", False), ("ocelot", True), ("reply", True), ("instead", False)]


def marks(client, conversation_id=1):
    listed = client.messages.list(conversation_id=conversation_id)["items"]
    return [(one["content"], one["rewound"]) for one in listed]


@pytest.mark.parametrize("agent", TRANSCRIPTS)
def test_a_rewind_marks_messages_that_were_stored_before_it(client, tmp_path, agent):
    before, after = TRANSCRIPTS[agent]
    (folder := tmp_path / "sessions").mkdir()
    (folder / "s.jsonl").write_text(json_lines(*before))
    client.imports.follow(path=str(folder))
    wait_until(lambda: client.imports.following()["items"][0]["files"])
    with (folder / "s.jsonl").open("a") as file:
        file.write(json_lines(*after))
    wait_until(lambda: marks(client) == MARKED)
    assert client.history.search(query="ocelot")["items"][0]["rewound"]
    copy = client.call("conversations.import", {"document": client.conversations.export(id=1)})
    assert marks(client, copy["id"]) == MARKED


def test_a_rewind_of_claudes_first_prompt(client, tmp_path):
    (folder := tmp_path / "sessions").mkdir()
    before = claude("ocelot", "user", None), claude("reply", "assistant", "ocelot")
    (folder / "s.jsonl").write_text(json_lines(*before))
    client.imports.follow(path=str(folder))
    wait_until(lambda: client.imports.following()["items"][0]["files"])
    with (folder / "s.jsonl").open("a") as file:
        file.write(json_lines(claude("instead", "user", None)))
    wait_until(lambda: marks(client) == MARKED[1:])


def test_the_mark_is_shown_and_the_title_moves_on(daemon, tmp_path):
    header, *_ = TRANSCRIPTS["gemini"][0]
    lines = [header, gemini("1", "user", "ocelot"), {"$rewindTo": "1"}, gemini("2", "user", "new")]
    (tmp_path / "s.jsonl").write_text(json_lines(*lines))
    daemon.cli("import", tmp_path / "s.jsonl")
    [hit] = json.loads(daemon.cli("history", "--json", "ocelot").stdout)["items"]
    assert hit["title"] == "new"
    for command in (
        "history ocelot",
        "conversations show 1",
        "messages list 1",
        "export 1 --markdown",
    ):
        assert daemon.cli(*command.split()).stdout.count("rewound") == 1
