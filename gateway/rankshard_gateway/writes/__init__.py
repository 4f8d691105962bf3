"""ScoreService, and bans in every season."""
