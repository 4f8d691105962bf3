"""What every server runs on. It knows nothing of leaderboards."""
