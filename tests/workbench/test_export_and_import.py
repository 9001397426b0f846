import signal
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cairn_client.errors import Conflict, InvalidParams, NotFound
from cairnd.feature.models import timestamp


def text(longest):
    characters = st.characters(exclude_categories=["Cs"], exclude_characters="\0")
    return st.text(characters, min_size=1, max_size=longest)


times = st.datetimes(datetime(1971, 1, 1), datetime(2999, 1, 1), timezones=st.just(UTC)).map(
    timestamp
)
attachments = st.lists(
    st.fixed_dictionaries(
        {
            "file_name": text(10),
            "file_path": text(10),
            "size": st.none() | st.integers(0, 2**53),
            "mime_type": st.none() | text(10),
        }
    ),
    max_size=2,
)
messages = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant"]),
        "content": text(50),
        "provider": st.none() | text(5),
        "model_name": st.none() | text(10),
        "created_at": times | st.just("2025-01-01T00:00:00.000Z"),
        "attachments": attachments,
        "rewound": st.booleans(),
    }
)
documents = st.fixed_dictionaries(
    {
        "format": st.just("cairn-conversation"),
        "version": st.just(1),
        "conversation": st.fixed_dictionaries(
            {
                "title": text(500),
                "status": st.sampled_from(["active", "archived"]),
                "workspace_root": st.none() | text(10).map("/".__add__),
                "created_at": times,
                "updated_at": times,
            }
        ),
        "draft_attachments": attachments,
        "messages": st.lists(messages, max_size=6),
    }
)

HEAD = {"format": "cairn-conversation", "version": 1, "conversation": {"title": "Staged"}}


def numbered(count, word="message"):
    return [{"role": "user", "content": f"{word} {n}", "created_at": 1} for n in range(count)]


@given(document=documents)
def test_any_conversation_survives_export_and_import(shared_daemon, document):
    with shared_daemon.client() as cairn:
        first = cairn.conversations.import_(document=document)["id"]
        exported = cairn.conversations.export(id=first)
        in_order = sorted(document["messages"], key=lambda message: message["created_at"])
        assert exported == document | {"messages": in_order}
        second = cairn.conversations.import_(document=exported)["id"]
        assert second != first and cairn.conversations.export(id=second) == exported


def test_one_bad_message_is_named_and_leaves_nothing(cairn):
    before = cairn.conversations.list(), cairn.providers.list(), cairn.usage.list()
    good = [message | {"provider": "unheard-of"} for message in numbered(600, "okapi")]
    bad = {"id": 77, "role": "system", "content": "x", "created_at": 1}
    with pytest.raises(InvalidParams, match=r"messages\.600\.role.* message 601 \(id 77\)"):
        cairn.conversations.import_(document=HEAD | {"messages": [*good, bad]})
    staged = cairn.imports.begin()["id"]
    cairn.imports.append(id=staged, offset=0, messages=good)
    with pytest.raises(InvalidParams, match="message 601"):
        cairn.imports.append(id=staged, offset=600, messages=[bad])
    with pytest.raises(NotFound, match="not open"):
        cairn.imports.commit(id=staged, document=HEAD)
    assert (cairn.conversations.list(), cairn.providers.list(), cairn.usage.list()) == before
    assert cairn.history.search(query="okapi")["items"] == []


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "other"}, "document.format"),
        ({"conversation": {"title": ""}}, "conversation.title"),
        ({"messages": None}, "must be a list"),
        ({"messages": [{"role": "user", "content": "x", "created_at": 1e18}]}, "created_at"),
    ],
)
def test_a_faulty_document_is_refused_by_name(cairn, change, complaint):
    with pytest.raises(InvalidParams, match=complaint):
        cairn.conversations.import_(document=HEAD | {"messages": []} | change)


def test_nexoras_times_are_seconds_and_its_provider_ids_mean_nothing(cairn):
    provider = cairn.providers.create(name="local")["id"]
    message = {"id": 3, "conversation_id": 41, "role": "user", "content": "Why?"}
    imported = cairn.conversations.import_(
        document={
            "format": "nexora-conversation",
            "version": 1,
            "conversation": {
                "id": 41,
                "title": "T",
                "created_at": 1760000000,
                "updated_at": 1760000090,
            },
            "messages": [message | {"provider_id": provider, "created_at": 1760000010}],
        }
    )
    assert imported["updated_at"] == "2025-10-09T08:54:50.000Z"
    [stored] = cairn.messages.list(conversation_id=imported["id"])["items"]
    assert (stored["provider_id"], stored["created_at"]) == (None, "2025-10-09T08:53:30.000Z")


def test_a_staged_import_is_invisible_and_survives_a_crash(daemon, client):
    staged = client.imports.begin()["id"]
    chunk = numbered(10, "okapi")
    client.imports.append(id=staged, offset=0, messages=chunk[:4])
    daemon.restart(signal.SIGKILL)
    assert client.conversations.list()["items"] == []
    assert client.history.search(query="okapi Untitled")["items"] == []
    with pytest.raises(Conflict, match="has received 4"):
        client.imports.append(id=staged, offset=5, messages=chunk[5:])
    assert client.imports.append(id=staged, offset=0, messages=chunk)["received"] == 10
    talk = client.imports.commit(id=staged, document=HEAD)["id"]
    stored = client.messages.list(conversation_id=talk)["items"]
    assert [one["content"] for one in stored] == [one["content"] for one in chunk]


def test_aborting_an_addition_keeps_what_was_there(cairn):
    first, second = (one | {"source_id": one["content"]} for one in numbered(2, "dugong"))
    staged = cairn.imports.begin(source="tool", source_id="s")["id"]
    cairn.imports.append(id=staged, offset=0, messages=[first])
    talk = cairn.imports.commit(id=staged)["id"]
    staged = cairn.imports.begin(source="tool", source_id="s")["id"]
    cairn.imports.append(id=staged, offset=0, messages=[first, second])
    assert len(cairn.history.search(query="dugong", kind="message")["items"]) == 1
    cairn.messages.append(conversation_id=talk, role="user", content="meanwhile")
    cairn.imports.abort(id=staged)
    stored = cairn.messages.list(conversation_id=talk)["items"]
    assert [one["content"] for one in stored] == ["dugong 0", "meanwhile"]


def test_markdown_closes_a_code_block_that_was_cut_off(cairn):
    talk = cairn.conversations.create(title="A *bold* plan")["id"]
    for content in ("```py\ncut", "next"):
        cairn.messages.append(conversation_id=talk, role="user", content=content)
    markdown = cairn.conversations.export_markdown(id=talk)["markdown"]
    assert markdown.startswith("# A \\*bold\\* plan\n")
    assert "```py\ncut\n```\n\n## User" in markdown
