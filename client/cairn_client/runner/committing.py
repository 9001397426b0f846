"""Commits a run's changes. If the commit fails or is stopped, the index is as it was.

After `kill -9` of the runner, new files may stay marked as with `git add -N`.
"""

from collections.abc import Callable, Collection
from pathlib import Path

from cairn_client.api.typed import CommandExit
from cairn_client.runner.git import PATHS_ON_STDIN, Git, nul_separated, pathspec, sendable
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
    new = paths & git.untracked()
    head, before = git.head(), git.index_entries()
    displaced = []
    try:
        if new:
            with uninterrupted():
                added = git.attempt("add", "--intent-to-add", *PATHS_ON_STDIN, stdin=pathspec(new))
                # A new file takes the place of a folder's entries, and the other way round.
                displaced = [before[path] for path in before.keys() - git.index_entries().keys()]
            if added.returncode:
                return {"code": added.returncode, "output": added.stderr.decode(errors="replace")}
        base = head or git.run("hash-object", "-t", "tree", "--stdin")
        paths &= git.changed("--ignore-submodules=dirty", base)
        if not paths:
            return {"code": 0, "output": "nothing to commit"}
        argv = ["git", "commit", "--cleanup=whitespace", f"--file={message}"]
        return run([*argv, *(["--all"] if wanted is None else PATHS_ON_STDIN)], pathspec(paths))
    finally:
        with uninterrupted():
            if new and git.head() == head:
                # One that the user has staged meanwhile no longer counts as added here.
                announced = new & git.added()
                forget = ("update-index", "--force-remove", "-z", "--stdin")
                git.attempt(*forget, stdin=nul_separated(announced))
                git.attempt("update-index", "-z", "--index-info", stdin=nul_separated(displaced))
