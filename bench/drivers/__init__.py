"""What offers the load, to rankshard and to Valkey."""
