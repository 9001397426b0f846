"""Creating, updating, superseding and deleting records."""

import codecs
import hashlib
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from cairn_client.errors import Conflict, InvalidParams, Limit, NotFound, Refused
from support.code import CITED, CODE, LINES, PATH
from support.records import FULL, TOKEN, record

CITATION = "(primary source: `source-1`; retrieval: `none`; confidence: 90)"
MARKUP = [
    *"\n\r\t #-*`:;&()[]|'\"\\\x1b\x85\u2028\ufeff",
    *("---", "```", "<!--", "&#10;", "**Fact**: ", "Claims", "N/A", "no", "![a](b)", CITATION),
]
TEXTS = (
    st.lists(st.sampled_from(MARKUP) | st.text(max_size=4), min_size=1, max_size=6)
    .map("".join)
    .filter(lambda text: text.strip() and "\0" not in text)
)


def today():
    return date.today().isoformat()


def files_in(project):
    return sorted(file.name for file in project.records.glob("*"))


def test_one_line_becomes_a_valid_full_record(memory, project):
    project.write(PATH, CODE)
    head = project.commit()
    made = memory.create(title="Retries don't wait: café!", sources=[f"{project.root}/{LINES}"])
    assert made["id"] == f"fact-retries-dont-wait-cafe-{today().replace('-', '')}"
    assert files_in(project) == [f"{made['id']}.md"]
    file = project.records / f"{made['id']}.md"
    assert file.stat().st_mode == (project.path / PATH).stat().st_mode
    assert made["content_hash"] == hashlib.sha256(file.read_bytes()).hexdigest()
    [source] = yaml.safe_load(file.read_text().split("---\n")[1])["sources"]
    assert (source["reference"], source["revision"]) == (LINES, head)
    assert source["content_hash"] == "sha256:" + hashlib.sha256(CITED[:-1].encode()).hexdigest()
    found = memory.get(id=made["id"])
    assert (found["problems"], found["evidence"], found["created"]) == ([], "unchanged", today())
    assert [claim["text"] for claim in found["claims"]] == ["Retries don't wait: café!"]


def test_every_part_can_be_given(memory, project):
    project.record("old.md", record("old"))
    made = memory.create(
        id="0123",
        title="Whole",
        kind="research",
        tags=["no", "3.10", "a, b"],
        confidence=0,
        relations=[{"predicate": "supports", "target": "old"}] * 2,
        sources=[
            "https://example.invalid/a",
            {"id": "run", "type": "command", "reference": "make", "execution": {"exit_status": 2}},
        ],
        claims=["One", {"text": "Two", "classification": "inference", "primary_source_id": "run"}],
    )
    assert (made["id"], made["tags"], made["confidence"]) == ("0123", ["no", "3.10", "a, b"], 0)
    assert [source["type"] for source in made["sources"]] == ["url", "command"]
    assert made["sources"][1]["execution"]["exit_status"] == 2
    assert [(c["classification"], c["primary_source_id"]) for c in made["claims"]] == [
        ("Fact", "source-1"),
        ("Inference", "run"),
    ]
    assert (len(memory.get(id="0123")["relations"]), memory.check()["problems"]) == (1, [])


def test_any_text_round_trips(memory, project):
    @given(TEXTS, TEXTS, TEXTS)
    @example("Claims", f"x {CITATION}", "```")
    @example("a #", "**Gaps**: none", "# Title")
    def round_trips(title, claim, other):
        source = {"type": "command", "reference": other}
        parts = {"scope": other, "gaps": other, "supersession_notes": other, "tags": [other]}
        made = memory.create(id="a", title=title, claims=[claim], sources=[source], **parts)
        assert (made["title"], made["tags"]) == (title, [other.strip()])
        assert [each["text"] for each in made["claims"]] == [claim]
        edited = memory.update(id="a", title=claim, add_claims=[title])
        assert edited["title"] == claim
        assert [each["text"] for each in edited["claims"]] == [claim, title]
        assert memory.get(id="a")["problems"] == []
        (project.records / "a.md").unlink()

    round_trips()


def test_a_plain_note_takes_any_title(memory, project):
    @given(TEXTS, st.sampled_from(["text", "#tag\n===\ntext", "---\ntitle: Old\n---\n# Old\ntext"]))
    @example("![a](b) c", "# Old\ntext")
    def round_trips(title, note):
        project.record("note.md", note)
        assert memory.update(id="note", title=title)["title"].strip() == title.strip()
        body = memory.get(id="note")["body"]
        assert body.endswith("\ntext") and "\n===" not in body

    round_trips()


SAVED_AS = {
    "UTF-8": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no last line end": lambda text: f"\n{text}".rstrip().encode(),
}
RELATION = (
    "relations:\n  - id: decision-retry--supports--old\n    predicate: supports\n    target: old\n"
)
SOURCE = """\
  - id: source-2
    type: url
    reference: "https://example.invalid/"
    retrieved: TODAY
    freshness: current
    revision: N/A
    execution:
      command: N/A
      cwd: N/A
      inputs: N/A
      exit_status: N/A
      result: N/A
"""
CLAIMS = FULL[FULL.index("- **Fact") : FULL.index("\n## Scope")]
EDITS = [
    ({"kind": "fact"}, "kind: decision ", "kind: fact "),
    ({"status": "disputed"}, "status: active", "status: disputed"),
    ({"confidence": 5}, "confidence: 90", "confidence: 5"),
    ({"tags": ["a", "no"]}, "[http, retries]", '[a, "no"]'),
    ({"title": "Été"}, "Retries back off exponentially", "Été"),
    ({"add_claims": ["New."]}, "60)\n", f"60)\n- **Fact**: New. {CITATION}\n"),
    ({"claims": ["New."]}, CLAIMS, f"- **Fact**: New. {CITATION}\n"),
    ({"add_sources": ["https://example.invalid/"]}, "\nretrieval:", f"\n{SOURCE}retrieval:"),
    (
        {"add_relations": [{"predicate": "supports", "target": "old"}]},
        "n\n---",
        f"n\n{RELATION}---",
    ),
]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_an_update_keeps_the_rest_byte_for_byte(memory, project, save):
    project.record("old.md", record("old"))
    for change, old, new in EDITS:
        file = project.record("a.md", save(FULL))
        file.chmod(0o640)
        memory.update(id="decision-retry", **change)
        expected = FULL.replace(old, new).replace("2026-03-04", today()).replace("TODAY", today())
        assert file.read_bytes() == save(expected)
        assert file.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tags:\n  - a\n  - b  # why\n", "tags: [new]  # why\n"),
        ("TAGS: a, b\n", "TAGS: [new]\n"),
        ("tags:   # none yet\n", "tags: [new]   # none yet\n"),
        ("tags: [a,\n  b]\n", "tags: [new]\n"),
        ("tags: >\n  a\n", "tags: [new]\n"),
        ("about: 😀 a: b\ntags: 😀: é\n", "about: 😀 a: b\ntags: [new]\n"),
    ],
)
def test_a_value_is_replaced_in_any_yaml_style(memory, project, old, new):
    file = project.record("a.md", f"---\n{old}last: 1\n---\ntext\n")
    memory.update(id="a", tags=["new"])
    assert file.read_text() == f"---\n{new}last: 1\n---\ntext\n"


def test_a_new_claim_goes_after_all_that_is_under_the_last(memory, project):
    under = "60)\n  - a remark\n\n  ```\n  code\n  ```\n"
    file = project.record("a.md", FULL.replace("60)\n", under))
    memory.update(id="decision-retry", add_claims=["New."])
    assert f"{under}- **Fact**: New." in file.read_text()


def test_a_new_claim_does_not_swallow_the_next_line(memory, project):
    project.record("a.md", FULL.replace("60)\n", "60)\n  - a remark\nthat goes on\n"))
    assert memory.update(id="decision-retry", add_claims=["New."])["claims"][2]["text"] == "New."


def test_an_update_that_changes_nothing_writes_nothing(memory, project):
    file = project.record("a.md", FULL)
    before = file.stat()
    memory.update(id="decision-retry", status="active")
    assert (file.read_text(), file.stat().st_ino) == (FULL, before.st_ino)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FULL.encode("cp1252"), "not UTF-8"),
        (FULL.replace("retries]", "retries"), "not valid YAML"),
        (FULL[: FULL.index("## Claims")] + "```\n", "code fence"),
        ("A note.", "plain note"),
    ],
    ids=["Windows-1252", "broken YAML", "open fence", "note"],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(memory, project, content, cause):
    file = project.record("a.md", content)
    before = file.read_bytes()
    with pytest.raises(Conflict, match=cause):
        memory.update(id=str(file), add_claims=["New."])
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("method", "params"),
    [("update", {"title": "B"}), ("supersede", {"title": "B"}), ("reaffirm", {}), ("delete", {})],
)
def test_someone_elses_edit_is_not_overwritten(memory, project, method, params):
    file = project.record("a.md", record("a"))
    seen = memory.get(id="a")["content_hash"]
    file.write_text(theirs := record("a") + "More.\n")
    with pytest.raises(Conflict, match="edited since") as refusal:
        getattr(memory, method)(id="a", expected_hash=seen, **params)
    assert (file.read_text(), files_in(project)) == (theirs, ["a.md"])
    getattr(memory, method)(id="a", expected_hash=refusal.value.data["content_hash"], **params)


def test_no_id_or_title_leads_out_of_the_records_folder(memory, project):
    for bad in ("../a", "/tmp/a", "a/b", "..", ".hidden", "a\\b", "a\n", "a\0", "", "中" * 100):
        with pytest.raises(InvalidParams) as refusal:
            memory.create(id=bad, title="A")
        assert refusal.value.data["field"] == "id"
    made = memory.create(title="../../../" + "long " * 100)
    assert files_in(project) == [os.path.basename(made["file"])]


def test_no_file_outside_the_records_folder_is_changed(memory, project):
    readme = project.write("README.md", "# Read me\n")
    project.write(".agent-memory/cairn.toml", 'include = ["README.md"]')
    project.records.mkdir()
    (project.records / "link.md").symlink_to(readme)
    for name in ("README", "../README.md", str(readme), "link", "records/../cairn.toml"):
        for method, params in [
            ("delete", {}),
            ("update", {"title": "A"}),
            ("supersede", {"title": "A"}),
        ]:
            with pytest.raises((Refused, NotFound)):
                getattr(memory, method)(id=name, **params)
    assert (readme.read_text(), files_in(project)) == ("# Read me\n", ["link.md"])


@pytest.mark.parametrize("linked", [".agent-memory", ".agent-memory/records"])
def test_nothing_is_written_through_a_link_that_leads_out(memory, project, tmp_path, linked):
    (tmp_path / "elsewhere").mkdir()
    (project.path / linked).parent.mkdir(exist_ok=True)
    (project.path / linked).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refused, match="out of the checkout"):
        memory.create(title="A")
    assert os.listdir(tmp_path / "elsewhere") == []


@pytest.mark.parametrize(
    ("params", "error", "cause"),
    [
        ({"sources": ["src/absent.py"]}, InvalidParams, "there is no file"),
        ({"sources": [f"{PATH}:10-99"]}, InvalidParams, "has 14 lines"),
        ({"sources": [f"{PATH}::absent"]}, InvalidParams, "no definition"),
        ({"sources": ["../outside.py"]}, InvalidParams, "outside the checkout"),
        ({"sources": ["src"]}, InvalidParams, "folder"),
        ({"claims": [{"text": "A", "primary_source_id": "s"}]}, InvalidParams, "no source 's'"),
        ({"claims": [" "]}, InvalidParams, "blank"),
        ({"relations": [{"predicate": "supports", "target": "b"}]}, NotFound, "no record 'b'"),
        ({"id": "taken"}, Conflict, "is taken"),
        ({"id": "a"}, Conflict, "is taken"),
        ({"id": "draft-1"}, Refused, "excludes"),
        ({"gaps": "word " * 900_000}, Limit, "4 MiB"),
        ({"title": f"Use {TOKEN}"}, Refused, "title holds a secret"),
        ({"claims": ["A", {"text": TOKEN}]}, Refused, "claims holds a secret"),
        ({"tags": [TOKEN]}, Refused, "tags holds a secret"),
        ({"sources": [{"reference": PATH, "execution": {"result": TOKEN}}]}, Refused, "secret"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(memory, project, params, error, cause):
    project.write(PATH, CODE)
    project.write(".agent-memory/cairn.toml", 'exclude = ["draft-*"]')
    project.record("a.md", record("taken"))
    with pytest.raises(error, match=cause) as refusal:
        memory.create(**{"title": "A"} | params)
    assert TOKEN not in str(refusal.value)
    assert files_in(project) == ["a.md"]


def test_an_update_refuses_a_secret_and_does_not_mask_the_file(memory, project):
    file = project.record("a.md", f"{FULL}{TOKEN}\n")
    with pytest.raises(Refused):
        memory.update(id="decision-retry", add_claims=[TOKEN])
    memory.update(id="decision-retry", status="disputed")
    assert file.read_text().endswith(f"gRPC.\n{TOKEN}\n")


def test_a_retry_has_no_second_effect(daemon, project):
    def twice(method, **params):
        params |= {"root": project.root, "idempotency_key": method}
        first = getattr(daemon.client().memory, method)(**params)
        assert getattr(daemon.client().memory, method)(**params) == first
        return first

    made = twice("create", title="A")
    daemon.restart()
    assert twice("create", title="A")["id"] == made["id"]
    assert len(twice("update", id=made["id"], add_claims=["B"])["claims"]) == 2
    successor = twice("supersede", id=made["id"], title="C")
    twice("delete", id=made["id"])
    assert files_in(project) == [f"{successor['id']}.md"]
    with pytest.raises(Conflict):
        twice("create", title="Another")


def test_a_write_says_whether_each_source_still_holds(memory, project):
    def states(written):
        return [source["check"]["state"] for source in written["sources"]]

    project.write(PATH, CODE)
    create = {"id": "a", "title": "A", "sources": [LINES, "https://example.invalid/"]}
    made = memory.create(**create, idempotency_key=project.root)
    assert states(made) == ["unchanged", "unverifiable"]
    assert made["sources"] == memory.get(id="a")["sources"]
    assert memory.create(**create, idempotency_key=project.root) == made

    project.write(PATH, CODE.replace("2**", "3**"))
    assert states(memory.update(id="a", add_sources=[PATH])) == [
        "changed",
        "unverifiable",
        "unchanged",
    ]
    assert states(memory.reaffirm(id="a")) == ["unchanged", "unverifiable", "unchanged"]
    assert states(memory.supersede(id="a", title="B", sources=[PATH])) == ["unchanged"]
    project.write(PATH, CODE)
    retried = memory.create(**create, idempotency_key=project.root)
    assert states(retried) == ["changed", "unverifiable", "changed"]


def test_a_receipt_keeps_nothing_of_what_a_record_cites(daemon, project):
    project.write("quixotrymba.py", "def quixotrymba(): ...\n")
    memory, key = daemon.client().memory, {"idempotency_key": "k"}
    memory.create(root=project.root, id="a", title="A", sources=["quixotrymba.py::quixotrymba"])
    project.write("quixotrymba.py", "")
    written = memory.update(root=project.root, id="a", title="B", **key)
    assert "quixotrymba" in written["sources"][0]["check"]["reason"]
    with closing(sqlite3.connect(daemon.places.database)) as db:
        receipts = str(db.execute("SELECT result FROM idempotency_keys").fetchall())
    assert "a.md" in receipts
    assert "quixotrymba" not in receipts


def test_a_retry_waits_for_the_index_that_an_upgrade_rebuilds(daemon, project):
    create = {"root": project.root, "id": "z", "title": "Z", "idempotency_key": "k"}
    made = daemon.client().memory.create(**create)
    daemon.stop()
    for number in range(300):
        project.record(f"a{number}.md", record(f"a{number}"))
    with closing(sqlite3.connect(daemon.places.database)) as db, db:
        db.execute("UPDATE memory_version SET version = 'earlier'")
    daemon.start()
    assert daemon.client().memory.create(**create)["content_hash"] == made["content_hash"]


def test_concurrent_writes_lose_nothing(memory, project, shared_daemon):
    project.record("a.md", record("a"))

    def write(number):
        with shared_daemon.client() as client:
            client.memory.update(root=project.root, id="a", add_claims=[f"Claim {number}"])
            client.memory.create(root=project.root, title="Once", idempotency_key=project.root)
            return client.memory.create(root=project.root, title="Same")["id"]

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(write, range(8)))) == 8
    assert (len(files_in(project)), len(memory.get(id="a")["claims"])) == (10, 9)
    assert memory.check()["problems"] == []


def test_similar_records_are_reported(memory):
    first = memory.create(title="Retries back off exponentially")
    assert memory.create(title="The pool holds four connections")["similar"] == []
    again = memory.create(title="Each retry backs off exponentially")
    assert [similar["id"] for similar in again["similar"]] == [first["id"]]


def test_a_retry_leaves_out_a_similar_record_that_has_gone(memory, project):
    first = memory.create(title="Retries back off exponentially")
    create = {"title": "Each retry backs off exponentially", "idempotency_key": project.root}
    made = memory.create(**create)
    memory.delete(id=first["id"])
    assert made["similar"] and memory.create(**create) == made | {"similar": []}


def test_superseding_links_both_records(memory, project):
    project.record("a.md", FULL)
    new = memory.supersede(id="decision-retry", title="Retries use jitter")
    assert (new["kind"], new["tags"]) == ("decision", ["http", "retries"])
    old = memory.get(id="decision-retry")
    assert (old["status"], old["superseded_by"]) == ("superseded", [new["id"]])
    project.record("c.md", record("c"))
    assert memory.supersede(id=new["id"], by="c")["id"] == "c"
    assert memory.get(id=new["id"])["superseded_by"] == ["c"]
    assert memory.check()["problems"] == []


@pytest.mark.parametrize(
    ("params", "error"),
    [
        ({}, InvalidParams),
        ({"by": "a"}, InvalidParams),
        ({"by": "b", "title": "B"}, InvalidParams),
        ({"by": "b", "sources": ["a.py"]}, InvalidParams),
        ({"by": "retired"}, Conflict),
        ({"by": "absent"}, NotFound),
        ({"title": "B", "sources": ["absent.py"]}, InvalidParams),
    ],
)
def test_a_refused_supersession_changes_neither_record(memory, project, params, error):
    texts = {"a": record("a"), "b": record("b"), "retired": record("retired", status="superseded")}
    for name, text in texts.items():
        project.record(f"{name}.md", text)
    with pytest.raises(error):
        memory.supersede(id="a", **params)
    assert {file.stem: file.read_text() for file in project.records.iterdir()} == texts


def test_deleting_names_the_records_that_pointed_to_it(memory, project):
    project.record("a.md", record("a"))
    project.record("b.md", record("b", relations=["depends-on a"]))
    assert memory.delete(id="a")["referenced_by"] == ["b"]
    assert (files_in(project), memory.search(query="holds")["record_ids"]) == (["b.md"], ["b"])


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("Повторы идут с задержкой!", "повторы-идут-с-задержкой"),
        ("重试使用指数退避。", "重试使用指数退避"),
        ("API " + "重试" * 40, "api-" + "重试" * 22),
        ("リトライは ｼﾞｯﾀｰ付き", "リトライは-ジッター付き"),
        ("재시도 간격", "재시도-간격"),
        ("पुनः प्रयास", "पुनः-प्रयास"),
        ("ลองใหม่", "ลองใหม่"),
        ("إعادة المحاولة", "إعادة-المحاولة"),
        ("Νέα δοκιμή", "νέα-δοκιμή"),
        ("Thử lại: Straße, İzmir, cafe\u0301", "thu-lai-strasse-izmir-cafe"),
        ("🐢 ⚠️", hashlib.sha256("🐢 ⚠️".encode()).hexdigest()[:8]),
    ],
)
def test_an_id_keeps_the_words_of_any_script(memory, title, words):
    made = memory.create(title=title)
    assert made["id"] == f"fact-{words}-{today().replace('-', '')}"
    assert memory.supersede(id=made["id"], title="New")
    assert (memory.get(id=made["id"])["title"], memory.check()["problems"]) == (title, [])
    memory.delete(id=made["id"])
    assert memory.create(id=made["id"], title="Again")
