-- Following folders of transcripts, and the work that imported conversations did.

CREATE TABLE followed_folders (
    path TEXT PRIMARY KEY,
    -- A JSON list of the folders whose conversations are left out.
    excluded TEXT NOT NULL
) STRICT;

CREATE TABLE followed_files (
    folder TEXT NOT NULL REFERENCES followed_folders (path) ON DELETE CASCADE,
    path TEXT NOT NULL,
    -- Its inode, size and time when it was last read.
    signature TEXT NOT NULL,
    -- JSON that tells the reader where to go on.
    state TEXT NOT NULL,
    problem TEXT,
    PRIMARY KEY (folder, path)
) STRICT;

-- What the user deleted, so that following does not bring it back. `part` is a message's or a
-- step's id in the transcript, or '' for the whole conversation.
CREATE TABLE deleted_imports (
    source TEXT NOT NULL,
    source_id TEXT NOT NULL,
    part TEXT NOT NULL,
    PRIMARY KEY (source, source_id, part)
) STRICT;

-- An imported run holds a conversation's steps with one model in one project. It is never
-- `running`, yet grows with its transcript, and is not today's usage.
ALTER TABLE agent_runs ADD COLUMN is_imported INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agent_steps ADD COLUMN source_id TEXT;
ALTER TABLE agent_steps ADD COLUMN cached_tokens INTEGER CHECK (cached_tokens >= 0);

CREATE INDEX agent_runs_imported ON agent_runs (conversation_id, project) WHERE is_imported;

-- Over all runs, because a fork repeats the steps of its parent.
CREATE UNIQUE INDEX agent_steps_by_source ON agent_steps (source_id) WHERE source_id IS NOT NULL;

DROP TRIGGER agent_runs_count;

CREATE TRIGGER agent_runs_count AFTER INSERT ON agent_runs WHEN NOT NEW.is_imported
BEGIN
    INSERT INTO usage_ledger (kind, day, count) VALUES ('agent_run', date(), 1)
    ON CONFLICT (day, kind) DO UPDATE SET count = count + 1;
END;

DROP TRIGGER agent_steps_in_order;

CREATE TRIGGER agent_steps_in_order BEFORE INSERT ON agent_steps
BEGIN
    SELECT RAISE(ABORT, 'steps are immutable') FROM agent_steps
    WHERE id = NEW.id OR source_id = NEW.source_id;
    SELECT RAISE(ABORT, 'a run that has ended takes no more steps')
    FROM agent_runs WHERE id = NEW.run_id AND status <> 'running' AND NOT is_imported;
    SELECT RAISE(ABORT, 'steps are numbered from 1, without gaps')
    WHERE NEW.seq <> 1 + ifnull((SELECT max(seq) FROM agent_steps WHERE run_id = NEW.run_id), 0);
END;

DROP TRIGGER agent_steps_immutable;

CREATE TRIGGER agent_steps_immutable
BEFORE UPDATE OF id, run_id, seq, kind, tool_name, status, duration_ms, decided_by, input_tokens,
    cost_micro_usd, created_at, group_key, arguments, observation, source_id, cached_tokens
ON agent_steps
BEGIN
    SELECT RAISE(ABORT, 'steps are immutable');
END;

-- A reply may be imported while it is still being written.
CREATE TRIGGER agent_steps_keep_output BEFORE UPDATE OF output_tokens ON agent_steps
WHEN OLD.source_id IS NULL
BEGIN
    SELECT RAISE(ABORT, 'steps are immutable');
END;

-- The searchable text of an imported tool call.
CREATE TABLE activity (
    id INTEGER PRIMARY KEY REFERENCES agent_steps (id) ON DELETE CASCADE,
    run_id INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    -- The file that it changed, from the top of its checkout if that is on this machine.
    edited TEXT,
    content TEXT NOT NULL,
    word_parts TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE INDEX activity_by_edit ON activity (edited) WHERE edited IS NOT NULL;

CREATE VIRTUAL TABLE activity_fts USING fts5 (
    content, word_parts, content = 'activity', content_rowid = 'id',
    tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TRIGGER activity_index AFTER INSERT ON activity
BEGIN
    INSERT INTO activity_fts (rowid, content, word_parts)
    VALUES (NEW.id, NEW.content, NEW.word_parts);
END;

CREATE TRIGGER activity_unindex AFTER DELETE ON activity
BEGIN
    INSERT INTO activity_fts (activity_fts, rowid, content, word_parts)
    VALUES ('delete', OLD.id, OLD.content, OLD.word_parts);
END;

CREATE TRIGGER activity_reindex AFTER UPDATE OF content, word_parts ON activity
BEGIN
    INSERT INTO activity_fts (activity_fts, rowid, content, word_parts)
    VALUES ('delete', OLD.id, OLD.content, OLD.word_parts);
    INSERT INTO activity_fts (rowid, content, word_parts)
    VALUES (NEW.id, NEW.content, NEW.word_parts);
END;
