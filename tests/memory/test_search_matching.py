"""A query finds what a programmer means by it."""

import json
import re
from base64 import b64encode, encodebytes
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cairn_client.errors import InvalidParams
from support.project import Project
from support.records import FULL

NOTES = {
    "pool": "The pool lives in src/db/pool.py and holds four connections.",
    "scattered": "Our src folder has a db script, a py file and a swimming pool.",
    "adr42": "ADR-0042 chose gRPC.",
    "adr43": "ADR-0043 chose REST, and ADR after ADR followed.",
    "negation": "The cache doesn’t expire.",
    "removal": "Never run rm -rf in the workspace.",
    "shout": "DO NOT TOUCH the generated file.",
    "touch": "You can touch anything here; touch is fine, and so it is not hard to do.",
    "snake": "Call load_user_prefs once.",
    "camel": "See parseHttpHeader and XMLHttpRequest.",
    "cpp": "The engine is written in C++.",
    "csharp": "The editor is written in C#.",
    "accent": "We met at the café in Łódź.",
    "plural": "After three failures there is no further retry.",
    "chinese": "我们决定使用数据库连接池来提高性能。",
    "japanese": "東京でキャッシュの設定を変更しました。",
    "korean": "데이터베이스에서 연결을 닫았다.",
    "hindi": "यह डेटाबेस धीमा है",
    "arabic": "هناك مُشْكِلَة",
    "british": "We initialise the colour table.",
    "irregular": "Postgres was chosen for its indices.",
    "hyphen": "A time-out ends the handshake.",
    "config": "The configuration is read at start.",
    "near": "Then the ledger rounding happens. Much else is said here besides that one thing.",
    "far": "Then the ledger is said here besides much else. That one thing happens, rounding.",
    "digest": "They go by sha256.",
    "hamlet": "To be or not to be.",
}


@pytest.fixture(scope="module")
def search(shared_daemon, tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("notes") / "project")
    for number, (name, text) in enumerate(NOTES.items()):
        project.record(f"{number}.md", f"---\nid: _{name}_{number}\n---\n{text}\n")
    project.record("full.md", FULL.replace("café ", ""))
    client = shared_daemon.client()
    return lambda query, **more: client.memory.search(root=project.root, query=query, **more)


def names(packet):
    return [name.split("_")[1] if "_" in name else name for name in packet["record_ids"]]


@pytest.mark.parametrize(
    ("query", "first", "excerpt"),
    [
        ("src/db/pool.py", "pool", "[src/db/pool.py]"),
        ("ADR-0042", "adr42", "[ADR-0042]"),
        ("doesn't", "negation", "[doesn’t]"),
        ("rm -rf", "removal", "[rm] -[rf]"),
        ("DO NOT TOUCH", "shout", "[DO] [NOT] [TOUCH]"),
        ("load_user_prefs", "snake", "[load_user_prefs]"),
        ("loadUserPrefs", "snake", "[load_user_prefs]"),
        ("header", "camel", "[parseHttpHeader]"),
        ("parse_http_header", "camel", "[parseHttpHeader]"),
        ("xml request", "camel", "[XMLHttpRequest]"),
        ("C++", "cpp", "[C++]"),
        ("written in c#", "csharp", "[C#]"),
        ("cafe", "accent", "[café]"),
        ("cafe\u0301 lodz", "accent", "[café] in [Łódź]"),
        ("further retries", "plural", "[retry]"),
        ("连接", "chinese", "数据库[连接]池"),
        ("池", "chinese", "[池]"),
        ("如何使用数据库", "chinese", "[使用数据库]"),
        ("設定", "japanese", "[設定]"),
        ("ｷｬｯｼｭ", "japanese", "[キャッシュ]"),
        ("연결", "korean", "[연결]을"),
        ("डेटाबेस", "hindi", "[डेटाबेस]"),
        ("مشكلة", "arabic", "[مُشْكِلَة]"),
        ("initialize color", "british", "[initialise] the [colour]"),
        ("why did we choose that index?", "irregular", "[chosen]"),
        ("timeout", "hyphen", "[time-out]"),
        ("ledger rounding", "near", "[ledger] [rounding]"),
        ("to be or not to be", "hamlet", "[not]"),
        ("how long is the delay when the zeppelin fails?", "decision-retry", "[delay]"),
        ("decision-retry", "decision-retry", ""),
    ],
)
def test_the_first_result(search, query, first, excerpt):
    packet = search(query)
    assert names(packet)[0] == first
    assert excerpt in packet["candidate_records"][0]["excerpt"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ADR-0042", ["adr42"]),
        ("ADR-0044", []),
        ("load_admin_prefs", []),
        ("parseHttpBody", []),
        ("sha1", []),
        ("sha-256", ["digest"]),
        ("lib/pool.py:12", ["pool"]),
        ("ledger_rounding", ["near", "far"]),
    ],
)
def test_one_piece_of_a_name_is_not_a_match(search, query, expected):
    assert names(search(query)) == expected


def test_a_phrase_needs_its_words_in_order(search):
    assert names(search('"ledger rounding"')) == ["near"]
    assert names(search("“ledger rounding” happens")) == ["near"]
    packet = search('"rounding ledger"')
    assert packet["record_ids"] == []
    assert '"rounding ledger"' in packet["omissions"][0]


@pytest.mark.parametrize(
    "query", ["primary source", "confidence", "retrieval", "Claims", "Inference", "Scope gaps"]
)
def test_the_templates_own_words_match_nothing(search, query):
    assert search(query)["record_ids"] == []


@pytest.mark.parametrize("query", ["outbound", "grpc", "src/net/retry.py", "read the function"])
def test_every_part_of_a_record_is_searched(search, query):
    assert "decision-retry" in search(query)["record_ids"]


def test_every_keystroke_finds_the_word_being_typed(search):
    for length in range(4, len("configuration") + 1):
        assert names(search("configuration"[:length], prefix=True)) == ["config"]
    assert search("conf")["record_ids"] == search("conf ", prefix=True)["record_ids"] == []
    assert names(search("src/db/po", prefix=True))[0] == "pool"
    assert names(search("parse_http_hea", prefix=True)) == ["camel"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("written AND engine", {"cpp"}),
        ("written NOT engine", {"csharp"}),
        ("(engine OR editor) AND written", {"cpp", "csharp"}),
        ('"ledger rounding"', {"near"}),
        ("NEAR(ledger rounding, 2)", {"near"}),
        ("configurat*", {"config"}),
        ("title: exponentially", {"decision-retry"}),
        ("title: doubles", set()),
        ("tags:http", {"decision-retry"}),
        ("tags:doubles", set()),
        ("load_user_prefs", {"snake"}),
        ("retries AND café", set()),
    ],
)
def test_fts5_syntax(search, query, expected):
    assert set(names(search(query, syntax="fts5"))) == expected


def test_an_fts5_term_without_a_word_is_named(search):
    packet = search('written AND "->" AND "?!"', syntax="fts5")
    assert packet["record_ids"] == []
    assert packet["omissions"] == ['These terms have no word to search for: "->", "?!".']


@pytest.mark.parametrize("query", ['"open', "a AND", "pool.py", "nocolumn: x", "(("])
def test_bad_fts5_syntax_is_named(search, query):
    with pytest.raises(InvalidParams, match="query: not valid FTS5"):
        search(query, syntax="fts5")


FRAGMENTS = st.sampled_from([*"\"'*^:(){}-+,. \n\0\ud800\u0301_#", "AND", "NEAR(", "pool", "池"])


@settings(max_examples=150)
@given(st.lists(FRAGMENTS | st.text(max_size=4)).map("".join), st.booleans())
def test_any_text_is_a_valid_plain_query(search, query, prefix):
    assert search(query, prefix=prefix)["mode"] == "full-text"
    with suppress(InvalidParams):
        assert search(query, syntax="fts5")["mode"] == "full-text"


@pytest.mark.parametrize("word", ["w{} ", "池{}", "a{}/", '"q{} r" '])
def test_a_huge_query_is_cut_and_says_so(search, word):
    packet = search("gRPC " + "".join(map(word.format, range(50_000))))
    assert "adr42" in names(packet)
    assert any("very long" in sentence for sentence in packet["omissions"])


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_pasted_image_is_not_indexed_and_lines_keep_their_numbers(memory, project, wrapped):
    data = (encodebytes if wrapped else b64encode)(Random(0).randbytes(57 * 5000)).decode()
    project.record("a.md", f"See ![it](data:image/png;base64,\n{data}) for the zeppelin.")
    [hit] = memory.search(query="zeppelin")["candidate_records"]
    assert hit["line"] == 2 + data.count("\n") and "[zeppelin]" in hit["excerpt"]
    scrap = max(re.findall("[A-Za-z0-9]+", data[:5000]), key=len)
    assert memory.search(query=f'"{scrap}"')["record_ids"] == []


def test_the_end_of_3_mb_of_unspaced_text_is_found_in_little_memory(daemon, memory, project):
    project.record("a.md", "我们决定" * 250_000 + "连接池")
    memory.sync()
    assert "[连接池]" in memory.search(query="连接池")["candidate_records"][0]["excerpt"]
    assert daemon.peak_megabytes() < 160


def test_query_prints_the_packet_and_falls_back_to_plain(project, run):
    project.record("a.md", "See pool.py for it.")
    folder = project.records.parent
    assert json.loads(run("query", "see NOT pool", "--memory-root", folder).stdout)["claims"] == []
    done = run("query", "pool.py", "--limit", "1")
    assert json.loads(done.stdout)["record_ids"] == ["a"]
    assert "plain text" in done.stderr
    assert "--database is ignored" in run("query", "pool", "--database", "memory.db").stderr
