"""A restore asks before it puts back the user's own records, and doubles none."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest

from support.project import Project
from support.terminal import at_a_terminal


@pytest.fixture
def run(cli, project):
    project.record("team.md", "# In git\n")
    return partial(cli, cwd=project.path)


def test_it_lists_them_and_asks(run, daemon, project, home, tmp_path):
    backup, file = tmp_path / "copy.db", home / "memory/global/gone.md"
    run("remember", "Gone", "--global", "--id", "gone")
    run("db", "backup", backup)
    assert "Put back 0" in run("db", "restore", backup, "--records").stderr
    run("forget", "gone", "--yes")
    for options in ([], ["--records"]):
        refusal = run("db", "restore", backup, *options, status=2).stderr
        assert str(file) in refusal and "--yes" in refusal
    command = ["db", "restore", backup]
    at_a_terminal(daemon, project, command, ("Replace the", "y\n"), ("Put back", "n\n"))
    assert any(home.glob("cairn-replaced-*.db")) and not file.exists()
    at_a_terminal(daemon, project, [*command, "--records"], ("Put back", "y\n"))
    assert file.exists()


@pytest.mark.parametrize("options", [[], ["--records"]])
def test_one_that_lives_elsewhere_is_not_doubled(run, home, tmp_path, options):
    backup, folder = tmp_path / "copy.db", home / "memory/global"
    moves = ["personal-team", "personal-global", "global-team", "global-personal"]
    for name in (*moves, "global-renamed", "global-lost"):
        run("remember", name, f"--{name.partition('-')[0]}", "--id", name)
    (folder / "note.md").write_text("# A note has no id\n")
    run("db", "backup", backup)
    for name in moves:
        run("move", name, f"--{name.partition('-')[2]}")
        run("update", name, "--title", "Edited since")
    for name in ("global-renamed", "note"):
        (folder / f"{name}.md").rename(folder / f"{name}-2.md")
    (folder / "global-lost.md").unlink()
    listed = run("db", "restore", backup, *options, status=2).stderr
    assert listed.count(".md") == 1 and "global-lost.md" in listed
    done = run("db", "restore", backup, *options, "--yes")
    assert done.stdout == f"{folder}/global-lost.md\n"
    assert f"which is now {folder}/global-renamed-2.md" in done.stderr


def test_another_projects_record_is_not_the_same_unless_the_project_moved(run, home, tmp_path):
    backup, other = tmp_path / "copy.db", Project(tmp_path / "other")
    other.record("team.md", "# In git\n")
    mine = run("remember", "Same", "--personal", "--id", "same", "--json").stdout
    run("remember", "Same", "--personal", "--id", "same", cwd=other.path)
    run("db", "backup", backup)
    (file := Path(json.loads(mine)["file"])).unlink()
    shutil.move(other.path, tmp_path / "moved")
    run("project", "move", other.path, tmp_path / "moved")
    assert run("db", "restore", backup, "--records", "--yes").stdout == f"{file}\n"


def test_a_record_with_the_same_id_that_says_something_else_is_another(run, home, tmp_path):
    backup, file = tmp_path / "copy.db", home / "memory/global/steps.md"
    run("remember", "Release steps", "-c", "Ask first", "--global", "--id", "steps")
    run("db", "backup", backup)
    file.unlink()
    run("remember", "Release steps", "-c", "Tag, then publish", "--id", "steps")
    assert run("db", "restore", backup, "--records", "--yes").stdout == f"{file}\n"
