"""LeaderboardService, and a player's profile."""
