"""Lets history follow a repository that has moved."""

import os

from anyio.to_thread import run_sync
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.checkouts import find_project, require_absolute
from cairnd.feature.declare import Features, Methods
from cairnd.feature.models import Params, Result
from cairnd.rpc.errors import InvalidParams
from cairnd.storage.connection import Transaction

methods = Methods()


class MoveProject(Params):
    old: str = Field(description="The absolute path where the repository was.")
    new: str = Field(description="The absolute path where it is now.")


class ProjectMoved(Result):
    old: str
    new: str
    moved: int = Field(description="How many rows now belong to the new path.")
    records: int = Field(description="How many personal records went along.")


@methods.action("project.move", writes=True)
async def move_project(call: Call, params: MoveProject) -> ProjectMoved:
    """Give a moved repository's personal records and history to its new path."""
    require_absolute(params.old, "old")
    new = find_project(params.new, "new")
    if new != os.path.realpath(params.new):
        raise InvalidParams("new", f"is inside the project {new}; give that path")
    # The last part stays unresolved: people leave a link to the new place behind.
    folder, name = os.path.split(os.path.normpath(params.old))
    old = os.path.join(os.path.realpath(folder), name)
    if old == new:
        raise InvalidParams("new", "is the same place as `old`")
    features = call.daemon.service(Features)
    movers = [mover for feature in features if (mover := feature.on_project_move)]
    files = 0
    for feature in features:
        if feature.move_project_files:
            files += await run_sync(feature.move_project_files, call.daemon.places, old, new)

    def move(tx: Transaction) -> ProjectMoved:
        rows = sum(mover(tx, old, new) for mover in movers)
        return ProjectMoved(old=old, new=new, moved=rows, records=files)

    return await call.commit(move)
