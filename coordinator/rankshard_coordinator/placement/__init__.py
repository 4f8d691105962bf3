"""The shards, and which of them should hold what."""
