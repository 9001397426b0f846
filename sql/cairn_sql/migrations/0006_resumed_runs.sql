-- A run that has ended can be resumed, and it names the memory records that it made stale.

-- What a resumed run needs of the runner's texts, masked.
ALTER TABLE runs ADD COLUMN checkpoint_json TEXT;
ALTER TABLE runs ADD COLUMN stale_records_json TEXT NOT NULL DEFAULT '[]';

-- How a run had ended, and where it then went on.
CREATE TABLE run_resumptions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    status TEXT NOT NULL,
    outcome_detail TEXT NOT NULL,
    ended_at TEXT NOT NULL,
    resumed_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    phase TEXT NOT NULL,
    note TEXT NOT NULL,
    context_json TEXT NOT NULL CHECK (json_valid(context_json))
) STRICT;

CREATE INDEX run_resumptions_by_run ON run_resumptions (run_id);

DROP TRIGGER runs_settle_once;
CREATE TRIGGER runs_settle_once BEFORE UPDATE OF status ON runs
WHEN old.status != 'running' AND NOT (new.status = 'running' AND EXISTS (
    SELECT 1 FROM run_resumptions WHERE run_id = old.id AND ended_at = old.ended_at))
BEGIN
    SELECT RAISE(ABORT, 'a run that has ended keeps its status');
END;

-- Each line on which the last audit found a debt item.
ALTER TABLE debt_items ADD COLUMN lines_json TEXT NOT NULL DEFAULT '[]';
