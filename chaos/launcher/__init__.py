"""Runs a real server with a journal, crash points and planted bugs patched into it.

The product has none of them, and its wheel does not include this package.
"""
