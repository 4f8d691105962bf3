"""The bounds and time-outs of reads from shards."""

CALL_SECONDS = 5.0
# How long a shard has before another replica is asked as well.
PATIENCE_SECONDS = 0.5
# How long a shard that failed is asked last.
SUSPECT_SECONDS = 5.0
# In keys asked about. A query counts for some more.
CALL_WEIGHT = 30_000
WAITING_WEIGHT = 1_000_000
QUERY_WEIGHT = 50
