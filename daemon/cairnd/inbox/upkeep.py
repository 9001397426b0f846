"""Records that the memory may be better without, or with a narrower source."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from cairnd.feature.models import timestamp
from cairnd.inbox.cues import gist
from cairnd.inbox.items import InboxItem, offer
from cairnd.inbox.repeats import Repeats
from cairnd.memory.evidence.references import FILE_TYPES, read_source
from cairnd.memory.index.reads import Index, StoredRecord
from cairnd.memory.layout import is_in_records

DAYS = 90
OFTEN = 3
SHARED_TERMS = 0.8
RECORDS_AT_ONCE = 500

_REAFFIRMED = """
    SELECT record_id, count(*) FROM tallies
    WHERE project = ? AND at >= ? AND what = 'settled' AND how = 'reaffirmed'
    GROUP BY record_id HAVING count(*) >= ?
"""
_GIVING = "SELECT 1 FROM tallies WHERE project = ? AND what = 'given' AND at {} ? LIMIT 1"


class _Own(NamedTuple):
    """A record that Cairn can change, and that serves this project alone."""

    id: str
    title: str
    file: str
    date: str
    # A newer record that says the same.
    twin: str | None


def offers(index: Index, project: str) -> Iterator[InboxItem]:
    db, since = index.db, timestamp(datetime.now(UTC) - timedelta(days=DAYS))
    reaffirmed = dict(db.execute(_REAFFIRMED, (project, since, OFTEN)).fetchall())
    # "Never given" means something only if agents have worked here, from before then and since.
    was_counting = all(db.value(_GIVING.format(side), (project, since)) for side in ("<", ">="))
    sql = "SELECT record_id FROM record_uses WHERE project = ? AND last_given >= ?"
    given = set(db.column(sql, (project, since)))
    for each in index.remembered("own records", partial(_own_records, index)):
        about = partial(offer, subject=each.id, text=each.title, record_id=each.id, file=each.file)
        if each.twin:
            yield about("duplicate", reason=f"{each.twin} says the same", duplicate_of=each.twin)
        elif times := reaffirmed.get(each.id):
            sources = index.get(each.id).sources
            yield about(
                "reaffirmed",
                reason=f"reaffirmed {times} times in {DAYS} days, so it may cite too much",
                sources={s["id"]: s["reference"] for s in sources if s["type"] in FILE_TYPES},
            )
        elif was_counting and "" < each.date < since[:10] and each.id not in given:
            yield about("unused", reason=f"not given to an agent in {DAYS} days")


def _own_records(index: Index) -> list[_Own]:
    file_ids = [*index.in_force(index.paths())]
    found = []
    for start in range(0, len(file_ids), RECORDS_AT_ONCE):
        records = index.records(file_ids[start : start + RECORDS_AT_ONCE])
        found += [_compared(index.root, record) for record in records if _is_own(record)]
    repeats: Repeats[_Compared] = Repeats(SHARED_TERMS)
    own = []
    for each in sorted(found, key=lambda each: (each.own.date, each.own.id), reverse=True):
        twin = next((other.own.id for other in repeats.like(each.gist) if each.is_as(other)), None)
        if not twin:
            repeats.add(each.gist, each)
        own.append(each.own._replace(twin=twin))
    return own[::-1]


def _is_own(record: StoredRecord) -> bool:
    summary = record.summary
    if summary["owner"] or (summary["instruction"] or {}).get("waiting"):
        return False
    return summary["audience"] == "personal" or is_in_records(record.path)


class _Compared(NamedTuple):
    own: _Own
    gist: frozenset[str]
    # What two records must have in common to stand for each other.
    sort: tuple[object, ...]
    cited: set[str]

    def is_as(self, other: "_Compared") -> bool:
        """Like words about other numbers or other files are another fact."""
        is_apart = self.cited and other.cited and self.cited.isdisjoint(other.cited)
        same_numbers = all(term.isalpha() for term in self.gist ^ other.gist)
        return self.sort == other.sort and same_numbers and not is_apart


def _compared(root: str, record: StoredRecord) -> _Compared:
    summary, instruction = record.summary, record.summary["instruction"]
    texts = [claim["text"] for claim in record.owned("claims")]
    texts = texts or [each.text for each in record.passages()[1 : 1 + record.body_passages]]
    date = max(summary["created"] or "", summary["updated"] or "")
    return _Compared(
        _Own(record.id, summary["title"], summary["file"], date, None),
        gist(" ".join([summary["title"], *texts])),
        (summary["audience"], summary["branch"], instruction and instruction["paths"]),
        {cited.path for source in record.sources if (cited := read_source(root, source))},
    )
