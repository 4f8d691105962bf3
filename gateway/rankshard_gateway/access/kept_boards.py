"""The FINAL boards that callers with no key keep loaded. No I/O.

They have a bound, or else a crawl of a year of days would crowd out the live boards.
"""

from collections.abc import Callable

from cachetools import TTLCache

from rankshard_gateway import tuning


class KeptBoards:
    def __init__(self, clock: Callable[[], float]) -> None:
        most, seconds = tuning.PUBLIC_BOARDS_WEIGHT, tuning.PUBLIC_BOARD_SECONDS
        # By a season's uid.
        self._weights: TTLCache[int, int] = TTLCache(most, seconds, clock, int)

    def renew(self, season_uid: int) -> bool:
        """False if it is not among them."""
        if weight := self._weights.get(season_uid):
            self._weights[season_uid] = weight
        return bool(weight)

    def add(self, season_uid: int, players: int) -> bool:
        """False if there is no room. One alone always has room."""
        weight = min(tuning.PUBLIC_BOARD_WEIGHT + players, tuning.PUBLIC_BOARDS_WEIGHT)
        if self._weights.currsize + weight <= self._weights.maxsize:
            self._weights.setdefault(season_uid, weight)
        return season_uid in self._weights
