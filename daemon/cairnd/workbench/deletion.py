"""Deletes that may reach a million rows, done in slices so that other writes go on.

The first transaction records the delete in `pending_deletions`, which hides a conversation or a
run at once. If the daemon stops before the last slice, its next start does the rest.
"""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from cairnd.feature.daemon import Daemon
from cairnd.feature.models import timestamp
from cairnd.storage.connection import Transaction
from cairnd.workbench.events import announce

SLICE_ROWS = 500
SLICE_CHARACTERS = 256 << 10

Kind = Literal["conversation", "agent_run", "provider", "permission_rule", "import"]


@dataclass(frozen=True)
class _Dependants:
    """Rows that a cascade would otherwise delete, or unlink, in one long statement."""

    table: str
    condition: str
    weight: str = "0"
    unlink: str | None = None
    # Their ids in a transcript are kept, so that following does not bring them back.
    may_be_imported: bool = False


_MESSAGE = "length(content)"
_STEP = "ifnull(length(arguments), 0) + ifnull(length(observation), 0)"
_OF_ITS_RUNS = "run_id IN (SELECT id FROM agent_runs WHERE conversation_id = :id)"
_STAGED = """
    conversation_id = (SELECT conversation_id FROM staged_imports WHERE id = :id)
    AND id > (SELECT after_message_id FROM staged_imports WHERE id = :id) AND import_id = :id"""

_PLANS: dict[Kind, tuple[str, list[_Dependants]]] = {
    "conversation": (
        "conversations",
        [
            _Dependants("agent_tasks", "conversation_id = :id"),
            _Dependants("messages", "conversation_id = :id", _MESSAGE, may_be_imported=True),
            _Dependants("attachments", "conversation_id = :id"),
            _Dependants("approvals", _OF_ITS_RUNS),
            _Dependants("agent_steps", _OF_ITS_RUNS, _STEP, may_be_imported=True),
            _Dependants("agent_runs", "conversation_id = :id"),
        ],
    ),
    "agent_run": (
        "agent_runs",
        [
            _Dependants("approvals", "run_id = :id"),
            _Dependants("agent_steps", "run_id = :id", _STEP),
        ],
    ),
    "provider": (
        "providers",
        [_Dependants("messages", "provider_id = :id", _MESSAGE, unlink="provider_id")],
    ),
    "permission_rule": (
        "permission_rules",
        [
            _Dependants("approvals", "rule_id = :id", unlink="rule_id"),
            _Dependants("agent_steps", "rule_id = :id", _STEP, unlink="rule_id"),
        ],
    ),
    "import": ("staged_imports", [_Dependants("messages", _STAGED, _MESSAGE)]),
}


async def delete_in_slices(
    daemon: Daemon, kind: Kind, row_id: int, first: Callable[[Transaction], object]
) -> None:
    """Return once the row and all that depends on it are gone. `first` runs as it is hidden."""

    def begin(tx: Transaction) -> bool:
        first(tx)
        schedule(tx, kind, row_id)
        return _delete_slice(tx, kind, row_id)

    if not await daemon.database.write(begin):
        await finish(daemon, kind, row_id)


def schedule(tx: Transaction, kind: Kind, row_id: int) -> None:
    tx.execute("INSERT OR IGNORE INTO pending_deletions VALUES (?, ?)", (kind, row_id))


async def finish(daemon: Daemon, kind: Kind, row_id: int) -> None:
    while not await daemon.database.write(lambda tx: _delete_slice(tx, kind, row_id), "bulk"):
        pass


async def finish_pending(daemon: Daemon) -> None:
    for row in await daemon.database.read(lambda db: db.all("SELECT * FROM pending_deletions")):
        await finish(daemon, row["kind"], row["row_id"])


def _delete_slice(tx: Transaction, kind: Kind, row_id: int) -> bool:
    """Return whether it was the last."""
    table, plan = _PLANS[kind]
    was_visible = kind != "import" and not (
        kind == "conversation"
        and tx.value("SELECT is_new FROM staged_imports WHERE conversation_id = ?", (row_id,))
    )
    for dependants in plan:
        if not _clear_some(tx, dependants, row_id, was_visible):
            return False
    if tx.execute(f"DELETE FROM {table} WHERE id = ?", (row_id,)).rowcount and was_visible:
        announce(tx, "permissions" if kind == "permission_rule" else table, "deleted", row_id)
    tx.execute("DELETE FROM pending_deletions WHERE kind = ? AND row_id = ?", (kind, row_id))
    return True


def _clear_some(tx: Transaction, rows: _Dependants, row_id: int, was_visible: bool) -> bool:
    """Return whether none is left."""
    ids: list[int] = []
    weight = 0
    is_full = False
    select = f"SELECT id, {rows.weight} FROM {rows.table} WHERE {rows.condition}"
    with closing(tx.execute(select, {"id": row_id})) as found:
        for found_id, found_weight in found:
            ids.append(found_id)
            weight += found_weight
            if is_full := len(ids) >= SLICE_ROWS or weight >= SLICE_CHARACTERS:
                break
    if rows.may_be_imported and was_visible:
        tx.execute(
            f"INSERT OR IGNORE INTO deleted_imports SELECT '', '', source_id FROM {rows.table}"
            " WHERE id IN (SELECT value FROM json_each(?)) AND +source_id IS NOT NULL",
            (json.dumps(ids),),
        )
    action = f"DELETE FROM {rows.table}"
    if rows.unlink:
        action = f"UPDATE {rows.table} SET {rows.unlink} = NULL"
    tx.execute(f"{action} WHERE id IN (SELECT value FROM json_each(?))", (json.dumps(ids),))
    return not is_full


def withdraw_approvals(tx: Transaction, column: Literal["id", "conversation_id"], key: int) -> None:
    """Deny the pending approvals of ended or deleted runs: those whose `column` is `key`."""
    for approval_id in tx.column(
        f"""UPDATE approvals
            SET status = 'denied', decided_by = 'system', reason = 'its run ended', decided_at = ?
            WHERE status = 'pending'
              AND EXISTS (SELECT 1 FROM agent_runs WHERE id = run_id AND agent_runs.{column} = ?)
            RETURNING id""",
        (timestamp(), key),
    ):
        announce(tx, "approvals", "updated", approval_id, status="denied")
