"""Which of a backup's personal and global records are gone, and which have only moved.

It runs without a daemon, and the database may be damaged, so it reads the files themselves.
"""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from cairn_common.places import Places
from cairnd.feature.worktrees import in_main_worktree
from cairnd.memory.files import read_file
from cairnd.memory.index.entries import MOST_BYTES
from cairnd.memory.layout import RECORDS
from cairnd.memory.outside import checkout_served_by, nowhere
from cairnd.memory.records.parse import parse_record, read_text
from cairnd.memory.records.record import Unreadable
from cairnd.storage import own_records
from cairnd.storage.errors import StorageError
from cairnd.storage.inspection import untouched


def lost_records(backup: Path, places: Places) -> own_records.Lost:
    """A file that is there is left out, since it may hold later work."""
    packed = {places.own_memory / path: data for path, data in own_records.packed_in(backup)}
    lost = own_records.Lost({f: data for f, data in packed.items() if not os.path.lexists(f)}, {})
    if not lost.missing:
        return lost

    def project_of(file: Path) -> str | None:
        """None for a global record, and for one whose project has moved away."""
        served = checkout_served_by(places, str(file))
        return None if served == nowhere(places) else served

    # A file that the backup has too is another record, whatever its id.
    others = {
        file: project_of(file)
        for file in own_records.records_in(places.own_memory)
        if file not in packed
    }
    for root in _checkouts(backup, places.database):
        files = own_records.records_in(Path(root, RECORDS))
        others |= dict.fromkeys(files, in_main_worktree(root))
    by_mark = defaultdict(list)
    for file in others:
        with suppress(OSError, Unreadable):
            for mark in _marks(read_file(str(file), MOST_BYTES)[0]):
                by_mark[mark].append(file)
    for file, data in [*lost.missing.items()]:
        project = project_of(file)
        for other in (other for mark in _marks(data) for other in by_mark[mark]):
            if project is None or others[other] in (None, project):
                lost.elsewhere[str(file)] = str(other)
                del lost.missing[file]
                break
    return lost


def _checkouts(*databases: Path) -> list[str]:
    roots = set()
    for database in filter(Path.exists, databases):
        with suppress(StorageError), untouched(database.resolve()) as db:
            roots.update(db.column("SELECT root FROM checkouts"))
    return sorted(filter(os.path.isdir, roots))


def _marks(data: bytes) -> list[bytes | tuple[str, str]]:
    """Its content, and its id with each claim. An id alone recurs, since it comes from a title."""
    with suppress(Unreadable):
        record = parse_record(read_text(data)[0], "")
        return [data, *((record.id, claim["text"]) for claim in record.claims if record.id)]
    return [data]
