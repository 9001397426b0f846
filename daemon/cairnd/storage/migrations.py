"""Forward-only migrations of the durable tables, and the checks that come before them."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from importlib.resources import files

from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.errors import DatabaseRefused, StorageError, is_damage, translated

APPLICATION_ID = 0x43524E44  # "CRND"
OLDEST_SQLITE = (3, 37)


@dataclass(frozen=True)
class Migration:
    version: int
    name: str
    sql: str


def known_migrations() -> list[Migration]:
    scripts = (files("cairn_sql") / "migrations").iterdir()
    return [
        Migration(int(script.name[:4]), script.name, script.read_text("utf-8"))
        for script in sorted(scripts, key=lambda script: script.name)
        if script.name.endswith(".sql")
    ]


def require_capable_sqlite() -> None:
    advice = "use a Python whose SQLite is 3.37 or later and has FTS5"
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StorageError(f"SQLite {sqlite3.sqlite_version} is too old; {advice}")
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
        except sqlite3.OperationalError:
            raise StorageError(f"this SQLite was built without FTS5; {advice}") from None


def stored_version(db: Snapshot) -> int:
    """The file's schema version, 0 when it is empty. Raises for a file that Cairn must not use."""
    try:
        owner = db.value("PRAGMA application_id")
        if not db.value("SELECT count(*) FROM sqlite_schema") and not owner:
            return 0
        if owner != APPLICATION_ID:
            raise DatabaseRefused("it is another program's database")
        applied = db.column("SELECT version FROM schema_version ORDER BY version")
    except UnicodeDecodeError:  # SQLite's complaint quotes the damaged bytes.
        raise DatabaseRefused("it is damaged (the schema is unreadable)") from None
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise translated(error) from None
        raise DatabaseRefused(f"it is damaged or not a database ({error})") from None
    if applied and applied[-1] > len(known_migrations()):
        raise DatabaseRefused(f"a newer Cairn wrote it (schema {applied[-1]}); upgrade Cairn")
    if not applied or applied != list(range(1, len(applied) + 1)):
        raise DatabaseRefused(f"its migration log has a gap: {applied}")
    return len(applied)


def migrate(tx: Transaction, up_to: int | None = None) -> int:
    """Apply every pending migration, all or none, and return the schema version."""
    migrations = known_migrations()[:up_to]
    if pending := migrations[stored_version(tx) :]:
        with tx:
            tx.execute("BEGIN IMMEDIATE")
            tx.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            for migration in pending:
                tx.script(migration.sql)
                tx.insert("schema_version", version=migration.version, name=migration.name)
    return len(migrations)
