"""Every public call, on one connection."""

from rankshard.client.operations import Operations
from rankshard.client.reads import Reads
from rankshard.client.seasons import Seasons
from rankshard.client.watches import Watches
from rankshard.client.writes import Writes


class Calls(Reads, Watches, Writes, Seasons, Operations):
    pass
