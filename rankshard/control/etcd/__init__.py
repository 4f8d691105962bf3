"""The control store of a cluster."""
