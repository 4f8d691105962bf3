"""A series: which seasons it has, and the checker that shares its history out among them."""
