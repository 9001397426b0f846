-- A row asks the daemon to mask stored text again. Add one whenever the masker learns more.
CREATE TABLE remaskings (
    id INTEGER PRIMARY KEY,
    -- By table, the highest id that is still to be looked at.
    ids_left TEXT NOT NULL DEFAULT '{}',
    -- The name of the backup from before the first change. Null while nothing has changed.
    backup TEXT,
    finished_at TEXT
) STRICT;

-- A new database has nothing to mask.
INSERT INTO remaskings (id) SELECT 1 WHERE EXISTS (
    SELECT 1 FROM sqlite_sequence WHERE seq > 0 AND name IN (
        'conversations', 'agent_runs', 'approvals', 'agent_tasks', 'debt_items', 'runs', 'checkouts'
    )
);
