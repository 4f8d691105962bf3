"""The control store: who leads, which shards are alive, and the published manifests."""
