"""Finds the one version that a read is answered from."""
