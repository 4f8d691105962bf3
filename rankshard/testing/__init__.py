"""The real product in one process, for the tests of programs that use it."""

from rankshard.testing.cluster import Cluster

__all__ = ["Cluster"]
