"""What a leaderboard should say, worked out the slow and plain way. Times are in microseconds."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from chaos.checker.rules import Rules, Values

LOWEST, HIGHEST = -(2**63), 2**63 - 1
METADATA_BYTES = 1_024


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
    tiebreaks: Values = ()
    metadata: str = ""
    # A score_text that must be refused. A good one is only another way to send the number.
    bad_text: str = ""

    @property
    def values(self) -> Values:
        return self.score or 0, *self.tiebreaks

    def is_malformed(self, rules: Rules) -> bool:
        """Such a write is refused by the gateway, and is not stored."""
        if (self.metadata or self.action == "set_metadata") and not rules.details:
            return True
        if "\0" in self.metadata or len(self.metadata.encode()) > METADATA_BYTES:
            return True
        is_whole = self.score is not None and len(self.tiebreaks) == len(rules.tiebreaks)
        return self.action in ("score", "correct") and (bool(self.bad_text) or not is_whole)


class Result(NamedTuple):
    outcome: str
    score: int | None
    is_duplicate: bool = False

    @property
    def is_counted(self) -> bool:
        return self.outcome in ("APPLIED", "UNCHANGED")


class Details(NamedTuple):
    """Empty in a season without them."""

    metadata: str = ""
    event_id: str = ""
    achieved_at: int = 0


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
    tiebreaks: Values = ()
    details: Details = Details()

    @property
    def values(self) -> Values:
        """Empty if they have no score."""
        return () if self.score is None else (self.score, *self.tiebreaks)

    def having(self, values: Values) -> "Player":
        return self._replace(score=values[0] if values else None, tiebreaks=values[1:])


class Entry(NamedTuple):
    player_id: str
    score: int
    rank: int
    position: int


class Board:
    """One view at one moment."""

    def __init__(self, rules: Rules, players: Mapping[str, Player], region: str = "") -> None:
        self.rules, self.players = rules, players
        is_timed = rules.ties == "first"
        listed = sorted(
            (rules.badness(one.values), one.reached_at * is_timed, name.encode(), one.score)
            for name, one in players.items()
            if one.score is not None and not one.is_banned and region in ("", one.region)
        )
        self._badnesses = [each[0] for each in listed]
        self.entries: list[Entry] = []
        rank, previous = 0, None
        for position, (badness, _, name, score) in enumerate(listed, 1):
            if is_timed or badness != previous:
                rank = rank + 1 if rules.ties == "dense" else position
            previous = badness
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
        friends = {name: self.players[name] for name in player_ids if name in self.by_player}
        return Board(self.rules, friends).entries

    def rank_of_newcomer(self, *values: int) -> int:
        own = self.rules.badness(values)
        if self.rules.ties == "first":
            # All who have these values already are ahead.
            return 1 + sum(each <= own for each in self._badnesses)
        better = [each for each in self._badnesses if each < own]
        return 1 + len(set(better) if self.rules.ties == "dense" else better)


class Season:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.players: dict[str, Player] = {}
        # By `ids_of`: each content that has been sent with them, and what it was told.
        self.results: dict[tuple[str, str, bool], dict[Write, Result]] = {}
        self.erased: set[str] = set()

    def submit(self, write: Write, now: int, is_closed: bool = False) -> Result:
        if write.is_malformed(self.rules):
            return Result("INVALID", None)
        if write.player_id in self.erased:
            return Result("SUPERSEDED", None)
        rules, earlier = self.rules, self.results.setdefault(ids_of(write), {})
        if write in earlier:
            return earlier[write]._replace(is_duplicate=True)
        player = self.players.get(write.player_id, Player())
        is_late = rules.ends_at is not None and (write.completed_at or now) >= rules.ends_at
        if earlier:
            outcome = "CONFLICT"
        elif not _is_in_range(rules, write):
            outcome = "INVALID"
        elif write.action != "score":
            player, outcome = _moderate(rules, player, write, now)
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


def _is_in_range(rules: Rules, write: Write) -> bool:
    if write.score is None:
        return True
    is_total = write.action == "correct" and rules.operator == "sum"
    return rules.allows_total(write.score) if is_total else rules.allows_score(write.score)


def _moderate(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    anew = old._replace(latest=(0, ""), is_dated=False, moderated_at=now)
    match write.action:
        case "correct":
            new = _correct(rules, anew, write, now)
        case "remove":
            new = anew.having(())._replace(details=Details())
        case "set_metadata" if old.score is None:
            return old, "INVALID"
        case "set_metadata":
            new = old._replace(details=old.details._replace(metadata=write.metadata))
        case "move" if (write.version or 0) <= old.profile_version:
            return old, "SUPERSEDED"
        case "move":
            new = old._replace(region=write.region, profile_version=write.version or 0)
        case _:
            new = old._replace(is_banned=write.action == "ban")
    return new, _outcome(old, new)


def _correct(rules: Rules, old: Player, write: Write, now: int) -> Player:
    if write.values == old.values:
        time = write.completed_at or old.reached_at
        metadata, _, achieved_at = old.details
        details = Details(write.metadata or metadata, "", write.completed_at or achieved_at)
    else:
        time = write.completed_at or now
        details = Details(write.metadata, "", time)
    new = old.having(write.values)._replace(reached_at=time)
    return new._replace(details=details) if rules.details else new


def _score(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    time, is_same = write.completed_at or write.assumed_at or now, write.values == old.values
    version = old.score_version if write.version is None else write.version
    is_dated, is_latest = not write.assumed_at, rules.operator == "latest"
    if old.is_banned:
        return old, "BANNED"
    if (write.version is not None and version <= old.score_version) or time < old.moderated_at:
        return old, "SUPERSEDED"
    if not is_dated and (old.moderated_at or (is_latest and old.is_dated and not is_same)):
        return old, "SUPERSEDED"
    new = old._replace(region=old.region or write.region, score_version=version)
    taken = new.having(write.values)._replace(
        reached_at=time, latest=(time, write.write_id), is_dated=is_dated
    )
    if rules.details:
        taken = taken._replace(details=Details(write.metadata, write.write_id, time * is_dated))
    if rules.operator == "sum":
        new = taken if old.score is None else _add(new, taken)
        fits = all(LOWEST <= each <= HIGHEST for each in new.values)
        if not fits or not rules.allows_total(new.values[0]):
            return old, "INVALID"
    elif old.score is None:
        new = taken
    elif is_same and not is_dated:
        # It may be the very result that the player has.
        pass
    elif is_latest:
        if (is_dated, taken.latest) > (old.is_dated, old.latest):
            # The time alone is a change only where it breaks ties.
            new, old = taken, old if rules.ties == "first" else old._replace(reached_at=time)
    elif rules.badness(write.values) < rules.badness(old.values) or (
        is_same and rules.ties == "first" and time < old.reached_at
    ):
        new = taken
    return new, _outcome(old, new)


def _add(old: Player, alone: Player) -> Player:
    """`alone` is the player as they would be with only the new event."""
    sums = tuple(map(sum, zip(old.values, alone.values, strict=True)))
    time = max(old.reached_at, alone.reached_at) if any(alone.values) else old.reached_at
    details = max(old.details, alone.details, key=lambda one: (one.achieved_at, one.event_id))
    return old.having(sums)._replace(reached_at=time, details=details)


def _outcome(old: Player, new: Player) -> str:
    before, after = (
        (one.values, one.reached_at, one.region, one.is_banned, one.details) for one in (old, new)
    )
    return "UNCHANGED" if before == after else "APPLIED"
