"""Which paths an agent may write."""

import re
from collections.abc import Iterable, Mapping, Sequence

from pathspec import PathSpec

from cairnd.pipelines.rules.steps import PathChange, RecordFate

_INNER_STARS = re.compile(r"[^/]\*\*|\*\*[^/]")
_UPKEEP = ("reaffirmed", "superseded", "linked")


def pattern_fault(pattern: str) -> str | None:
    parts = pattern.split("/")
    if not pattern.strip():
        return "a path cannot be empty"
    if pattern.startswith("/") or ".." in parts:
        return f"{pattern!r} must be relative to the top of the repository, and stay inside it"
    if _in_git(pattern):
        return "no agent may write in .git"
    try:
        outside([pattern], ["any"])
    except ValueError:
        return f"{pattern!r} is not a valid glob"
    return None


def outside(writes: Sequence[str] | None, paths: Iterable[str]) -> list[str]:
    """The paths that `writes` does not allow. Patterns start at the top of the repository."""
    patterns = ["**"] if writes is None else [each.removeprefix("./") for each in writes]
    globs = PathSpec.from_lines(
        "gitignore", ["**" if each in ("", ".") else f"/{each}" for each in patterns]
    )
    # `app/[id]` is a real folder name as well as a glob.
    literal = tuple(f"{each.rstrip('/')}/" for each in patterns)
    crossing = [_crossing_folders(each) for each in patterns if _INNER_STARS.search(each)]

    def is_allowed(path: str) -> bool:
        return (
            f"{path}/".startswith(literal)
            or globs.match_file(path)
            or any(each.fullmatch(path) for each in crossing)
        )

    return sorted(path for path in paths if _in_git(path) or not is_allowed(path))


def _crossing_folders(pattern: str) -> re.Pattern[str]:
    """In Foundry, `**.md` crosses folders. Git takes such stars for a single one."""
    meanings = {"**": ".*", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\*\*|\*|\?)", pattern)
    return re.compile("".join(meanings.get(each) or re.escape(each) for each in pieces), re.DOTALL)


def breaches(
    writes: Sequence[str] | None, changes: Iterable[PathChange], known: Mapping[str, RecordFate]
) -> list[str]:
    """Any agent may add a memory record, and one that writes at all may keep records up to date.

    `known` holds what the run has done to records so far.
    """

    def is_upkeep(change: PathChange) -> bool:
        if change.record == "added":
            return True
        if writes == [] or change.record is None:
            return False
        return change.record in _UPKEEP or known.get(change.path) == "added"

    return outside(writes, [c.path for c in changes if _in_git(c.path) or not is_upkeep(c)])


def keep_record_fates(
    fates: dict[str, RecordFate], changes: Iterable[PathChange]
) -> list[PathChange]:
    """Bring `fates` up to date, and return the changes that altered it."""
    kept = []
    for change in changes:
        earlier = fates.get(change.path)
        # A record that was edited and then reaffirmed is still listed as edited.
        is_lesser = earlier == "edited" and change.record in ("reaffirmed", "linked")
        if change.record == "deleted" and earlier == "added":
            del fates[change.path]
        elif change.record and earlier != "added" and not is_lesser:
            fates[change.path] = change.record
        else:
            continue
        kept.append(change)
    return kept


def is_shared(path: str) -> bool:
    """Whether a worktree has it in common with the user's checkout: hooks, settings and so on."""
    return path.startswith(".git/") and path != ".git/HEAD"


def _in_git(path: str) -> bool:
    return ".git" in path.lower().split("/")


def accumulate(
    earlier: Mapping[str, PathChange], later: Iterable[PathChange]
) -> dict[str, PathChange]:
    """The net effect of two rounds of changes: a path that was put back has not changed."""
    net = dict(earlier)
    for change in later:
        before = net.pop(change.path, change).before
        if before != change.after:
            net[change.path] = PathChange(path=change.path, before=before, after=change.after)
    return net
