"""`.agent-memory/cairn.toml` brings other Markdown in, and leaves some out."""

import codecs
import os
import sqlite3
import time
from contextlib import closing
from unittest.mock import Mock

import anyio
import pytest

from cairnd.memory.index import ignored
from cairnd.memory.watching.tracker import ChangeTracker
from cairnd.watching import service
from cairnd.watching.service import Watcher

CONFIG = ".agent-memory/cairn.toml"
FILES = [
    *(
        "AGENTS.md",
        "README.md",
        "lib/AGENTS.md",
        "docs/guide.md",
        "docs/adr/1.md",
        "docs/adr/a.png",
    ),
    *("docs/adr/old/2.md", "docs/.hidden/3.md", "node_modules/x/README.md", ".cursorrules"),
    *(".agent-memory/records/kept.md", ".agent-memory/records/drafts/idea.md"),
]
RECORDS = {"kept", "drafts/idea"}


@pytest.fixture(autouse=True)
def files(project):
    for name in FILES:
        project.write(name, "A zebra.")


def indexed(memory):
    return set(memory.search(query="zebra", limit=100)["record_ids"])


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("", RECORDS),
        ('include = ["AGENTS.md", "docs/adr/**"]', {"AGENTS", "docs/adr/1", "docs/adr/old/2"}),
        ('include = "./docs/adr/"', {"docs/adr/1", "docs/adr/old/2"}),
        ('include = ["docs/*.md", ".cursorrules"]', {"docs/guide", ".cursorrules"}),
        ('include = ["**/*.md"]\nexclude = ["docs", "AGENTS.md"]', {"README"}),
        ('include = ["docs/**"]\nexclude = ["docs/adr/old/**"]', {"docs/guide", "docs/adr/1"}),
    ],
)
def test_globs_choose_the_files(memory, project, config, expected):
    project.write(CONFIG, config)
    assert indexed(memory) == RECORDS | expected
    assert memory.check()["problems"] == []


def test_records_can_be_excluded(memory, project):
    project.write(CONFIG, 'exclude = [".agent-memory/records/drafts/**"]')
    assert indexed(memory) == {"kept"}


@pytest.mark.parametrize(
    "save", [lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.encode("utf-16")]
)
def test_the_file_may_come_from_windows(memory, project, save):
    project.write(CONFIG, save('# café\r\ninclude = ["AGENTS.md"]\r\n'))
    assert indexed(memory) == RECORDS | {"AGENTS"}


def test_included_files_are_followed(memory, project):
    project.write(CONFIG, 'include = ["notes/**"]')
    assert indexed(memory) == RECORDS
    project.write("notes/new/a.md", "zebra")
    assert memory.get(id="notes/new/a")["path"] == "../notes/new/a.md"


@pytest.mark.parametrize("remove", [lambda file: file.write_text(""), lambda file: file.unlink()])
def test_removing_an_include_purges_it(memory, project, shared_daemon, remove):
    project.write("docs/adr/1.md", "zebra okapi")
    config = project.write(CONFIG, 'include = ["docs/adr/**"]')
    assert "docs/adr/1" in indexed(memory)
    remove(config)
    assert indexed(memory) == RECORDS
    with closing(
        sqlite3.connect(f"file:{shared_daemon.places.home}/cairn.db?mode=ro", uri=True)
    ) as db:
        sql = "SELECT count(*) FROM memory_contents WHERE passages LIKE '%okapi%'"
        assert db.execute(sql).fetchone() == (0,)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('exclude = ["../other/**"]', "inside the checkout"),
        ('exclude = ["/etc/*"]', "inside the checkout"),
        ("exclude = [3]", "is not a glob"),
        ('excludes = ["a"]', "unknown key 'excludes'"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_applies(memory, project, line, cause):
    project.write(CONFIG, f'include = ["AGENTS.md"]\n{line}\n')
    [problem] = memory.check()["problems"]
    assert (problem["path"], problem["line"], cause in problem["reason"]) == ("cairn.toml", 2, True)
    assert indexed(memory) == RECORDS | {"AGENTS"}


def test_broken_toml_costs_no_record(memory, project):
    project.write(CONFIG, "\ninclude = [AGENTS.md]\n")
    [failure] = memory.search(query="zebra")["failures"]
    assert (failure["line"], "not valid TOML" in failure["reason"]) == (2, True)
    assert indexed(memory) == RECORDS


def test_no_include_leads_out_of_the_checkout(memory, project, tmp_path):
    (tmp_path / "outside.md").write_text("zebra")
    (project.path / "link.md").symlink_to(tmp_path / "outside.md")
    project.write(".git/notes.md", "zebra")
    project.write(CONFIG, 'include = ["../outside.md", "link.md", ".git/notes.md"]')
    assert indexed(memory) == RECORDS
    assert {problem["path"] for problem in memory.check()["problems"]} == {
        "cairn.toml",
        "../link.md",
    }


def test_wildcards_stay_out_of_what_git_ignores(memory, project):
    project.write(CONFIG, 'include = ["**/*.md"]')
    everything = indexed(memory)
    project.write("out/tracked.md", "zebra")
    project.commit()
    project.write(".gitignore", "out/\nbuild/\nscratch.md\n.agent-memory/\n")
    for name in ("build/a.md", "out/new.md", "docs/scratch.md", "docs/build/deep/a.md", ":x/a.md"):
        project.write(name, "zebra")
    project.record("new.md", "zebra")
    everything |= {"out/tracked", "new", ":x/a"}
    assert indexed(memory) == everything
    project.write("docs/.gitignore", "*\n")
    project.write("docs/later.md", "zebra")
    project.write("lib/build/a.md", "zebra")
    assert indexed(memory) == everything
    (project.path / "docs/.gitignore").unlink()
    assert indexed(memory) == everything | {"docs/later"}


def test_without_a_journal_git_is_asked_only_after_a_change(project, monkeypatch):
    monkeypatch.setenv("CAIRN_TEST_NO_INOTIFY", "1")
    project.write(CONFIG, 'include = ["docs/**"]')
    project.write("docs/deep/a.md", "zebra")
    project.commit()
    tracker = ChangeTracker(Watcher(), project.root)
    git = Mock(wraps=ignored.Git)
    monkeypatch.setattr(ignored, "Git", git)

    def sweep():
        git.reset_mock()
        assert tracker.has_changes()
        return anyio.run(tracker.look)[0].files

    assert sweep() == sweep() and not git.called
    project.write("docs/deep/b.md", "zebra")
    assert "docs/deep/b.md" in sweep()
    project.write("docs/.gitignore", "b.md")
    assert "docs/deep/b.md" not in sweep()
    (project.path / "docs/.gitignore").unlink()
    assert "docs/deep/b.md" in sweep()
    project.write(".git/info/exclude", "b.md")
    tracker.request_sweep()
    assert "docs/deep/b.md" not in sweep()


def test_what_is_named_outright_is_read_though_git_ignores_it(memory, project):
    project.write(".gitignore", "AGENTS.md\nadr/\n")
    project.write(CONFIG, 'include = ["**/*.md", "AGENTS.md", "docs/adr/**"]')
    named = {"AGENTS", "docs/adr/1", "docs/adr/old/2"}
    assert indexed(memory) == RECORDS | named | {"README", "docs/guide"}


def test_wildcards_stay_out_of_nested_worktrees(memory, project):
    project.write(CONFIG, 'include = ["**/README.md"]')
    project.commit()
    assert indexed(memory) == RECORDS | {"README"}
    project.git("worktree", "add", "trees/fix")
    assert indexed(memory) == RECORDS | {"README"}
    project.write("trees/fix/README.md", "zebra, again")
    assert indexed(memory) == RECORDS | {"README"}
    (project.path / "trees/fix/.git").unlink()
    assert indexed(memory) == RECORDS | {"README", "trees/fix/README"}


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_with_two_names_is_one_note(memory, project, link):
    project.write(CONFIG, 'include = ["AGENTS.md", "CLAUDE.md", "GEMINI.md"]')
    assert indexed(memory) == RECORDS | {"AGENTS"}
    for name in ("CLAUDE.md", "GEMINI.md"):
        link(project.path / "AGENTS.md", project.path / name)
    assert indexed(memory) == RECORDS | {"AGENTS"}
    project.write(CONFIG, 'include = ["CLAUDE.md", "GEMINI.md"]')
    assert indexed(memory) == RECORDS | {"CLAUDE"}


def test_a_change_of_folders_is_followed_without_a_sweep(project, monkeypatch):
    monkeypatch.delenv("CAIRN_TEST_NO_INOTIFY", raising=False)
    project.write(CONFIG, 'include = ["**/*.md"]')
    tracker = ChangeTracker(Watcher(), project.root)

    def looked_at():
        assert tracker.has_changes()
        scan, paths = anyio.run(tracker.look)
        return paths, set(scan.files), scan.folders

    assert looked_at()[0] is None
    project.write("lib/new/deep/a.md", "zebra")
    assert looked_at() == ({"lib/new"}, {"lib/new/deep/a.md"}, {"lib/new", "lib/new/deep"})
    (project.path / "lib/new").rename(project.path / "docs/new")
    assert looked_at()[:2] == ({"lib/new", "docs/new"}, {"docs/new/deep/a.md"})
    assert "lib/new/deep" not in tracker.subscription.folders
    tracker.subscription.close()


def test_saves_of_code_and_ignored_folders_start_no_round(project, monkeypatch):
    monkeypatch.delenv("CAIRN_TEST_NO_INOTIFY", raising=False)
    monkeypatch.setattr(service, "MOST_PATHS", 3)
    project.write(CONFIG, 'include = ["**/*.md"]')
    project.write(".gitignore", "build/\n")
    project.write("build/a.md", "zebra")
    tracker = ChangeTracker(Watcher(), project.root)
    anyio.run(tracker.look)
    for number in range(10):
        project.write(f"lib/{number}.py", "zebra")
        project.write(f"build/{number}/a.md", "zebra")
    assert not tracker.has_changes()
    project.write("lib/a.md", "zebra")
    assert tracker.has_changes()
    assert anyio.run(tracker.look)[1] == {"lib/a.md"}
    tracker.subscription.close()


def test_without_inotify_a_hook_lists_only_the_folders_that_may_matter(project, monkeypatch):
    monkeypatch.setenv("CAIRN_TEST_NO_INOTIFY", "1")
    project.write(CONFIG, 'include = ["**/AGENTS.md"]')
    for folder in ("known/deep", "near/deep", "far/deep"):
        project.write(f"{folder}/a.py", "")
    project.write("known/deep/AGENTS.md", "zebra")
    time.sleep(0.06)  # Until then, the state of cairn.toml cannot be trusted.
    tracker = ChangeTracker(Watcher(), project.root)

    def look(near):
        assert tracker.has_changes(near)
        scan, paths = anyio.run(tracker.look)
        assert paths is None
        return set(scan.files), scan.folders

    before, _ = look(near=[])
    new = {"near/AGENTS.md", "known/AGENTS.md", ".agent-memory/records/new/a.md"}
    for path in (*new, "far/deep/AGENTS.md"):
        project.write(path, "zebra")
    files, folders = look(near=["near/deep/a.py"])
    assert files == before | new and "far" not in folders
    assert look(near=[])[0] == before | new
    assert look(near=None)[0] == before | new | {"far/deep/AGENTS.md"}
    project.write(CONFIG, 'include = ["near/deep/a.py"]')
    assert "near/deep/a.py" in look(near=[])[0]
