"""Finds the seasons that a write to a series is for, once it is locked and has its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from rankshard.keys.columns import Ints
from rankshard.ledger.writes.locked import Locked
from rankshard.model.events import WriteRequest
from rankshard.model.score_columns import ScoreColumns
from rankshard.model.season import Place, Season
from rankshard.model.series.aims import Aim

Events = TypeVar("Events", ScoreColumns, Sequence[WriteRequest], covariant=True)


@dataclass(frozen=True)
class Route:
    """Each event goes to one season for each of the periods."""

    periods: list[int]
    # A row for each event.
    indexes: Ints
    # Those of its places that have a season.
    seasons: dict[Place, Season]
    wanders: bool

    def take(self, rows: Ints) -> "Route":
        return Route(self.periods, self.indexes[rows], self.seasons, self.wanders)


@dataclass(frozen=True)
class Routed(Generic[Events]):
    journal: Locked
    events: Events
    route: Route
    # One for each of the route's seasons.
    seasons: dict[Place, Locked]


def route(aim: Aim, events: ScoreColumns | Sequence[WriteRequest], now: int) -> Route:
    """An assumed time ranks a result, but does not say which season it is in."""
    if isinstance(events, ScoreColumns):
        times = np.where(events.has_completed_at, events.times, now)
    else:
        sent = (event.completed_at for event in events)
        times = np.array([now if time is None else time for time in sent], np.int64)
    columns = aim.route(times, now)
    places = {(period, index) for period, own in columns for index in set(own.tolist())}
    seasons = {place: aim.seasons[place] for place in sorted(places & aim.seasons.keys())}
    indexes = np.stack([own for _, own in columns], axis=1)
    return Route([period for period, _ in columns], indexes, seasons, aim.wanders)
