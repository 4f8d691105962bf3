"""A partition whose head a transaction holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rankshard.keys.delta import Delta
from rankshard.ledger.heads import Head
from rankshard.model.decision import Occasion
from rankshard.model.groups import Seats
from rankshard.model.season import Season
from rankshard.v1.seasons_pb2 import STATE_OPEN


@dataclass(eq=False)
class Locked:
    season: Season
    head: Head
    # One for each time that events have been stored, though it may be empty.
    deltas: list[Delta] = field(default_factory=list)
    has_changed_players: bool = False
    # How many are taken in each division that has been loaded, and which of those have grown.
    seats: dict[str, int] = field(default_factory=dict)
    grown_divisions: set[str] = field(default_factory=set)

    @property
    def occasion(self) -> Occasion:
        # The state counts too, in case the head's database was restored from before the close.
        is_sealed = bool(self.head.is_sealed) or self.season.state != STATE_OPEN
        seats = Seats(self.head.partition, len(self.season.databases), self.seats)
        return Occasion(self.season.rules, self.head.window, is_sealed, self.head.now, seats)

    def note_seats(self, taken: Mapping[str, int]) -> None:
        self.seats.update(taken)
        self.grown_divisions.update(taken)

    def note_stored(self, last_block: int, delta: Delta, has_changed_players: bool) -> None:
        self.head.last_block = last_block
        self.deltas.append(delta)
        self.has_changed_players |= has_changed_players
