"""What is done to a player in every season: an erasure, a ban, and the undoing of each."""
