"""How a call travels: merged with others, retried, and over which transport."""
