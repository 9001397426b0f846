"""Messages that their transcript rewrites. A `source_id` of `ID#v:VERSION` names one text."""

from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.events import announce
from cairnd.workbench.history import titles
from cairnd.workbench.history.conversations import note_deleted
from cairnd.workbench.history.staging import StagedImport

_MARK, _AFTER_MARK = "#v:", "#v;"
# Before an id in `deleted_imports`: a later version took its place, and the user deleted nothing.
_REPLACED = "replaced:"


def replace_earlier(tx: Transaction, staged: StagedImport) -> int:
    """Keep the last version of each staged message. Return how many staged ones that removes."""
    conversation_id, removed = staged.conversation_id, 0
    sql = "SELECT id, source_id FROM messages WHERE id > ? AND import_id = ? ORDER BY id"
    for message in tx.all(sql, (staged.after_message_id, staged.id)):
        if not (span := _all_versions(message["source_id"] or "")):
            continue
        earlier = tx.all(
            """DELETE FROM messages WHERE conversation_id = ? AND source_id > ? AND source_id < ?
               AND +id < ? RETURNING id, source_id, import_id, content""",
            (conversation_id, *span, message["id"]),
        )
        note_deleted(tx, conversation_id, [_REPLACED + one["source_id"] for one in earlier])
        for one in earlier:
            if one["import_id"] == staged.id:
                removed += 1
            else:
                announce(tx, "messages", "deleted", one["id"], conversation_id=conversation_id)
                titles.drop_quote(tx, conversation_id, one["content"])
    return removed


def unwanted(
    db: Snapshot, source: tuple[str, str], source_ids: list[str], keep_deleted: bool
) -> list[str]:
    """The versions that were replaced and, if asked, those of a message that the user deleted."""
    sql = "SELECT 1 FROM deleted_imports WHERE source = ? AND source_id = ? AND part "
    return [
        one
        for one in source_ids
        if (span := _all_versions(one))
        if db.value(sql + "= ?", (*source, _REPLACED + one))
        or (keep_deleted and db.value(sql + "BETWEEN ? AND ?", (*source, *span)))
    ]


def _all_versions(source_id: str) -> tuple[str, str] | None:
    """The range of the ids of its message's versions."""
    message_id, mark, _ = source_id.rpartition(_MARK)
    return (message_id + _MARK, message_id + _AFTER_MARK) if mark else None
