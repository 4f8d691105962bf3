"""The stored forms of players and events. No I/O."""
