"""The ledger chooses each player's league. This holds its choices to what is promised."""

import re
from collections import Counter

from chaos.checker.findings import require


class Leagues:
    def __init__(self, size: int) -> None:
        self._size = size
        # A place is taken for good, even by a player who then leaves the board.
        self._taken: Counter[str] = Counter()
        # By division and partition, the league that was last given.
        self._filling: dict[tuple[str, int], str] = {}

    def admit(self, league: str, division: str, partition: int) -> None:
        is_named = re.fullmatch(rf"{re.escape(division)}/[1-9]\d*", league)
        require(is_named, "league", f"a player of {division} is in the league {league!r}")
        filling = self._filling.get((division, partition), league)
        has_room = self._taken[filling] < self._size
        require(
            filling == league or not has_room, "league", f"{league} began before {filling} filled"
        )
        self._filling[division, partition] = league
        self._taken[league] += 1
        require(self._taken[league] <= self._size, "league", f"{league} is over its size")
