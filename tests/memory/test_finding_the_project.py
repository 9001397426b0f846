"""Whose memory a folder uses: under a home folder in git, and inside a submodule."""

from pathlib import Path

import pytest

from support.project import Project
from support.records import record


@pytest.fixture
def dotfiles():
    home = Project(Path.home())
    home.git("init")
    home.write("shop/src/cart.py", "total = 0\n")
    return home


def test_a_folder_under_dotfiles_is_not_part_of_them(dotfiles, cli):
    shop = dotfiles.path / "shop"
    for command in ("remember", "search"):
        assert "run `cairn init`" in cli(command, "Carts expire", cwd=shop, status=1).stderr
    cli("init", cwd=shop)
    cli("remember", "Carts expire", cwd=shop / "src")
    assert len([*shop.glob(".agent-memory/records/*.md")]) == 1
    assert not (dotfiles.path / ".agent-memory").exists()


def test_the_empty_git_folders_of_codexs_sandbox_make_no_checkout(cli, project, tmp_path):
    project.write("web/AGENTS.md", "Carts expire after a day.\n")
    cli("init", cwd=project.path)
    (shared := tmp_path / "shared/plain").mkdir(parents=True)
    shared.parent.chmod(0o1777)
    for folder in (project.path / "web", shared.parent):
        (folder / ".git").mkdir()
    cli("remember", "Carts are signed", cwd=project.path / "web")
    found = cli("search", "carts", cwd=project.path).stdout
    assert "are signed" in found and "after a day" in found
    cli("remember", "Carts are signed", cwd=shared, status=1)
    assert [*tmp_path.rglob(".agent-memory")] == [project.path / ".agent-memory"]


def test_the_home_folder_can_have_a_memory_on_purpose(dotfiles, cli):
    cli("remember", "The prompt is green", cwd=dotfiles.path)
    assert "green" in cli("search", "prompt", cwd=dotfiles.path / "shop").stdout


def add_submodule(project, path, tmp_path):
    library = Project.create(tmp_path / "origins" / path)
    library.write("pool.py", "size = 4\n")
    library.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, path)
    return Project(project.path / path)


def test_a_submodule_uses_the_memory_around_it_until_it_has_its_own(project, run, tmp_path):
    outer = add_submodule(project, "third party/lib", tmp_path)
    inner = add_submodule(outer, "deep", tmp_path)
    run("remember", "The pool holds four", "--source", "third party/lib/deep/pool.py:1")
    for folder in (outer.path, inner.path):
        assert "holds four" in run("search", "pool", cwd=folder).stdout
    assert "holds four" in run("why", "pool.py:1", cwd=inner.path).stdout
    run("remember", "Pools are small", "--source", "pool.py", cwd=outer.path)
    assert "Pools are small" in run("why", "third party/lib/pool.py").stdout
    assert not (outer.path / ".agent-memory").exists()
    assert "2 records" in run("status", cwd=inner.path).stdout

    run("init", cwd=outer.path)
    outer.record("own.md", record("own", title="The pool is theirs"))
    found = run("search", "pool", cwd=inner.path).stdout
    assert "theirs" in found and "holds four" not in found


def test_a_submodule_stands_alone_when_nothing_around_it_has_a_memory(project, cairn, tmp_path):
    library = add_submodule(project, "lib", tmp_path)
    assert cairn.memory.create(root=library.root, title="A")["file"].startswith(library.root)


def test_a_clone_that_is_no_submodule_keeps_to_itself(project, cairn, tmp_path):
    add_submodule(project, "lib", tmp_path)
    project.record("a.md", record("a"))
    clone = Project.create(project.path / "lib2")
    assert cairn.memory.list(root=clone.root)["items"] == []
