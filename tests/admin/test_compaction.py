from contextlib import closing

import pytest

from cairnd import limits
from cairnd.admin.database import compact_file
from cairnd.storage import search_indexes
from cairnd.storage.connection import open_reader, open_writer


def test_compacting_leaves_no_byte_of_deleted_text(probed, home):
    client, word = probed.client(), "quixotrymba"

    def write(*statements):
        client.call("probe.write", {"statements": list(statements)})

    def holders():
        return [f.name for f in home.glob("cairn.db*") if word[2:].encode() in f.read_bytes()]

    write("PRAGMA secure_delete = OFF", "CREATE VIRTUAL TABLE memory_words_1 USING fts5 (text)")
    kept, doomed = (client.conversations.create(title=title)["id"] for title in ("Kept", word))
    for conversation, text in [(kept, "ordinary words"), (doomed, f"{word} " * 20_000)]:
        client.messages.append(conversation_id=conversation, role="user", content=text)
        write(f"INSERT INTO memory_words_1 VALUES ('{text}')")
    client.conversations.delete(id=doomed)
    write("DELETE FROM memory_words_1 WHERE rowid = 2")
    assert holders()
    sizes = client.db.compact()
    assert holders() == []
    assert sizes["bytes_after"] < sizes["bytes_before"]
    assert client.messages.list(conversation_id=kept)["items"][0]["content"] == "ordinary words"


def test_any_number_of_compactions_leaves_the_search_indexes_sound(tmp_path):
    """SQLite 3.40 adds a level with each merge into one segment, and takes 2,000 for damage."""
    with closing(open_writer(tmp_path / "db")) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (text, content = '')")
        db.execute("INSERT INTO words VALUES (?)", [" ".join(map(str, range(2000)))])
        for _ in range(2050):
            db.execute("INSERT INTO words VALUES ('hay')")
            compact_file(db, give_up=bool)
        db.execute("INSERT INTO words VALUES ('hay')")
        search_indexes.command(db, "words", "integrity-check")
    with closing(open_reader(tmp_path / "db")) as db:
        assert db.value("SELECT count(*) FROM words('hay OR 1999')") == 2052
        assert search_indexes.problems_in(db) == []


@pytest.mark.parametrize("options", ["", ", content = ''"])
def test_an_index_that_is_filled_anew_holds_the_same_words(tmp_path, monkeypatch, options):
    monkeypatch.setattr(limits, "FTS_STRUCTURE_BYTES", 0)
    rows = [(3, "Zebra c++ apple", "naïve 山 b a b"), (5, "", None), (9, None, "x" * 40_000)]
    with closing(open_writer(tmp_path / "db")) as db:
        db.execute(
            "CREATE VIRTUAL TABLE words"
            f" USING fts5 (title, body, tokenize = \"ascii tokenchars '+#'\"{options})"
        )
        db.execute("CREATE VIRTUAL TABLE temp.held USING fts5vocab(main, words, instance)")
        db.executemany("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)", rows)
        views = ["SELECT * FROM held", "SELECT rowid FROM words", "SELECT rank FROM words('b')"]
        before = [db.all(view) for view in views]
        compact_file(db, give_up=bool)
        assert [db.all(view) for view in views] == before
        search_indexes.command(db, "words", "integrity-check")


def test_the_real_indexes_answer_alike_once_filled_anew(stopped_daemon, project):
    stopped_daemon.start_probed({"FTS_STRUCTURE_BYTES": 0})
    client = stopped_daemon.client()
    project.record("deploys.md", "# Deploys\n\nReleases agreed on retryDelay in C++ ship 山.\n")
    talk = client.conversations.create(title="Kept")["id"]
    client.messages.append(conversation_id=talk, role="user", content="releases agreed")

    def words():
        return client.call("probe.read", {"statements": ["SELECT * FROM memory_words"]})

    client.memory.sync(root=project.root)
    vocabulary = "CREATE VIRTUAL TABLE memory_words USING fts5vocab(memory_terms_1, instance)"
    client.call("probe.write", {"statements": [vocabulary]})
    before = words()
    client.db.compact()
    assert before and words() == before
    assert len(client.call("history.search", {"query": "agreed"})["items"]) == 1
    project.record("deploys.md", "# Deploys\n\nThey ship on Mondays.\n")
    assert "Mondays" in str(client.memory.search(root=project.root, query="mondays"))
    assert client.db.check()["ok"]
