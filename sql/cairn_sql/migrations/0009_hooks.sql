-- What each of an agent's conversations has been given: ids and versions, and no text.
CREATE TABLE hook_conversations (
    -- The agent's name, and its own id for the conversation.
    key TEXT PRIMARY KEY,
    state TEXT NOT NULL CHECK (json_valid(state)),
    updated_at TEXT NOT NULL
) STRICT;

CREATE INDEX hook_conversations_by_age ON hook_conversations (updated_at);

-- How often hooks have given a record to an agent.
CREATE TABLE record_uses (
    project TEXT NOT NULL,
    record_id TEXT NOT NULL,
    times INTEGER NOT NULL,
    PRIMARY KEY (project, record_id)
) STRICT;
