"""Versioned sorted sets of keys, in packed columns. Nothing here does I/O or reads a clock.

A set is a bag of sorted runs whose keys carry signs. Every question about it is a sum over the
runs, so a new version is one more run, and an old one is the newer runs with their signs turned.
"""
