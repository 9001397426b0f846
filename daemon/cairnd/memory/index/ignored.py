"""What git ignores. Git itself is asked, because it has three kinds of ignore file and an index."""

import os
from collections.abc import Collection
from contextlib import suppress

from cairnd.memory.evidence.git import Git, GitUnavailable, OutOfTime, repository_state

SECONDS = 30


def ignored_among(root: str, paths: Collection[str]) -> set[str]:
    """Nothing is ignored outside a repository, or when git gives no answer."""
    if paths and repository_state(root) is not None:
        with suppress(GitUnavailable, OutOfTime):
            git = Git(root, SECONDS)
            # A tracked file is not ignored. But git reads its whole index for each path that it is
            # given, so only those that match a pattern are asked about in that way.
            return _ask(git, _ask(git, paths, "--no-index"))
    return set()


def _ask(git: Git, paths: Collection[str], *options: str) -> set[str]:
    if not paths:
        return set()
    # check-ignore refuses literal pathspecs, so `./` disarms a leading colon.
    command = ("--no-literal-pathspecs", "check-ignore", "--stdin", "-z", *options)
    answer = git.output(*command, given=b"".join(b"./%b\0" % os.fsencode(path) for path in paths))
    return {os.fsdecode(path[2:]) for path in (answer or b"").split(b"\0") if path}
