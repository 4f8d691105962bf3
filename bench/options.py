from collections.abc import Callable
from dataclasses import dataclass

from bench.drivers.load import Figures
from rankshard.settings import setting

# How many of the top a screen has.
TOP = 100

# Takes a measure's name and its figures.
Record = Callable[[str, Figures], None]


@dataclass(frozen=True)
class Options:
    players: int = setting(50_000_000, "On the large boards.")
    fewer_players: int = setting(5_000_000, "On the smaller boards.")
    readers: int = setting(1_000_000, "Players drawn to read, in turn. A multiple of 10,000.")
    seconds: float = setting(6.0, "For each short measure.")
    rounds: int = setting(3, "Of boards that are compared in turn. The median is kept.")
    feed_seconds: float = setting(120.0, "For each run of changes to a large board.")
    change_rate: int = setting(200_000, "Changes offered a second, under screens.")
    screen_rate: int = setting(50_000, "Screens offered a second, under changes or events.")
    top_change_rate: int = setting(650_000, "Changes offered a second, alone.")
    write_seconds: float = setting(30.0, "For each run of durable events, flat out.")
    veterans: int = setting(50_000, "Players who play on until each has 150 events.")
    job_seconds: float = setting(600.0, "For the whole job.")
    event_rate: int = setting(20_000, "Durable events offered a second, in the whole job.")
    work_scale: float = setting(1.0, "Multiplies the sizes of the long work.")
    tied: int = setting(10_000_000, "Players who join on one score.")
    seasons: int = setting(10_000, "Small seasons.")
    series_players: int = setting(1_000_000, "In a series, and in the season beside it.")
    series: int = setting(
        1_000, "Series that reset together. A tenth as many have a year behind them."
    )
    league_players: int = setting(3_000_000, "Players in leagues of 30.")
