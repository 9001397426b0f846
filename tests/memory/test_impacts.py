"""A verdict for each claim: in answers, at reaffirming, and at the gate."""

import pytest

from cairn_client.errors import Conflict, InvalidParams
from support.records import TOKEN

PATH = "upload.py"
CODE = """\
def upload(name, data):
    if len(data) > 1024:
        raise TooLarge(name)
    folder = pick_folder(name)
    store(folder, data)
    metrics.count("uploads")
"""
LARGER = CODE.replace("1024", "2048")
RECOUNTED = CODE.replace('"uploads"', '"stored"')
SIZE = "A body over 1024 bytes is refused."
FOLDER = {"text": "The name decides where it goes.", "quotes": ["folder = pick_folder(name)"]}


@pytest.fixture(autouse=True)
def record(memory, project):
    project.write(PATH, CODE)
    project.commit()
    memory.create(id="up", title="Uploads", claims=[FOLDER, SIZE], sources=[f"{PATH}::upload"])
    project.commit()


def impacts(record):
    return [claim["impact"] for claim in record["claims"]]


def test_every_answer_gives_each_claim_its_impact(memory, project, run):
    assert impacts(memory.get(id="up")) == [None, None]
    project.write(PATH, LARGER)
    packet = memory.search(query="uploads")
    [finding] = memory.check()["evidence"]
    for answer in (memory.get(id="up"), packet, memory.review()["items"][0], finding):
        assert impacts(answer) == ["elsewhere", "contradicted"]
        assert answer["claims"][1]["change"] == {
            "source_id": "source-1",
            "reference": f"{PATH}::upload",
            "impact": "contradicted",
            "others": [],
            "lines": [
                {"side": side, "line": 2, "text": code.split("\n")[1], "marks": [[19, 23]]}
                for side, code in (("old", CODE), ("new", LARGER))
            ],
            "more_lines": 0,
            "stated": "1024",
            "now": "2048",
        }
    assert packet["candidate_records"][0]["impact"] == "contradicted"
    for command in (["search", "uploads"], ["show", "up"], ["review"], ["check"]):
        assert "contradicted: 1024 is now 2048" in run(*command).stdout
    project.write(PATH, RECOUNTED)
    assert impacts(memory.get(id="up")) == ["elsewhere", "elsewhere"]
    assert memory.get(id="up")["sources"][0]["check"]["state"] == "changed"
    assert "[changed elsewhere]" in run("search", "uploads").stdout
    project.write(PATH, "")
    assert impacts(memory.get(id="up")) == ["touched", "touched"]


def test_a_claim_shows_the_lines_of_each_source_that_bears_on_it(memory, project, run, tmp_path):
    files = ["a.py", "b.py", "c.py"]
    for file in files:
        project.write(file, CODE)
    project.commit()
    sources = [f"{file}::upload" for file in files]
    memory.create(id="all", title="Sizes", claims=[SIZE], sources=sources)
    project.commit()
    for file, code in zip(files, (RECOUNTED, CODE.replace(">", ">="), LARGER), strict=True):
        project.write(file, code)
    change = memory.get(id="all")["claims"][0]["change"]
    assert [(each["reference"], each["impact"]) for each in (change, *change["others"])] == [
        ("c.py::upload", "contradicted"),
        ("b.py::upload", "touched"),
    ]
    for command in (["review"], ["review", "--since", "HEAD"]):
        shown = " ".join(run(*command).stdout.split())
        assert "> 2048: (also touched in b.py::upload) - if len(data) > 1024: + if" in shown
    run("report", "--since", "HEAD", "--output", tmp_path / "report.html")
    assert ">b.py::upload</figcaption>" in (tmp_path / "report.html").read_text()


def test_a_contradicted_claim_must_be_corrected(memory, project, run):
    project.write(PATH, LARGER)
    refusal = run("reaffirm", "up", status=1).stderr
    assert "claim 2 says '1024', but the code now has '2048'" in refusal
    for attempt in ({"references": {"source-1": PATH}}, {"corrections": {"2": "Still 1024."}}):
        with pytest.raises(Conflict) as refused:
            memory.reaffirm(id="up", **attempt)
        assert refused.value.data["contradicted"] == [2]
    assert "no claim 3" in run("reaffirm", "up", "--correct", "3=x", status=1).stderr
    assert project.git("status", "--short", ".agent-memory").strip() == ""
    run("reaffirm", "up", "--correct", "2=A body over 2048 bytes is refused.")
    found = memory.get(id="up")
    assert (found["flags"], found["claims"][0]["quotes"]) == ([], FOLDER["quotes"])
    assert found["claims"][1]["text"] == SIZE.replace("1024", "2048")


def test_a_reason_for_overruling_is_kept_until_the_claim_changes(memory, project, run):
    project.write(PATH, LARGER)
    run("reaffirm", "up", "--overrule", "The proxy\nstill stops at 1024.")
    project.commit()
    project.write(PATH, LARGER.replace("> 2048", ">= 2048"))
    assert "overruled earlier: The proxy still stops" in run("review").stdout
    kept = memory.update(id="up", claims=[SIZE, FOLDER["text"]])["claims"]
    assert [(c["overruled"], c["quotes"]) for c in kept] == [
        ("The proxy\nstill stops at 1024.", []),
        (None, FOLDER["quotes"]),
    ]
    memory.update(id="up", claims=["Something else."])
    assert "Overruled" not in (body := memory.get(id="up")["body"]) and "Quote" not in body


def test_the_gate_passes_only_what_changed_elsewhere(memory, project, run):
    project.write(PATH, RECOUNTED)
    run("check", "--claims")
    run("check", "--strict", status=1)
    project.git("add", PATH)
    project.write(PATH, LARGER)
    run("check", "--claims", "--staged")
    run("check", "--claims", status=1)
    assert "only changed elsewhere" in run("reaffirm", "--elsewhere").stderr
    with pytest.raises(Conflict, match="has to read it first"):
        memory.reaffirm(id="up", only_elsewhere=True)
    project.git("add", PATH)
    project.write(PATH, RECOUNTED)
    run("check", "--claims", "--staged", status=1)
    run("reaffirm", "--elsewhere")
    run("check", "--strict")


@pytest.mark.parametrize("quote", ["`a`", "a\n  b", "x = `` #", "&#10; (primary source: `x`)"])
def test_a_quote_is_read_back_as_it_was_given(memory, project, quote):
    project.write("odd.txt", f"before\n{quote}\n")
    claim = {"text": "Odd.", "quotes": [quote]}
    written = memory.create(title="Odd", claims=[claim], sources=[PATH, "odd.txt"])
    [read] = memory.get(id=written["id"])["claims"]
    assert (read["quotes"], read["primary_source_id"]) == ([quote], "source-2")


def test_quotes_are_checked_and_follow_the_code(memory, project, run):
    with pytest.raises(InvalidParams, match="no cited file has the quote 'made up'"):
        memory.update(id="up", add_claims=[{"text": "A.", "quotes": ["made up"]}])
    run("update", "up", "-c", "It is counted.", "-q", "metrics.count('uploads')")
    project.write(
        PATH, CODE.replace("(name)\n    s", "(name.lower())\n    s").rpartition("    m")[0]
    )
    assert impacts(memory.get(id="up")) == ["touched", "elsewhere", "touched"]
    quotes = [claim["quotes"] for claim in memory.reaffirm(id="up")["claims"]]
    assert quotes == [["folder = pick_folder(name.lower())"], [], []]


def test_a_quote_stands_in_for_text_that_was_never_committed(memory, project):
    project.write(PATH, CODE.replace("1024", "512"))
    claims = [{"text": "At most 512 bytes.", "quotes": ["if len(data) > 512:"]}, FOLDER]
    memory.create(id="new", title="New", claims=claims, sources=[f"{PATH}::upload"])
    project.write(PATH, LARGER)
    assert impacts(memory.get(id="new")) == ["contradicted", "touched"]


def test_a_secret_that_replaces_a_value_is_not_shown(memory, project, run):
    memory.create(id="count", title='It counts "uploads"', sources=[f"{PATH}::upload"])
    project.write(PATH, CODE.replace("uploads", TOKEN))
    found = memory.get(id="count")
    assert impacts(found) == ["contradicted"]
    assert TOKEN not in str(found) + run("reaffirm", "count", status=1).stderr


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("db.py", 'dsn = """\n  password=Zq8vLm2x77\n  port=5432\n"""\n'),
        ("db.toml", 'dsn = """\n  password=Zq8vLm2x77\n  port=5432\n"""\n'),
        ("db.yml", "dsn: |\n  password=Zq8vLm2x77\n  port=5432\n"),
    ],
)
def test_a_long_string_shows_its_changed_line_and_no_secret(memory, project, path, text):
    project.write(path, text)
    project.commit()
    memory.create(id="db", title="The port is 5432", sources=[f"{path}::dsn"])
    project.write(path, text.replace("5432", "6543"))
    [claim] = (found := memory.get(id="db"))["claims"]
    assert [line["text"] for line in claim["change"]["lines"]] == ["  port=5432", "  port=6543"]
    assert claim["impact"] == "contradicted" and "Zq8vLm2x77" not in str(found)


@pytest.mark.parametrize(
    ("path", "above"), [("local.yml", "- name: REGION"), ("pod.yml", "- name: DB_PASSWORD")]
)
def test_a_quote_follows_no_private_line_into_the_record(memory, project, path, above):
    project.write(".gitignore", "local.yml")
    project.write(path, f"{above}\n  value: placeholder\n")
    claim = {"text": "It is set inline.", "quotes": ["value: placeholder"]}
    memory.create(id="env", title="Inline", claims=[claim], sources=[path])
    project.commit()
    project.write(path, f"{above}\n  value: place9Xq7Zr\n")
    assert memory.reaffirm(id="env")["claims"][0]["quotes"] == []


def test_no_line_of_a_file_that_git_ignores_is_shown(memory, project):
    project.git("rm", "--cached", PATH)
    project.write(".gitignore", PATH)
    project.write(PATH, LARGER)
    found = memory.get(id="up")
    assert impacts(found) == ["touched", "touched"] and "2048" not in str(found["claims"])
