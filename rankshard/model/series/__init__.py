"""Series: their calendar, their records, and where an event goes. No I/O."""
