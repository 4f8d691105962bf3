"""Takes a player's id out of the ledger."""
