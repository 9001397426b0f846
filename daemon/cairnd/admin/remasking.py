"""Masks what is stored again, once, after an upgrade that knows more kinds of secret.

A migration asks for it by adding a row to `remaskings`. The work goes in slices, each of which is
read and masked on a reader's thread, and stored together with how far it got. So clients are served
meanwhile, and a restart goes on from there. The first change waits for a verified backup. Last, the
file is compacted, which takes the old values out of its free pages, its indexes and its WAL.
"""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import anyio.to_thread
from pydantic import Field

from cairn_common.places import Places
from cairnd.admin.database import erase_old_text
from cairnd.feature.call import Call
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Features, MaskedTable, Methods
from cairnd.feature.models import NoParams, Result, timestamp
from cairnd.storage import backups, search_indexes
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask

RETRY_SECONDS = 900
SLICE_ROWS = 1000
SLICE_CHARACTERS = 256 << 10

methods = Methods()
log = logging.getLogger(__name__)


class Masking(Result):
    state: Literal["running", "done"]
    exposed_backups: list[str] = Field(
        description="Those in Cairn's data folder that were made before the old values were erased."
    )


@methods.action("db.masking", writes=False)
async def masking(call: Call, params: NoParams) -> Masking:
    """Say whether stored text is being masked again, and which backups hold what that took out."""
    jobs = await call.daemon.database.read(lambda db: db.all("SELECT * FROM remaskings"))
    erased_at = [job["finished_at"] or timestamp() for job in jobs if job["backup"]]
    return Masking(
        state="done" if all(job["finished_at"] for job in jobs) else "running",
        exposed_backups=_backups_before(call.daemon.places, max(erased_at)) if erased_at else [],
    )


def _backups_before(places: Places, time: str) -> list[str]:
    found, moment = [], datetime.fromisoformat(time).timestamp()
    for path in (*places.backups.glob("*.db"), *places.database.parent.glob("cairn-replaced-*.db")):
        with suppress(FileNotFoundError):  # It has just been rotated out.
            if path.stat().st_mtime <= moment:
                found.append(str(path))
    return sorted(found)


class _Change(NamedTuple):
    old: dict[str, Any]
    new: dict[str, Any]


async def mask_again(daemon: Daemon) -> None:
    database = daemon.database
    job = await database.read(
        lambda db: db.one("SELECT * FROM remaskings WHERE finished_at IS NULL")
    )
    if job is None:
        return
    for feature in daemon.service(Features):
        for table in feature.masked_tables:
            await _mask_table(daemon, job, table)
        if feature.masked_files:
            files = feature.masked_files(daemon.places)
            await anyio.to_thread.run_sync(_mask_files, files, daemon.stopping)
    await erase_old_text(daemon)
    if daemon.stopping.is_set():  # Some files may have been passed over.
        return
    now = timestamp()
    await database.write(lambda tx: tx.update("remaskings", job["id"], finished_at=now), "bulk")
    if job["backup"]:
        exposed = ", ".join(_backups_before(daemon.places, now))
        log.warning("stored secrets were masked; these backups still hold them: %s", exposed)


async def _mask_table(daemon: Daemon, job: dict[str, Any], table: MaskedTable) -> None:
    database = daemon.database
    left: int = json.loads(job["ids_left"]).get(table.name, 1 << 62)
    while left:
        changes, left = await database.read(partial(_next_slice, table, left))
        if changes and not job["backup"]:
            job["backup"] = await _back_up(daemon)
        left = await database.write(partial(_store, job, table.name, changes, left), "bulk")


async def _back_up(daemon: Daemon) -> str:
    target = backups.new_name(daemon.places.backups, "masking")
    await daemon.database.read_whole(lambda db, ended: backups.back_up(db, target, ended))
    return target.name


def _next_slice(table: MaskedTable, left: int, db: Snapshot) -> tuple[list[_Change], int]:
    """The changes to the newest rows up to the id `left`, and the highest id that is then left."""
    names = ["id", *table.columns]
    sql = f"SELECT {', '.join(names)} FROM {table.name} WHERE id <= ? ORDER BY id DESC"
    changes, characters = [], 0
    with closing(db.execute(sql, (left,))) as rows:
        for count, row in enumerate(rows, 1):
            old, new = dict(zip(names, row, strict=True)), {}
            for name in table.columns:
                if text := old[name]:
                    characters += len(text)
                    if (masked := mask(text)[0]) != text:
                        new[name] = masked
            if new := new | table.derive(db, old, new):
                changes.append(_Change(old, new))
            if count == SLICE_ROWS or characters >= SLICE_CHARACTERS:
                return changes, old["id"] - 1
    return changes, 0


def _store(
    job: dict[str, Any], table: str, changes: list[_Change], left: int, tx: Transaction
) -> int:
    """Return the highest id that is left."""
    # A row that was edited since it was read is read again, for the columns that the edit left.
    edited = [old["id"] for old, _ in changes if _is_edited(tx, table, old)]
    if ready := [change for change in changes if change.old["id"] not in edited]:
        with _without_triggers(tx, table), _reindexed(tx, table, [old["id"] for old, _ in ready]):
            for old, new in ready:
                tx.update(table, old["id"], **new)
    left = max([left, *edited])
    tx.execute(
        "UPDATE remaskings SET ids_left = json_set(ids_left, ?, ?), backup = ? WHERE id = ?",
        (f"$.{table}", left, job["backup"], job["id"]),
    )
    return left


def _is_edited(db: Snapshot, table: str, old: dict[str, Any]) -> bool:
    return db.one(f"SELECT {', '.join(old)} FROM {table} WHERE id = ?", [old["id"]]) not in (
        old,
        None,
    )


@contextmanager
def _without_triggers(tx: Transaction, table: str) -> Iterator[None]:
    """They would refuse the change, or date it as an edit. No other transaction sees them gone."""
    sql = (
        "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? ORDER BY rowid"
    )
    triggers = tx.execute(sql, [table]).fetchall()
    for name, _ in triggers:
        tx.execute(f"DROP TRIGGER {name}")
    yield
    for _, declaration in triggers:
        tx.execute(declaration)


@contextmanager
def _reindexed(tx: Transaction, table: str, ids: list[int]) -> Iterator[None]:
    if (index := f"{table}_fts") not in search_indexes.declared_in(tx):
        yield
        return
    columns = ", ".join(tx.column("SELECT name FROM pragma_table_info(?)", [index]))
    rows = f"id, {columns} FROM {table} WHERE id IN (SELECT value FROM json_each(?))"
    listed = [json.dumps(ids)]
    tx.execute(f"INSERT INTO {index} ({index}, rowid, {columns}) SELECT 'delete', {rows}", listed)
    yield
    tx.execute(f"INSERT INTO {index} (rowid, {columns}) SELECT {rows}", listed)


def _mask_files(paths: Iterable[Path], stopping: anyio.Event) -> None:
    for path in paths:
        if stopping.is_set():
            return
        with suppress(FileNotFoundError):  # Its run has just been deleted.
            text, count = mask(path.read_bytes().decode(errors="surrogateescape"))
            if count:
                with backups.draft_in(path.parent) as draft:
                    draft.write_bytes(text.encode(errors="surrogateescape"))
                    backups.sync_to_disk(draft)
                    os.replace(draft, path)
