"""Compares a board with the ledger."""
