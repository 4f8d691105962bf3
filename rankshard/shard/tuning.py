"""The shard's bounds and time-outs, other than the settings."""

# Draining
# With no leader for this long, nobody is going to take the pieces.
LEADERLESS_SECONDS = 10.0
# For gateways to adopt the manifests that no longer name this shard.
LINGER_SECONDS = 1.0

# Memory
HOLD_SECONDS = 30.0
# How many have their history shortened before reads are let in.
REPLICAS_A_TURN = 200
# How long the figure that `status` shows may be kept.
WEIGH_SECONDS_PER_REPLICA = 0.005
# How many of the ids last asked for are kept, for a rebuild to shadow.
REMEMBERED_READS = 64
RELEASE_AFTER_KEYS = 1_000_000
# A replica that has not changed for this long is merged into one run.
IDLE_SECONDS = 10.0
# Long reads may keep old versions until these take this many times their usual memory.
HOLD_MEMORY_FACTOR = 8
# Small merges share one hop to a thread.
MERGE_BATCH_KEYS = 200_000
