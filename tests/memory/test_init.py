"""`cairn init` starts from the notes that a project has."""

import tomllib

import pytest

CONFIG = ".agent-memory/cairn.toml"
NOTES = [
    *("AGENTS.md", "CLAUDE.md", "api/AGENTS.md", ".github/copilot-instructions.md"),
    *(".cursor/rules/go.mdc", "web/.cursor/rules/ts.mdc", ".claude/rules/deep/a.md"),
    *("doc/adr/0001-a.md", "doc/adr/0002-b.md", "design/ADR-1.md", "app/[id]/GEMINI.md"),
]
OTHERS = [
    *("README.md", "docs/guide.md", "src/adr/README.md", "tests/fixtures/AGENTS.md"),
    *("node_modules/x/AGENTS.md", "build/AGENTS.md"),
]


@pytest.fixture
def notes(project):
    project.write(".gitignore", "build/")
    project.write("src/old.py", "")
    for name in NOTES + OTHERS:
        project.write(name, "Zebras live in `src/old.py`.")
    project.commit()
    project.git("rm", "src/old.py")
    return project.commit()


def test_it_includes_the_notes_and_tells_what_is_out_of_date(memory, project, run, notes):
    lines = run("init").stdout.splitlines()
    found = memory.search(query="zebras", limit=50)["candidate_records"]
    assert {record["path"] for record in found} == {f"../{name}" for name in NOTES}
    assert "doc/adr/**" in tomllib.loads((project.path / CONFIG).read_text())["include"]
    assert "  3 ADR files: design/, doc/adr/" in lines
    assert "Out of date: 11 mentions of code that is gone" in lines
    assert f"  AGENTS.md:1: src/old.py deleted in {notes[:7]}" in lines
    assert len(lines) < 20 and "cairn setup" in lines[-1]


def searched(memory):
    return {r["path"][3:] for r in memory.search(query="zebras", limit=50)["candidate_records"]}


@pytest.mark.parametrize("first", [["AGENTS.md"], []])
def test_a_later_instruction_file_is_searched_without_a_second_init(memory, project, run, first):
    for name in first:
        project.write(name, "Zebras")
    run("init")
    later = ["CLAUDE.md", ".cursor/rules/go.mdc", ".github/copilot-instructions.md"]
    for name in (*later, "api/AGENTS.md", "tests/AGENTS.md", "README.md"):
        project.write(name, "Zebras")
    (project.path / "GEMINI.md").symlink_to("nowhere")
    assert searched(memory) >= {*first, *later}
    assert memory.check()["problems"] == []
    assert searched(memory) == {*first, *later, "api/AGENTS.md"}
    assert "Not searched" not in run("init").stdout
    project.write(CONFIG, 'include = ["CLAUDE.md"]\nexclude = [".cursor", ".github", "api"]')
    assert searched(memory) == {"CLAUDE.md"}


def test_a_later_file_is_searched_where_init_never_ran(cairn, project, run, tmp_path):
    for name in ("AGENTS.md", "GEMINI.md"):
        project.write(name, "Zebras")
    run("init")
    project.write(CONFIG, (project.path / CONFIG).read_text().replace('"GEMINI.md",', ""))
    project.commit()
    project.write("api/CLAUDE.md", "Zebras")
    project.commit()
    project.git("clone", project.root, clone := str(tmp_path / "clone"))
    found = cairn.memory.search(root=clone, query="zebras")["candidate_records"]
    cairn.memory.unwatch(root=clone)
    assert {record["path"] for record in found} == {"../AGENTS.md", "../api/CLAUDE.md"}


def test_it_never_overwrites_a_configuration(memory, project, run, notes):
    config = project.write(CONFIG, "include = ['AGENTS.md'] # Mine\n")
    printed = run("init").stdout
    assert config.read_text() == "include = ['AGENTS.md'] # Mine\n"
    assert 'add them to its `include`: "CLAUDE.md", ' in printed
    assert searched(memory) == {"AGENTS.md"}


def test_bare_and_the_plain_method_do_not_search(memory, project, run, notes):
    assert "AGENTS" not in run("init", "--bare").stdout
    assert memory.init()["notes"] == []
    assert not (project.path / CONFIG).exists()


def test_without_notes_there_is_no_configuration(memory, project, run):
    assert "cairn remember" in run("init").stdout
    assert not (project.path / CONFIG).exists()
