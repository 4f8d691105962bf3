"""Closes seasons, and erases and bans players."""
