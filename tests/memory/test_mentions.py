"""Notes that mention code which is gone."""

import pytest

from support.project import Project
from support.records import record

CONFIG = ".agent-memory/cairn.toml"
CODE = "".join(
    f"def step_{n}():\n    return {n} * {n} + len('a line of some length')\n\n\n" for n in range(9)
)


@pytest.fixture(autouse=True)
def code(project):
    project.write(CONFIG, 'include = ["AGENTS.md", "docs/**"]')
    for number, name in enumerate(["src/retry.py", "src/net/pool.py", "docs/tool.sh", "Makefile"]):
        project.write(
            name, CODE.replace("step", "step" * number or "retry").replace("*", "*/+-"[number])
        )
    project.commit()


def dead(memory, **params):
    return {m["mention"]: m["now"] or m["reason"] for m in memory.check(**params)["mentions"]}


def test_a_deleted_file_is_a_warning_with_its_commit(memory, project, run):
    note = project.write("AGENTS.md", "# Agents\n\nZebras wrap\nover `src/retry.py:3` here.\n")
    assert dead(memory) == {}
    (project.path / "src/retry.py").unlink()
    assert [m["commit"] for m in memory.check()["mentions"]] == [None]
    commit = project.commit()
    project.commit("Later")
    report = memory.check()
    assert report["ok"] and report["mentions"] == [
        {"record_id": "AGENTS", "path": "../AGENTS.md", "file": str(note), "line": 4}
        | {"mention": "src/retry.py:3", "reason": "deleted", "commit": commit, "now": None}
        | {"kind": "path", "text": "src/retry.py:3", "column": 7, "end_column": 21, "fix": None}
    ]
    assert (
        memory.search(query="zebra")["candidate_records"][0]["dead_mentions"] == report["mentions"]
    )
    assert memory.get(id="AGENTS")["dead_mentions"] == report["mentions"]
    fate = f"src/retry.py:3 deleted in {commit[:7]}"
    assert f"AGENTS.md:4: warning: {fate}" in run("check", "--strict").stdout
    assert f"line 4: {fate}" in run("search", "zebra").stdout
    assert run("check", "--pedantic", status=1)
    project.write("src/retry.py", CODE)
    assert dead(memory) == {}


def test_a_removal_belongs_to_its_branch(memory, project):
    project.write("AGENTS.md", "See `src/retry.py`, `src/net/`, `src/net/x.py` and `docs/tool.sh`.")
    project.git("rm", "docs/tool.sh")
    shared = project.commit()
    removals = {}
    for branch in ("one", "two"):
        project.git("switch", "--create", branch, "main")
        project.git("rm", "src/retry.py")
        removals[branch] = {"src/retry.py": project.commit(branch)}
    for branch in ("one", "two", "main", "one"):
        project.git("switch", branch)
        found = {each["mention"]: each["commit"] for each in memory.check()["mentions"]}
        assert found == {"docs/tool.sh": shared} | removals.get(branch, {})
    project.git("switch", "main")
    (project.path / "src/net").rename(project.path / "src/web")
    assert dead(memory).keys() == {"docs/tool.sh", "src/net/"}


def test_a_branchs_removal_hides_no_earlier_one(memory, project):
    project.write("AGENTS.md", "See `src/retry.py`.")
    project.git("rm", "src/retry.py")
    first = project.commit()
    project.git("switch", "--create", "other")
    project.write("src/retry.py", CODE)
    project.commit()
    project.git("rm", "src/retry.py")
    second = project.commit()
    assert [each["commit"] for each in memory.check()["mentions"]] == [second]
    project.git("switch", "main")
    assert [each["commit"] for each in memory.check()["mentions"]] == [first]


def test_renames_are_followed(memory, project):
    project.write("AGENTS.md", "See `src/retry.py`, `src/net/` and [the pool](src/net/pool.py#L2).")
    project.git("mv", "src/retry.py", "src/again.py")
    assert dead(memory) == {"src/retry.py": "src/again.py"}
    project.commit()
    project.git("mv", "src/again.py", "src/backoff.py")
    project.git("mv", "src/net", "src/http")
    project.commit()
    assert dead(memory) == {
        "src/retry.py": "src/backoff.py",
        "src/net/": "src/http",
        "src/net/pool.py#L2": "src/http/pool.py",
    }


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("Run `tool.sh`.", "tool.sh"),
        ("Run `./docs/tool.sh`.", "./docs/tool.sh"),
        ("| a | `Makefile` |", "Makefile"),
        ("[![a](x.png)](b) [it](../src/retry.py 'Title')", "../src/retry.py"),
        ("[it](/src/retry%2Epy)", "/src/retry%2Epy"),
        ("[it]: ../src/retry.py", "../src/retry.py"),
        ("``src\\retry.py::retry_1``", "src\\retry.py::retry_1"),
        ("Old rows are deleted by `src/retry.py`.", "src/retry.py"),
        ("`async/await`, `owner/repo`, `src/example.py`, `src/*.py`, `src`", None),
        ("```\npytest src/retry.py -q\n```", "src/retry.py"),
        ("- src/retry.py: the delays.", "src/retry.py"),
        ("In `net/pool.py`.", "net/pool.py"),
        ("```\nshop/\n├── src/ # cairn-ignore\n│   └── net/\n```", "net/"),
        ("<!-- `src/retry.py` -->\n`src/net` <!-- cairn-ignore -->", None),
        ("<!-- cairn-ignore -->\n```sh\ncat src/retry.py\n```", None),
        ("[it](https://example.com/src/retry.py) `/src/retry.py` `../../src/retry.py`", None),
        ("`src/retry.py` and `Makefile` are **retired/removed**.", None),
        ("We removed `src/retry.py` in May.\n\nAll that `src/retry.py` did is here.", None),
    ],
)
def test_what_is_a_mention(memory, project, text, mention):
    project.write("docs/guide.md", text)
    project.commit()
    project.git("rm", "-r", "src", "docs/tool.sh", "Makefile")
    project.commit()
    assert [*dead(memory)] == [mention] * bool(mention)


def test_build_output_and_shortened_paths_are_alive(memory, project):
    project.write("dist/app.js", "built")
    project.write("pool.py", "at the top, once")
    project.commit()
    project.git("rm", "-r", "dist", "pool.py")
    project.write(".gitignore", "dist/\n")
    project.write("AGENTS.md", "It builds `dist/app.js` in `dist/`. Mind `pool.py`.")
    project.commit()
    assert dead(memory) == {}


def test_a_sparse_checkout_has_deleted_nothing(memory, project):
    project.git("sparse-checkout", "set", "docs", ".agent-memory")
    project.write("AGENTS.md", "`src/retry.py` and `src/net/`")
    assert not (project.path / "src").exists() and dead(memory) == {}


def test_symbols_and_lines(memory, project):
    mentions = [
        "retry.py::retry_1",
        "retry.py::retry_2",
        "retry.py::never",
        "retry.py:9",
        "retry.py:90",
    ]
    project.write("AGENTS.md", " ".join(f"`src/{each}`" for each in mentions))
    project.commit()
    file = project.path / "src/retry.py"
    file.write_text(
        file.read_text().replace("def retry_1():\n    return 1 * 1", "def other():\n    return 7")
    )
    commit = project.commit()
    found = memory.check()["mentions"]
    assert [(m["mention"], m["commit"]) for m in found] == [
        ("src/retry.py::retry_1", commit),
        ("src/retry.py:90", None),
    ]


def test_old_paths_in_a_superseded_note_are_history(memory, project):
    project.write("docs/adr/0001-a.md", "# A\n\n- Status: Superseded\n\n`src/retry.py`")
    project.write("docs/adr/0002-b.md", "# B\n\n- Status: Accepted\n\n`src/retry.py:1`")
    project.write("docs/adr/0003-c.md", "# C\n\n- Status: Accepted\n\n`src/retry.py:2`")
    project.record("d.md", record("d", relations=["supersedes docs/adr/0002-b"]))
    project.git("rm", "src/retry.py")
    assert [*dead(memory)] == ["src/retry.py:2"]


def test_a_line_that_is_younger_than_a_removal_means_something_else(memory, project):
    project.write("CLAUDE.md", "Mind `src/retry.py`.\n\nPools: `src/net/pool.py`.\n")
    project.commit()
    project.git("rm", "-r", "src")
    project.commit()
    project.write("docs/a.md", "Keep yours in `src/net/`, as in [it](../src/retry.py).")
    # A line keeps its age when it is reworded, or moves to another file.
    project.write("CLAUDE.md", "Always mind `src/retry.py`!\n")
    project.write("AGENTS.md", "Pools: `src/net/pool.py`.\n")
    project.commit()
    assert [*dead(memory)] == ["src/net/pool.py", "src/retry.py", "../src/retry.py"]


def test_a_shallow_clone_says_that_it_cannot_tell(cairn, project, tmp_path):
    project.write("AGENTS.md", "`src/retry.py`")
    project.git("rm", "src/retry.py")
    project.commit()
    project.git("clone", "--depth=1", f"file://{project.root}", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    report = cairn.memory.check(root=clone.root)
    assert report["mentions"] == [] and "shallow" in report["limitations"][0]
    clone.git("fetch", "--unshallow")
    report = cairn.memory.check(root=clone.root)
    assert (len(report["mentions"]), report["limitations"]) == (1, [])
    cairn.memory.unwatch(root=clone.root)


def test_a_narrowed_check_keeps_to_its_files(memory, project):
    project.write("AGENTS.md", "`src/retry.py` and `src/net/`")
    project.git("rm", "src/retry.py")
    project.commit()
    project.git("rm", "-r", "src/net")
    assert [*dead(memory, since="HEAD")] == ["src/net/"]
    assert [*dead(memory, paths=[f"{project.root}/src/retry.py"])] == ["src/retry.py"]


def test_which_agent_loads_a_note_depends_on_the_others_there(memory, project):
    def loaded():
        found = memory.for_path(path="src/retry.py", notes=True)["candidate_records"]
        return {each["id"]: " ".join(each["loaded_by"]) for each in found}

    project.write(CONFIG, 'include = ["**/*.md", ".cursor/rules"]')
    for name in ("src/AGENTS.md", "docs/style.md", ".cursor/rules/py.md"):
        project.write(name, "---\nalwaysApply: true\n---\nMind `src/retry.py`.\n")
    project.write("GEMINI.md", "@docs/style.md")
    others = {"docs/style": "gemini", ".cursor/rules/py": ""}
    assert loaded() == others | {"src/AGENTS": "claude copilot cursor opencode"}
    project.write("CLAUDE.md", "Mind `src/retry.py`.")
    assert loaded() == others | {
        "src/AGENTS": "copilot cursor opencode",
        "CLAUDE": "claude copilot cursor",
    }


def test_a_file_has_its_records_then_its_notes_then_its_rules(memory, project, run):
    project.write(CONFIG, 'include = ["**/*.md", ".cursor/rules", ".claude/rules", ".github"]')
    project.record("cites.md", record("cites", ("src/retry.py", "N/A")))
    project.write("AGENTS.md", "# Agents\n\nIntro.\n\nMind `src/retry.py`.\n")
    project.write("CLAUDE.md", "@AGENTS.md")
    (project.path / "GEMINI.md").symlink_to("AGENTS.md")
    project.write("docs/AGENTS.md", "[Retries](../src/retry.py)")
    project.write(".cursor/rules/py.mdc", "---\nglobs: *.go, *.py\nalwaysApply: false\n---\nTypes.")
    project.write(".cursor/rules/go.mdc", "---\nglobs: *.go\n---\nErrors.")
    project.write(".claude/rules/src.md", '---\npaths:\n  - "src/**/*.{py,pyi}"\n---\nTests.')
    project.write(".claude/rules/top.md", "---\npaths:\n  - *.py\n---\nScripts.")
    project.write(
        ".github/instructions/a.instructions.md", '---\napplyTo: "**/*.py,**/*.c"\n---\nA'
    )
    assert memory.check()["problems"] == []
    assert memory.for_path(path="src/retry.py")["record_ids"] == ["cites"]
    found = memory.for_path(path="src/retry.py", notes=True)["candidate_records"]
    assert [(each["id"], each["relevance"], " ".join(each["loaded_by"])) for each in found] == [
        ("cites", "citation", ""),
        ("AGENTS", "mention", "claude codex copilot cursor gemini opencode"),
        ("docs/AGENTS", "mention", ""),
        (".claude/rules/src", "glob", "claude"),
        (".cursor/rules/py", "glob", "cursor"),
        (".github/instructions/a.instructions", "glob", "copilot"),
    ]
    assert (found[1]["line"], found[1]["excerpt"]) == (5, "Mind `src/retry.py`.")
    assert "AGENTS" in memory.for_path(path="src", notes=True)["record_ids"]
    assert "its globs cover it; loaded by cursor" in run("why", "src/retry.py").stdout
