"""Permission rules, as stored."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import optional_project, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Page, Paged, Params, Row
from cairnd.rpc.errors import Conflict, InvalidParams
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.tool_calls import our_tool_name
from cairnd.workbench.credentials import refuse_credentials
from cairnd.workbench.deletion import delete_in_slices
from cairnd.workbench.events import announce
from cairnd.workbench.fields import FilePath, Name, Scope, UpdateParams
from cairnd.workbench.paging import page_by_id
from cairnd.workbench.permissions.matching import Effect, Rule
from cairnd.workbench.permissions.patterns import check_braces, check_path_pattern, path_spellings
from cairnd.workbench.permissions.targets import enclosing_projects, through_links

methods = Methods()

PathPattern = Annotated[
    FilePath | None,
    Field(description="As in .gitignore, from the checkout; `//` or `~/` starts an absolute one."),
]
CommandPattern = Annotated[
    Annotated[str, Field(pattern=r"\S", max_length=4096)] | None,
    Field(description="One command of a shell line, in which `*` is any text: `pytest *`."),
]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31, description="The lowest is tried first.")]

_IS_SEEDED = """(id = 1 AND preset = 'coding' AND tool_pattern = 'execute_command'
    AND effect = 'ask' AND path_pattern IS '*' AND command_pattern IS NULL)"""
# Claude Code's way to write a rule: Bash(git push:*), Read(./.env).
_TOOL_WITH_ARGUMENT = re.compile(r"(\w+)\((.+)\)")


class PermissionRule(Row):
    table = "permission_rules"
    noun = "permission rule"

    id: int
    project: Annotated[str | None, Field(description="Null if it applies everywhere.")]
    preset: str
    tool_pattern: str
    path_pattern: str | None
    command_pattern: str | None
    effect: Effect
    priority: int


class NewRule(Params):
    preset: Annotated[Name, Field(description="Such as `coding` or `document`; `*` for all.")]
    tool_pattern: Annotated[Name, Field(description="A glob over tool names.")]
    path_pattern: PathPattern = None
    command_pattern: CommandPattern = None
    effect: Effect
    priority: Priority = 100
    root: Scope = None


class RuleChanges(UpdateParams):
    clearable = ("path_pattern", "command_pattern")

    preset: Name | None = None
    tool_pattern: Name | None = None
    path_pattern: PathPattern = None
    command_pattern: CommandPattern = None
    effect: Effect | None = None
    priority: Priority | None = None


class RuleQuery(Paged):
    root: Annotated[FilePath | None, Field(description="Only those that apply there.")] = None
    preset: Annotated[Name | None, Field(description="Only those that apply to it.")] = None


@methods.write("permissions.add")
def add_rule(tx: Transaction, params: NewRule) -> PermissionRule:
    """Add a rule. One that differs from another only in priority is a `conflict`."""
    values = params.model_dump(exclude={"root"})
    refuse_credentials(values)
    _check_patterns(values)
    values["project"] = optional_project(params.root)
    _refuse_duplicate(tx, values | {"id": None})
    rule_id = tx.insert("permission_rules", **values)
    announce(tx, "permissions", "created", rule_id)
    return PermissionRule.load(tx, rule_id)


@methods.read("permissions.get")
def get_rule(db: Snapshot, params: ById) -> PermissionRule:
    """Read one rule."""
    return PermissionRule.load(db, params.id)


@methods.read("permissions.list")
def list_rules(db: Snapshot, params: RuleQuery) -> Page[PermissionRule]:
    """List rules, oldest first."""
    projects = params.root and [project_or_folder(params.root), *enclosing_projects(params.root)]
    # The first is the project itself. Of those around it, only a deny or an ask applies.
    apply_there = "SELECT value FROM json_each(?) WHERE key = 0 OR effect <> 'allow'"
    filters = {
        f"(project IS NULL OR project IN ({apply_there}))": projects and json.dumps(projects),
        "preset IN ('*', ?)": params.preset,
    }
    return page_by_id(db, params, PermissionRule, filters)


@methods.write("permissions.update")
def update_rule(tx: Transaction, params: RuleChanges) -> PermissionRule:
    """Change a rule."""
    refuse_credentials(params.changes())
    changed = PermissionRule.load(tx, params.id).model_dump() | params.changes()
    _check_patterns(changed)
    _refuse_duplicate(tx, changed)
    tx.update("permission_rules", params.id, **params.changes())
    announce(tx, "permissions", "updated", params.id)
    return PermissionRule.load(tx, params.id)


@methods.action("permissions.delete", writes=True)
async def delete_rule(call: Call, params: ById) -> Deleted:
    """Delete a rule. The steps and approvals that it decided stay, with `rule_id` null."""
    await delete_in_slices(
        call.daemon, "permission_rule", params.id, lambda tx: PermissionRule.load(tx, params.id)
    )
    return Deleted()


def rules_for(db: Snapshot, projects: Iterable[str], preset: str) -> list[Rule]:
    """The global rules, and those of these projects."""
    rows = db.all(
        f"""SELECT id, project, tool_pattern, path_pattern, command_pattern, effect, priority,
                   {_IS_SEEDED} AS is_seeded
            FROM permission_rules
            WHERE ifnull(project, '') IN (SELECT value FROM json_each(?)) AND preset IN ('*', ?)""",
        (json.dumps(["", *projects]), preset),
    )
    rules = [Rule(**row) for row in rows]
    return [_read_widely(rule) if rule.restricts else rule for rule in rules]


def has_own_rules(db: Snapshot, preset: str) -> bool:
    own = f"SELECT 1 FROM permission_rules WHERE preset IN ('*', ?) AND NOT {_IS_SEEDED} LIMIT 1"
    return bool(db.value(own, (preset,)))


def _read_widely(rule: Rule) -> Rule:
    written = _TOOL_WITH_ARGUMENT.fullmatch(rule.tool_pattern)
    if written and (tool := our_tool_name(written[1])) != written[1]:
        if tool == "execute_command":
            rule = replace(
                rule, tool_pattern=tool, command_pattern=rule.command_pattern or written[2]
            )
        else:
            rule = replace(rule, tool_pattern=tool, path_pattern=rule.path_pattern or written[2])
    if rule.path_pattern is None:
        return rule
    spellings = path_spellings(rule.path_pattern)
    return replace(rule, path_spellings=[*spellings, *filter(None, map(through_links, spellings))])


def _check_patterns(rule: dict[str, Any]) -> None:
    widely = rule["effect"] != "allow"
    for name in ("tool_pattern", "path_pattern", "command_pattern"):
        try:
            if rule[name] and widely:
                check_braces(rule[name])
            if rule[name] and name == "path_pattern":
                check_path_pattern(rule[name], widely)
        except ValueError as error:
            raise InvalidParams(name, str(error)) from None


def _refuse_duplicate(db: Snapshot, rule: dict[str, Any]) -> None:
    same = db.value(
        """SELECT id FROM permission_rules
           WHERE id IS NOT :id AND project IS :project AND preset = :preset AND effect = :effect
             AND tool_pattern = :tool_pattern AND path_pattern IS :path_pattern
             AND command_pattern IS :command_pattern""",
        rule,
    )
    if same:
        raise Conflict(f"rule {same} says this already; update it to change its priority", id=same)
