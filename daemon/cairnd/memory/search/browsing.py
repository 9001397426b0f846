"""Picks records without a query: a page of them, the main ones, and what they are about."""

from cairnd.memory.index.reads import IN_FORCE, Index, Json
from cairnd.memory.search.filters import RecordFilters

MOST_TAGS = 10
MOST_TITLES = 5
TITLE_CHARACTERS = 80
SAMPLED_RECORDS = 300

_SAMPLE = f"SELECT id, tag_keys FROM memory_files f WHERE checkout_id = ? AND {IN_FORCE} LIMIT ?"
_TAGS = f"""
    SELECT value FROM ({_SAMPLE}), json_each(tag_keys)
    GROUP BY value ORDER BY count(*) DESC, value LIMIT {MOST_TAGS}
"""
_SETTLED = f"""
    FROM memory_files f CROSS JOIN memory_contents c ON c.file_id = f.id
    WHERE f.checkout_id = ? AND {IN_FORCE}
    AND coalesce(json_extract(summary, '$.stated_status'), '') NOT IN ('proposed', 'draft')
    AND json_extract(summary, '$.instruction') IS NULL
"""
_NEWEST = """
    coalesce(json_extract(summary, '$.updated'), json_extract(summary, '$.created')) DESC,
    f.indexed_at DESC, f.path DESC
"""
_MOST_RELATED = """
    (SELECT count(*) FROM memory_relations WHERE checkout_id = f.checkout_id
     AND target = f.record_id) DESC
"""


def page(index: Index, filters: RecordFilters, after: str, most: int) -> list[int]:
    """In the order of their paths."""
    where, arguments = filters.where()
    return index.db.column(
        "SELECT id FROM memory_files f WHERE checkout_id = ? AND path > ?"
        f" AND record_id IS NOT NULL AND {where} ORDER BY path LIMIT ?",
        (index.checkout_id, after, *arguments, most),
    )


def foremost(index: Index, kind: str, most: int, *, by_relations: bool) -> tuple[list[int], int]:
    """The newest settled records of a kind, or the most related to, and how many there are."""
    where, arguments = RecordFilters(kind=kind, status="active").where()
    order = f"{_MOST_RELATED}, {_NEWEST}" if by_relations else _NEWEST
    sql = f"SELECT f.id, count(*) OVER () {_SETTLED} AND {where} ORDER BY {order} LIMIT ?"
    rows = index.db.execute(sql, (index.checkout_id, *arguments, most)).fetchall()
    return [file_id for file_id, _ in rows], rows[0][1] if rows else 0


def coverage(index: Index) -> Json:
    """The fields of a Coverage."""
    some = index.records(index.db.column(_SAMPLE, (index.checkout_id, MOST_TITLES)))
    return {
        "tags": index.db.column(_TAGS, (index.checkout_id, SAMPLED_RECORDS)),
        "titles": [record.summary["title"][:TITLE_CHARACTERS] for record in some],
    }
