"""A move from a sorted set that is still being written: `--verify` and `--catch-up`."""
