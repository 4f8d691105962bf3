"""The seasons, the series and the API keys, which live in the first database."""
