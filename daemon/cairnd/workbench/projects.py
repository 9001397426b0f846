"""Which project a row belongs to, and following one that has moved."""

import os
from typing import Annotated

from pydantic import Field

from cairnd.feature.checkouts import find_project
from cairnd.rpc.errors import NotFound
from cairnd.storage.connection import Transaction
from cairnd.workbench.fields import FilePath

Scope = Annotated[
    FilePath | None,
    Field(description="Any absolute path inside the project that it belongs to; else global."),
]
ScopeFilter = Annotated[
    FilePath | None, Field(description="Only those of the project that holds this absolute path.")
]


def project_or_folder(root: str | None, field: str = "root") -> str | None:
    """History outlives checkouts, so a folder outside any checkout stands for itself."""
    if root is None:
        return None
    try:
        return find_project(root, field)
    except NotFound:
        return os.path.normpath(root)


def move_project(tx: Transaction, old: str, new: str) -> int:
    """Where the new place already has the same rule or finding, one is kept: the triaged one."""
    paths = {"old": old, "new": new}

    def is_within(column: str) -> str:
        return f"({column} = :old OR ({column} > :old || '/' AND {column} < :old || '0'))"

    def moved(column: str) -> str:
        return f":new || substr({column}, length(:old) + 1)"

    def move(table: str, column: str = "project", conflict: str = "ABORT") -> int:
        update = f"UPDATE OR {conflict} {table} SET {column} = {moved(column)}"
        return tx.execute(f"{update} WHERE {is_within(column)}", paths).rowcount

    if old == new:
        return 0
    tx.execute(
        f"""DELETE FROM debt_items AS item
            WHERE status = 'open' AND {is_within("project")} AND EXISTS (
                SELECT 1 FROM debt_items
                WHERE ifnull(project, '') = {moved("item.project")} AND audit_key = item.audit_key)
        """,
        paths,
    )
    move("approvals", "root")
    return (
        move("conversations", "workspace_root")
        + sum(move(table) for table in ("agent_runs", "agent_tasks", "approvals"))
        + sum(move(table, conflict="REPLACE") for table in ("permission_rules", "debt_items"))
    )
