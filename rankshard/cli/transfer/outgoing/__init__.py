"""Checked rows on their way to the cluster: held on disk, sorted, encoded and sent."""
