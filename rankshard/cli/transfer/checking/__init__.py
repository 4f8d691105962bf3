"""Makes rows of cells, and says what is wrong with those that make none."""
