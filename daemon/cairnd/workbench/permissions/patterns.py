"""A rule's patterns for tools and paths.

An `allow` is read in one way only. A `deny` or an `ask` is read `widely`: in every way that its
author may have meant, because a rule that matches nothing gives no sign of it.

Read widely, braces, `|` and commas give alternatives, brackets may be literal, `$HOME` is `~` and
a backslash is a slash. A tool may be in any letter case, and `.*` in it is `*`.
"""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache

import bracex
from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from cairnd.text.tool_calls import agents_tool_names

MOST_ALTERNATIVES = 1000


def matches_tool(pattern: str, names: Iterable[str], widely: bool) -> bool:
    if not widely:
        return any(fnmatchcase(name, pattern) for name in names)
    return any(_matches_tool_widely(pattern, name) for name in names)


@lru_cache(maxsize=4096)
def _matches_tool_widely(pattern: str, name: str) -> bool:
    for spelling in _alternatives(pattern):
        # `mcp__.*` and `^Edit$` are how agents' own matchers are written.
        globs = {spelling, spelling.strip("^$").replace(".*", "*")}
        if spelling.lower() in map(str.lower, agents_tool_names(name)) or any(
            fnmatchcase(name, glob) or fnmatchcase(name.lower(), glob.lower()) for glob in globs
        ):
            return True
    return False


def matches_path(pattern: str, path: str, *, as_folder: bool, ignore_case: bool) -> bool:
    """As in git, a pattern that matches a folder matches everything under it."""
    regex = _path_regex(pattern, ignore_case)
    return regex is not None and any(map(regex.search, _with_folders(path, as_folder)))


def matches_below(pattern: str, folder: str, names: Iterable[str], ignore_case: bool) -> bool:
    """Whether it matches one of these paths in a folder. Those of folders end in a slash."""
    regex, start = _path_regex(pattern, ignore_case), _as_start(folder)
    return regex is not None and any(regex.search(start + name) for name in names)


def leads_through(pattern: str, folder: str) -> bool:
    """Whether the pattern spells out a way into this folder, as `config/*.yml` into `config`."""
    if "/" not in pattern.rstrip("/"):
        return folder == "." and not re.search(r"[*?\[]", pattern)
    return _anchored(pattern).startswith(_as_start(folder))


def picks_from(pattern: str, folder: str) -> bool:
    """Whether its wildcards stand for what is in this folder, as in `secrets/*` for `secrets`."""
    found = re.fullmatch(r"(.*[^*/])(/\*\*)?/[^/]*\*[^/]*", pattern)
    if found is None or found[1] in (".", "~"):
        return False
    start = found[1] if "/" in found[1] else f"/{found[1]}"
    is_it, is_above = (
        matches_path(start, path, as_folder=True, ignore_case=False)
        for path in (folder, os.path.dirname(folder) or ".")
    )
    return is_it and (bool(found[2]) or not is_above)


def _as_start(folder: str) -> str:
    return "" if folder in (".", "/") else f"{folder.lstrip('/')}/"


def _anchored(pattern: str) -> str:
    if pattern.startswith("~/"):
        pattern = os.path.realpath(os.path.expanduser("~")) + pattern[1:]
    return pattern.removeprefix("./").lstrip("/")


@lru_cache(maxsize=4096)
def path_spellings(pattern: str) -> list[str]:
    """The pattern read widely. Brackets may be part of a name, as in `app/[id]/page.tsx`."""
    spellings = []
    for one in _alternatives(unicodedata.normalize("NFC", pattern)):
        at_home = re.sub(r"^\$(HOME|\{HOME\})/", "~/", one)
        slashed = re.sub(r"\\(?=[\w*.])", "/", at_home)
        # In `app/[id]/*.[jt]s`, only the brackets that start a name are part of it.
        mixed = re.sub(r"(?<![^/])\[[^/\]]*\]+", lambda at: _literal_brackets(at[0]), at_home)
        spellings += [one, at_home, slashed, _literal_brackets(at_home), mixed]
    return list(dict.fromkeys(spellings))


def _literal_brackets(pattern: str) -> str:
    return re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", pattern)


def check_path_pattern(pattern: str, widely: bool) -> None:
    """Raise ValueError for a pattern that could never match."""
    if pattern.startswith("!"):
        raise ValueError("a pattern cannot be negated; add a rule with another effect instead")
    if ".." in pattern.split("/"):
        raise ValueError("a pattern cannot hold '..'; start it with // or ~/ to leave the checkout")
    if not any(_path_regex(one) for one in (path_spellings(pattern) if widely else [pattern])):
        raise ValueError(r"not a gitignore-style pattern that a path can match; write [ as \[")


def check_braces(pattern: str) -> None:
    try:
        bracex.expand(pattern, limit=MOST_ALTERNATIVES)
    except bracex.ExpansionLimitException:
        raise ValueError(f"it stands for over {MOST_ALTERNATIVES:,} patterns; use *") from None


def _alternatives(pattern: str) -> list[str]:
    """The pattern itself, and what `{a,b}`, `(a|b)`, `a|b` and `a, b` stand for."""
    braced = re.sub(r"@?\(([^()]*\|[^()]*)\)", lambda at: f"{{{at[1].replace('|', ',')}}}", pattern)
    expanded = without_braces(re.sub(r"\s*,\s*", ",", braced))
    listed = [one.strip() for text in expanded for one in re.split("[|,]", text)]
    return [one for one in dict.fromkeys([pattern, *expanded, *listed]) if one]


def without_braces(pattern: str) -> list[str]:
    with suppress(bracex.ExpansionLimitException):
        return bracex.expand(pattern, keep_escapes=True, limit=MOST_ALTERNATIVES)
    return [pattern]


@lru_cache(maxsize=16)  # Every rule asks about the same few paths in turn.
def _with_folders(path: str, as_folder: bool) -> list[str]:
    if path == ".":
        return []
    path = path.lstrip("/")
    folders = [path[: slash.end()] for slash in re.finditer("/", path)]
    return [f"{path}/" if as_folder else path, *folders]


@lru_cache(maxsize=4096)
def _path_regex(pattern: str, ignore_case: bool = False) -> re.Pattern[str] | None:
    if pattern.startswith("~/"):
        home = GitIgnoreBasicPattern.escape(os.path.realpath(os.path.expanduser("~")))
        pattern = home + pattern[1:]
    elif pattern.startswith("./"):
        pattern = pattern[1:]
    elif pattern.startswith("#"):
        pattern = "\\" + pattern
    with suppress(ValueError, re.error):
        source, _ = GitIgnoreBasicPattern.pattern_to_regex(re.sub("/(?:\\.?/)+", "/", pattern))
        if source is not None:
            # A file name may hold a line break, which `.` and `$` would treat specially.
            source = re.sub(r"\$(\)?)$", r"\\Z\1", source)
            return re.compile(source, re.DOTALL | (re.IGNORECASE if ignore_case else 0))
    return None
