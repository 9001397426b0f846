"""What can go wrong with the database, and the one place that reads SQLite's error codes."""

import sqlite3


class StorageError(Exception):
    """The database could not do what was asked. Nothing was changed."""


class DatabaseRefused(StorageError):
    """The file is newer than this program, damaged, or not Cairn's. It was left untouched."""


class DatabaseDamaged(StorageError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"the database is damaged ({finding}); run `cairn db check`")


class IndexDamaged(StorageError):
    """The file is sound, and nothing is lost."""


class ConstraintBroken(StorageError):
    """A write would break a rule of the schema."""


class DatabaseBusy(StorageError):
    pass


class ReadTimedOut(StorageError):
    pass


def is_damage(error: sqlite3.Error) -> bool:
    """Is the file to blame for a check that failed, and not its disk, a lock or a deadline?

    SQLite does not call all damage corruption: a garbled length is "too big", for example.
    """
    cause = translated(error)
    return cause is error or isinstance(cause, DatabaseDamaged | IndexDamaged)


def translated(error: Exception) -> Exception:
    """Give SQLite's own failures their storage class; leave every other error as it is."""
    code = getattr(error, "sqlite_errorcode", 0)
    if code == sqlite3.SQLITE_CORRUPT_VTAB or (code and "invalid fts5 file format" in str(error)):
        return IndexDamaged(
            "a search index is damaged; `cairn sync --rebuild` mends a checkout's memory index,"
            " and `cairn db check` names any other"
        )
    match code & 0xFF:
        case sqlite3.SQLITE_CONSTRAINT:
            return ConstraintBroken(str(error))
        case sqlite3.SQLITE_FULL:
            return StorageError(
                "the disk is full, so nothing was stored; free some space and retry"
            )
        case sqlite3.SQLITE_BUSY:
            return DatabaseBusy("another program holds the database; close it and retry")
        case sqlite3.SQLITE_INTERRUPT:
            return ReadTimedOut("the query ran past its deadline; ask for less")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return DatabaseDamaged(str(error))
        case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
            return StorageError(f"the database cannot be used ({error}); check its disk and space")
    return error
