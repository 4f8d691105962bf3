"""Holds a run's history against the ledger. It imports nothing of the product, and does no I/O."""
