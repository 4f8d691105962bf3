"""The rules: seasons, what an event does, ranks and manifests. No I/O."""
