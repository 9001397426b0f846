"""A word that matches nothing is looked up among the checkout's own words."""

import pytest

NOTES = {
    "cluster": "We deploy on Kubernetes.",
    "russian": "Сервер вернул ошибку.",
    "german": "Die Datenbankmigration läuft nachts.",
    "settings": "The configuration is read at start.",
    "digest": "Files go by sha256sum, and load_users reads them.",
    "queue": "The broker holds jobs for verification.",
}


@pytest.fixture
def notes(project):
    for name, text in NOTES.items():
        project.record(f"{name}.md", text)


@pytest.mark.parametrize(
    ("typed", "record", "written"),
    [
        ("kuberentes", "cluster", "Kubernetes"),
        ("kubrnetes", "cluster", "Kubernetes"),
        ("configuratoin", "settings", "configuration"),
        ("verifcation", "queue", "verification"),
        ("ошибка", "russian", "ошибку"),
        ("ошибками", "russian", "ошибку"),
        ("Datenbank", "german", "Datenbankmigration"),
        ("migration", "german", "Datenbankmigration"),
    ],
)
def test_the_packet_says_what_was_searched_instead(memory, notes, typed, record, written):
    packet = memory.search(query=f"{typed}?")
    assert packet["record_ids"] == [record]
    assert packet["respellings"] == [{"typed": typed, "searched": [written]}]
    assert packet["omissions"] == [f'No record has "{typed}"; searched for "{written}".']
    assert f"[{written}]" in packet["candidate_records"][0]["excerpt"]


@pytest.mark.parametrize("query", ["sha257sum", "lood_users", '"kuberentes"', "state", "jibs"])
def test_names_phrases_and_short_words_stay_exact(memory, notes, query):
    assert memory.search(query=query)["record_ids"] == []


def test_an_exact_word_ranks_above_a_respelled_one(memory, notes):
    assert memory.search(query="kuberentes broker")["record_ids"] == ["queue", "cluster"]


def test_even_a_common_exact_word_ranks_above_a_respelled_one(memory, project, notes):
    for number in range(25):
        project.record(f"k{number}.md", f"# Kubernetes\n\nKubernetes pod {number}.")
    for number in range(40):
        project.record(f"b{number}.md", f"Ticket {number} is long, and at last names the broker.")
    found = memory.search(query="kuberentes broker", limit=3)["record_ids"]
    assert len(found) == 3 and all(one == "queue" or one[0] == "b" for one in found)
    assert "respelled" in memory.explain(query="kuberentes broker", id="k1")["reason"]


def test_an_everyday_word_does_not_outrank_a_respelled_one(memory, project, notes):
    project.record("tabs.md", "We use tabs.")
    project.record("utc.md", "We use UTC.")
    project.record("make.md", "We use make.")
    project.record("cluster.md", "# Kubernetes\n\nWe deploy on Kubernetes.")
    assert memory.search(query="do we use kuberentes?")["record_ids"][0] == "cluster"


def test_respelling_follows_the_last_save(memory, project, notes):
    assert memory.search(query="terrafrom kuberentes")["record_ids"] == ["cluster"]
    project.record("cluster.md", "We deploy with Terraform.")
    packet = memory.search(query="terrafrom kuberentes")
    assert packet["respellings"] == [{"typed": "terrafrom", "searched": ["Terraform"]}]
