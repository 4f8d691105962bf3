"""The bounds of an import."""

# In a CSV, one unusual row sends this many through the checks one by one.
ROWS_CHECKED_AT_ONCE = 200

# The sort holds a run's rows, and two blocks of each run that it merges.
RUN_ROWS = 100_000
BLOCK_ROWS = 1_000
RUNS_MERGED_AT_ONCE = 64

CALLS_IN_FLIGHT = 6

MOST_ROWS_NAMED = 100
MOST_REPEATS_NAMED = 5
