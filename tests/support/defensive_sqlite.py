"""Makes every connection defensive, as Apple's SQLite does. CI installs it as `sitecustomize`."""

import sqlite3

_connect = sqlite3.connect


def connect(*arguments, **options):
    db = _connect(*arguments, **options)
    db.setconfig(sqlite3.SQLITE_DBCONFIG_DEFENSIVE, True)
    return db


sqlite3.connect = connect
