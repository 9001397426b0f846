"""Merging, discarding, deleting and pruning: nothing is merged or lost unasked."""

import json
import shutil
from pathlib import Path

import pytest

from support.pipelines import COMMIT, code_phase, pipeline, shell

EDIT = code_phase("edit", shell("echo two > app.txt"))


def test_merge_refuses_and_says_why(bench):
    project = bench.project
    worktree = Path(bench.run(pipeline(EDIT, COMMIT))["run"]["worktree"])

    def refusal():
        before = project.git("status", "--porcelain=2", "--branch")
        complaint = bench.cli("runs", "merge", 1, status=1).stderr
        assert project.git("status", "--porcelain=2", "--branch") == before
        return complaint

    (worktree / "loose.txt").write_text("x")
    assert "the worktree has uncommitted changes (loose.txt)" in refusal()
    (worktree / "loose.txt").unlink()
    project.write("app.txt", "mine\n")
    assert "your checkout has uncommitted changes (app.txt)" in refusal()
    project.commit()
    assert "would conflict in app.txt" in refusal()
    project.git("checkout", "-b", "other", bench.base)
    project.write("other.txt", "x")
    project.commit()
    assert "started from main, and your checkout is on other" in refusal()

    bench.cli("runs", "merge", 1, "--into-current")
    assert (project.path / "app.txt").read_text() == "two\n"
    assert project.git("log", "-1", "--format=%s") == "Merge branch 'cairn/1'"
    assert "already merged" in refusal()


def test_discard_asks_first_and_keeps_the_trace(bench):
    worktree = Path(bench.run(pipeline(EDIT))["run"]["worktree"])
    assert "--yes" in bench.cli("runs", "discard", 1, status=2).stderr
    assert "merge or discard it first" in bench.cli("runs", "delete", 1, "-y", status=1).stderr
    assert (worktree / "app.txt").read_text() == "two\n"

    bench.cli("runs", "discard", 1, "--yes")
    assert not worktree.exists()
    assert bench.project.git("branch", "--list", "cairn/*") == ""
    assert "cairn/1, discarded" in bench.cli("runs", "show", 1).stdout
    bench.cli("runs", "delete", 1, "--yes")
    assert "no run 1" in bench.cli("runs", "show", 1, status=1).stderr


def test_a_worktree_that_was_removed_by_hand_can_still_be_merged(bench):
    shutil.rmtree(bench.run(pipeline(EDIT, COMMIT))["run"]["worktree"])
    bench.cli("runs", "merge", 1)
    assert (bench.project.path / "app.txt").read_text() == "two\n"
    assert bench.project.git("branch", "--list", "cairn/*") == ""


def test_a_branch_left_by_an_earlier_database_is_not_taken_over(bench):
    bench.project.git("branch", "cairn/1")
    assert bench.run(pipeline(EDIT, COMMIT))["run"]["branch"] == "cairn/1-2"
    assert bench.project.git("rev-parse", "cairn/1") == bench.base


def test_prune_keeps_recent_archived_running_and_unmerged_runs(bench):
    idle = pipeline(code_phase("idle"))
    for definition in (idle, pipeline(EDIT, COMMIT), idle):
        bench.run(definition)
    bench.cli("runs", "archive", 3)
    bench.client.runs.start(root=bench.project.root, pipeline=idle)

    def prune(*arguments):
        result = json.loads(bench.cli("runs", "prune", "--json", *arguments).stdout)
        return result["deleted"], result["kept"]

    assert prune("--yes") == ([], [])
    assert prune("--older-than", "0s", "--dry-run") == ([1], [2])
    assert prune("--older-than", "0s", "--yes") == ([1], [2])
    listed = json.loads(bench.cli("runs", "list", "--archived", "--json").stdout)["items"]
    assert [run["id"] for run in listed] == [4, 3, 2]
    assert bench.project.git("branch", "--format=%(refname:short)").split() == [
        "cairn/2",
        "cairn/3",
        "main",
    ]


@pytest.mark.parametrize(
    ("mine", "theirs", "named"),
    [
        ("local", "local", "local"),
        ("local/notes", "local", "local"),
        ("local", "local/notes", "local"),
        ("local/notes", "local/notes", "local/notes"),
        ("local/notes", "local/other", None),
    ],
)
def test_merge_does_not_overwrite_an_ignored_file(bench, mine, theirs, named):
    bench.project.write(".gitignore", "local\n")
    bench.project.commit()
    own = bench.project.write(mine, "mine\n")
    edit = f"rm .gitignore; mkdir -p $(dirname {theirs}); echo theirs > {theirs}"
    bench.run(pipeline(code_phase("edit", shell(edit)), COMMIT))
    complaint = bench.cli("runs", "merge", 1, status=1 if named else 0).stderr
    assert (f"overwrite ignored files ({named})" in complaint) == bool(named)
    assert own.read_text() == "mine\n"


def test_merge_keeps_a_worktree_that_holds_a_repository_of_its_own(bench):
    nest = "git init -q lib; cd lib; echo only > copy; git add copy; git commit -qm Start"
    run = bench.run(pipeline(code_phase("nest", shell(nest)), COMMIT))["run"]
    assert "the merge did not copy: lib" in bench.cli("runs", "merge", 1).stderr
    assert Path(run["worktree"], "lib/copy").read_text() == "only\n"


def test_a_worktree_whose_checkout_hook_failed_can_be_discarded(bench):
    bench.project.write(".git/hooks/post-checkout", "#!/bin/sh\nexit 1\n").chmod(0o700)
    assert bench.run(pipeline(EDIT), status=1)["run"]["status"] == "failed"
    bench.cli("runs", "discard", 1)
    assert bench.project.git("branch", "--list", "cairn/*") == ""
    assert not (bench.project.path / ".cairn-worktrees/1").exists()


def test_runs_and_commands_follow_a_project_that_moved(bench):
    bench.cli("pipelines", "set-command", "test", "true")
    bench.run(pipeline(EDIT, COMMIT))
    moved = bench.project.path.rename(bench.folder / "moved")
    bench.cli("project", "move", bench.project.root, moved, cwd=moved)
    assert "true" in bench.cli("pipelines", "commands", cwd=moved).stdout
    bench.cli("runs", "merge", 1, cwd=moved)
    assert (moved / "app.txt").read_text() == "two\n"
    assert not (moved / ".cairn-worktrees" / "1").exists()
