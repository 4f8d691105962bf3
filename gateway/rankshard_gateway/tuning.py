"""The gateway's bounds and time-outs, other than the settings."""

# Calls
# For a call that names no deadline, as over HTTP.
DEFAULT_CALL_SECONDS = 30.0
# A wait ends this much early, so that the caller hears why rather than nothing.
DEADLINE_MARGIN_SECONDS = 0.05
# For the calls in progress when the gateway is told to stop.
STOP_GRACE_SECONDS = 5.0

# Shedding gRPC calls
LONGEST_QUEUE_SECONDS = 1.0
# So that a gateway which has only been paused serves the few calls that it finds.
SHORT_QUEUE_CALLS = 100
# Beyond these gRPC cancels calls, which does not tell a caller to try again.
QUEUED_CALLS = 20_000
PROBE_EVERY_SECONDS = 0.1
PROBE_SECONDS = 30.0

# HTTP
# A stalled upload holds part of the gateway's budget of bytes.
BODY_SECONDS = 15.0
# Proxies cut a connection that has been silent for a minute or so.
KEEP_ALIVE_SECONDS = 15.0
# What waits in a connection's buffers is a backlog too, and the system's own limit is megabytes.
SEND_BUFFER_BYTES = 16_384
# How long a browser or a CDN may keep a public top, and the leave to ask for it.
PUBLIC_CACHE_SECONDS = 5
PREFLIGHT_SECONDS = 86_400

# Following the ledger and the control store
CATALOG_SECONDS = 0.25
# So that callers with a wrong key or season id cannot keep the ledger busy.
MISS_PAUSE_SECONDS = 0.01
# A watch only wakes the loop, which reads this often regardless.
MANIFESTS_SECONDS = 0.5
REPLACED_MANIFESTS = 20_000
REPLACED_SECONDS = 300.0
JOB_POLL_SECONDS = 0.1

# Asking the leader
LOAD_SECONDS = 2.0
LOAD_AGAIN_SECONDS = 0.5
INSPECT_SECONDS = 3.0

# Waiting for a version
# How long a read waits for a board that is being loaded, before the caller is told to try again.
LOAD_WAIT_SECONDS = 10.0
# How long a waiting read lets the ledger take to say whether it still has a write.
LEDGER_PATIENCE_SECONDS = 0.5
# A waiting read chooses again this often, since the catalog may have changed too.
LOOK_AGAIN_SECONDS = 0.5
# How long one choice serves the reads that name no version. Each tells the leader what is read.
NEWEST_READING_SECONDS = 0.1
# How soon a quiet watch notices staleness, a deleted season or a revoked key.
QUIET_WATCH_SECONDS = 1.0

# Merging reads
# A rank weighs 1, and a window more.
MERGED_WEIGHT = 20_000
WAITING_WEIGHT = 500_000
BATCH_LANES = 3
SINGLES_LINGER_SECONDS = 0.005
# How many boards a profile reads in one step, during which the gateway and a shard do nothing else.
PROFILE_BOARDS = 500

# Caches
KEPT_SECONDS = 30.0
# In entries of a board. A value weighs some more than those that it holds.
KEPT_WEIGHT = 200_000
VALUE_WEIGHT = 100
LONG_PAGE_BYTES = 100_000

# FINAL boards that callers with no key keep loaded
# In players, for one gateway. A board weighs some more than those that it has.
PUBLIC_BOARDS_WEIGHT = 5_000_000
PUBLIC_BOARD_WEIGHT = 2_000
PUBLIC_BOARD_SECONDS = 300.0

# Exports
EXPORT_ENTRIES = 10_000
# An export that nobody reads keeps a run in memory, so each gets a share of this many entries.
SHARED_EXPORT_ENTRIES = 100_000
FEWEST_EXPORT_ENTRIES = 100
# How many exports may be making a run. The others take turns, and leave the core to other reads.
EXPORTS_AT_ONCE = 2
HOLD_EVERY_SECONDS = 5.0

# Writes
# A call with fewer events is quicker to take one at a time than in columns.
COLUMN_EVENTS = 8
