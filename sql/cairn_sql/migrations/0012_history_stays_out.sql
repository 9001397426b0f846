-- What keeps deleted, excluded and rewound history from coming back unmarked.

-- An exclusion holds for every import, so it no longer belongs to one followed folder.
CREATE TABLE exclusions (
    path TEXT PRIMARY KEY,
    reason TEXT NOT NULL CHECK (reason IN ('named', 'worktree', 'guess', 'included')),
    -- The named exclusion that this one comes from, or itself.
    project TEXT NOT NULL
) STRICT;

INSERT OR IGNORE INTO exclusions
SELECT value, 'named', value FROM followed_folders, json_each(excluded);

ALTER TABLE followed_folders DROP COLUMN excluded;

-- By the source's ids, so that a family stays known when one of its conversations is deleted.
ALTER TABLE forks RENAME TO stored_forks;

CREATE TABLE forks (
    source TEXT NOT NULL,
    source_id TEXT NOT NULL,
    parent_source_id TEXT NOT NULL,
    PRIMARY KEY (source, source_id)
) STRICT;

CREATE INDEX forks_by_parent ON forks (source, parent_source_id);

INSERT INTO forks SELECT source, source_id, parent_source_id
FROM stored_forks JOIN conversations ON id = conversation_id WHERE source IS NOT NULL;

DROP TABLE stored_forks;

-- The messages that the user took back in their agent.
CREATE TABLE rewound_messages (
    id INTEGER PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE
) STRICT;

-- One row.
CREATE TABLE history_upgrade (
    -- Deletions have been noted since migration 10. This is its time, if the database is older and
    -- has lost messages.
    unrecorded_before TEXT,
    -- Whether the titles and copies that earlier deletions left have been removed.
    is_mended INTEGER NOT NULL
) STRICT;

INSERT INTO history_upgrade
SELECT iif(
    has_lost AND julianday(noted.applied_at) - julianday(made.applied_at) > 1.0 / 86400,
    noted.applied_at, NULL), NOT has_lost
FROM schema_version AS made, schema_version AS noted, (
    SELECT (SELECT count(*) FROM messages)
        < ifnull((SELECT seq FROM sqlite_sequence WHERE name = 'messages'), 0) AS has_lost)
WHERE made.version = 1 AND noted.version = 10;
