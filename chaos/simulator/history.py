"""One season's past. The ledger supplies the order of the writes, and the model their effect."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from chaos.simulator import model
from chaos.simulator.model import Entry, Player, Rules, Write
from chaos.simulator.record import require

# The one player who may be erased. Nobody ties with them, so an alias changes no position.
LEAVER = "leaver"
ALIAS_PREFIX = "erased-"


class Cut(NamedTuple):
    """What a version holds: a position in each partition, or else a FINAL revision."""

    positions: tuple[int, ...] = ()
    revision: int = 0


@dataclass
class Decided:
    outcome: str
    score: int | None
    partition: int
    # Where its commit left the partition, or the revision that it left if the season was FINAL.
    position: int = 0
    revision: int = 0
    acknowledged_at: int | None = None

    def is_in(self, cut: Cut) -> bool:
        if self.revision or cut.revision:
            return cut.revision >= self.revision
        return cut.positions[self.partition] >= self.position


class History:
    def __init__(self, season_id: str, rules: Rules) -> None:
        self.season_id = season_id
        self.rules = rules
        # By player, id and score, which tell every write of the workload from the others.
        self.sent: dict[tuple[str, str, int | None], Write] = {}
        self.decided: dict[Write, Decided] = {}
        self.versions: dict[int, Cut] = {}
        self.close_was_sent = False
        self.close_was_acknowledged = False
        self.revisions: list[dict[str, Player]] = []
        self._players: dict[str, Player] = {}
        self._used_ids: set[tuple[str, str]] = set()
        self._partition_of: Callable[[str], int] = lambda _: 0
        # For each partition, its players at each position.
        self._partitions: list[dict[int, dict[str, Player]]] = []
        self._uncommitted: list[Decided] = []
        self._rankings: dict[tuple[Cut, str], list[Entry]] = {}

    @property
    def newest(self) -> Cut:
        if self.revisions:
            return Cut(revision=len(self.revisions))
        return Cut(tuple(max(partition) for partition in self._partitions))

    def may_be_closed(self, now: int) -> bool:
        return self.close_was_sent or self._is_over(now)

    def must_be_closed(self, now: int) -> bool:
        return self.close_was_acknowledged or self._is_over(now)

    def create(self, partitions: int, partition_of: Callable[[str], int]) -> None:
        self._partitions = [{0: {}} for _ in range(partitions)]
        self._partition_of = partition_of

    def send(self, writes: Iterable[Write]) -> None:
        self.sent |= {(write.player_id, write.write_id, write.score): write for write in writes}

    def store(self, key: tuple[str, str, int | None], now: int, outcome: str) -> None:
        """Takes the next row of the ledger's events."""
        require(key in self.sent, "write", f"the ledger has {key}, which nobody sent")
        write = self.sent[key]
        require(write not in self.decided, "write", f"{write} is in the ledger twice")
        player = self._players.get(write.player_id, Player())
        if key[:2] in self._used_ids:
            expected = "CONFLICT"
        elif write.action == "score" and self._is_out_of_season(write, now, outcome):
            expected = "OUT_OF_SEASON"
        else:
            player, expected = model.apply(self.rules, player, write, now)
        require(outcome == expected, "write", f"{write} was {outcome}, and should be {expected}")
        self._used_ids.add(key[:2])
        self._players[write.player_id] = player
        if write.action == "score" and self.revisions:
            # A score event goes to its partition, which stays as it was at the close.
            player = self.revisions[0].get(write.player_id, Player())
        self.decided[write] = Decided(outcome, player.score, self._partition_of(write.player_id))
        self._uncommitted.append(self.decided[write])

    def erase(self) -> None:
        """A FINAL revision keeps the entry, under an alias."""
        if not self.revisions:
            self._players.pop(LEAVER, None)

    def commit(self, positions: dict[int, int], revision: int) -> None:
        """Ends a transaction, given the heads that it wrote and the season's latest revision."""
        for number, position in positions.items():
            own = {id: one for id, one in self._players.items() if self._partition_of(id) == number}
            self._partitions[number].setdefault(position, own)
        if revision > len(self.revisions):
            is_new = not self.revisions or _board(self._players) != _board(self.revisions[-1])
            require(is_new, "final", f"revision {revision} of {self.season_id} changes nothing")
            self.revisions.append(dict(self._players))
        elif self.revisions:
            is_same = model.ranking(self.rules, self._players) == self.ranking(self.newest)
            require(is_same, "final", f"a write has counted in {self.season_id} with no revision")
        for decided in self._uncommitted:
            if decided.partition in positions:
                decided.position = positions[decided.partition]
            else:
                decided.revision = revision
        self._uncommitted.clear()

    def players(self, cut: Cut) -> dict[str, Player]:
        if cut.revision:
            require(cut.revision <= len(self.revisions), "version", f"the ledger has no {cut}")
            return self.revisions[cut.revision - 1]
        players: dict[str, Player] = {}
        for partition, position in zip(self._partitions, cut.positions, strict=True):
            require(position in partition, "version", f"no commit of the ledger ends at {cut}")
            players |= partition[position]
        return players

    def ranking(self, cut: Cut, region: str = "") -> list[Entry]:
        if (cut, region) not in self._rankings:
            self._rankings[cut, region] = model.ranking(self.rules, self.players(cut), region)
        return self._rankings[cut, region]

    def _is_over(self, now: int) -> bool:
        return self.rules.ends_at is not None and now >= self.rules.ends_at + self.rules.grace

    def _is_out_of_season(self, write: Write, now: int, outcome: str) -> bool:
        ends_at = self.rules.ends_at
        is_late = ends_at is not None and (write.completed_at or now) >= ends_at
        if is_late or self.must_be_closed(now) or self.revisions:
            return True
        # While a close is on its way, a write may fall on either side of it.
        return self.close_was_sent and outcome == "OUT_OF_SEASON"


def _board(players: dict[str, Player]) -> set[tuple[str, int, int, str]]:
    return {
        (player_id, one.score, one.reached_at, one.region)
        for player_id, one in players.items()
        if one.score is not None and not one.is_banned
    }
