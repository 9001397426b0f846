-- What the user has kept or dismissed in the inbox. A key is a hash, so no deleted text lives on.
CREATE TABLE inbox_decisions (
    project TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (project, key)
) STRICT;

-- One row for each thing that `cairn stats` counts.
CREATE TABLE tallies (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    checkout TEXT NOT NULL,
    at TEXT NOT NULL,
    what TEXT NOT NULL,
    record_id TEXT NOT NULL,
    how TEXT NOT NULL,
    -- An agent's name, `user`, or nothing if that is not known.
    who TEXT NOT NULL,
    -- Of records given, or of claims.
    amount INTEGER NOT NULL,
    tokens INTEGER NOT NULL
) STRICT;

CREATE INDEX tallies_by_time ON tallies (project, at);
CREATE INDEX tallies_of_records ON tallies (checkout, record_id) WHERE what IN ('stale', 'settled');

-- When earlier uses were is not known, so they count as today's.
ALTER TABLE record_uses ADD COLUMN last_given TEXT;
UPDATE record_uses SET last_given = strftime('%Y-%m-%dT%H:%M:%fZ');
