-- Writes to record files that have begun and are not yet acknowledged. A row outlives its request
-- only when the daemon was killed or its disk was full. Paths and hashes only, never content.
CREATE TABLE record_saves (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    checkout_id  INTEGER NOT NULL REFERENCES checkouts (id) ON DELETE CASCADE,
    steps        TEXT NOT NULL,
    -- The idempotency receipt that is due if the files turn out to have been written.
    key_hash     BLOB,
    request_hash BLOB,
    result       TEXT NOT NULL
) STRICT;
CREATE INDEX record_saves_by_checkout ON record_saves (checkout_id);
