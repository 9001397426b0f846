"""Search by meaning, with the real model."""

import os
import shutil
import signal
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from cairn_common.model import FILES, NAME, REVISION, TOKENIZER
from cairnd.storage.connection import open_reader
from support import model
from support.project import Project
from support.records import SHOP_NOTES, record
from support.waiting import wait_until

pytestmark = pytest.mark.skipif(not model.FOLDER.is_dir(), reason=model.ABSENT)

QUESTION = "What about code formatting conventions?"


@pytest.fixture(scope="module")
def shared_daemon(shared_daemon):
    model.turn_on(shared_daemon)
    return shared_daemon


@pytest.fixture(autouse=True)
def notes(project):
    for name, text in SHOP_NOTES.items():
        project.record(f"{name}.md", text)


@pytest.fixture
def search(memory):
    memory.sync(vectors=True)
    return lambda query, **more: memory.search(query=query, wait_ms=60_000, **more)


def workers(daemon):
    return psutil.Process(daemon.process.pid).children()


def count_vectors(daemon):
    with closing(open_reader(daemon.places.database)) as db:
        return db.value("SELECT count(*) FROM memory_vectors")


def test_a_record_that_shares_no_word_is_found(search, memory):
    packet = search(QUESTION)
    first = packet["candidate_records"][0]
    assert (first["id"], first["found_by"], packet["meaning"]) == ("style", ["meaning"], "used")
    assert search("black formatting")["candidate_records"][0]["found_by"] == ["words", "meaning"]
    assert search(QUESTION, semantic=False)["record_ids"] == []
    explained = memory.explain(query=QUESTION, id="style")
    assert explained["rank"] == 1 and explained["score_parts"]["meaning"] == explained["score"]
    assert f"{explained['cosine']:.2f}" in explained["reason"]


def test_a_distant_paraphrase_is_found_and_marked_weak(search):
    hits = search("Which formatter and linter do we use?", limit=3)["candidate_records"]
    assert {hit["id"]: hit["weak"] for hit in hits}["style"]


def test_filters_phrases_names_ids_and_supersession_keep_their_effect(search, memory, project):
    assert search(QUESTION, kind="decision")["record_ids"] == []
    assert search(f'{QUESTION} "fixed delay"')["record_ids"] == ["retries"]
    assert search("load_admin_prefs")["record_ids"] == search("flake9")["record_ids"] == []
    assert search("money")["record_ids"][0] == "money"
    project.record("new.md", record("new", title="Zebra", relations=["supersedes style"]))
    memory.sync(vectors=True)
    assert search(QUESTION)["record_ids"][:2] == ["new", "style"]


def test_confident_uses_meaning(search):
    found = partial(search, confident=True)
    assert found("how long does a login session last?")["record_ids"] == ["sessions"]
    assert found("what timezone are timestamps saved in?")["record_ids"] == ["zones"]
    assert found("add a second axis to the histogram")["record_ids"] == []
    assert found("yes, go ahead")["record_ids"] == []


def test_a_language_that_the_model_cannot_read_is_searched_by_words(search, memory, project):
    project.record("ru.md", "Сервер вернул ошибку при запуске.")
    memory.sync(vectors=True)
    packet = search("Какая сегодня погода?")
    assert (packet["record_ids"], packet["meaning"]) == ([], "off")


def test_remember_names_a_duplicate_in_other_words(search, memory):
    search(QUESTION)
    written = memory.create(
        title="A login session times out in 2 hours; its cookie has a signature"
    )
    assert [other["id"] for other in written["similar"]] == ["sessions"]


def test_no_text_is_embedded_twice(search, memory, cairn, project, tmp_path):
    project.commit()
    project.git("switch", "-c", "other")
    project.record("style.md", "# We use ruff")
    project.commit()
    memory.sync(vectors=True)
    before = cairn.daemon.status()["meaning"]["embedded"]
    project.git("switch", "main")
    project.git("worktree", "add", tmp_path / "second", "other")
    memory.sync(vectors=True)
    memory.sync(root=Project(tmp_path / "second").root, vectors=True)
    assert cairn.daemon.status()["meaning"] == {"embedded": before, "waiting": 0, "problem": None}
    assert search(QUESTION)["record_ids"][0] == "style"
    memory.unwatch(root=Project(tmp_path / "second").root)


def test_forgotten_text_takes_its_vectors_along(search, memory, cairn, project, shared_daemon):
    memory.delete(id="style")
    assert count_vectors(shared_daemon) == len(SHOP_NOTES) - 1
    assert "style" not in search(QUESTION)["record_ids"]
    (project.records / "mail.md").unlink()
    memory.sync()
    cairn.db.compact()
    assert count_vectors(shared_daemon) == len(SHOP_NOTES) - 2
    memory.unwatch()
    assert count_vectors(shared_daemon) == 0


def test_words_answer_while_the_worker_is_stuck_and_it_is_replaced(
    search, memory, project, shared_daemon
):
    search(QUESTION)
    [worker] = workers(shared_daemon)
    os.kill(worker.pid, signal.SIGSTOP)
    project.record("new.md", "A zeppelin.")
    memory.sync()
    packet = memory.search(query="zeppelin", wait_ms=50)
    assert (packet["record_ids"], packet["meaning"]) == (["new"], "unavailable")
    worker.kill()
    wait_until(lambda: search("airship")["record_ids"][:1] == ["new"])


def test_a_search_sees_the_last_save_before_its_vector_is_made(search, project):
    for number in range(150):
        project.record(f"n{number}.md", f"Ticket {number} is about the printer. " * 15)
    project.record("a.md", "The zeppelin is moored.")
    packet = search("where is the zeppelin?")
    assert (packet["record_ids"][0], packet["meaning"]) == ("a", "behind")
    assert any("no vectors yet" in sentence for sentence in packet["omissions"])


@pytest.mark.parametrize("moment", ["start", "prompt", "stop"])
def test_a_hook_starts_a_cold_worker_for_the_next_prompt(
    search, cairn, project, shared_daemon, moment
):
    cairn.memory.reload_model()
    wait_until(lambda: not workers(shared_daemon))
    event = partial(cairn.hooks.handle, agent="claude", cwd=project.root, wait_ms=10_000)
    prompt = "how long until a login runs out? Is it hours?"
    event(moment=moment, conversation=project.root, prompt=prompt)
    wait_until(lambda: workers(shared_daemon))
    wait_until(
        lambda: (
            "sessions"
            in (event(moment="prompt", conversation=project.root, prompt=prompt)["context"] or "")
        )
    )
    assert search(prompt, confident=True, semantic=False)["record_ids"] == []


def test_the_worker_exits_when_idle_and_removal_leaves_nothing(stopped_daemon, project):
    daemon = stopped_daemon
    daemon.start_probed({"MODEL_IDLE_SECONDS": 0.2})
    model.turn_on(daemon)
    daemon.cli("sync", "--vectors", cwd=project.path)
    wait_until(lambda: not workers(daemon))
    assert "vectors are current" in daemon.cli("status", cwd=project.path).stdout
    assert count_vectors(daemon) == len(SHOP_NOTES)
    daemon.cli("setup", "semantic", "--remove")
    assert not daemon.places.model.exists() and count_vectors(daemon) == 0
    assert daemon.client().memory.search(root=project.root, query=QUESTION)["meaning"] == "off"


def test_a_damaged_model_is_named_and_words_answer(daemon, project):
    model.turn_on(daemon)
    (daemon.places.model / TOKENIZER).write_text("{")
    assert "cairn setup" in daemon.cli("sync", "--vectors", cwd=project.path, status=1).stderr
    packet = daemon.client().memory.search(root=project.root, query="black")
    assert (packet["record_ids"], packet["meaning"]) == (["style"], "unavailable")
    model.turn_on(daemon)
    daemon.cli("sync", "--vectors", cwd=project.path)


def test_setup_asks_first_and_checks_what_it_downloads(daemon, tmp_path):
    served = tmp_path / NAME / "resolve" / REVISION
    (served / "onnx").mkdir(parents=True)
    for path in FILES:
        shutil.copy(model.FOLDER / os.path.basename(path), served / path)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        place = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
        setup = partial(daemon.cli, "setup", "semantic", env=daemon.environment | place)
        assert f"{NAME} (24 MB" in setup(status=2).stderr
        (served / TOKENIZER).write_text("{}")
        assert "wrong hash" in setup("--yes", status=1).stderr
        assert list(daemon.places.home.glob("model*")) == []
        shutil.copy(model.FOLDER / TOKENIZER, served)
        assert "is on" in setup("--yes").stdout
        hub.shutdown()
    assert "is on" in setup().stdout  # It has the model, so it neither asks nor downloads.
