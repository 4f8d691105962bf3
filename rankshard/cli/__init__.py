"""The `rankshard` command."""
