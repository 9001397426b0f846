"""Problems between files: duplicate ids, and relations to records that do not exist.

Only the files that a change can affect are looked at, so a save costs the same in any checkout.
"""

import json
from dataclasses import dataclass, field

from cairnd.memory.layout import packet_path
from cairnd.memory.records.record import Problem, quoted
from cairnd.storage.connection import Transaction


@dataclass
class Touched:
    file_ids: list[int] = field(default_factory=list)
    # The (record id, path) pairs that came or went. One that did both changes nothing for others.
    owners: set[tuple[str, str]] = field(default_factory=set)
    relation_ids: set[str] = field(default_factory=set)


_AFFECTED = """
    SELECT value FROM json_each(:files)
    UNION SELECT f.id FROM json_each(:ids) CROSS JOIN memory_files f
        ON f.checkout_id = :checkout AND f.declared_id = value
    UNION SELECT file_id FROM json_each(:ids) CROSS JOIN memory_relations
        ON checkout_id = :checkout AND target = value
    UNION SELECT file_id FROM json_each(:relations) CROSS JOIN memory_relations
        ON checkout_id = :checkout AND relation_id = value
"""
_SHARED_IDS = """
    SELECT f.id, f.path, f.declared_id, f.record_id, f.id_line,
        (SELECT o.path FROM memory_files o INDEXED BY memory_files_by_id
         WHERE o.checkout_id = f.checkout_id AND o.declared_id = f.declared_id AND o.id <> f.id
         ORDER BY o.path LIMIT 1) AS other
    FROM json_each(?) CROSS JOIN memory_files f ON f.id = value
    WHERE other IS NOT NULL OR f.record_id <> f.declared_id
"""
_FAULTY_RELATIONS = """
    SELECT f.id, f.path, r.line, r.relation_id, r.target,
        NOT EXISTS (SELECT 1 FROM memory_files
                    WHERE checkout_id = r.checkout_id AND declared_id = r.target) AS dangles,
        EXISTS (SELECT 1 FROM memory_relations o INDEXED BY memory_relations_by_id
                WHERE o.checkout_id = r.checkout_id AND o.relation_id = r.relation_id
                AND o.file_id <> r.file_id) AS is_shared
    FROM json_each(?) CROSS JOIN memory_relations r ON r.file_id = value
    CROSS JOIN memory_files f ON f.id = r.file_id
    WHERE dangles OR is_shared
"""
_ADD_PROBLEM = """
    INSERT INTO memory_problems VALUES (
        ?1, (SELECT coalesce(max(ordinal) + 1, 0) FROM memory_problems WHERE file_id = ?1),
        ?2, ?3, TRUE, ?4, ?5, ?6
    )
"""


def check_links(tx: Transaction, checkout_id: int, touched: Touched) -> None:
    arguments = {
        "checkout": checkout_id,
        "files": json.dumps(touched.file_ids),
        "ids": json.dumps(list({record_id for record_id, _ in touched.owners})),
        "relations": json.dumps(list(touched.relation_ids)),
    }
    affected = (json.dumps(tx.column(_AFFECTED, arguments)),)
    tx.execute(
        "DELETE FROM memory_problems"
        " WHERE file_id IN (SELECT value FROM json_each(?)) AND between_files",
        affected,
    )
    found: list[tuple[int, str, Problem]] = []
    for file_id, path, declared_id, record_id, line, other in tx.execute(
        _SHARED_IDS, affected
    ).fetchall():
        is_owner = other is None or path < other
        if record_id != (proper_id := declared_id if is_owner else packet_path(path)):
            tx.update("memory_files", file_id, record_id=proper_id)
            sql = "UPDATE memory_relations SET record_id = ? WHERE file_id = ?"
            tx.execute(sql, (proper_id, file_id))
        if other is not None:
            verb = "also uses" if is_owner else "owns"
            reason = f"duplicate record id {quoted(declared_id)}: {packet_path(other)} {verb} it"
            found.append((file_id, path, Problem(line, reason, "give one of them another id")))
    for file_id, path, line, relation_id, target, dangles, is_shared in tx.execute(
        _FAULTY_RELATIONS, affected
    ):
        if is_shared:
            reason = f"duplicate relation id {quoted(relation_id)}: another record uses it too"
            found.append((file_id, path, Problem(line, reason, "give one of them another id")))
        if dangles:
            reason = f"a relation points to the missing record {quoted(target)}"
            found.append((file_id, path, Problem(line, reason, "fix `target`, or remove it")))
    tx.executemany(
        _ADD_PROBLEM, [(file_id, checkout_id, path, *problem) for file_id, path, problem in found]
    )
