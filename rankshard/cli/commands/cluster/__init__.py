"""The commands that run and check a cluster."""
