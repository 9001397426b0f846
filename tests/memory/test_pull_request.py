"""What a branch does to the claims, as a reviewer is shown it."""

import json

import pytest

NAMES = ("left", "kept", "fixed", "replaced", "dropped", "alone")


def code(value):
    steps = [f"def {name}():\n    return {value}{number}\n" for number, name in enumerate(NAMES)]
    return "".join(steps[:-1]) + "def alone():\n    return 7\n"


@pytest.fixture
def branch(memory, project):
    project.write("a.py", code(10))
    project.commit()
    for number, name in enumerate(NAMES):
        claim = f"`{name}` returns 10{number}" if name != "kept" else "`kept` returns a number"
        memory.create(id=name, title=f"About {name}", claims=[claim], sources=[f"a.py::{name}"])
    project.commit()
    project.git("switch", "--create", "topic")
    project.write("a.py", code(20))
    project.commit()
    memory.reaffirm(id="kept")
    file = project.records / "fixed.md"
    file.write_text(file.read_text().replace("returns 102", "returns 202"))
    memory.reaffirm(id="fixed")
    memory.create(id="new", title="See <b>[it](http://a.example)</b>, @all", sources=["a.py:8"])
    memory.supersede(id="replaced", by="new")
    memory.delete(id="dropped")
    project.commit()


def test_each_touched_claim_has_its_outcome_and_its_lines(memory, project, branch):
    changes = memory.check(since="main")["changes"]
    claims = {record["id"]: record["claims"][0] for record in changes}
    assert [(name, claim["outcome"]) for name, claim in claims.items()] == [
        *(("left", "left"), ("kept", "reaffirmed"), ("fixed", "corrected")),
        *(("replaced", "superseded"), ("dropped", "deleted"), ("new", "added")),
    ]
    fixed = claims["fixed"]
    assert (fixed["text"], fixed["now"]) == ("`fixed` returns 102", "`fixed` returns 202")
    assert (fixed["impact"], fixed["place"]["line"]) == ("contradicted", 6)
    lines = [each["text"].strip() for each in claims["kept"]["change"]["lines"]]
    assert lines == ["return 101", "return 201"]
    assert memory.check(since="HEAD")["changes"] == []
    assert memory.check()["changes"] is None
    # A reaffirmed record that the branch then outdates again is not settled.
    project.write("a.py", code(30))
    again = {record["id"]: record for record in memory.check(since="main")["changes"]}
    assert again["kept"]["claims"][0]["outcome"] == "left"


def test_every_format_shows_the_one_answer(run, branch):
    review = run("review", "--since", "main")
    assert "reaffirmed  `kept` returns a number" in review.stdout
    assert "6 claims in 6 records: 1 left, 1 reaffirmed" in review.stderr
    assert len(json.loads(run("review", "--since", "main", "--json").stdout)["changes"]) == 6
    markdown = run("check", "--claims", "--since", "main", "--format", "markdown", status=1).stdout
    assert "- **Corrected**: `fixed` returns 102\n" in markdown
    assert "  ```diff\n  - return 101\n  + return 201\n  ```" in markdown
    assert "superseded by new" in markdown
    assert r"See \<b\>\[it\](http\://a.example)\</b\>, @&#8203;all" in markdown
    annotations = run("check", "--since", "main", "--format", "github").stdout
    assert 'file=a.py,line=4,title=Cairn::kept says "`kept` returns a number"' in annotations
    assert 'in "`left` returns 100"' in annotations
