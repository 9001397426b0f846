"""Verdicts on code that is the same, while what governs it or what it uses is not."""

import os
import re
import shutil

import pytest

from cairn_client.errors import Refused
from support.project import Project
from support.skips import UNPRIVILEGED

DELAY = "CAP = 30\nBASE = 2\n\n\ndef delay(n):\n    return min(CAP, BASE**n)\n"
BRANCH = "function go(ok) {\n  if (ok) {\n    run()\n  } else {\n    stop()\n  }\n}\n"
SERVICES = "web:\n  replicas: 3\njobs:\n  replicas: 1\n"
MEMBERS = "class A {\n public:\n  int f() { return 1; }\n  int g(int n = 1);\n};\n"
MEMBERS += "int A::g(int n) { return n; }\n"
EXITS = "def f():\n    a()\n    go()\n"
LUA = "local cap = 30\nlocal base = 2\nwait(cap, base)\n"
RUBY = "class A\n  def f\n    1\n  end\nend\n"
TOML = '[tool.ruff]\nline-length = 100\n[tool.ruff.lint]\nselect = ["E"]\n[[bin]]\nname = "a"\n'
STEPS = "steps:\n  - name: a\n    run: x\n  - name: b\n    run: y\n"

# A reference, the file before, an edit, and the state after it.
CASES = [
    ("a.py::TLS", "TLS = True\n", ("TLS", "if prod:\n    TLS"), "changed"),
    ("a.py:1", "TLS = True\n", ("TLS", "if prod:\n    TLS"), "changed"),
    ("a.py:2", "if a:\n    go()\n", ("if a", "if not a"), "changed"),
    ("a.py:2", "if a and b:\n    go()\n", ("a and b", "(\n    a\n    and b\n)"), "moved"),
    ("a.py:4", "if a:\n    x()\nelif b:\n    go()\n", ("if a", "if c"), "changed"),
    ("a.py:4", "if a:\n    x()\nelse:\n    go()\n", ("x()", "y()"), "unchanged"),
    ("a.py:4", "try:\n    x()\nexcept A:\n    go()\n", ("A", "B"), "changed"),
    ("a.py:2", "def f():\n    go()\n", ("f()", "g()"), "unchanged"),
    ("a.py:3", EXITS, ("    a()", "    if a(): return"), "changed"),
    ("a.py:3", EXITS, ("    a()", "    if a(): raise B"), "unchanged"),
    ("a.py:3", EXITS, ("    a()", "    if a(): next(b)"), "unchanged"),
    ("a.py:4", EXITS.replace("a()", "if a:\n        return 1"), ("if a", "if b"), "changed"),
    ("a.py:4", EXITS.replace("a()", "if a:\n        return 1"), ("1", "2"), "unchanged"),
    ("a.js:3", "function f() {\na()\ngo()\n}\n", ("a()", "if (a) { b(); return }"), "changed"),
    ("a.c:3", "void f() {\na();\ngo();\n}\n", ("a()", "if (a) return"), "changed"),
    ("a.go:3", "func f() {\na()\ngo1()\n}\n", ("a()", "if a { return }"), "changed"),
    ("a.go:3", "func f() {\na()\ngo1()\n}\n", ("a()", "if a { return err }"), "unchanged"),
    ("a.rs:3", "fn f() {\na();\ngo();\n}\n", ("a();", "if a { return; }"), "changed"),
    ("a.rb:3", "def f\n  a\n  go\nend\n", ("a", "return unless a"), "changed"),
    ("a.kt:3", "fun f() {\na()\ngo()\n}\n", ("a()", "if (a) return"), "changed"),
    ("a.swift:3", "func f() {\nb()\ngo()\n}\n", ("b()", "guard b else { return }"), "changed"),
    ("a.js:2", "a()\ngo()\n", ("go()", "if (b) {\ngo()\n}"), "changed"),
    ("a.js:3", BRANCH, ("(ok) {\n    run", "(!ok) {\n    run"), "changed"),
    ("a.js:5", BRANCH, ("run()", "walk()"), "unchanged"),
    ("a.js:5", BRANCH, ("} else {", "}\n  else\n  {"), "moved"),
    ("a.js:5", BRANCH, ("} else {\n", "\n"), "changed"),
    ("a.js:3", "switch (a) {\ncase 1:\n  go()\n}\n", ("1", "2"), "changed"),
    ("a.js:4", "switch (a) {\ncase 1:\n  x()\n  go()\n}\n", ("x()", "y()"), "unchanged"),
    ("a.js:2", "all\n  .map(f)\n", ("(f)\n", "(f)\n  .filter(g)\n"), "changed"),
    ("a.go:3", "func f() {\nif a {\ngo1()\n}\n}\n", ("if a", "if !a"), "changed"),
    ("a.rs:3", "fn f() {\nif a {\ngo();\n}\n}\n", ("if a", "if !a"), "changed"),
    ("a.rs::m::f", "mod m {\nfn f() {}\n}\n", ("mod", "#[cfg(test)]\nmod"), "changed"),
    ("A.java:3", "class A { void f() {\nif (a)\ngo();\n} }\n", ("(a)", "(!a)"), "changed"),
    ("A.cs:3", "class A { void F() {\nif (a)\nGo();\n} }\n", ("(a)", "(!a)"), "changed"),
    ("a.kt:3", "fun f() {\nif (a) {\ngo()\n}\n}\n", ("(a)", "(!a)"), "changed"),
    ("a.kt:4", "fun f() {\nif (a) {\nx()\ngo()\n}\n}\n", ("x()", "y()"), "unchanged"),
    ("a.swift:3", "func f() {\nif a {\ngo()\n}\n}\n", ("if a", "if !a"), "changed"),
    ("a.php:3", "<?php\nif ($a) {\ngo();\n}\n", ("($a)", "(!$a)"), "changed"),
    ("a.sh:2", "if a; then\ngo\nfi\n", ("if a", "if ! a"), "changed"),
    ("a.sh:3", "if a; then\nx\ngo\nfi\n", ("x\n", "y\n"), "unchanged"),
    ("a.rb:2", "if a\n  go\nend\n", ("if", "unless"), "changed"),
    ("a.lua:2", "if a then\n  go()\nend\n", ("if a", "if not a"), "changed"),
    ("a.c::f", "int f() { return 1; }\n", ("(int.*)", r"#ifdef X\n\1\n#endif"), "changed"),
    ("a.c::f", "#if A\nint x;\nint f() { return 1; }\n#endif\n", ("int x", "int y"), "unchanged"),
    ("a.h::f", "int f() {}\n", ("(int.*)", r"#ifndef H\n#define H\n\1\n#endif"), "unchanged"),
    ("a.c::B", "enum { A,\nB };\n", ("A,", "A, Z,"), "changed"),
    ("a.c::B", "enum { A,\nB };\n", ("B ", "B,\nZ "), "unchanged"),
    ("a.cc::A::f", MEMBERS, ("public", "private"), "changed"),
    ("a.cc::A::g", MEMBERS, ("n = 1", "n = 2"), "changed"),
    ("a.rb::A#f", RUBY, ("  def", "  private\n  def"), "changed"),
    ("a.rb::A#f", RUBY, ("  def", "  sig { void }\n  def"), "changed"),
    ("a.rb::A#f", RUBY, (r"(?s)(  def.*  end)", r"class << self\n\1\nend"), "changed"),
    ("a.yml:2", SERVICES, ("web", "api"), "changed"),
    ("a.yml:2", SERVICES, ("(?s)3(.*)1", r"5\g<1>3"), "changed"),
    ("a.yml:2", SERVICES.replace("1", "3"), (r"(?s)(web.*)(jobs.*)", r"\2\1"), "moved"),
    ("a.yml:5", STEPS, ("steps:\n", "steps:\n  - name: c\n"), "moved"),
    ("a.toml:2", TOML, ("ruff]", "black]"), "changed"),
    ("a.ini:2", "[web]\nport = 1\n", ("web", "api"), "changed"),
    ("a.py::delay", DELAY, ("30", "60"), "changed"),
    ("a.py:6", DELAY, ("30", "60"), "changed"),
    ("a.py::delay", DELAY, ("CAP = 30", "from b import CAP"), "changed"),
    ("a.py::delay", DELAY, ("= 2", "= 3"), "unchanged"),
    ("a.py::delay", DELAY, ("= 30", "=  30  # seconds"), "unchanged"),
    ("a.ts::f", "const MS = 30_000\nfunction f() { return MS }\n", ("30", "60"), "changed"),
    ("a.c::f", "#define CAP 30\nint f() { return CAP; }\n", ("30", "60"), "changed"),
    ("a.go::f", "const most = 30\nfunc f() int { return most }\n", ("30", "60"), "changed"),
    ("A.java::f", "class A {\nint N = 30;\nint f() { return N; }\n}\n", ("30", "6"), "changed"),
    ("a.h::g", "int g(int n = 1);\n", ("1", "2"), "changed"),
    ("a.lua:3", LUA, ("30", "60"), "changed"),
    ("a.lua:3", LUA, ("= 2", "= 3"), "unchanged"),
    ("Makefile:3", "CAP ?= 30\nrun:\n\tgo $(CAP)\n", ("30", "60"), "changed"),
    ("a.json::s.b", '{"s": {"a": 1, "b": "x"}, "b": 2}', ("1", "5"), "unchanged"),
    ("a.json::s.b", '{"s": {"a": 1, "b": "x"}, "b": 2}', ("x", "y"), "changed"),
    ("a.json::b", '{"s": {"b": 2},\n"b": 2}', (',\n"b": 2', ""), "missing"),
    ("a.json::d.a.b", '{"d": { // c\n"a.b": "1",\n}}', ("1", "2"), "changed"),
    ("a.json::s.build:prod", '{"s": {\n"build:prod": 1\n}}', ("1", '1,\n"c": 2'), "unchanged"),
    ("a.toml::tool.ruff.line-length", TOML, ("100", "80"), "changed"),
    ("a.toml::tool.ruff.line-length", TOML, ('"E"', '"F"'), "unchanged"),
    ("a.toml::tool.ruff", TOML, ('"E"', '"F"'), "changed"),
    ("a.toml::bin.0.name", TOML, ('"a"', '"b"'), "changed"),
    ("a.toml::d.s.v", '[d]\ns = { v = "1", f = ["x"] }\n', ("x", "y"), "unchanged"),
    ("a.yml::steps.1.run", STEPS, ("x", "z"), "unchanged"),
    ("a.yml::steps.1.run", STEPS, ("y", "z"), "changed"),
    ("a.yml::db.size", "db:\n  size: 3\n", ("db", "api"), "missing"),
    ("a.yml::a", "a: |\n  é\n  b\n# c\nd: 1\n", ("1", "2"), "unchanged"),
]
CLAIM = "The delay is capped at 30 s"


def states(memory, record_id="a"):
    return [source["check"]["state"] for source in memory.get(id=record_id)["sources"]]


def forget_history(project):
    shutil.rmtree(project.path / ".git")
    project.git("init")
    project.commit()


def drop_context(project):
    for file in project.records.glob("*.md"):
        file.write_text(re.sub(r" *context: .*\n", "", file.read_text()))


@pytest.mark.parametrize("history", ["whole", "shallow", "dirty", "no context"])
def test_verdicts(memory, project, history):
    project.commit()
    places = [f"{number}/{case[0]}" for number, case in enumerate(CASES)]
    paths = [place.partition(":")[0] for place in places]
    for path, (_, text, _, _) in zip(paths, CASES, strict=True):
        project.write(path, text)
    if history != "dirty":
        project.commit()
    memory.create(id="a", title=CLAIM, sources=places)
    if history == "no context":
        drop_context(project)
    assert {*states(memory)} == {"unchanged"}
    for path, (_, text, (old, new), _) in zip(paths, CASES, strict=True):
        edited = re.sub(old, new, text, count=1) if "\\" in new else text.replace(old, new, 1)
        assert edited != text
        project.write(path, edited)
    if history == "shallow":
        forget_history(project)
    judged = zip(places, CASES, states(memory), strict=True)
    assert {place: state for place, case, state in judged if state != case[3]} == {}


@pytest.mark.parametrize("has_context", [True, False])
def test_a_changed_constant_is_shown_and_can_be_settled(memory, project, has_context):
    project.write("a.py", DELAY)
    project.commit()
    memory.create(id="a", title="The delay is capped by CAP", sources=["a.py::delay"])
    if not has_context:
        drop_context(project)
    project.commit()
    project.write("a.py", DELAY.replace("30", "60"))
    later = project.commit("Wait longer")
    (source,) = memory.review()["items"][0]["sources"]
    assert source["check"]["reason"] == "it uses CAP, which has changed"
    assert source["check"]["diff"].endswith("@@ -1 +1 @@\n-CAP = 30\n+CAP = 60")
    assert [commit["subject"] for commit in source["commits"]] == ["Wait longer"]
    (source,) = memory.reaffirm(id="a")["sources"]
    assert (source["check"]["state"], source["revision"]) == ("unchanged", later)


def test_a_claim_that_is_added_later_brings_its_constants(memory, project):
    project.write("a.py", DELAY)
    project.commit()
    file = memory.create(id="a", title="It backs off", sources=["a.py::delay"])["file"]
    project.write("a.py", DELAY.replace("30", "60"))
    assert states(memory) == ["unchanged"]
    project.write(file, (project.path / file).read_text().replace("off (", "off for 30 s ("))
    assert states(memory) == ["changed"]


def test_a_constant_that_was_cited_before_its_commit_is_no_change(memory, project):
    project.write("a.py", DELAY)
    project.commit()
    project.write("a.py", DELAY.replace("30", "60"))
    (source,) = memory.create(id="a", title="CAP is 60", sources=["a.py::delay"])["sources"]
    assert source["revision"].endswith("-dirty")
    drop_context(project)
    assert states(memory) == ["unchanged"]


def test_a_wide_citation_is_told_a_narrower_place(memory, project, run):
    project.write("package.json", '{"name": "a", "scripts": {"build": "tsc", "test": "vitest"}}')
    methods = "".join(f"    def step{n}(self):\n        return {n}\n" for n in range(40))
    project.write("a.py", f"class A:\n{methods}    def flush(self):\n        self.disk.sync()\n")
    printed = run("remember", "Tests run with vitest", "--source", "package.json").stderr
    assert "such as package.json::scripts.test" in printed
    written = memory.create(title="It syncs the disk", sources=["a.py::A", "a.py::A.step1"])
    assert [each.partition("such as ")[2] for each in written["advice"]] == ["a.py::A.flush."]


def test_an_items_position_may_be_in_brackets(memory, project):
    project.write("a.yml", STEPS)
    (source,) = memory.create(title="It runs", sources=["a.yml::steps[1].run"])["sources"]
    assert (source["reference"], source["check"]["first_line"]) == ("a.yml::steps.1.run", 5)


PARSE = "def parse(text):\n    scheme, rest = text.split('://', 1)\n    return scheme, rest\n"
OTHER = "def other():\n    return 1\n\n\n"


@pytest.mark.parametrize("history", ["squashed", "shallow"])
@pytest.mark.parametrize("copy", ["legacy/a.py", "compat/urls.py"])
def test_an_old_copy_is_no_move(memory, project, history, copy):
    project.write("a.py", OTHER + PARSE)
    project.write(copy, PARSE)
    revision = project.commit()
    file = memory.create(id="a", title="It holds", sources=["a.py::parse"])["file"]
    project.write(file, (project.path / file).read_text().replace(revision, "f" * 40))
    project.write("a.py", OTHER + PARSE.replace("parse", "split_url").replace("1", "2"))
    project.commit()
    if history == "shallow":
        forget_history(project)
    assert states(memory) == ["missing"]


@pytest.mark.parametrize(("is_old", "state"), [(True, "missing"), (False, "moved")])
def test_after_a_squash_later_commits_tell_a_copy_from_a_move(memory, project, is_old, state):
    project.write("a.py", OTHER + PARSE)
    project.write("tools/urls.py", PARSE if is_old else "")
    revision = project.commit()
    file = memory.create(id="a", title="It holds", sources=["a.py::parse"])["file"]
    project.write(file, (project.path / file).read_text().replace(revision, "f" * 40))
    project.write("a.py", OTHER + "def read_url(url):\n    return urlsplit(url)\n")
    project.write("tools/urls.py", PARSE)
    assert states(memory) == [state]
    project.commit()
    assert states(memory) == [state]


@pytest.mark.parametrize("has_context", [True, False])
@pytest.mark.parametrize("was_there", [True, False])
def test_without_history_a_source_knows_its_old_copies(memory, project, was_there, has_context):
    project.write("a.py", OTHER + PARSE)
    project.write("tools/urls.py", PARSE if was_there else "")
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.py::parse", "a.py:5-7"])
    if not has_context:
        drop_context(project)
    project.write("a.py", OTHER + "def read_url(url):\n    return urlsplit(url)\n")
    project.write("tools/urls.py", PARSE)
    forget_history(project)
    is_sure = has_context and not was_there
    assert states(memory) == (["moved", "moved"] if is_sure else ["missing", "changed"])


@pytest.mark.parametrize(
    ("old", "new", "now"),
    [("pk/a", "pk/z", "pk/z/m.py::one"), ("pk", "src", "src/a/m.py::one"), ("pk/a", None, None)],
)
def test_without_history_a_tiny_twin_follows_its_folder(memory, project, old, new, now):
    for folder in ("pk/a", "pk/b", "lib/a"):
        project.write(f"{folder}/m.py", "def one():\n    return 1\n")
    project.commit()
    memory.create(id="a", title="It holds", sources=["pk/a/m.py::one"])
    project.git(*(("mv", old, new) if new else ("rm", "-r", old)))
    forget_history(project)
    check = memory.get(id="a")["sources"][0]["check"]
    assert (check["state"], check["now"]) == ("moved" if now else "missing", now)


def test_a_later_claims_constant_counts_for_lines_too(memory, project):
    project.write("a.py", DELAY)
    project.commit()
    file = memory.create(id="a", title="It backs off", sources=["a.py:6"])["file"]
    project.write("a.py", DELAY.replace("30", "60"))
    project.write(file, (project.path / file).read_text().replace("off (", "off for 30 s ("))
    assert states(memory) == ["changed"]


def test_an_uncommitted_line_of_an_older_record_is_not_its_twin(memory, project):
    project.commit()
    project.write("a.yml", SERVICES)
    memory.create(id="a", title="It holds", sources=["a.yml:2"])
    drop_context(project)
    project.write("a.yml", SERVICES.replace("3", "5").replace("1", "3"))
    assert states(memory) == ["changed"]


def test_a_small_function_with_twins_follows_gits_renames(memory, project):
    small = "def name():\n    return 1\n"
    for number, path in enumerate(["lib/index.py", "lib/a/index.py", "lib/b/one.py"]):
        project.write(path, small + "".join(f"v{number}_{n} = {n}\n" for n in range(20)))
    project.commit()
    memory.create(id="a", title="It holds", sources=["lib/index.py::name", "lib/b/one.py:1-2"])
    project.git("mv", "lib", "src")
    project.git("mv", "src/b/one.py", "src/b/two.py")
    project.commit()
    project.write("src/b/two.py", small)
    project.commit()
    places = [source["check"]["now"] for source in memory.get(id="a")["sources"]]
    assert (states(memory), places) == (["moved"] * 2, ["src/index.py::name", "src/b/two.py:1-2"])


def test_a_file_that_a_clone_leaves_out_is_not_missing(memory, project, tmp_path):
    inner = Project.create(tmp_path / "inner")
    inner.write("a.py", PARSE)
    inner.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "lib/inner")
    for path in ("far/a.py", "dist/a.py", "lib/gone.py"):
        project.write(path, f"{OTHER}{path[:3]} = 1\n")
    project.write(".gitignore", "dist/\n")
    project.commit()
    cited = ["lib/inner/a.py::parse", "far/a.py", "dist/a.py:1", "lib/gone.py"]
    memory.create(id="a", title="It holds", sources=cited)
    project.git("rm", "lib/gone.py")
    project.commit()
    project.git("clone", project.root, tmp_path / "copy")
    copy = Project(tmp_path / "copy")
    copy.git("sparse-checkout", "set", "lib", ".agent-memory")
    checks = [source["check"] for source in memory.get(root=copy.root, id="a")["sources"]]
    assert [check["state"] for check in checks] == ["unverifiable"] * 3 + ["missing"]
    for check, word in zip(checks, ("not initialised", "sparse", "ignores", "gone"), strict=True):
        assert word in check["reason"]


@pytest.mark.parametrize("history", ["whole", "shallow"])
def test_a_deleted_function_is_not_the_end_of_its_neighbour(memory, project, history):
    project.write("a.py", "def other(scheme):\n    a()\n    return 1\n" + PARSE + "z = 1\n" * 4)
    project.commit()
    memory.create(id="a", title="It holds", sources=["a.py:4-6"])
    project.write(
        "a.py", "def other(scheme):\n    a()\n    return scheme, rest, 2\n" + "z = 1\n" * 4
    )
    if history == "shallow":
        forget_history(project)
    check = memory.get(id="a")["sources"][0]["check"]
    assert (check["state"], check["now"]) == ("changed", None)


def test_a_repository_of_another_owner_is_named_everywhere(daemon, project, tmp_path):
    if os.getuid():
        pytest.skip(f"{UNPRIVILEGED} give a folder away")
    memory, root = daemon.client().memory, project.root
    project.write("a.py", PARSE)
    project.commit()
    memory.create(root=root, id="a", title="It holds", sources=["a.py::parse"])
    project.git("mv", "a.py", "b.py")
    os.chown(root, 12345, 12345)
    with pytest.raises(Refused, match="dubious ownership"):
        memory.create(root=root, title="It holds too", sources=["b.py"])
    report = memory.check(root=root)
    (check,) = (found["check"] for found in report["evidence"])
    assert (report["ok"], check["state"]) == (False, "unverifiable")
    assert "dubious ownership" in check["reason"]
    doctor = daemon.cli("doctor", cwd=root, status=None)
    assert (doctor.returncode, f"safe.directory {root}" in doctor.stdout) == (1, True)
    os.chown(root, 0, 0)
    assert memory.get(root=root, id="a")["evidence"] == "moved"
