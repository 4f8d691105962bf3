"""Boards into and out of files: the work behind `import` and `export`."""
