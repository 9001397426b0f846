"""A project's named commands, which a code phase runs with `{"ref": NAME}`."""

import json

from pydantic import Field

from cairnd.feature.checkouts import Root, find_project
from cairnd.feature.declare import Methods
from cairnd.feature.models import Deleted, Page, Paged, Params, Row, unpacked
from cairnd.pipelines.rules.definitions import Argv
from cairnd.rpc.errors import NotFound, Refused
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import first_secret

methods = Methods()


class ProjectCommand(Row):
    table = "project_commands"
    noun = "project command"

    id: int
    project: str
    name: str
    argv: list[str]


class ByCommandName(Params):
    root: Root
    name: str = Field(min_length=1, max_length=80)


class SetProjectCommand(ByCommandName):
    argv: Argv


class ListProjectCommands(Paged):
    root: Root


@methods.write("project_commands.set")
def set_command(tx: Transaction, params: SetProjectCommand) -> ProjectCommand:
    """Name a command of a project, such as `test`, for pipelines to refer to."""
    if kind := first_secret(" ".join([params.name, *params.argv])):
        raise Refused(f"the command holds a credential ({kind}); pass it in the environment")
    command_id = tx.value(
        "INSERT INTO project_commands (project, name, argv_json) VALUES (?, ?, ?)"
        " ON CONFLICT DO UPDATE SET argv_json = excluded.argv_json RETURNING id",
        (find_project(params.root), params.name, json.dumps(params.argv)),
    )
    return ProjectCommand.load(tx, command_id)


@methods.read("project_commands.list")
def list_commands(db: Snapshot, params: ListProjectCommands) -> Page[ProjectCommand]:
    """A project's named commands, by name."""
    rows = db.all(
        "SELECT * FROM project_commands WHERE project = ? AND name > ? ORDER BY name LIMIT ?",
        (find_project(params.root), params.cursor or "", params.limit + 1),
    )
    return params.page([ProjectCommand(**unpacked(row)) for row in rows], lambda each: each.name)


@methods.write("project_commands.delete")
def delete_command(tx: Transaction, params: ByCommandName) -> Deleted:
    """Forget a named command."""
    key = (find_project(params.root), params.name)
    if not tx.execute("DELETE FROM project_commands WHERE project = ? AND name = ?", key).rowcount:
        raise NotFound(f"this project has no command named {params.name!r}")
    return Deleted()


def commands_of(db: Snapshot, project: str) -> dict[str, list[str]]:
    rows = db.execute("SELECT name, argv_json FROM project_commands WHERE project = ?", (project,))
    return {name: json.loads(argv) for name, argv in rows.fetchall()}
