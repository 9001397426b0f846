-- The memory index. It is derived from the Markdown files, so it has no migrations: a change here
-- or in INDEX_VERSION drops every memory_* table, and the files are read again.
-- Each checkout also has its own FTS5 table, memory_terms_<id>, so that none skews another's ranks.

CREATE TABLE memory_version (version TEXT NOT NULL) STRICT;

CREATE TABLE memory_checkouts (
    checkout_id INTEGER PRIMARY KEY,
    -- Changes with every write, and is never used twice. Caches key on it.
    generation  INTEGER NOT NULL DEFAULT (random()),
    -- Every file has been indexed at least once.
    complete    INTEGER NOT NULL DEFAULT 0,
    records     INTEGER NOT NULL DEFAULT 0,
    words       INTEGER NOT NULL DEFAULT 0,
    synced_at   TEXT
) STRICT;

-- A skipped file has no record_id, and no columns after it.
CREATE TABLE memory_files (
    id           INTEGER PRIMARY KEY,
    checkout_id  INTEGER NOT NULL,
    -- Relative to the checkout.
    path         TEXT NOT NULL,
    -- Empty when the file was too fresh for its times to be trusted.
    signature    TEXT NOT NULL,
    content_hash TEXT,
    indexed_at   TEXT NOT NULL,
    -- The declared id, or the path when an earlier file owns that id.
    record_id    TEXT,
    declared_id  TEXT,
    id_line      INTEGER,
    kind         TEXT,
    status       TEXT,
    confidence   INTEGER,
    -- A JSON array, in lower case.
    tag_keys     TEXT,
    words        INTEGER,
    is_adr       INTEGER,
    UNIQUE (checkout_id, path)
) STRICT;

CREATE INDEX memory_files_by_id ON memory_files (checkout_id, declared_id, path);
CREATE INDEX memory_files_of_adrs ON memory_files (checkout_id) WHERE is_adr;
-- A search reads these for many matches, and the index is small enough to stay in the cache.
CREATE INDEX memory_files_for_ties ON memory_files (id, words, path);

-- Apart from memory_files, whose small rows are read for every match.
CREATE TABLE memory_contents (
    file_id    INTEGER PRIMARY KEY,
    -- Terms, with one line for each passage. The title comes first.
    words      TEXT NOT NULL,
    parts      TEXT NOT NULL,
    -- JSON: the fields that every answer gives, the passages as [line, text], two lists, the rest.
    summary    TEXT NOT NULL,
    passages   BLOB NOT NULL,
    claims     BLOB NOT NULL,
    retrievals BLOB NOT NULL,
    detail     BLOB NOT NULL
) STRICT;

CREATE TABLE memory_relations (
    file_id     INTEGER NOT NULL,
    -- Below zero for a relation that is worked out from what ADRs say of each other.
    ordinal     INTEGER NOT NULL,
    checkout_id INTEGER NOT NULL,
    -- The file's own, repeated so that relations are read without their files.
    record_id   TEXT NOT NULL,
    relation_id TEXT NOT NULL,
    predicate   TEXT NOT NULL,
    target      TEXT NOT NULL,
    line        INTEGER NOT NULL,
    PRIMARY KEY (file_id, ordinal)
) STRICT, WITHOUT ROWID;

CREATE INDEX memory_relations_by_target
    ON memory_relations (checkout_id, target, predicate, record_id, relation_id);
CREATE INDEX memory_relations_by_id ON memory_relations (checkout_id, relation_id);
CREATE INDEX memory_relations_of_notes ON memory_relations (checkout_id) WHERE ordinal < 0;

-- What plain notes point to. A path that can be read from two folders has a row for each.
CREATE TABLE memory_pointers (
    file_id     INTEGER NOT NULL,
    ordinal     INTEGER NOT NULL,
    checkout_id INTEGER NOT NULL,
    role        TEXT NOT NULL,
    target      TEXT NOT NULL,
    line        INTEGER NOT NULL,
    written     TEXT NOT NULL,
    PRIMARY KEY (file_id, ordinal)
) STRICT, WITHOUT ROWID;

CREATE INDEX memory_pointers_by_target ON memory_pointers (checkout_id, role, target);

CREATE TABLE memory_citations (
    file_id     INTEGER NOT NULL,
    cited_path  TEXT NOT NULL,
    checkout_id INTEGER NOT NULL,
    PRIMARY KEY (file_id, cited_path)
) STRICT, WITHOUT ROWID;

CREATE INDEX memory_citations_by_path ON memory_citations (checkout_id, cited_path);

CREATE TABLE memory_problems (
    file_id       INTEGER NOT NULL,
    -- From 0 within the file.
    ordinal       INTEGER NOT NULL,
    checkout_id   INTEGER NOT NULL,
    path          TEXT NOT NULL,
    -- A duplicate or a missing target, which a change to another file can mend.
    between_files INTEGER NOT NULL,
    line          INTEGER,
    reason        TEXT NOT NULL,
    fix           TEXT NOT NULL,
    PRIMARY KEY (file_id, ordinal)
) STRICT, WITHOUT ROWID;

CREATE INDEX memory_problems_in_order ON memory_problems (checkout_id, ordinal, path);

-- The stretches of a file that have a vector. A file without any is waiting for them.
CREATE TABLE memory_pieces (
    -- Never used twice, so the model's process can be sent only the pieces that are new.
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    checkout_id INTEGER NOT NULL,
    file_id     INTEGER NOT NULL,
    -- The number of its first passage.
    passage     INTEGER NOT NULL,
    hash        BLOB NOT NULL
) STRICT;

CREATE INDEX memory_pieces_by_checkout ON memory_pieces (checkout_id);
CREATE INDEX memory_pieces_by_file ON memory_pieces (file_id);
CREATE INDEX memory_pieces_by_hash ON memory_pieces (hash);

CREATE TABLE memory_vectors (
    -- Of the masked text that was embedded.
    hash         BLOB PRIMARY KEY,
    -- The day on which it was first seen to belong to no piece.
    unused_since TEXT,
    -- A signed byte for each dimension, at any scale.
    vector       BLOB NOT NULL
) STRICT;
