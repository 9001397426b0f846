"""Links between notes, which name a file where a record's relation names an id."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from cairnd.memory.records.adr import adr_number
from cairnd.memory.records.pointers import wiki_name
from cairnd.storage.connection import Snapshot, Transaction

LINKS_TO = "links-to"

_SUCCESSIONS = """
    SELECT f.id, f.path, f.record_id, role, target, line
    FROM memory_pointers p CROSS JOIN memory_files f ON f.id = p.file_id
    WHERE p.checkout_id = ? AND role IN ('supersedes', 'superseded-by') ORDER BY f.path, ordinal
"""
_FILES = "SELECT id, path, record_id FROM memory_files WHERE checkout_id = ? AND record_id NOT NULL"
_IS_STATED = """
    SELECT 1 FROM memory_relations
    WHERE file_id = ? AND predicate = 'supersedes' AND target = ?
"""
_LINKS = """
    SELECT f.id, f.path, f.record_id, iif(role = 'link', target, '[[' || target || ']]')
    FROM memory_pointers p CROSS JOIN memory_files f ON f.id = p.file_id
    WHERE {where} ORDER BY f.path, ordinal
"""
_LINKS_OUT = _LINKS.format(where="p.file_id = ? AND role IN ('link', 'wikilink')")
_LINKS_IN = _LINKS.format(
    where="p.checkout_id = ? AND role IN ('link', 'wikilink')"
    " AND target IN (SELECT value FROM json_each(?))"
)


class Note(NamedTuple):
    file_id: int
    path: str
    id: str


class Names:
    """Finds a note by its path, by `[[name]]`, or by its `#number` among the ADRs beside it."""

    def __init__(self, rows: Iterable[tuple[int, str, str]]) -> None:
        self._notes: dict[str, list[Note]] = defaultdict(list)
        for note in map(Note._make, rows):
            number = f"{posixpath.dirname(note.path)}#{adr_number(note.path)}"
            for name in (note.path, number, *(f"[[{name}]]" for name in _wiki_names(note))):
                self._notes[name].append(note)

    def find(self, target: str, source: Note) -> Note | None:
        folder = posixpath.dirname(source.path)
        found = self._notes.get(folder + target if target.startswith("#") else target, [])
        if len(found) > 1 and target.startswith("#"):
            return None  # Two branches took the same number.
        # As in Obsidian, a name that several notes have means the nearest.
        found = sorted(found, key=lambda n: (posixpath.dirname(n.path) != folder, len(n.path), n))
        return found[0] if found and found[0] != source else None


def _wiki_names(note: Note) -> set[str]:
    steps = posixpath.splitext(note.path)[0].casefold().split("/")
    return {wiki_name(note.id), *("/".join(steps[start:]) for start in range(len(steps)))}


def relate_successors(tx: Transaction, checkout_id: int) -> None:
    """Turn each "Superseded by" and "Supersedes" into a relation that the successor owns.

    Any file that comes or goes may be the one that a statement names, and statements are few,
    so all of these relations are made anew. They are the ones with an ordinal below zero.
    """
    tx.execute(
        "DELETE FROM memory_relations INDEXED BY memory_relations_of_notes"
        " WHERE checkout_id = ? AND ordinal < 0",
        (checkout_id,),
    )
    if not (statements := tx.execute(_SUCCESSIONS, (checkout_id,)).fetchall()):
        return
    targets = json.dumps([target for *_, target, _ in statements])
    named = f"{_FILES} AND is_adr UNION {_FILES} AND path IN (SELECT value FROM json_each(?))"
    names = Names(tx.execute(named, (checkout_id, checkout_id, targets)))
    for ordinal, (*row, role, target, line) in enumerate(statements, 1):
        if (other := names.find(target, note := Note(*row))) is None:
            continue
        new, old = (note, other) if role == "supersedes" else (other, note)
        if not tx.value(_IS_STATED, (new.file_id, old.id)):
            relation = f"{new.id}--supersedes--{old.id}", "supersedes", old.id
            tx.execute(
                "INSERT INTO memory_relations VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (new.file_id, -ordinal, checkout_id, new.id, *relation, line if new is note else 1),
            )


class Links:
    """The links from and to a note, in the shape of relations."""

    def __init__(self, db: Snapshot, checkout_id: int) -> None:
        self._db, self._checkout_id = db, checkout_id
        rows = db.execute(_FILES, (checkout_id,)).fetchall()
        self._names = Names(rows)
        self._by_file = {row[0]: Note(*row) for row in rows}

    def of(self, file_id: int, *, outgoing: bool, incoming: bool) -> list[dict[str, Any]]:
        own = self._by_file[file_id]
        rows = self._db.execute(_LINKS_OUT, (file_id,)).fetchall() if outgoing else []
        if incoming:
            names = json.dumps([own.path, *_wiki_names(own)])
            rows += self._db.execute(_LINKS_IN, (self._checkout_id, names))
        pairs = [(source := Note(*row), self._names.find(target, source)) for *row, target in rows]
        return [
            {"id": f"{source.id}--{LINKS_TO}--{target.id}", "record_id": source.id}
            | {"predicate": LINKS_TO, "target": target.id}
            for source, target in dict.fromkeys(pairs)
            if target and own in (source, target)
        ]
