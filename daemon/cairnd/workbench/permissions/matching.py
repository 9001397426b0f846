"""Which rule, or which mode, decides a tool call. Nothing here touches a file or the database."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from cairnd.workbench.fields import Decider, Mode
from cairnd.workbench.permissions.targets import Target

Effect = Literal["allow", "ask", "deny"]

READ_TOOLS = frozenset({"read_file", "list_directory", "search_files"})
WRITE_TOOLS = frozenset({"write_file", "edit_file"})
_ALLOWED_BY_MODE: dict[Mode, frozenset[str]] = {
    "supervised": frozenset(),
    "semi_autonomous": READ_TOOLS,
    "full_autonomous": READ_TOOLS | WRITE_TOOLS,
}
_STRICTNESS: dict[Effect, int] = {"allow": 0, "ask": 1, "deny": 2}
_EVERY_PATH = frozenset({"*", "**", "/**", "**/*"})


@dataclass(frozen=True)
class Rule:
    id: int
    tool_pattern: str
    path_pattern: str | None
    effect: Effect
    priority: int


@dataclass(frozen=True)
class Decision:
    effect: Effect
    decided_by: Decider
    reason: str
    rule_id: int | None = None


def decide(rules: Sequence[Rule], mode: Mode, tool: str, targets: Sequence[Target]) -> Decision:
    """The strictest decision over the readings of a call's path; `targets` is empty without one."""
    candidates = sorted(
        (rule for rule in rules if fnmatchcase(tool, rule.tool_pattern)),
        key=lambda rule: (rule.effect != "deny", rule.priority, rule.effect != "ask", rule.id),
    )
    readings: Sequence[Target | None] = targets or [None]
    decisions = [_decide_one(candidates, mode, tool, target) for target in readings]
    return max(decisions, key=lambda one: (_STRICTNESS[one.effect], one.rule_id is not None))


def group_key(preset: str, tool: str, targets: Sequence[Target], command: str | None) -> str:
    """What an answer "for the rest of the run" covers."""
    directory = targets[0].directory if targets else ""
    # An editing tool's command, such as `str_replace`, says nothing of what it touches.
    is_command = command is not None and tool not in READ_TOOLS | WRITE_TOOLS
    return f"{preset}:{tool}:{command if is_command else directory}"


def check_path_pattern(pattern: str) -> str:
    """Return the pattern, or raise ValueError for one that could never match."""
    if pattern.startswith("!"):
        raise ValueError("a pattern cannot be negated; add a rule with another effect instead")
    if ".." in pattern.split("/"):
        raise ValueError("a pattern cannot hold '..'; start it with // or ~/ to leave the checkout")
    _compile(pattern)
    return pattern


def _decide_one(rules: Sequence[Rule], mode: Mode, tool: str, target: Target | None) -> Decision:
    for rule in rules:
        if _covers(rule, target):
            where = f" on {rule.path_pattern}" if rule.path_pattern else ""
            reason = f"rule {rule.id} says {rule.effect} for {rule.tool_pattern}{where}"
            return Decision(rule.effect, "rule", reason, rule.id)
    if tool not in _ALLOWED_BY_MODE[mode]:
        return Decision("ask", "system", f"no rule matches, and {mode} mode asks for {tool}")
    if target and target.relative is None:
        return Decision("ask", "system", "the path leads outside the checkout")
    if tool in WRITE_TOOLS and target and target.protected:
        return Decision("ask", "system", "no mode allows a write under .git or in Cairn's folder")
    return Decision("allow", "system", f"no rule matches, and {mode} mode allows {tool}")


def _covers(rule: Rule, target: Target | None) -> bool:
    """Wherever a pattern can be read two ways, `ask` and `deny` take the wider one."""
    pattern = rule.path_pattern
    if pattern is None:
        return True
    if target is None:
        return pattern in _EVERY_PATH
    restricts = rule.effect != "allow"

    if pattern.startswith(("//", "~/")):
        paths = [target.absolute]
    else:
        paths = [] if target.relative is None else [target.relative]
        if restricts and (target.relative is None or pattern.startswith("/")):
            paths.append(target.absolute)
    if paths and pattern in _EVERY_PATH:
        return True

    if restricts:
        pattern = unicodedata.normalize("NFC", pattern)
        paths = [unicodedata.normalize("NFC", path) for path in paths]
    regex = _compile(pattern, restricts and target.ignores_case)
    as_folder = target.is_directory or (restricts and pattern.endswith("/"))
    return any(regex.search(one) for path in paths for one in _with_folders(path, as_folder))


def _with_folders(path: str, as_folder: bool) -> Iterator[str]:
    """As in git, a pattern that matches a folder matches everything under it."""
    if path != ".":
        path = path.lstrip("/")
        yield f"{path}/" if as_folder else path
        yield from (path[: slash.end()] for slash in re.finditer("/", path))


@lru_cache(maxsize=4096)
def _compile(pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    if pattern.startswith("~/"):
        home = GitIgnoreBasicPattern.escape(os.path.realpath(os.path.expanduser("~")))
        pattern = home + pattern[1:]
    elif pattern.startswith("./"):
        pattern = pattern[1:]
    elif pattern.startswith("#"):
        pattern = "\\" + pattern
    try:
        source, _ = GitIgnoreBasicPattern.pattern_to_regex(re.sub("/(?:\\.?/)+", "/", pattern))
        if source is None:
            raise ValueError("it matches no path")
        # A file name may hold a line break, which `.` and `$` would treat specially.
        source = re.sub(r"\$(\)?)$", r"\\Z\1", source)
        return re.compile(source, re.DOTALL | (re.IGNORECASE if ignore_case else 0))
    except (ValueError, re.error) as error:
        raise ValueError(f"not a gitignore-style pattern: {error}") from None
