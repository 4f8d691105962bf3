"""What an import can read."""
