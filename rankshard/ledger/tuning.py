"""The ledger's bounds and time-outs, other than the settings."""

# Writes
TRANSACTION_EVENTS = 20_000
WAITING_EVENTS = 200_000
LINGER_SECONDS = 0.015

# Reads
# How many keys one read may be expected to bring, for all its seasons.
OUTBOX_READ_KEYS = 1_000_000
OUTBOX_WAITING_KEYS = 1_000 * OUTBOX_READ_KEYS
LINEAGE_BATCH = 5_000
LINEAGE_WAITING = 100_000
# A restored ledger can lack what the copy has, which no list of changes shows.
WHOLE_CATALOG_SECONDS = 30.0
# About how many players one step of a scan reads.
SCAN_ROWS = 100_000
REPLAY_ROWS = 5_000

# PostgreSQL
CONNECT_SECONDS = 3.0
STATEMENT_SECONDS = 10.0
# A connection may go silent in the pool. BEGIN soon shows that, and an unused one is not kept.
BEGIN_SECONDS = 3.0
IDLE_SECONDS = 10.0
# A scan may rightly be silent for long, so after this the server is asked what it is doing.
SCAN_SILENCE_SECONDS = 5.0
CONNECTIONS = 10
# From this many rows, COPY is quicker than INSERT.
COPY_ROWS = 200
SCAN_BYTES = 50 * SCAN_ROWS

# SQLite
LOCK_WAIT_SECONDS = 10.0
LOCK_RETRY_SECONDS = 0.001
READERS = 3
LOG_BYTES = 200 * 2**20
