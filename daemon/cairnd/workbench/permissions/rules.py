"""Permission rules, as stored."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import optional_project, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import ById, Deleted, Page, Paged, Params, Row
from cairnd.rpc.errors import Conflict
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.credentials import refuse_credentials
from cairnd.workbench.deletion import delete_in_slices
from cairnd.workbench.events import announce
from cairnd.workbench.fields import FilePath, Name, Scope, UpdateParams
from cairnd.workbench.paging import page_by_id
from cairnd.workbench.permissions.matching import Effect, Rule, check_path_pattern

methods = Methods()

PathPattern = Annotated[
    Annotated[FilePath, AfterValidator(check_path_pattern)] | None,
    Field(description="As in .gitignore, from the checkout; `//` or `~/` starts an absolute one."),
]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31, description="The lowest is tried first.")]


class PermissionRule(Row):
    table = "permission_rules"
    noun = "permission rule"

    id: int
    project: Annotated[str | None, Field(description="Null if it applies everywhere.")]
    preset: str
    tool_pattern: str
    path_pattern: str | None
    effect: Effect
    priority: int


class NewRule(Params):
    preset: Annotated[Name, Field(description="Such as `coding` or `document`; `*` for all.")]
    tool_pattern: Annotated[Name, Field(description="A glob over tool names.")]
    path_pattern: PathPattern = None
    effect: Effect
    priority: Priority = 100
    root: Scope = None


class RuleChanges(UpdateParams):
    clearable = ("path_pattern",)

    preset: Name | None = None
    tool_pattern: Name | None = None
    path_pattern: PathPattern = None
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
    filters = {
        "(project IS NULL OR project = ?)": project_or_folder(params.root),
        "preset IN ('*', ?)": params.preset,
    }
    return page_by_id(db, params, PermissionRule, filters)


@methods.write("permissions.update")
def update_rule(tx: Transaction, params: RuleChanges) -> PermissionRule:
    """Change a rule."""
    refuse_credentials(params.changes())
    _refuse_duplicate(tx, PermissionRule.load(tx, params.id).model_dump() | params.changes())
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


def rules_for(db: Snapshot, project: str, preset: str) -> list[Rule]:
    rows = db.all(
        "SELECT id, tool_pattern, path_pattern, effect, priority FROM permission_rules"
        " WHERE ifnull(project, '') IN ('', ?) AND preset IN ('*', ?)",
        (project, preset),
    )
    return [Rule(**row) for row in rows]


def _refuse_duplicate(db: Snapshot, rule: dict[str, Any]) -> None:
    same = db.value(
        """SELECT id FROM permission_rules
           WHERE id IS NOT :id AND project IS :project AND preset = :preset AND effect = :effect
             AND tool_pattern = :tool_pattern AND path_pattern IS :path_pattern""",
        rule,
    )
    if same:
        raise Conflict(f"rule {same} says this already; update it to change its priority", id=same)
