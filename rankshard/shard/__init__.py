"""The shard server, which holds replicas in memory."""
