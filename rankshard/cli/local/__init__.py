"""A whole cluster on one machine, as `rankshard up` runs it."""
