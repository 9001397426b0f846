-- The conversation that an imported one was forked from, by its source's id: it may not be stored.
CREATE TABLE forks (
    conversation_id INTEGER PRIMARY KEY REFERENCES conversations (id) ON DELETE CASCADE,
    parent_source_id TEXT NOT NULL
) STRICT;
