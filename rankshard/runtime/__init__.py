"""What every server runs on."""
