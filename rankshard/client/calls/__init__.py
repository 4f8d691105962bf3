"""Every public call, on one connection."""

from rankshard.client.calls.operations import Operations
from rankshard.client.calls.players import Players
from rankshard.client.calls.reads import Reads
from rankshard.client.calls.seasons import Seasons
from rankshard.client.calls.series import SeriesCalls
from rankshard.client.calls.watches import Watches
from rankshard.client.calls.writes import Writes


class Calls(Reads, Watches, Writes, Players, Seasons, SeriesCalls, Operations):
    pass
