"""The clients' bounds and time-outs."""

# Deadlines
DEFAULT_TIMEOUT_SECONDS = 10.0
# For calls whose work grows with the season, such as a close or an erase.
LONG_TIMEOUT_SECONDS = 3_600.0
# A thread on Windows can wait no longer, and gRPC takes a deadline centuries away for a past one.
LONGEST_TIMEOUT_SECONDS = 49 * 86_400.0
# A watch that is silent for this long is opened again, in case its connection has died.
REOPEN_WATCH_SECONDS = 60.0
# Between two looks at a season that is closing, and before a watch of revisions is opened again.
CLOSE_POLL_SECONDS = 0.1

# Retries
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0

# Merging
# The weights of a batch's calls add up to no more than this, unless it is one call.
BATCH_WEIGHT = 1_000_000
# Beyond this, a call hears `Overloaded`.
WAITING_WEIGHT = 10_000 * BATCH_WEIGHT
# Batches in progress. Tasks use more, so that one is answered while the next is made.
TASK_LANES = 4
THREAD_LANES = 2
# A task may hear of its deadline this late.
ALARM_GAP_SECONDS = 0.01
# How many calls make a full batch. Far larger ones would leave the gateway idle in between.
RANKS_A_BATCH = 1_000
SCREENS_A_BATCH = 500
EVENTS_A_BATCH = 2_000
