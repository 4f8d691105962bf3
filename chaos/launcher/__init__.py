"""Runs a real server with a journal, and with its failpoints armed as the harness orders."""
