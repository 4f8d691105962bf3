"""Reading and storing players with their events, within a transaction."""
