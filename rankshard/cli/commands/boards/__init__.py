"""The commands on seasons, players and scores."""
