import signal
import sqlite3
from contextlib import closing

import pytest

from cairn_client.errors import Conflict, InvalidParams, NotFound, Refused
from support.waiting import wait_until


@pytest.fixture
def talk(cairn):
    return cairn.conversations.create(title="Talk")["id"]


def say(cairn, talk, content="hello", **more):
    return cairn.messages.append(conversation_id=talk, role="user", content=content, **more)


def test_a_conversation_belongs_to_its_project_from_any_worktree(cairn, project, tmp_path):
    project.commit()
    project.git("worktree", "add", tmp_path / "branch")
    first = cairn.conversations.create(title="a", workspace_root=str(tmp_path / "branch"))
    second = cairn.conversations.create(title="b", root=str(project.write("src/x.py", "")))
    assert first["workspace_root"] == second["workspace_root"] == project.root
    cairn.conversations.update(id=first["id"], status="archived")
    listed = cairn.conversations.list(root=project.root, status="active")["items"]
    assert [one["id"] for one in listed] == [second["id"]]
    assert cairn.conversations.update(id=first["id"], workspace_root=None)["workspace_root"] is None


def test_lengths_count_characters_and_errors_name_the_field(cairn, talk):
    assert cairn.conversations.create(title="😀" * 500)["title"] == "😀" * 500
    for field, attempt in {
        "title": lambda: cairn.conversations.create(title="😀" * 501),
        "content": lambda: say(cairn, talk, ""),
        "role": lambda: cairn.messages.append(conversation_id=talk, role="system", content="x"),
        "model_name": lambda: say(cairn, talk, model_name="m" * 201),
        "cursor": lambda: cairn.messages.list(conversation_id=talk, cursor="nonsense"),
    }.items():
        with pytest.raises(InvalidParams, match=f"^{field}: "):
            attempt()
    with pytest.raises(InvalidParams, match="title cannot be null"):
        cairn.conversations.update(id=talk, title=None)
    with pytest.raises(NotFound, match="no conversation 999999"):
        say(cairn, 999999)


@pytest.mark.parametrize("newest_first", [False, True])
def test_pages_hold_every_message_once_and_in_order(cairn, talk, newest_first):
    ids = [say(cairn, talk, str(number))["id"] for number in range(12)]
    query = {"conversation_id": talk, "limit": 5, "newest_first": newest_first}
    pages = [cairn.messages.list(**query)]
    while pages[-1]["next_cursor"]:
        pages.append(cairn.messages.list(**query, cursor=pages[-1]["next_cursor"]))
    assert [one["id"] for page in pages for one in page["items"]] == sorted(
        ids, reverse=newest_first
    )
    assert cairn.messages.list(**query, from_id=ids[6])["items"][0]["id"] == ids[6]


def test_attachments_are_linked_with_their_message_or_not_at_all(cairn, talk):
    other = cairn.conversations.create(title="Other")["id"]
    own, foreign, spare = (
        cairn.attachments.create(conversation_id=owner, file_path="/tmp/plan.md")["id"]
        for owner in (talk, other, talk)
    )
    with pytest.raises(Conflict, match=f"belongs to conversation {other}"):
        say(cairn, talk, attachment_ids=[own, foreign])
    assert cairn.messages.list(conversation_id=talk)["items"] == []
    assert cairn.attachments.update(id=own, size=5)["message_id"] is None

    message = say(cairn, talk, attachment_ids=[own])
    assert [(one["file_name"], one["size"]) for one in message["attachments"]] == [("plan.md", 5)]
    for is_draft, listed in ((True, [spare]), (False, [own]), (None, [own, spare])):
        items = cairn.attachments.list(conversation_id=talk, draft=is_draft)["items"]
        assert [one["id"] for one in items] == listed
    for change in (cairn.attachments.delete, cairn.attachments.update):
        with pytest.raises(Conflict, match="no draft"):
            change(id=own)
    cairn.attachments.delete(id=spare)
    cairn.messages.delete(id=message["id"])
    assert cairn.attachments.list(conversation_id=talk)["items"] == []


def test_removing_a_provider_keeps_its_messages(cairn, talk):
    provider = cairn.providers.create(name="acme")["id"]
    with pytest.raises(Conflict, match="already named"):
        cairn.providers.create(name="acme")
    message = say(cairn, talk, provider_id=provider)["id"]
    cairn.providers.delete(id=provider)
    assert cairn.messages.get(id=message)["provider_id"] is None


def test_history_is_masked_and_what_is_reused_is_refused(cairn, talk, token):
    message = say(cairn, talk, f"use {token} for the api_key")
    assert message["redactions"] == 1
    assert token not in message["content"] and message["content"].endswith(" for the api_key")
    prompt = cairn.prompts.create(title="Deploy", content="Ask for the api_key")["id"]
    for attempt in (
        lambda: cairn.prompts.create(title="Deploy", content=token),
        lambda: cairn.prompts.update(id=prompt, content=token),
        lambda: cairn.providers.create(name="hub", display_name=token),
    ):
        with pytest.raises(Refused, match="credential"):
            attempt()


def test_a_retried_append_stores_one_message(cairn, talk):
    first, second = (say(cairn, talk, idempotency_key="once") for _ in range(2))
    assert first == second
    assert len(cairn.messages.list(conversation_id=talk)["items"]) == 1


def test_a_subscriber_hears_only_its_conversation(cairn, shared_daemon, talk):
    listener = shared_daemon.client()
    listener.call("subscribe", {"topics": [f"messages:{talk}"]})
    say(cairn, cairn.conversations.create(title="Other")["id"])
    message = say(cairn, talk)["id"]
    assert listener.next_event(30)["data"] == {
        "change": "created",
        "id": message,
        "conversation_id": talk,
    }


def test_a_delete_cut_short_by_a_crash_is_finished_at_the_next_start(daemon, client):
    messages = [{"role": "user", "content": "walrus", "created_at": 1}] * 1200
    head = {"format": "cairn-conversation", "version": 1, "conversation": {"title": "Long"}}
    whole, torn = (
        client.conversations.import_(document=head | {"messages": messages})["id"] for _ in range(2)
    )
    client.conversations.delete(id=whole)
    daemon.stop(signal.SIGKILL)
    with closing(sqlite3.connect(daemon.places.database, isolation_level=None)) as sql:
        assert sql.execute("SELECT count(*) FROM messages").fetchall() == [(1200,)]
        sql.execute("INSERT INTO pending_deletions VALUES ('conversation', ?)", (torn,))
        daemon.start()
        assert client.conversations.list()["items"] == []
        assert client.history.search(query="walrus")["items"] == []
        wait_until(lambda: not sql.execute("SELECT 1 FROM conversations").fetchall())
        assert sql.execute("SELECT count(*) FROM messages").fetchall() == [(0,)]
