"""Changes to the user's repository take turns, and are whole or undone."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.pipelines import COMMIT, code_phase, pipeline, shell
from support.waiting import wait_until

WORK = "echo two > app.txt; mkdir new; echo n > new/file; echo s > second; rm old.txt"


def committed(bench, script=WORK):
    return bench.run(pipeline(code_phase("edit", shell(script)), COMMIT))["run"]


def hook(bench, name, script):
    path = bench.project.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)
    return path


def held_in(bench, name, *arguments):
    """Starts a command, and returns once git waits in the hook. The file `go` lets it on."""
    waits, go = bench.folder / "waits", bench.folder / "go"
    hook(
        bench,
        name,
        f"touch {waits}; for _ in $(seq 1200); do [ -e {go} ] && break; sleep 0.05; done",
    )
    process = bench.spawn(*arguments, stderr=subprocess.PIPE, start_new_session=True)
    wait_until(waits.exists)
    return process


def status(bench):
    return bench.project.git("status", "--porcelain=2", "--branch", "--untracked-files=all")


@pytest.fixture
def diverged(bench):
    """Run 1 needs a real merge."""
    bench.project.write("old.txt", "old\n")
    bench.project.commit()
    run = committed(bench)
    bench.project.write("mine.txt", "mine\n")
    bench.project.commit()
    return run


def test_merges_and_a_discard_wait_for_each_other(bench, diverged):
    committed(bench, "echo b > b.txt")
    first = held_in(bench, "pre-merge-commit", "runs", "merge", 1)
    second = bench.spawn("runs", "merge", 2, stderr=subprocess.PIPE)
    discard = bench.spawn("runs", "discard", 1, "--yes", stderr=subprocess.PIPE)
    assert all("Waiting for another" in each.stderr.readline() for each in (second, discard))
    (bench.folder / "go").touch()
    assert [each.wait() for each in (first, second, discard)] == [0, 0, 1]
    assert "already merged" in discard.stderr.read()
    assert bench.project.git("status", "--porcelain") == ""
    assert bench.project.git("ls-files", "b.txt", "second").split() == ["b.txt", "second"]


@pytest.mark.parametrize(("send", "number"), [(os.killpg, "SIGINT"), (os.kill, "SIGTERM")])
def test_a_stopped_merge_is_undone(bench, diverged, send, number):
    before = status(bench)
    merge = held_in(bench, "pre-merge-commit", "runs", "merge", 1)
    send(merge.pid, signal.Signals[number])
    assert "was undone" in merge.communicate()[1]
    assert (merge.returncode, status(bench)) == (130, before)
    assert not (bench.project.path / "new").exists()


def test_a_killed_merge_is_undone_by_the_next(bench, diverged):
    merge = held_in(bench, "pre-merge-commit", "runs", "merge", 1)
    os.killpg(merge.pid, signal.SIGKILL)
    (bench.folder / "go").touch()
    assert "was undone" in bench.cli("runs", "merge", 1).stderr
    assert bench.project.git("status", "--porcelain") == ""
    assert (bench.project.path / "app.txt").read_text() == "two\n"


def test_a_fast_forward_that_stops_between_two_files_is_undone(bench):
    committed(bench, "echo two > app.txt; echo z > z.slow")
    before, waits = status(bench), bench.folder / "waits"
    bench.project.write(".git/info/attributes", "*.slow filter=slow\n")
    bench.project.git("config", "filter.slow.smudge", f"touch {waits}; sleep 60")
    merge = bench.spawn("runs", "merge", 1, start_new_session=True)
    wait_until(waits.exists)
    os.killpg(merge.pid, signal.SIGINT)
    assert (merge.wait(), status(bench)) == (130, before)


@pytest.fixture(params=["new git", "git before 2.38"])
def any_git(request, tmp_path, monkeypatch):
    if request.param != "new git":
        (old := tmp_path / "old/git").parent.mkdir()
        lacks = 'case "$*" in *" merge-tree "*) exit 129;; esac'
        old.write_text(f'#!/bin/sh\n{lacks}\nexec {shutil.which("git")} "$@"\n')
        old.chmod(0o700)
        monkeypatch.setenv("PATH", str(old.parent), prepend=":")


def test_a_conflict_is_found_before_anything_changes(bench, diverged, any_git):
    bench.project.write("app.txt", "three\n")
    bench.project.commit()
    before = status(bench)
    assert "would conflict in app.txt" in bench.cli("runs", "merge", 1, status=1).stderr
    assert status(bench) == before


def test_undoing_a_merge_keeps_what_the_user_did_meanwhile(bench, diverged, any_git):
    meanwhile = "echo staged > mine.txt; git add mine.txt; echo edited >> second"
    hook(bench, "pre-merge-commit", f"{meanwhile}; echo not today; exit 1")
    complaint = bench.cli("runs", "merge", 1, status=1).stderr
    assert "not today" in complaint
    assert "stay: mine.txt, second" in complaint
    assert bench.project.git("status", "--porcelain") == "M  mine.txt\n?? second"
    assert (bench.project.path / "second").read_text() == "s\nedited\n"
    assert not (bench.project.path / ".git/MERGE_HEAD").exists()


def test_a_merge_that_is_stopped_after_its_commit_counts(bench, diverged):
    merge = held_in(bench, "post-merge", "runs", "merge", 1)
    Path(diverged["worktree"], "late.txt").write_text("mine\n")
    os.killpg(merge.pid, signal.SIGINT)
    assert "it was changed during the merge" in merge.communicate()[1]
    assert bench.client.runs.get(id=1)["run"]["merged"]
    assert Path(diverged["worktree"], "late.txt").exists()
    assert not (bench.project.path / ".git/MERGE_HEAD").exists()


def test_a_hook_may_call_cairn(bench, diverged):
    cairn = bench.spawn("--version").args[0]
    bench.run(pipeline(code_phase("idle")))
    hook(bench, "pre-merge-commit", f"{cairn} runs discard 2")
    bench.cli("runs", "merge", 1)
    assert bench.project.git("branch", "--list", "cairn/*") == ""
    assert (bench.project.path / "second").exists()


def test_discard_and_prune_remove_both_the_worktree_and_the_branch_or_neither(bench):
    stuck, free = (Path(bench.run(pipeline(code_phase("idle")))["run"]["worktree"]) for _ in "12")
    bench.project.write(".git/refs/heads/cairn/1.lock", "")
    bench.cli("runs", "discard", 1, "--yes", status=1)
    assert "run 1 stays" in bench.cli("runs", "prune", "--older-than", "0s", "--yes").stderr
    assert (stuck.exists(), free.exists()) == (True, False)
    assert bench.project.git("rev-parse", "cairn/1") == bench.base


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_commit_that_does_not_happen_leaves_the_index_alone(bench, is_stopped):
    bench.project.write("app.txt", "staged\n")
    bench.project.git("add", "app.txt")
    before = bench.project.git("ls-files", "--stage")
    edit = code_phase("edit", shell("echo two > app.txt; echo n > new.txt"))
    definition = pipeline(edit, COMMIT, isolation=False)
    if is_stopped:
        run = held_in(bench, "pre-commit", *bench.arguments(definition))
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130
    else:
        hook(bench, "pre-commit", "exit 1")
        bench.run(definition, status=1)
    assert bench.project.git("ls-files", "--stage") == before
    assert (bench.project.path / "new.txt").exists()
