"""Commits a run's changes. If the commit fails or is stopped, the index is as it was."""

from collections.abc import Callable, Collection
from pathlib import Path

from cairn_client.api.typed import CommandExit
from cairn_client.runner.git import CHANGED, PATHS_ON_STDIN, Git, nul_separated, pathspec, sendable
from cairn_client.runner.signals import uninterrupted


def commit(
    git: Git,
    wanted: Collection[str] | None,
    message: Path,
    run: Callable[[list[str], bytes], CommandExit],
) -> CommandExit:
    """Commit the `wanted` paths, or all. `run` starts a command with the given stdin.

    Git does the staging itself, in an index that it drops on failure. It takes only files that it
    knows of, so new ones are announced first, without their content.
    """
    paths = {path for path in git.dirty_paths() if wanted is None or sendable(path) in wanted}
    untracked = git.entries("ls-files", "-z", "--others", "--exclude-standard")
    new = paths & {path.rstrip("/") for path in untracked}
    head, before = git.head(), _index_entries(git)
    displaced = []
    try:
        if new:
            with uninterrupted():
                added = git.attempt("add", "--intent-to-add", *PATHS_ON_STDIN, stdin=pathspec(new))
                # A new file takes the place of a folder's entries, and the other way round.
                displaced = [before[path] for path in before.keys() - _index_entries(git).keys()]
            if added.returncode:
                return {"code": added.returncode, "output": added.stderr.decode(errors="replace")}
        base = head or git.run("hash-object", "-t", "tree", "--stdin")
        paths &= set(git.entries(*CHANGED, "--ignore-submodules=dirty", base, "--"))
        if not paths:
            return {"code": 0, "output": "nothing to commit"}
        argv = ["git", "commit", "--cleanup=whitespace", f"--file={message}"]
        return run([*argv, *(["--all"] if wanted is None else PATHS_ON_STDIN)], pathspec(paths))
    finally:
        with uninterrupted():
            if new and git.head() == head:
                # One that the user has staged meanwhile no longer counts as added here.
                announced = new & set(git.entries(*CHANGED, "--diff-filter=A"))
                forget = ("update-index", "--force-remove", "-z", "--stdin")
                git.attempt(*forget, stdin=nul_separated(announced))
                git.attempt("update-index", "-z", "--index-info", stdin=nul_separated(displaced))


def _index_entries(git: Git) -> dict[str, str]:
    return {entry.partition("\t")[2]: entry for entry in git.entries("ls-files", "--stage", "-z")}
