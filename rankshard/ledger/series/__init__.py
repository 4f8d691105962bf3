"""A series stores each event once, under one row for its player, in partitions of its own.

That row also holds the player's standing in one season of each period. A season's own row has
it otherwise: it is made when the player joins, and brought up to date when the series' row lets go.
"""
