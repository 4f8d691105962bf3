"""The control store's bounds and time-outs, other than the settings."""

# One transaction
# etcd allows 128 operations, counted along each path of nested transactions, and 1.5 MiB.
BATCH_BOARDS = 100
BATCH_BYTES = 2**20

# etcd
# Long enough for etcd to elect a new leader, which by default takes up to 2 s.
CALL_SECONDS = 4.0
# How long a member may be silent before the next is asked too. Far below any lease.
PATIENCE_SECONDS = 0.3
RETRY_SECONDS = 0.05
REGISTER_ATTEMPTS = 5
PAGE_BOARDS = 1_000
JOURNAL_ENTRIES_PER_CALL = 32
# A reader that is further behind than this many calls reads everything instead.
JOURNAL_CALLS = 16
# The longest that a dead or stalled watch can hide a change.
ETCD_POLL_SECONDS = 0.5

# SQLite
SQLITE_POLL_SECONDS = 0.03
COMPACT_BATCH_ROWS = 1_000
LOCK_WAIT_SECONDS = 4.0
LOCK_RETRY_SECONDS = 0.002
LOG_BYTES = 4 * 2**20
