"""Fault-injection scenarios, and a seeded simulator, that check every answer."""
