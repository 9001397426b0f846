"""How often hooks have given each record to an agent, over all of a project's worktrees."""

from collections.abc import Iterable

from cairnd.feature.checkouts import Root, find_project, move_rows
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result, timestamp
from cairnd.memory.watching.finding import find_memory
from cairnd.storage.connection import Snapshot, Transaction

methods = Methods()


class ForRecord(Params):
    root: Root
    record_id: str


class RecordUses(Result):
    times_given: int


def count_uses(tx: Transaction, project: str, record_ids: Iterable[str], times: int = 1) -> None:
    """With `times` 0, only the day is noted: an agent that asks is not given a record by a hook."""
    tx.executemany(
        "INSERT INTO record_uses (project, record_id, times, last_given) VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT DO UPDATE SET times = times + ?3, last_given = ?4",
        [(project, record_id, times, timestamp()) for record_id in record_ids],
    )


@methods.read("hooks.uses")
def uses(db: Snapshot, params: ForRecord) -> RecordUses:
    """How often hooks have given a record to an agent."""
    sql = "SELECT times FROM record_uses WHERE project = ? AND record_id = ?"
    project = find_project(find_memory(params.root))
    return RecordUses(times_given=db.value(sql, (project, params.record_id)) or 0)


def move_uses(tx: Transaction, old: str, new: str) -> int:
    return move_rows(tx, old, new, "record_uses", conflict="REPLACE")
