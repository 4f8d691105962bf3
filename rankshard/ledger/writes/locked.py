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
    has_stored: bool = False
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

    def reach_block(self, last_block: int) -> None:
        self.head.last_block, self.has_stored = max(self.head.last_block, last_block), True

    def note_changes(
        self, delta: Delta, has_changed_players: bool, seats: Mapping[str, int]
    ) -> None:
        self.deltas.append(delta)
        self.has_changed_players |= has_changed_players
        self.seats.update(seats)
        self.grown_divisions.update(seats)
