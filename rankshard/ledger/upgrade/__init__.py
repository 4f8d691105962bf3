"""Brings the players and events of format 1 into format 2."""
