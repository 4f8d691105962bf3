"""The same handlers, over HTTP and JSON."""
