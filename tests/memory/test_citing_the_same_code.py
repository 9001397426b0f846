"""A selection and a successor cite the code that was meant, or none."""

import json
from hashlib import sha256

import pytest

from cairn_client.errors import Conflict

GROW = "@cached\ndef grow(size):\n    return size * 2\n"
SHRINK = "def shrink(pool):\n    pool.pop()\n    pool.close()\n"
POOL = f"{GROW}\n\n{SHRINK}"
ABOVE = "import os\n" * 24
URL = "https://a.invalid/pools"


def test_a_selection_is_cited_where_it_is_now_or_refused(client, project):
    def cited(first, last, now, text=POOL, encoding="utf-8"):
        (project.path / "pool.py").write_bytes(now.encode(encoding))
        lines = "\n".join(text.splitlines()[first - 1 : last])
        selection = {
            "lines_hash": sha256(lines.encode()).hexdigest(),
            "file_hash": sha256(text.encode(encoding)).hexdigest(),
        }
        source = {"reference": f"{project.root}/pool.py:{first}-{last}", "selection": selection}
        record = client.memory.create(root=project.root, title="Pools", sources=[source])
        return record["sources"][0]["reference"]

    assert cited(1, 3, POOL) == cited(2, 4, ABOVE + POOL) == "pool.py::grow"
    assert cited(7, 8, ABOVE + POOL) == "pool.py:31-32"
    assert cited(7, 8, POOL.replace("\n", "\r\n")) == "pool.py:7-8"
    assert cited(2, 2, "go()\ngo()\n", "go()\ngo()\n") == "pool.py:2"
    assert cited(1, 1, "go('é')\n", "go('é')\n", "latin-1") == "pool.py:1"
    for now in (SHRINK, POOL.replace("* 2", "* 3"), POOL + POOL, ""):
        with pytest.raises(Conflict, match="select them again"):
            cited(1, 3, now)


@pytest.mark.parametrize(
    ("reference", "now", "kept"),
    [
        ("pool.py:1-3", SHRINK, []),
        ("pool.py:6-8", GROW, []),
        ("pool.py::grow", SHRINK, []),
        ("pool.py:1-3", ABOVE + POOL.replace("* 2", "* 3"), ["pool.py:25-27"]),
    ],
)
def test_a_successor_cites_only_the_same_code(client, project, reference, now, kept):
    project.write("pool.py", POOL)
    project.commit()
    old = client.memory.create(root=project.root, title="Pools", sources=[reference, URL])
    project.write("pool.py", now)
    which = {"root": project.root, "id": old["id"]}
    lost = client.memory.successor_sources(**which)["lost"]
    assert [each["reference"] for each in lost] == ([] if kept else [reference])
    new = client.memory.supersede(**which, title="No longer", same_sources=True)
    assert [each["reference"] for each in new["sources"]] == [*kept, URL]
    assert new["advice"] == ([] if kept else [f"Not cited: {reference} is gone."])


def test_the_command_cites_the_same_code_and_says_what_it_left_out(client, cli, project):
    project.write("pool.py", POOL)
    sources = ["pool.py::grow", "pool.py::shrink"]
    old = client.memory.create(root=project.root, title="Pools", sources=sources)
    project.write("pool.py", ABOVE + SHRINK)
    done = cli("supersede", old["id"], "No growth", "--same-sources", "--json", cwd=project.path)
    new = json.loads(done.stdout)
    assert [each["reference"] for each in new["sources"]] == ["pool.py::shrink"]
    assert new["advice"] == ["Not cited: pool.py::grow is gone."]


def test_rewritten_lines_are_only_a_guess(client, project):
    project.write("job.py", "start()\nrun(fast, twice)\nstop()\n")
    old = client.memory.create(root=project.root, title="It runs twice", sources=["job.py:2"])
    project.write("job.py", "start()\nrun(slow, once)\nstop()\n")
    sources = client.memory.successor_sources(root=project.root, id=old["id"])
    assert sources == {"kept": [], "lost": [{"reference": "job.py:2", "guess": "job.py:2"}]}


@pytest.mark.parametrize(("size", "last_items"), [(500, "b"), (4000, "a")])
def test_a_long_diff_keeps_the_lines_of_its_claim(client, project, size, last_items):
    def module(value, limit):
        return "".join(f"item_{n} = '{value}'\n" for n in range(size)) + f"LIMIT = {limit}\n"

    project.write("app.py", module("a", 30))
    project.commit()
    old = client.memory.create(root=project.root, title="`LIMIT` is 30", sources=["app.py"])
    project.write("app.py", module(last_items, 60))
    [queued] = client.memory.review(root=project.root)["items"]
    for record in (queued, client.memory.get(root=project.root, id=old["id"])):
        rows = record["sources"][0]["check"]["diff"].split("\n")
        assert {"-LIMIT = 30", "+LIMIT = 60"} <= set(rows) and len(rows) < 420
        last_hunk = [row for row in rows if row.startswith("@@")][-1]
        assert last_hunk.endswith(f" +{size - 2},4 @@")


def test_a_review_gives_the_constant_that_changed_outside_the_cited_code(client, project):
    code = "LIMIT = 30\n\n\ndef wait():\n    sleep(LIMIT)\n"
    project.write("net.py", code)
    project.commit()
    client.memory.create(root=project.root, title="It waits 30 s", sources=["net.py::wait"])
    project.write("net.py", code.replace("30", "60"))
    [source] = client.memory.review(root=project.root)["items"][0]["sources"]
    [around] = source["around"]
    assert (around["old"]["text"], around["new"]["text"]) == ("LIMIT = 30", "LIMIT = 60")


def test_a_decorator_above_the_cited_lines_is_not_shown_as_added(client, project):
    project.write("pool.py", POOL)
    project.commit()
    client.memory.create(root=project.root, title="Pools", sources=["pool.py:2-3"])
    project.write("pool.py", POOL.replace("* 2", "* 3"))
    [source] = client.memory.review(root=project.root)["items"][0]["sources"]
    assert source["new"]["text"] == source["old"]["text"].replace("* 2", "* 3")
