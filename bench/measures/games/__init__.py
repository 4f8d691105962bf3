"""Boards as a game runs them: series, leagues, and one player in many seasons."""
