-- A run that has ended can be resumed, and it names the memory records that it made stale.
-- A debt item keeps all its places.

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

-- The agents' conversations whose spend a run has counted. A transcript of one must not add to it.
CREATE VIEW run_session_ids AS
SELECT json_extract(payload_json, '$.session_id') AS session_id FROM events
WHERE (type = 'phase_start' OR type = 'phase_end' OR tokens IS NOT NULL OR cost_micro_usd IS NOT NULL)
    AND type = 'agent_end' AND json_type(payload_json, '$.session_id') = 'text'
UNION
SELECT session_id FROM agent_sessions JOIN runs ON runs.id = run_id
WHERE session_id IS NOT NULL AND total_tokens > 0;

-- Each line on which the last audit found a debt item.
ALTER TABLE debt_items ADD COLUMN lines_json TEXT NOT NULL DEFAULT '[]';
