"""Merges a branch into the user's checkout, whole or not at all.

Git writes the merged files before it runs hooks and commits, and it leaves them there when it is
stopped. `git merge --abort` would also throw away what the user has staged since. So the expected
result is noted first, and only what still equals that result is taken back.
"""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from cairn_client.errors import CairnError
from cairn_client.runner.git import (
    PATHS_ON_STDIN,
    Git,
    GitFailed,
    nul_separated,
    pathspec,
    user_environment,
    with_parents,
)
from cairn_client.runner.signals import stopping_on_signals, uninterrupted
from cairn_client.terminal.output import note
from cairn_common.processes import end_all, family_of
from cairn_common.wording import first_few

# In git's folder while a merge is under way: HEAD, the branch's commit and the merged tree.
_INTENT_FILE = "CAIRN_MERGE"


class MergeConflict(CairnError):
    pass


def merge(git: Git, branch: str, lock: tuple[int, ...]) -> None:
    """The checkout must be clean, and the caller must hold the repository's lock."""
    ref = f"refs/heads/{branch}"
    if paths := _ignored_in_the_way(git, ref):
        raise CairnError(
            f"merging would overwrite ignored files ({first_few(paths)}); move them away"
        )
    head, tip = git.run("rev-parse", "HEAD", ref).split()
    tree, conflicts = _try_out(git, head, tip)
    if conflicts:
        raise MergeConflict(f"merging would conflict in {first_few(conflicts)}")
    git.path_of(_INTENT_FILE).write_text(f"{head} {tip} {tree}")
    try:
        with stopping_on_signals():
            _run_merge(git, branch, lock)
    except (GitFailed, KeyboardInterrupt):
        # A hook that runs after the commit cannot take the merge back.
        if not git.contains(tip):
            raise
    finally:
        undo_unfinished(git)


def _try_out(git: Git, head: str, tip: str) -> tuple[str, list[str]]:
    """The tree that the merge would give, or the paths in which it would conflict."""
    trial = git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", head, tip)
    tree, *conflicts = os.fsdecode(trial.stdout).splitlines() or [""]
    if trial.returncode == 0 or conflicts:
        return tree, conflicts
    # Git before 2.38 needs an index and a folder for it, where it writes only what it merges.
    bases = git.run("merge-base", "--all", head, tip).split()
    with tempfile.TemporaryDirectory() as scratch:
        (files := Path(scratch, "files")).mkdir()
        places = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(files)}
        private = Git(files, places | {"GIT_DIR": git.own_folder()})
        private.run("read-tree", head)
        private.attempt("merge-recursive", *bases, "--", head, tip)
        unmerged = {each.partition("\t")[2] for each in private.entries("ls-files", "-uz")}
        return "" if unmerged else private.run("write-tree"), sorted(unmerged)


def _run_merge(git: Git, branch: str, lock: tuple[int, ...]) -> None:
    options = ("--no-squash", "--commit", "--no-edit", "--message", f"Merge branch '{branch}'")
    # A file and not a pipe, so that git can finish even if this process is killed.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            ["git", "-C", git.directory, "merge", *options, f"refs/heads/{branch}"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=user_environment(),
            pass_fds=lock,
        )
        try:
            child.wait()
        except KeyboardInterrupt:
            with uninterrupted():
                end_all(lambda running: family_of(child.pid, running))
                child.wait()
            raise
        if child.returncode:
            output.seek(0)
            complaint = output.read().decode(errors="replace").strip()
            # Git's advice to complete the merge no longer applies once it is undone.
            complaint = complaint.partition("Not committing merge;")[0].strip()
            raise GitFailed(
                f"git did not merge: {complaint or 'a hook refused, or git was stopped'}"
            )


def undo_unfinished(git: Git) -> None:
    """Take back a merge of ours that did not reach its commit, also one that was killed."""
    intent = git.path_of(_INTENT_FILE)
    if not intent.exists():
        return
    with uninterrupted():
        head, tip, tree = [*intent.read_text().split(), "", "", ""][:3]
        if git.head() == head:
            _take_back(git, head, tree or head)
            left = git.dirty_paths()
            kept = f" These changes are not the merge's alone, and stay: {first_few(left)}"
            note(f"The unfinished merge was undone.{kept if left else ''}")
        if git.resolve("MERGE_HEAD") == tip:
            git.run("merge", "--quit")
        intent.unlink()


def _take_back(git: Git, head: str, tree: str) -> None:
    merged, added = git.changed(head, tree), git.added(head, tree)
    edited, restaged = _files_unlike(git, tree), git.changed("--cached", tree)
    if staged := (merged - restaged) & git.changed("--cached", head):
        git.run("reset", "--quiet", head, *PATHS_ON_STDIN, stdin=pathspec(staged))
    # What the user has staged stays, and so does its file.
    ours = merged - git.changed("--cached", head)
    for path in (ours & git.files_at(tree)) - edited:
        with suppress(OSError):
            (git.directory / path).unlink()
            if path in added:
                for folder in reversed(with_parents(path)[:-1]):
                    (git.directory / folder).rmdir()
    # Without `--force`, this writes over nothing.
    missing = [path for path in ours - added if not os.path.lexists(git.directory / path)]
    git.attempt("checkout-index", "--index", "-z", "--stdin", stdin=nul_separated(missing))


def _files_unlike(git: Git, tree: str) -> set[str]:
    """The paths of a tree whose files in the checkout are different, or absent."""
    with tempfile.TemporaryDirectory() as scratch:
        private = git.with_variables(GIT_INDEX_FILE=str(Path(scratch, "index")))
        private.run("read-tree", tree)
        private.attempt("update-index", "-q", "--refresh")
        return set(private.entries("diff-files", "--name-only", "-z"))


def _ignored_in_the_way(git: Git, ref: str) -> list[str]:
    """Git takes ignored files for expendable, and a merge would write over one such as `.env`."""
    added = git.added(f"HEAD...{ref}")
    ignored = git.ignored_paths()
    # A new file can replace a whole folder, and a new folder can replace a file.
    lost = {path for path in ignored if not added.isdisjoint(with_parents(path))}
    for path in added - git.index_entries().keys():
        *folders, _ = places = with_parents(path)
        if not ignored.isdisjoint(places):
            lost.update(each for each in folders if _is_file_or_link(git.directory / each))
            lost.update([path] if os.path.lexists(git.directory / path) else [])
    return sorted(lost)


def _is_file_or_link(path: Path) -> bool:
    return path.is_symlink() or path.is_file()
