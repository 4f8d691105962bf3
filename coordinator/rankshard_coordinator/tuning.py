"""The coordinator's bounds and time-outs, other than the settings."""

# The term
CAMPAIGN_SECONDS = 0.2
VERSIONS_PER_TERM = 10**9
# Before a write whose outcome is unknown is sent again, and between looks at what is awaited.
RETRY_SECONDS = 0.2
# A term that ends sooner is short. A rolling restart makes fewer of those in a row than this.
SHORT_TERM_SECONDS = 60
TOO_MANY_SHORT_TERMS = 4

# The leader's loops
# How often every head is compared, which shows a restored ledger even for idle seasons.
ALL_HEADS_SECONDS = 4.0
# A database that is slower than this does not hold up the seasons in the others.
HEADS_PATIENCE_SECONDS = 2.0
MEMBERS_SECONDS = 0.25
PLACE_SECONDS = 1.0
COMPACT_SECONDS = 15.0
SERIES_SECONDS = 1.0
# A loop that visits every board comes round less often when there are thousands.
REST_SECONDS_PER_BOARD = 0.0004
LONGEST_REST_SECONDS = 4.0

# How many of each may be under way at once
MOVES = 200
CLOSES = 16
ERASURES = 8
BANS = 8
# Prunes and purges.
REMOVALS = 4
# The seasons whose boards one erasure works on together. It records its progress after so many.
ERASED_SEASONS = 100
# The series whose old seasons one transaction deletes.
DROPPING_SERIES = 25
# Copies of a changed end or grace to the heads in other databases.
UPDATES = 4
# Scans and copies are counted apart. Of each kind, only one at a time is on a large board.
SMALL_BUILDS = 8
LARGE_BOARD = 500_000

# More closes begin on a tick than may be under way, if there are so many times as many to do.
CLOSING_TICKS = 60

# Epochs
PUBLISH_BATCH = 500
WAITING_PUBLISHES = 1_000_000
# How long a replica may lag before the epoch goes on without it, if its piece has another.
STRAGGLER_SECONDS = 1.5
# How much of a partition's outbox is kept for a board that no epoch can advance. If the board
# comes back after more than this, it is loaded again.
STRANDED_KEYS = 2_000_000

# Calls to shards
CALL_KEYS = 600_000
# A key counts for one more with each so many bytes.
KEY_BYTES = 128
WAITING_KEYS = 1_000 * CALL_KEYS
CALL_SECONDS = 10.0
SECONDS_PER_KEY = 20e-6
ASSIGN_SECONDS = 3.0
# Rates of change and of work are averages over about this long.
USAGE_SECONDS = 5.0

# Builds
# They wait this long after the shards change, in case more are about to start.
STEADY_SECONDS = 0.6
COPY_KEYS = 50_000
HOLD_EVERY_SECONDS = 5.0
# A build pins the outbox, so it cannot be allowed to run for ever.
LONGEST_BUILD_SECONDS = 3_600.0

# How long each waits for a board that is loading or behind
CLOSE_WAIT_SECONDS = 10.0
ERASE_WAIT_SECONDS = 30.0
VERIFY_WAIT_SECONDS = 300.0

# Reports
PROGRESS_SECONDS = 0.5
STATUS_LINES = 50
# These bound the metrics' labels: only so many seasons are named, each with so many buckets.
NAMED_SEASONS = 10
NAMED_BUCKETS = 64

# Placement
# What a piece weighs beside its members, so that small ones are spread too.
PIECE_WEIGHT = 1_000
# Shards whose loads differ by less than this share of the mean are even.
BALANCE_TOLERANCE = 0.1
# Heat alone cuts a board into no more than this many pieces of a kind for each shard.
HOT_PIECES_PER_SHARD = 4

# What a reconciliation and a rebuild look at
PROBED_TOP = 100
# A view is cut into up to this many strata, and each is probed.
STRATA = 128
PROBE_ENTRIES = 3
# Dense ranks are worked out from the ledger for this many ties.
TALLIED_TIES = 50_000
SHADOWED_WINDOWS = 50
