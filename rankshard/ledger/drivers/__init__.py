"""Runs named statements on SQLite or PostgreSQL."""
