"""The ledger's bounds and time-outs, other than the settings."""

# Writes
TRANSACTION_EVENTS = 20_000
WAITING_EVENTS = 200_000
LINGER_SECONDS = 0.015
# A player's row lists fewer events than this, or on SQLite than half of it.
RECENT_EVENTS = 64
# From this many, it pays to ask first whether any of them has a row.
MANY_PLAYERS = 1_000
# To list one exclusion takes about as long as to look for a few ids, and may be in vain.
IDS_FOR_EACH_LISTED_EXCLUSION = 4
# How many heads that others hold may be waited for at once, each on a connection of its own.
# Writes to any more try again and again, for a while.
AWAITED_HEADS = 3
BUSY_RETRY_SECONDS = 0.02
BUSY_SECONDS = 8.0

# Long work
# How many players or events one step takes, or how many blocks or spills.
STEP_ROWS = 2_000
STEP_BLOCKS = 200
STEP_SEASONS = 200
# In seasons. A chunk weighs one more for each so many entries.
WAITING_CLOSE_STEPS = 100_000
CHUNK_ENTRIES_A_SEASON = 500
# How many seasons are looked through for a player at once, or take a ban.
PLAYER_SEASONS = 2_000
# So a series whose seasons last minutes has its events pruned once a day.
PRUNES_PER_RETRY_SPAN = 7
# On SQLite a step is followed by a pause as long as itself, and no shorter than this.
PAUSE_SECONDS = 0.003
# A server that sees another at work on an upgrade looks again after this long.
UPGRADE_WAIT_SECONDS = 2.0
UPGRADE_ROWS = 10_000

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
# As in the default of SQLite's column.
SAMPLED_ONE_IN = 1_024
REPLAY_ROWS = 5_000
# How many players a walk over their events reads at once.
WALK_ROWS = 250
# How many pages of one player's events are read at once.
PAGES = 20

# PostgreSQL
CONNECT_SECONDS = 3.0
STATEMENT_SECONDS = 10.0
# A connection may go silent in the pool. BEGIN soon shows that, and an unused one is not kept.
BEGIN_SECONDS = 3.0
IDLE_SECONDS = 10.0
# A scan may rightly be silent for long, so after this the server is asked what it is doing.
SCAN_SILENCE_SECONDS = 5.0
CONNECTIONS = 10
SCAN_BYTES = 50 * SCAN_ROWS

# SQLite
LOCK_WAIT_SECONDS = 10.0
LOCK_RETRY_SECONDS = 0.001
READERS = 3
# A statement by keys runs on the loop if its batch is within these, and those that have run there
# without a break took less than this.
BRIEF_ROWS = 48
BRIEF_BYTES = 128 * 2**10
BRIEF_SECONDS = 0.01
LOG_BYTES = 300 * 2**20
# A writer checkpoints sooner if it has had a rest, once it has written for so long.
RESTED_SECONDS = 0.01
UNTIDY_SECONDS = 0.25
