"""A real cluster on loopback, and the means to break it."""

import os

# Servers are started while calls are under way, and a child only ever runs another program.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
