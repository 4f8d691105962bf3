"""The seasons and the API keys, which live in the first database."""
