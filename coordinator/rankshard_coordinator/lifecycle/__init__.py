"""Closes seasons, and erases players."""
