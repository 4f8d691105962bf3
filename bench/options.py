from collections.abc import Callable
from dataclasses import dataclass

from bench.load import Figures

# Takes a measure's name and its figures.
Record = Callable[[str, Figures], None]


@dataclass(frozen=True)
class Options:
    players: int = 50_000_000
    # For the two smaller boards, one of which has UUIDs.
    fewer_players: int = 5_000_000
    # For each short measure.
    seconds: float = 6.0
    feed_seconds: float = 600.0
    change_rate: int = 200_000
    batch: int = 5_000
    imported: int = 1_000_000
    tied: int = 10_000_000
    seasons: int = 10_000
