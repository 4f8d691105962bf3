"""Runs the production servers on a virtual clock and network, and checks every answer."""
