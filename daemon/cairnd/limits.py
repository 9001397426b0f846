"""The limits that the protocol states, and those that tests change so as not to wait.

Read one as `limits.NAME` where it is used, or a test's change would not reach it. Any other
constant belongs beside its code.
"""

# One frame of the protocol.
FRAME_BYTES = 32 << 20
HEADER_BYTES = 8 << 10
NESTING = 64
VALUES = 500_000
BATCH = 1000
REPLY_BYTES = 64 << 20
HALF_FRAME_SECONDS = 10.0

# One connection.
REQUESTS_IN_FLIGHT = 64
READERS = 2
UNSENT_BYTES = 8 << 20
UNREAD_SECONDS = 30.0
TOPICS = 256
# A refused client may go on sending for this long, so that it gets to read the reason.
LINGER_SECONDS = 2.0

# All connections together.
CONNECTIONS = 256
BUFFERED_BYTES = 128 << 20
IN_FLIGHT_BYTES = 64 << 20
ROOM_SECONDS = 2.0

# The time between two rounds of tidying, and of looking for file events that were lost.
CHORE_SECONDS = 900
# Backups are made daily, and receipts are kept for a day. The soak benchmark shortens the day.
DAY_SECONDS = 24 * 3600
# A new database is first backed up at this age.
FIRST_BACKUP_SECONDS = 3600
# After this long without work, the daemon gives its spare memory back to the system.
RELEASE_SECONDS = 120
# The log starts a new file at this size.
LOG_FILE_BYTES = 1 << 20

# When slow queries have held every reader for this long while others wait, one of them is ended.
JAM_SECONDS = 2.0
# The writer tries to truncate the WAL each time it has grown by this much.
WAL_STEP_BYTES = 16 << 20
# Past this size, writes wait up to WAL_WAIT_SECONDS for that. Below it, they wait only a moment.
WAL_URGENT_BYTES = 64 << 20
# A little longer than a read may last.
WAL_WAIT_SECONDS = 11.0
# After a crash, a database up to this size is checked before it is served. Checking a larger one
# would keep clients waiting for seconds.
READ_AFTER_CRASH_BYTES = 256 << 20
# An FTS5 index whose structure record is larger is filled anew. This is about 120 levels.
FTS_STRUCTURE_BYTES = 256

# Git's index has this size at some 20,000 files, where looking at them all becomes noticeable.
LARGE_GIT_INDEX_BYTES = 2 << 20
# The git process that reads objects ends this long after its start, so that its caches stay small.
GIT_READER_SECONDS = 20
# The model's process ends when idle for this long. It is longer than a person takes over a reply,
# since a hook does not wait for the model to start.
MODEL_IDLE_SECONDS = 600.0
# The time between two sweeps for vectors that no record needs.
VECTOR_TIDY_SECONDS = 6 * 3600

# A hook waits this long for the last saves to be indexed.
HOOK_INDEX_SECONDS = 0.5
# A hook waits for new records to be checked only this soon after their arrival.
HOOK_FIRST_LOOK_SECONDS = 0.8
# An agent's run ends when idle for this long, since no agent reliably says that it is over.
IDLE_RUN_SECONDS = 3600
