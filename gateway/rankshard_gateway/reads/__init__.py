"""LeaderboardService."""
