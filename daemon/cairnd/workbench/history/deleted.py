"""Keeping deleted text deleted, though a transcript or one of its forks still holds it.

`deleted_imports` has the ids of what was deleted: under its conversation's source, and under no
source for the forks that keep their parent's ids, as Claude Code's do. A Codex fork numbers its
copies anew, `LINE:HASH`, so they are found by their hash among the conversations of one family.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import takewhile

from cairn_agents import AGENTS
from cairnd.feature.daemon import Daemon
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.workbench.events import announce
from cairnd.workbench.history import titles
from cairnd.workbench.history.conversations import note_deleted

# A part in `deleted_imports`: the transcript's title quotes a deleted message.
TITLE = "title"

_UNIQUE_IDS = {agent.source_with_unique_ids for agent in AGENTS.values()}
# The pieces of a long message have their number in front.
_NUMBERED = re.compile(r"([0-9]+\+)?([0-9]+):([0-9a-f]{12})")


def among(
    db: Snapshot, source: str, source_id: str, parts: list[str], parent: str | None = None
) -> set[str]:
    """Those of a transcript's messages and steps that were deleted, there or in another fork."""
    # Only these ids are unique over all conversations. A step's starts with its source.
    unique = [one for one in parts if source in _UNIQUE_IDS or one.startswith(f"{source}:")]
    sql = """SELECT part FROM deleted_imports
             WHERE source = ? AND source_id = ? AND part IN (SELECT value FROM json_each(?))"""
    found = set(db.column(sql, (source, source_id, json.dumps(parts))))
    found.update(set(db.column(sql, ("", "", json.dumps(unique)))) - {TITLE})
    return found | _copies(db, source, source_id, parts, parent).intersection(parts)


def unrecorded_before(db: Snapshot) -> str | None:
    """What was said before this time may have been deleted by a version that kept no note."""
    time: str | None = db.value("SELECT unrecorded_before FROM history_upgrade")
    return time


def delete_message(tx: Transaction, message_id: int) -> None:
    """With its copies in forks, which a search shows as one hit with it."""
    [message] = tx.all(
        """SELECT source, conversation.source_id AS session, message.source_id, message.created_at
           FROM messages AS message JOIN conversations AS conversation
           ON conversation.id = conversation_id WHERE message.id = ?""",
        (message_id,),
    )
    _remove(tx, message_id)
    if message["source"] and message["source_id"]:
        _remove_copies(tx, *message.values())


async def mend_earlier_deletions(daemon: Daemon) -> None:
    """Once: remove the titles that quote deleted messages, and the copies that came back."""
    database = daemon.database
    if await database.read(lambda db: db.value("SELECT is_mended FROM history_upgrade")):
        return
    for conversation_id in await database.read(lambda db: db.column(_FIRST_IS_GONE)):
        await database.write(partial(titles.renew, conversation_id=conversation_id), "bulk")
    for row in await database.read(lambda db: db.all(_DELETED_ALONE)):
        await database.write(partial(_remove_returned, **row), "bulk")
    await database.write(lambda tx: tx.execute("UPDATE history_upgrade SET is_mended = 1"))


# An import's messages have consecutive ids, so a deleted first message leaves a gap before the
# next. The gap may be another conversation's, so there must be a second sign. A title that was not
# cut from longer words may be the user's own, if the conversation changed after its last message.
_IS_CUT = "(length(title) > 78 AND title GLOB '*…')"
_FIRST_IS_GONE = f"""
    SELECT own.id FROM visible_conversations AS own LEFT JOIN messages AS first
    ON first.id = (SELECT min(id) FROM messages WHERE conversation_id = own.id)
    WHERE source IS NOT NULL AND (first.id IS NULL OR (
        first.id > 1 AND NOT EXISTS (SELECT 1 FROM messages WHERE id = first.id - 1)
        AND (first.role = 'assistant' OR {_IS_CUT}
        OR (own.created_at < first.created_at AND EXISTS (
            SELECT 1 FROM deleted_imports WHERE source = own.source AND source_id = own.source_id
            AND part <> '' AND part NOT GLOB 'replaced:*' AND part NOT GLOB own.source || ':*')))
        AND instr(first.content, rtrim(title, '…')) <> 1))
    AND ({_IS_CUT} OR own.updated_at <= (
        SELECT ifnull(max(created_at), own.created_at) FROM messages
        WHERE conversation_id = own.id))"""
_DELETED_ALONE = """
    SELECT own.id AS conversation_id, source_id AS session, part
    FROM deleted_imports JOIN visible_conversations AS own USING (source, source_id)
    WHERE source = 'codex' AND part <> '' AND part NOT GLOB 'codex:*'
    AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation_id = own.id AND source_id = part)"""


def _remove(tx: Transaction, message_id: int) -> None:
    sql = "DELETE FROM messages WHERE id = ? RETURNING conversation_id, source_id, content"
    [(conversation_id, source_id, text)] = tx.execute(sql, (message_id,)).fetchall()
    was_quoted = titles.drop_quote(tx, conversation_id, text)
    note_deleted(tx, conversation_id, [source_id, TITLE if was_quoted else None])
    announce(tx, "messages", "deleted", message_id, conversation_id=conversation_id)


_COPIES = """SELECT message.id FROM conversations AS fork CROSS JOIN visible_messages AS message
             ON conversation_id = fork.id WHERE source = ? AND message.source_id = ? AND """


def _remove_copies(tx: Transaction, source: str, session: str, part: str, time: str) -> None:
    copies = _renumbered(tx, source, session, part, after_conversation=0)
    if not _NUMBERED.fullmatch(part):
        copies += tx.column(_COPIES + "message.created_at = ?", (source, part, time))
    for message_id in copies:
        _remove(tx, message_id)


def _remove_returned(tx: Transaction, conversation_id: int, session: str, part: str) -> None:
    """Only a Codex fork that was stored later can have brought it back. Others the user kept."""
    for message_id in _renumbered(tx, "codex", session, part, conversation_id):
        _remove(tx, message_id)


def _renumbered(
    db: Snapshot, source: str, session: str, part: str, after_conversation: int
) -> list[int]:
    """The stored copies of a message to which forks gave ids of their own."""
    sql = _COPIES + "fork.source_id = ? AND fork.id > ?"
    return [
        message_id
        for relative in _relatives(db, source, session, None)
        for copy in _copies(db, source, relative, [], None, {session: {part}})
        for message_id in db.column(sql, (source, copy, relative, after_conversation))
    ]


def _copies(
    db: Snapshot,
    source: str,
    session: str,
    parts: list[str],
    parent: str | None,
    deleted: dict[str, set[str]] | None = None,
) -> set[str]:
    """The ids that this conversation gives to the messages that were `deleted` in its family."""
    relatives = _relatives(db, source, session, parent)
    if deleted is None:
        deleted = {one: set(_deleted_in(db, source, one)) for one in relatives}
    if not any(deleted.values()):
        return set()
    theirs = {one: _numbered(_ever_in(db, source, one)) for one in relatives}
    # A whole conversation's messages are noted under no source, with those of all others.
    is_any_gone = any("" in ids for ids in deleted.values())
    unowned = _numbered(_deleted_in(db, "", "") if is_any_gone else ())
    shared = {words for said in (unowned, *theirs.values()) for words, _ in said}
    # The copies come first. The same words after the first new message were said anew.
    own = _numbered([*parts, *_ever_in(db, source, session)])
    inherited = dict(takewhile(lambda one: one[0][0] in shared, own.items()))
    gone = {key for one, ids in deleted.items() for key, part in theirs[one].items() if part in ids}
    return {part for key, part in inherited.items() if key in gone or key in unowned}


def _relatives(db: Snapshot, source: str, session: str, parent: str | None) -> list[str]:
    """The conversations that it descends from, and all that descend from those."""
    family = db.column(
        """WITH RECURSIVE family (id) AS (
               VALUES (?2), (?3)
               UNION SELECT parent_source_id FROM family
                   CROSS JOIN forks ON source = ?1 AND source_id = id
               UNION SELECT source_id FROM family
                   CROSS JOIN forks ON source = ?1 AND parent_source_id = id)
           SELECT id FROM family""",
        (source, session, parent),
    )
    return [one for one in family if one not in (None, session)]


def _deleted_in(db: Snapshot, source: str, session: str) -> list[str]:
    sql = "SELECT part FROM deleted_imports WHERE source = ? AND source_id = ?"
    return db.column(sql, (source, session))


def _ever_in(db: Snapshot, source: str, session: str) -> list[str]:
    sql = """SELECT message.source_id FROM conversations AS own JOIN messages AS message
             ON conversation_id = own.id AND message.source_id IS NOT NULL
             WHERE source = ? AND own.source_id = ?"""
    return db.column(sql, (source, session)) + _deleted_in(db, source, session)


def _numbered(parts: Iterable[str]) -> dict[tuple[str, int], str]:
    """The ids in the order of their lines, keyed by their words and how often those came before."""
    counts: Counter[str] = Counter()
    keyed = {}
    for one in sorted(filter(None, map(_NUMBERED.fullmatch, set(parts))), key=lambda m: int(m[2])):
        words = f"{one[1]}{one[3]}"
        keyed[words, counts[words]] = one[0]
        counts[words] += 1
    return keyed
