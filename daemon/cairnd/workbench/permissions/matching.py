"""Which rule, or which mode, decides a tool call. Nothing here touches a file or the database."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cairnd.text.tool_calls import READ_TOOLS, WRITE_TOOLS
from cairnd.workbench.fields import Decider, Mode
from cairnd.workbench.permissions.actions import Action, LocatedUse
from cairnd.workbench.permissions.commands import allows_command, restricts_command, restricts_line
from cairnd.workbench.permissions.patterns import (
    leads_through,
    matches_below,
    matches_path,
    matches_tool,
    picks_from,
)
from cairnd.workbench.permissions.targets import Target

Effect = Literal["allow", "ask", "deny"]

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
    project: str | None
    tool_pattern: str
    path_pattern: str | None
    command_pattern: str | None
    effect: Effect
    priority: int
    # The rule that a new database starts with, which no user chose.
    is_seeded: bool
    # Every way to read `path_pattern`: one for an `allow`.
    path_spellings: Sequence[str] = ()

    @property
    def restricts(self) -> bool:
        return self.effect != "allow"


@dataclass(frozen=True)
class Decision:
    effect: Effect
    decided_by: Decider
    reason: str
    rule_id: int | None = None


def decide(rules: Sequence[Rule], mode: Mode, use: LocatedUse) -> Decision:
    """The strictest decision over everything that a call does."""
    rules = sorted(
        rules,
        key=lambda rule: (rule.effect != "deny", rule.priority, rule.effect != "ask", rule.id),
    )
    decisions = []
    for action in use.actions:
        rule = _first_rule(rules, action, use)
        if rule and (rule.restricts or not action.is_implied):
            decisions.append(by_rule(rule))
        elif not action.is_implied:
            decisions.append(_by_mode(mode, action.tool, action.target))
    return max(decisions, key=lambda one: (_STRICTNESS[one.effect], one.rule_id is not None))


def _first_rule(rules: Sequence[Rule], action: Action, use: LocatedUse) -> Rule | None:
    matching = [rule for rule in rules if covers(rule, action, use)]
    # Otherwise the seeded rule would silence every command rule of the default priority.
    if any(rule.command_pattern for rule in matching) or action.is_implied:
        matching = [rule for rule in matching if not rule.is_seeded]
    return matching[0] if matching else None


def by_rule(rule: Rule) -> Decision:
    what = f" running `{rule.command_pattern}`" if rule.command_pattern else ""
    where = f" on {rule.path_pattern}" if rule.path_pattern else ""
    reason = f"rule {rule.id} says {rule.effect} for {rule.tool_pattern}{what}{where}"
    return Decision(rule.effect, "rule", reason, rule.id)


def _by_mode(mode: Mode, tool: str, target: Target | None) -> Decision:
    if tool not in _ALLOWED_BY_MODE[mode]:
        return Decision("ask", "system", f"no rule matches, and {mode} mode asks for {tool}")
    if target and target.relative is None:
        return Decision("ask", "system", "the path leads outside the checkout")
    if tool in WRITE_TOOLS and target and target.protected:
        return Decision("ask", "system", "no mode allows a write under .git or in Cairn's folder")
    return Decision("allow", "system", f"no rule matches, and {mode} mode allows {tool}")


def covers(rule: Rule, action: Action, use: LocatedUse) -> bool:
    names_paths = rule.path_pattern is not None and rule.path_pattern not in _EVERY_PATH
    # A command that names a project's file is that project's business, wherever it runs.
    if action.is_guess and rule.restricts and not (names_paths or rule.command_pattern):
        return False
    return (
        matches_tool(rule.tool_pattern, action.tool_names, rule.restricts)
        and _covers_command(rule, action, use)
        and (_restricts_path if rule.restricts else _allows_path)(rule, action, use)
    )


def _covers_command(rule: Rule, action: Action, use: LocatedUse) -> bool:
    pattern, line = rule.command_pattern, use.command_line
    if pattern is None:
        return True
    if line is None:
        return False
    command = action.command
    if not rule.restricts:
        return line.is_plain and bool(command and allows_command(pattern, command))
    if (pattern, command) not in use.matched:
        use.matched[pattern, command] = bool(command and restricts_command(pattern, command))
    return use.matched[pattern, command] or (
        not action.is_implied and restricts_line(pattern, use.whole_line)
    )


def _allows_path(rule: Rule, action: Action, use: LocatedUse) -> bool:
    pattern, target = rule.path_pattern, action.target
    if rule.project and (rule.project != use.project or action.command in use.sent_elsewhere):
        return False
    if pattern is None or target is None:
        return pattern is None or pattern in _EVERY_PATH
    path = target.absolute if pattern.startswith(("//", "~/")) else target.relative
    return path is not None and (
        pattern in _EVERY_PATH
        or matches_path(pattern, path, as_folder=target.is_directory, ignore_case=False)
    )


def _restricts_path(rule: Rule, action: Action, use: LocatedUse) -> bool:
    """A project's rule holds for what is called or run in it, and for its files whoever asks."""
    target = action.target
    holds_for_caller = rule.project in (None, *use.enclosing_projects, *action.runs_in)
    checkouts = target.checkouts if target else ()
    from_tops = [path for project, path in checkouts if rule.project in (None, project)]
    if not (holds_for_caller or from_tops):
        return False
    if rule.path_pattern is None or rule.path_pattern in _EVERY_PATH:
        return True
    if target is None:
        return False
    if target.relative is not None and rule.project in (None, use.project):
        from_tops.append(target.relative)

    for pattern in rule.path_spellings:
        paths = [] if pattern.startswith(("//", "~/")) else from_tops
        if pattern.startswith(("/", "~/")) or (holds_for_caller and target.relative is None):
            paths = [*paths, target.absolute]
        normalised = {unicodedata.normalize("NFC", path) for path in paths}
        if any(_reaches(action, target, path, pattern) for path in normalised):
            return True
    return False


def _reaches(action: Action, target: Target, path: str, pattern: str) -> bool:
    """Whether an action on `path`, or on what is in it, gets to something that a pattern names."""
    ignore_case = target.ignores_case
    as_folder = target.is_directory or pattern.endswith("/")
    if matches_path(pattern, path, as_folder=as_folder, ignore_case=ignore_case):
        return True
    if action.inside == "remove" and leads_through(pattern, path):
        return True
    if action.inside == "search" and picks_from(pattern, path):
        return True
    return bool(action.below) and matches_below(pattern, path, action.below, ignore_case)
