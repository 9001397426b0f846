-- A row's `word_parts` are derived from its text, and are made anew when the rules for terms change.

-- For each table, the rules that its rows follow. Those up to `last_id_left` still wait their turn.
CREATE TABLE term_renewals (
    name TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    last_id_left INTEGER NOT NULL
) STRICT;

DROP TRIGGER messages_immutable;

CREATE TRIGGER messages_immutable
BEFORE UPDATE OF id, conversation_id, role, model_name, created_at, import_id, source_id, content
ON messages
BEGIN
    SELECT RAISE(ABORT, 'messages are immutable');
END;

DROP TRIGGER messages_keep_provider;

CREATE TRIGGER messages_keep_provider BEFORE UPDATE ON messages
WHEN NEW.id <> OLD.id OR NEW.provider_id IS NOT OLD.provider_id AND (
    NEW.provider_id IS NOT NULL OR (
        EXISTS (SELECT 1 FROM providers WHERE id = OLD.provider_id)
        AND NOT EXISTS (
            SELECT 1 FROM pending_deletions WHERE kind = 'provider' AND row_id = OLD.provider_id)))
BEGIN
    SELECT RAISE(ABORT, 'messages are immutable');
END;

CREATE TRIGGER messages_reindex_parts AFTER UPDATE OF word_parts ON messages
WHEN NEW.word_parts <> OLD.word_parts
BEGIN
    INSERT INTO messages_fts (messages_fts, rowid, content, word_parts)
    VALUES ('delete', OLD.id, OLD.content, OLD.word_parts);
    INSERT INTO messages_fts (rowid, content, word_parts)
    VALUES (NEW.id, NEW.content, NEW.word_parts);
END;
