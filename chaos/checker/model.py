"""What a leaderboard should say, worked out the slow and plain way. Times are in microseconds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

LOWEST, HIGHEST = -(2**63), 2**63 - 1


@dataclass(frozen=True)
class Rules:
    order: str = "desc"
    operator: str = "best"
    ties: str = "shared"
    regions: tuple[str, ...] = ()
    ends_at: int | None = None
    grace: int = 0

    def badness(self, score: int) -> int:
        return -score if self.order == "desc" else score

    def is_over(self, now: int) -> bool:
        return self.ends_at is not None and now >= self.ends_at + self.grace


class Write(NamedTuple):
    """A score event or an admin's action, as it was sent."""

    player_id: str
    write_id: str
    action: str = "score"
    score: int | None = None
    # The score's, or for a move the profile's.
    version: int | None = None
    completed_at: int | None = None
    region: str = ""
    # The time by which an old result with none of its own ranks.
    assumed_at: int | None = None


class Result(NamedTuple):
    outcome: str
    score: int | None
    is_duplicate: bool = False

    @property
    def is_counted(self) -> bool:
        return self.outcome in ("APPLIED", "UNCHANGED")


class Player(NamedTuple):
    score: int | None = None
    reached_at: int = 0
    region: str = ""
    is_banned: bool = False
    # The time and id of the result that counts under `latest`, and whether that time is real.
    latest: tuple[int, str] = (0, "")
    is_dated: bool = False
    score_version: int = LOWEST
    profile_version: int = LOWEST
    moderated_at: int = 0


class Entry(NamedTuple):
    player_id: str
    score: int
    rank: int
    position: int


class Board:
    """One view at one moment."""

    def __init__(self, rules: Rules, players: Mapping[str, Player], region: str = "") -> None:
        self._rules, self._players = rules, players
        is_shared = rules.ties == "shared"
        listed = sorted(
            (rules.badness(one.score), 0 if is_shared else one.reached_at, name.encode(), one.score)
            for name, one in players.items()
            if one.score is not None and not one.is_banned and region in ("", one.region)
        )
        self.entries: list[Entry] = []
        for position, (*_, name, score) in enumerate(listed, 1):
            is_tied = is_shared and self.entries and self.entries[-1].score == score
            rank = self.entries[-1].rank if is_tied else position
            self.entries.append(Entry(name.decode(), score, rank, position))
        self.by_player = {entry.player_id: entry for entry in self.entries}

    @classmethod
    def of(cls, scores: Mapping[str, int]) -> "Board":
        """Under the default rules."""
        return cls(Rules(), {name: Player(score) for name, score in scores.items()})

    def near(self, player_id: str, radius: int) -> list[Entry]:
        own = self.by_player.get(player_id)
        return (
            self.entries[max(own.position - 1 - radius, 0) : own.position + radius] if own else []
        )

    def among(self, player_ids: Iterable[str]) -> list[Entry]:
        friends = {name: self._players[name] for name in player_ids if name in self.by_player}
        return Board(self._rules, friends).entries

    def rank_of_newcomer(self, score: int) -> int:
        # Under `first`, all who have the score already are ahead.
        bar = self._rules.badness(score) + (self._rules.ties == "first")
        return 1 + sum(self._rules.badness(entry.score) < bar for entry in self.entries)


class Season:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.players: dict[str, Player] = {}
        # By `ids_of`: each content that has been sent with them, and what it was told.
        self.results: dict[tuple[str, str, bool], dict[Write, Result]] = {}
        self.erased: set[str] = set()

    def submit(self, write: Write, now: int, is_closed: bool = False) -> Result:
        if write.player_id in self.erased:
            return Result("SUPERSEDED", None)
        rules, earlier = self.rules, self.results.setdefault(ids_of(write), {})
        if write in earlier:
            return earlier[write]._replace(is_duplicate=True)
        player = self.players.get(write.player_id, Player())
        is_late = rules.ends_at is not None and (write.completed_at or now) >= rules.ends_at
        if earlier:
            outcome = "CONFLICT"
        elif write.action != "score":
            player, outcome = _moderate(player, write, now)
        elif write.version is not None and rules.operator == "sum":
            outcome = "INVALID"
        elif is_closed or is_late or rules.is_over(now):
            outcome = "OUT_OF_SEASON"
        else:
            player, outcome = _score(rules, player, write, now)
        self.players[write.player_id] = player
        earlier[write] = Result(outcome, player.score)
        return earlier[write]

    def board(self, region: str = "") -> Board:
        return Board(self.rules, dict(self.players), region)


def ids_of(write: Write) -> tuple[str, str, bool]:
    """An admin's request ids and the game's event ids are chosen apart."""
    return write.player_id, write.write_id, write.action == "score"


def _moderate(old: Player, write: Write, now: int) -> tuple[Player, str]:
    anew = old._replace(latest=(0, ""), is_dated=False, moderated_at=now)
    match write.action:
        case "correct":
            time = write.completed_at or (old.reached_at if write.score == old.score else now)
            new = anew._replace(score=write.score, reached_at=time)
        case "remove":
            new = anew._replace(score=None)
        case "move" if (write.version or 0) <= old.profile_version:
            return old, "SUPERSEDED"
        case "move":
            new = old._replace(region=write.region, profile_version=write.version or 0)
        case _:
            new = old._replace(is_banned=write.action == "ban")
    return new, _outcome(old, new)


def _score(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    time, sent = write.completed_at or write.assumed_at or now, write.score or 0
    version = old.score_version if write.version is None else write.version
    is_dated, is_latest = not write.assumed_at, rules.operator == "latest"
    if old.is_banned:
        return old, "BANNED"
    if (write.version is not None and version <= old.score_version) or time < old.moderated_at:
        return old, "SUPERSEDED"
    if not is_dated and (old.moderated_at or (is_latest and old.is_dated and sent != old.score)):
        return old, "SUPERSEDED"
    new = old._replace(region=old.region or write.region, score_version=version)
    taken = new._replace(
        score=sent, reached_at=time, latest=(time, write.write_id), is_dated=is_dated
    )
    if (score := old.score) is None:
        new = taken
    elif rules.operator == "sum":
        if not LOWEST <= score + sent <= HIGHEST:
            return old, "INVALID"
        if sent:
            new = new._replace(score=score + sent, reached_at=max(old.reached_at, time))
    elif sent == old.score and not is_dated:
        # It may be the very result that the player has.
        pass
    elif is_latest and (is_dated, taken.latest) > (old.is_dated, old.latest):
        # The time alone is a change only where it breaks ties.
        new, old = taken, old if rules.ties == "first" else old._replace(reached_at=time)
    elif not is_latest and rules.badness(sent) < rules.badness(score):
        new = taken
    elif not is_latest and sent == old.score and rules.ties == "first":
        new = new._replace(reached_at=min(old.reached_at, time))
    return new, _outcome(old, new)


def _outcome(old: Player, new: Player) -> str:
    before, after = ((one.score, one.reached_at, one.region, one.is_banned) for one in (old, new))
    return "UNCHANGED" if before == after else "APPLIED"
