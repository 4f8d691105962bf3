"""Seeded writers and readers. Each call is one attempt, so that no retry hides a failure."""
