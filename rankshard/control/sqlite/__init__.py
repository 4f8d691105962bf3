"""The control store of one machine."""
