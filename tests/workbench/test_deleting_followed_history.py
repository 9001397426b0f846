"""What the user deleted stays deleted, though another transcript repeats it."""

import pytest

from support.transcripts import claude_line, json_lines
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
