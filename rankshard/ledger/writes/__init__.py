"""Writes to open seasons."""
