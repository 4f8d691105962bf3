"""Reads one version of a board from the shards, for gateways and for the leader."""
