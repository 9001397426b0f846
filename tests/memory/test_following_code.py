"""Verdicts on code that was reformatted, moved or edited: with its history, and without."""

import hashlib
import re
import shutil
import textwrap
from contextlib import closing

import pytest

from cairnd import limits
from cairnd.code import source
from cairnd.code.parsing import parse
from cairnd.memory.evidence.checker import judge_in
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.verdicts import VerdictCache
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.writing.anchors import Anchors
from support.records import record

PARSE = "def parse(text):\n    scheme, rest = text.split('://', 1)\n    return scheme, rest\n"
WRAPPED = PARSE.replace("('://', 1)", '(\n        "://",\n        1,\n    )')
OTHER = "def other():\n    return 1\n\n\n"
LOOP = "def run(jobs):\n    for job in jobs:\n        start(job, 'now')\n        log(job)\n"
CLOSERS = (
    "func (s Source) Close() int {\n\treturn 1\n}\n\nfunc (s Sink) Close() int {\n\treturn 2\n}\n"
)
PUTS = (
    "class A {\n  void put() {\n    a();\n  }\n  int get;\n  void put(int n) {\n    b();\n  }\n}\n"
)

# The files before, the files after, and what is said of each reference. A ~ marks `cosmetic`.
CASES = {
    "reformatted": (
        {"a.py": PARSE},
        {"a.py": WRAPPED},
        {"a.py": "unchanged~", "a.py::parse": "unchanged~", "a.py:1-3": "moved~ a.py:1-6"}
        | {"a.py:2": "moved~ a.py:2-5", "a.py:3": "moved a.py:6"},
    ),
    "a namespace loses its braces": (
        {"A.cs": "namespace N\n{\n  class A\n  {\n    int Two() =>\n      2;\n  }\n}\n"},
        {"A.cs": "namespace N;\n\nclass A\n{\n  int Two() =>\n    2;\n}\n"},
        {"A.cs::A.Two": "unchanged~", "A.cs:5-6": "unchanged~"},
    ),
    "a function grows": (
        {"a.py": PARSE},
        {"a.py": PARSE + "    more()\n"},
        {"a.py:1-3": "changed a.py:1-4", "a.py:2-3": "unchanged"},
    ),
    "a decorator is added": (
        {"a.py": PARSE},
        {"a.py": "@cache\n" + PARSE},
        {"a.py:1-3": "changed a.py:1-4", "a.py::parse": "changed a.py::parse"},
    ),
    "a line leaves its loop": (
        {"a.py": LOOP},
        {"a.py": LOOP.replace("        log", "    log")},
        {"a.py:4": "changed a.py:4", "a.py::run": "changed a.py::run", "a.py:3": "unchanged"},
    ),
    "a line is made longer": (
        {"a.py": LOOP},
        {"a.py": LOOP.replace("log(job)", "log(job).flush()")},
        {"a.py:4": "changed a.py:4"},
    ),
    "a statement goes on in the next line": (
        {"a.js": "go();\nreturn a;\n  (b);\n", "a.sh": "go\nrm a\nb\n"},
        {"a.js": "go();\nreturn a\n  (b);\n", "a.sh": "go\nrm a \\\nb\n"},
        {"a.js:2": "changed a.js:2", "a.sh:2": "changed a.sh:2"},
    ),
    "lines are commented out": (
        {"a.js": "a()\nlock()\nb()\n", "a.py": "a()\nlock()\nb()\n"},
        {"a.js": "/*\nlock()\n*/\nb()\n", "a.py": '"""\nlock()\n"""\nb()\n'},
        {"a.js:2": "changed a.js:2", "a.py:2": "changed a.py:2", "a.js:3": "moved a.js:4"},
    ),
    "a cited comment": (
        {"a.py": "# Never retry\n# a POST.\nA = 1\n# Is safe.\n"},
        {"a.py": "# Never retry a POST.\nA = 1\n# Is unsafe.\n"},
        {"a.py:1-2": "moved~ a.py:1", "a.py": "unchanged~"},
    ),
    "inside a string": (
        {"a.py": 'SQL = """\n  select 1\n"""\n'},
        {"a.py": 'SQL = """\n    select 1\n"""\n'},
        {"a.py:2": "changed a.py:2", "a.py::SQL": "changed a.py::SQL"},
    ),
    "one owner's method is edited": (
        {"a.go": CLOSERS},
        {"a.go": CLOSERS.replace("2", "3")},
        {"a.go::Sink.Close": "changed a.go::Sink.Close", "a.go::Source.Close": "unchanged"},
    ),
    "the second overload is edited": (
        {"A.java": PUTS},
        {"A.java": PUTS.replace("b()", "c()")},
        {"A.java::A.put": "changed A.java::A.put", "A.java:2-4": "unchanged"}
        | {"A.java:6-8": "changed A.java:6-8"},
    ),
    "what lies between overloads is edited": (
        {"A.java": PUTS},
        {"A.java": PUTS.replace("get", "got")},
        {"A.java::A.put": "unchanged"},
    ),
    "a name becomes ambiguous": (
        {"a.go": CLOSERS.split("\n\n")[1]},
        {"a.go": CLOSERS},
        {"a.go::Close": "unchanged"},
    ),
    "a method is deleted beside its twin": (
        {"a.go": CLOSERS.replace("2", "1")},
        {"a.go": CLOSERS.split("\n\n")[0]},
        {"a.go::Sink.Close": "missing"},
    ),
    "an owner is renamed": (
        {"a.go": CLOSERS},
        {"a.go": CLOSERS.replace("Source", "Spring")},
        {"a.go::Source.Close": "missing", "a.go::Sink.Close": "unchanged"},
    ),
    "a file is split": (
        {"a.py": OTHER + PARSE},
        {"a.py": OTHER, "b.py": WRAPPED},
        {"a.py::parse": "moved~ b.py::parse", "a.py:5-7": "moved~ b.py:1-6"},
    ),
    "code moves into a file that was there": (
        {"a.py": OTHER + PARSE, "b.py": LOOP},
        {"a.py": OTHER, "b.py": LOOP + PARSE},
        {"a.py::parse": "moved b.py::parse", "a.py:5-7": "moved b.py:5-7"},
    ),
    "a file is renamed and reformatted": (
        {"a.py": PARSE},
        {"b.py": WRAPPED},
        {"a.py": "moved~ b.py", "a.py::parse": "moved~ b.py::parse", "a.py:2": "moved~ b.py:2-5"},
    ),
    "code turns up twice": (
        {"a.py": OTHER + PARSE},
        {"a.py": OTHER, "b.py": PARSE, "c.py": PARSE},
        {"a.py::parse": "missing"},
    ),
    "a copy beside an edited original": (
        {"a.py": PARSE},
        {"a.py": PARSE.replace("1", "2"), "b.py": PARSE},
        {"a.py::parse": "changed a.py::parse", "a.py:1-3": "changed a.py:1-3"}
        | {"a.py:2": "changed a.py:2", "a.py": "changed a.py"},
    ),
    "a line is edited beside its twin": (
        {"a.py": LOOP + "        start(job, 'now')\n"},
        {"a.py": LOOP.replace("now", "soon") + "        start(job, 'now')\n"},
        {"a.py:3": "changed a.py:3"},
    ),
    "a folder of like-named twins is renamed": (
        {f"old/{n}/index.py": PARSE for n in range(4)},
        {f"new/{n}/index.py": PARSE for n in range(3)},
        {"old/1/index.py::parse": "moved new/1/index.py::parse", "old/3/index.py": "missing"},
    ),
    "prose is wrapped anew": (
        {"a.md": "# A\n\n## Limits\nOne two\nthree.\n"},
        {"a.md": "# A\n\n## Limits\nOne two three.\n"},
        {"a.md::Limits": "unchanged~", "a.md:4-5": "moved~ a.md:4"},
    ),
}


def write(project, files):
    for path, text in files.items():
        project.write(path, text)


def said(memory, record_id="a"):
    checks = {s["reference"]: s["check"] for s in memory.get(id=record_id)["sources"]}
    return {
        reference: f"{check['state']}{'~' * check['cosmetic']} {check['now'] or ''}".strip()
        for reference, check in checks.items()
    }


def forget_history(project):
    shutil.rmtree(project.path / ".git")
    project.git("init")
    project.commit()


def edit_record(project, pattern, replacement):
    (file,) = project.records.rglob("*.md")
    file.write_text(re.sub(pattern, replacement, file.read_text()))


@pytest.mark.parametrize("history", ["whole", "shallow", "dirty", "no fingerprint"])
@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_verdicts(memory, project, before, after, expected, history):
    project.commit()
    write(project, before)
    if history != "dirty":
        project.commit()
    memory.create(id="a", title="It holds", sources=[*expected])
    if history == "no fingerprint":
        edit_record(project, r" *fingerprint: .*\n", "")
    for path in before:
        (project.path / path).unlink()
    write(project, after)
    if history == "shallow":
        forget_history(project)
    assert said(memory) == expected


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_a_large_repository_gives_the_same_verdicts(project, monkeypatch, before, after, expected):
    write(project, before)
    project.commit()
    with closing(Anchors(project.root)) as anchors:
        cited = [Citation.of({"type": "repository"} | anchors.pin(each, "")) for each in expected]
    for path in before:
        (project.path / path).unlink()
    write(project, after)
    for step in (("status",), ("add", "--all"), ("commit", "--allow-empty", "-m", "Change")):
        project.git(*step)
        verdicts = []
        for least in (0, 1 << 30):
            monkeypatch.setattr(limits, "LARGE_GIT_INDEX_BYTES", least)
            with Worktree(project.root, 60) as tree:
                verdicts.append([judge_in(tree, each) for each in cited])
        assert verdicts[0] == verdicts[1]


def test_a_twin_that_was_always_there_is_no_move(memory, project):
    write(project, {"a.py": OTHER + PARSE, "b.py": PARSE})
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.py::parse"])
    write(project, {"a.py": OTHER, "b.py": PARSE + OTHER})
    assert said(memory) == {"a.py::parse": "missing"}


def test_a_copy_in_the_same_file_does_not_excuse_an_edited_line(memory, project):
    text = "web:\n  replicas: {}\n  port: 80\njobs:\n  replicas: {}\n"
    project.write("a.yml", text.format(3, 1))
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.yml:2"])
    project.write("a.yml", text.format(5, 3))
    assert said(memory) == {"a.yml:2": "changed a.yml:2"}


def test_a_method_under_another_owner_has_changed(memory, project):
    project.write("a.ts", text := "class Cat {\n  legs() {\n    return 4\n  }\n}\n")
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.ts::Cat.legs"])
    project.write("a.ts", text.replace("Cat", "Cow"))
    assert said(memory) == {"a.ts::Cat.legs": "changed a.ts::Cow.legs"}


def test_a_method_is_followed_to_a_base_class_where_it_was_edited(memory, project):
    method = textwrap.indent(PARSE, "    ")
    project.write("a.py", f"class Web:\n{method}")
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.py::Web.parse"])
    project.write("a.py", "class Web(Base): ...\n")
    project.write("b.py", f"class Base:\n{method.replace('(text)', '(text: str)')}")
    assert said(memory) == {"a.py::Web.parse": "changed b.py::Base.parse"}


def test_a_search_that_runs_out_of_time_hides_no_stale_source(project, monkeypatch):
    write(project, {"a.py": PARSE, "b.py": LOOP})
    revision = project.commit()
    (project.path / "a.py").unlink()
    project.write("b.py", LOOP.replace("now", "soon"))
    cited = [
        Citation("repository", place, revision, None) for place in ("a.py::parse", "b.py::run")
    ]

    def use_up_the_time(tree, *_arguments):
        monkeypatch.setattr(tree.git, "_deadline", 0)
        tree.git.check_time()

    monkeypatch.setattr(Worktree, "files_holding", use_up_the_time)
    gone, edited = VerdictCache(project.root).judge(cited, 60).values()
    assert (gone.state, edited.state, edited.reason) == ("missing", "changed", None)
    assert "ran out of time" in gone.reason


def test_a_version_of_a_file_is_parsed_once(project, monkeypatch):
    project.write("a.py", text := "".join(f"def f{n}():\n    return 'a'\n" for n in range(50)))
    revision, parsed = project.commit(), []
    project.write("a.py", text.replace("'", '"'))
    monkeypatch.setattr(source, "parse", lambda *given: parsed.append(given) or parse(*given))
    cited = [Citation("repository", f"a.py::f{n}", revision, None) for n in range(50)]
    verdicts = VerdictCache(project.root).judge(cited, 60).values()
    assert ({verdict.is_cosmetic for verdict in verdicts}, len(parsed)) == ({True}, 2)


def test_why_finds_code_at_its_new_place(memory, project):
    write(project, {"a.py": OTHER + PARSE, "b.py": LOOP})
    project.commit()
    for name, place in {"a": "a.py::parse", "b": "a.py:5-7", "c": "a.py::other"}.items():
        memory.create(id=name, title=name, sources=[place])
    write(project, {"a.py": OTHER, "b.py": LOOP + WRAPPED})
    assert memory.for_path(path="b.py", line=6)["record_ids"] == ["a", "b"]
    assert memory.for_path(path="b.py", line=1)["record_ids"] == []


@pytest.mark.parametrize(
    ("symbol", "words"),
    [
        ("Close", "is ambiguous; write one of"),
        ("Nope.Close", "no definition of Nope.Close; it has"),
    ],
)
def test_an_unclear_name_is_refused_with_candidates(memory, project, symbol, words):
    project.write("a.go", CLOSERS)
    with pytest.raises(Exception, match=f"{words} Source.Close, Sink.Close"):
        memory.create(title="It holds", sources=[f"a.go::{symbol}"])


def test_a_hash_of_the_wrong_lines_vouches_for_nothing(memory, project):
    project.write("a.go", CLOSERS)
    wrong = hashlib.sha256(CLOSERS.split("\n\n")[0].encode()).hexdigest()
    text = record("a", ("a.go::Sink.Close", project.commit()))
    project.record(
        "a.md", text.replace("    revision", f"    content_hash: sha256:{wrong}\n    revision")
    )
    for edited, state in [("1", "unchanged"), ("2", "changed a.go::Sink.Close")]:
        project.write("a.go", CLOSERS.replace(edited, "3"))
        assert said(memory) == {"a.go::Sink.Close": state}
    project.write("a.go", CLOSERS.replace("2", "4"))
    forget_history(project)
    assert said(memory) == {"a.go::Sink.Close": "unverifiable"}


def test_a_fingerprint_of_another_grammar_turns_nothing_stale(memory, project):
    project.write("a.py", PARSE)
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.py::parse", "a.py:1-3", "a.py:2"])
    edit_record(
        project, r"(fingerprint: \"?)\w+(-\w+)-\w+-\w+", r"\g<1>0000\2-" + f"{1:08}-{1:016}"
    )
    project.write("a.py", WRAPPED)
    assert [*said(memory).values()] == ["unchanged~", "moved~ a.py:1-6", "moved~ a.py:2-5"]
    project.write("a.py", WRAPPED + "\n")
    forget_history(project)
    assert {*said(memory).values()} == {"unverifiable"}
    project.write("a.py", "\n" + PARSE)
    assert [*said(memory).values()] == ["unchanged", "moved a.py:2-4", "moved a.py:3"]


def test_a_fingerprint_left_behind_by_an_older_version_is_ignored(memory, project):
    project.write("a.py", PARSE)
    memory.create(id="a", title="It holds", sources=["a.py::parse"])
    edit_record(project, r"sha256:\w+", "sha256:" + "0" * 64)
    assert said(memory) == {"a.py::parse": "changed a.py::parse"}
