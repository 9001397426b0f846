"""Whether an `allow` may answer an agent's question in its user's place.

The agent had a reason to ask, so a rule approves only what it names.
"""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from cairnd.text.tool_calls import READ_TOOLS, WRITE_TOOLS, ToolUse
from cairnd.workbench.permissions.actions import Action, LocatedUse
from cairnd.workbench.permissions.matching import Decision, Rule, by_rule, covers
from cairnd.workbench.permissions.targets import Target


def approve(
    allowed: Decision, rules: Sequence[Rule], use: ToolUse, located: LocatedUse
) -> tuple[Decision, str | None]:
    """For a call that the rules allow: the one that approves it, or else why none does."""
    if use.may_leave_sandbox:
        return allowed, "a yes may let the command leave the agent's sandbox"
    if not (use.command_line.is_plain if use.command_line else use.tool != "execute_command"):
        return allowed, "the command line is not plain"
    if any(glob.startswith(("/", "~")) or ".." in glob for glob in use.globs):
        return allowed, "a glob may lead outside the checkout"
    allows = sorted((rule for rule in rules if not rule.restricts), key=lambda rule: rule.priority)
    approving = []
    for action in located.actions:
        if action.is_implied and not (action.command and WRITE_TOOLS & {*action.tool_names}):
            continue
        covering = [rule for rule in allows if covers(rule, action, located)]
        naming = [rule for rule in covering if not _objection(rule, action)]
        if covering and not naming:
            return by_rule(covering[-1]), _objection(covering[-1], action)
        approving += naming
    return by_rule(approving[0]), None


def _objection(rule: Rule, action: Action) -> str | None:
    target = action.target
    if action.tool == "execute_command":
        if not rule.command_pattern:
            return "it names no command"
        named = rule.command_pattern.replace(" ", "/")
        return _objection_to_writing(target, named) if target and action.is_implied else None
    if action.tool not in READ_TOOLS | WRITE_TOOLS:
        return "it does not name the tool" if rule.tool_pattern.startswith(("*", "?")) else None
    if target is None:
        is_every_read = action.tool in READ_TOOLS and rule.path_pattern is None
        return None if is_every_read else "the call names no path"
    if action.tool in READ_TOOLS:
        return None
    if target.relative is None and rule.path_pattern is None:
        return "it names no path outside the checkout"
    return _objection_to_writing(target, rule.path_pattern or "")


def _objection_to_writing(target: Target, pattern: str) -> str | None:
    """Hidden files hold hooks and settings, with which an agent could grant itself anything."""
    if target.protected:
        return "no rule approves a write under .git or in Cairn's folder"
    home = os.path.realpath(os.path.expanduser("~"))
    named = [name for name in pattern.split("/") if name.startswith(".")]
    for name in (target.relative or target.absolute.removeprefix(f"{home}/")).split("/"):
        is_hidden = name.startswith(".") and name != "."
        if is_hidden and not any(fnmatchcase(name, one) for one in named):
            return f"it does not name the hidden {name}"
    return None
