import pytest
from hypothesis import given
from hypothesis import strategies as st

from cairnd.workbench.search.ranking import RANKED_PER_WORD
from support.database import query as run_sql
from support.waiting import wait_until

TEXTS = [
    "The pool lives in src/db/pool.py and nowhere else.",
    "A db for the src of the pool, in py.",
    "See ADR-0042 for the decision.",
    "It doesn't start on Mondays.",
    "Never run rm -rf there.",
    "DO NOT TOUCH the lock file.",
    "Call load_user_prefs first.",
    "The bug is in parseHttpHeader.",
    "We wrote the engine in C++ long ago.",
    "The editor is in C# now.",
    "Meet at the café.",
    "We had chosen it, and a time-out made the colour wrong.",
    "Işık an der Großen Straße",
    "هناك مُشْكِلَة",
    "שָׁלוֹם לכם",
    "One retry is enough.",
    "我们使用SQLite数据库保存记录",
    "接続がタイムアウトしました",
    "cache is one thing, and after many other unrelated words we come to eviction",
    "after many other unrelated words we come to one thing, and it is cache eviction",
]


def stored(cairn, texts, title="Notes", time=1_700_000_000, **conversation):
    document = {
        "format": "cairn-conversation",
        "version": 1,
        "conversation": {"title": title, **conversation},
        "messages": [{"role": "user", "content": text, "created_at": time} for text in texts],
    }
    return cairn.conversations.import_(document=document)["id"]


@pytest.fixture(scope="module")
def excerpts(shared_daemon):
    cairn = shared_daemon.client()
    talk = stored(cairn, TEXTS[::-1])
    return lambda query: [
        hit["excerpt"] for hit in cairn.history.search(query=query, conversation_id=talk)["items"]
    ]


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("src/db/pool.py", "[src/db/pool.py]"),
        ("ADR-0042", "[ADR-0042]"),
        ("doesn't", "[doesn't]"),
        ("rm -rf", "[rm] -[rf]"),
        ("DO NOT TOUCH", "[DO] [NOT] [TOUCH]"),
        ("load_user_prefs", "[load_user_prefs]"),
        ("loadUserPrefs", "[load_user_prefs]"),
        ("header", "[parseHttpHeader]"),
        ("parsehttpheader", "[parseHttpHeader]"),
        ("C++", "[C++]"),
        ("c#", "[C#]"),
        ("cafe", "[café]"),
        ("choose", "[chosen]"),
        ("color", "[colour]"),
        ("timeout", "[time-out]"),
        ("ışık", "[Işık]"),
        ("strasse", "[Straße]"),
        ('"grossen strasse"', "[Großen] [Straße]"),
        ("مشكلة", "[مُشْكِلَة]"),
        ("هُنَاك", "[هناك]"),
        ("שלום", "[שָׁלוֹם]"),
        ("retries", "[retry]"),
        ("数据", "[数据]"),
        ("录", "[录]"),
        ("sqlite", "[SQLite]"),
        ("数据库在哪里", "[数据库]"),
        ('"タイムアウト"', "[タイムアウト]"),
        ("why does it fail to start on a Monday?", "[start] on [Mondays]"),
        ("cache eviction", "[cache] [eviction]"),
    ],
)
def test_the_best_hit_is_what_a_programmer_means(excerpts, query, shown):
    assert shown in excerpts(query)[0]


def test_a_phrase_is_required_and_keeps_its_order(excerpts):
    assert len(excerpts('"cache eviction" Mondays')) == 1
    assert excerpts('"eviction cache"') == excerpts('"choose timeout"') == []


@given(
    st.lists(
        st.sampled_from(
            [*'"()*^:-+{}, ', "AND", "NEAR(", "NOT", "content:", "pool", "数", "é", "s"]
        )
        | st.characters(exclude_categories=["Cs"], exclude_characters="\0")
    ).map("".join)
)
def test_any_text_is_a_query(excerpts, query):
    assert any("[retry]" in one for one in excerpts(f"retry {query.replace(chr(34), ' ')}"))
    assert isinstance(excerpts(query), list)


def test_a_phrase_may_open_with_a_long_rule(excerpts):
    assert "[retry]" in excerpts(f'"{"-" * 2000} one retry"')[0]


def test_search_follows_every_change(cairn):
    def kinds(word):
        return sorted(hit["kind"] for hit in cairn.history.search(query=word)["items"])

    talk = cairn.conversations.create(title="quokkaPlan")["id"]
    cairn.messages.append(conversation_id=talk, role="user", content="a quokka")
    prompt = cairn.prompts.create(title="Zoo", content="feedQuokka")["id"]
    assert kinds("quokka") == ["conversation", "message", "prompt"]
    cairn.conversations.update(id=talk, title="wombatPlan")
    cairn.prompts.update(id=prompt, content="feedWombat")
    assert (kinds("quokka"), kinds("wombat")) == (["message"], ["conversation", "prompt"])
    cairn.conversations.delete(id=talk)
    cairn.prompts.delete(id=prompt)
    assert kinds("quokka wombat") == []


def test_filters_narrow_by_project_status_and_date(cairn, project):
    old = stored(cairn, ["axolotl"], time="2024-03-01T10:00:00Z", workspace_root=project.root)
    new = stored(cairn, ["axolotl"], time="2025-03-01T10:00:00Z", status="archived")

    def found(**filters):
        hits = cairn.history.search(query="axolotl", **filters)["items"]
        return [hit["conversation_id"] for hit in hits]

    assert found() == [new, old]
    assert found(root=project.root) == found(status="active") == found(until="2025-01-01") == [old]
    assert found(status="archived") == found(since="2025-03-01T11:00:00+01:00") == [new]
    assert found(role="assistant") == found(kind="prompt") == []


def test_pages_do_not_shift_when_messages_arrive(cairn):
    talk = stored(cairn, [f"gecko {number}" for number in range(5)])
    first = cairn.history.search(query="gecko", limit=3)
    cairn.messages.append(conversation_id=talk, role="user", content="gecko")
    second = cairn.history.search(query="gecko", limit=3, cursor=first["next_cursor"])
    assert len({hit["id"] for hit in first["items"] + second["items"]}) == 5
    assert second["next_cursor"] is None


def test_a_long_message_shows_the_stretch_with_most_words(cairn):
    stored(cairn, ["lemur " + "filler " * 500 + "lemur meets tapir " + "filler " * 500])
    answer = cairn.history.search(query="lemur tapir unicorn")
    [excerpt] = [hit["excerpt"] for hit in answer["items"]]
    assert "[lemur] meets [tapir]" in excerpt and len(excerpt) < 220
    assert excerpt.startswith("…filler") and excerpt.endswith("filler…")
    assert answer["omissions"] == ["No hit holds: unicorn."]


def test_a_huge_message_shows_its_match(cairn):
    stored(cairn, ["filler " * 50_000 + "the okapi was chosen " + "filler " * 50_000])
    hit = cairn.history.search(query="okapi choose")["items"][0]
    assert "[okapi] was [chosen]" in hit["excerpt"]


def test_a_huge_message_is_masked_and_indexed_in_little_memory(daemon):
    before = daemon.peak_megabytes()
    stored(client := daemon.client(), ["ab cd " * 1_000_000 + "parseOkapi 😀"])
    assert daemon.peak_megabytes() - before < 65
    assert client.history.search(query="okapi")["items"]


def test_old_terms_are_renewed_from_where_the_last_daemon_stopped(daemon):
    stored(daemon.client(), ["the colour"] * 600)
    daemon.stop()
    database = daemon.places.database
    run_sql(database, "UPDATE messages SET word_parts = ''")
    run_sql(database, "UPDATE term_renewals SET last_id_left = 500 WHERE name = 'messages'")

    def count(word):
        return len(daemon.client().history.search(query=word, limit=1000)["items"])

    daemon.start()
    assert count("colour") == 600
    wait_until(lambda: count("color") == 500)
    daemon.stop()
    run_sql(database, "UPDATE term_renewals SET version = 'older'")
    daemon.start()
    wait_until(lambda: count("color") == 600)


def test_common_words_do_not_bury_an_old_answer(cairn, project):
    old = stored(cairn, ["ibis heron", "ibis pelican"], workspace_root=project.root)
    stored(cairn, ["ibis", "heron"] * (RANKED_PER_WORD + 1))
    for query, excerpt in [("ibis heron", "[ibis] [heron]"), ("pelican ibis", "[ibis] [pelican]")]:
        answer = cairn.history.search(query=query)
        assert answer["items"][0]["excerpt"] == excerpt
        assert "very common words" in answer["omissions"][0]
    narrowed = cairn.history.search(query="ibis", root=project.root)
    assert [hit["conversation_id"] for hit in narrowed["items"]] == [old, old]
    assert narrowed["omissions"] == []
