"""The coordinator: it runs epochs, builds and closes while it is the leader."""
