"""Fills new pieces beside the published ones: a load, a split, a merge, a move or a repair."""
