from collections.abc import Callable
from dataclasses import dataclass

from bench.load import Figures
from rankshard.settings import setting

# Takes a measure's name and its figures.
Record = Callable[[str, Figures], None]


@dataclass(frozen=True)
class Options:
    players: int = setting(50_000_000, "On the large board.")
    fewer_players: int = setting(5_000_000, "On the two smaller boards, one of which has UUIDs.")
    seconds: float = setting(6.0, "For each short measure.")
    feed_seconds: float = setting(600.0, "For the changes to the large board.")
    change_rate: int = setting(200_000, "Changes offered a second.")
    batch: int = setting(5_000, "Ids in a call for ranks.")
    imported: int = setting(1_000_000, "Rows imported, before the durable writes.")
    tied: int = setting(10_000_000, "Players who join on one score.")
    seasons: int = setting(10_000, "Small seasons.")
