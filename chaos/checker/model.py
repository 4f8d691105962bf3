"""What a leaderboard should say, worked out the slow and plain way. Times are in microseconds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple

from chaos.checker.rules import LEAGUE, Groups, Rules, Values

LOWEST, HIGHEST = -(2**63), 2**63 - 1
METADATA_BYTES = 1_024
GROUP_BYTES = 64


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
    groups: Groups = ()
    # A score event's.
    profile_version: int | None = None
    # The id of the event that a void takes back.
    voided: str = ""

    @property
    def division(self) -> str:
        return dict(self.groups).get(LEAGUE, "main")

    @property
    def values(self) -> Values:
        return self.score or 0, *self.tiebreaks

    def is_malformed(self, rules: Rules) -> bool:
        """Such a write is refused by the gateway, and is not stored."""
        if (self.metadata or self.action == "set_metadata") and not rules.details:
            return True
        if "\0" in self.metadata or len(self.metadata.encode()) > METADATA_BYTES:
            return True
        known = rules.group_by if self.action == "move" else rules.groupings
        if not all(
            name in known and 0 < len(own.encode()) <= GROUP_BYTES for name, own in self.groups
        ):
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


# By a player's id and a write's: each content that has been sent with them, and what it was told.
Results = dict[tuple[str, str], dict[Write, Result]]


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
    groups: Groups = ()

    @property
    def league(self) -> str:
        return dict(self.groups).get(LEAGUE, "")

    @property
    def values(self) -> Values:
        """Empty if they have no score."""
        return () if self.score is None else (self.score, *self.tiebreaks)

    def shown(self, rules: Rules) -> tuple[object, ...]:
        """All that a board has of them, unless they are banned."""
        time = self.reached_at * (rules.ties == "first")
        return self.values and (self.values, time, self.region, self.groups, self.details)

    def having(self, values: Values) -> "Player":
        return self._replace(score=values[0] if values else None, tiebreaks=values[1:])

    def joining(self, groups: Iterable[tuple[str, str]]) -> "Player":
        return self._replace(groups=tuple(sorted((dict(self.groups) | dict(groups)).items())))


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
        # If it is a group's view, as in "country:jp".
        self.group = ""
        self._views: dict[str, Board] = {}

    @classmethod
    def of(cls, scores: Mapping[str, int]) -> "Board":
        """Under the default rules."""
        return cls(Rules(), {name: Player(score) for name, score in scores.items()})

    def group_of(self, player_id: str, grouping: str) -> str:
        """Empty for a player who is in none, or is not on the board."""
        groups = dict(self.players[player_id].groups) if player_id in self.by_player else {}
        return f"{grouping}:{groups[grouping]}" if grouping in groups else ""

    def within(self, group: str) -> "Board":
        if group not in self._views:
            members = {name: self.players[name] for name in self._members.get(group, ())}
            self._views[group] = Board(self.rules, members)
            self._views[group].group = group
        return self._views[group]

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        members = defaultdict(list)
        for name in self.by_player:
            for group in self.players[name].groups:
                members[":".join(group)].append(name)
        return members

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


class Past(NamedTuple):
    """What a void decides again: a player as they once were, and their writes since, with times."""

    first: Player = Player()
    writes: tuple[tuple[Write, int], ...] = ()
    # The ids of the events among them that have been voided.
    voided: frozenset[str] = frozenset()

    def player(self, rules: Rules) -> Player:
        player = self.first
        for write, now in self.writes:
            if write.action != "score" or write.write_id not in self.voided:
                player, _ = _decide(rules, player, write, now)
        return player


class Season:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.players: dict[str, Player] = {}
        # Of score events, whose ids are chosen apart from those of an admin's requests.
        self.results: Results = {}
        self._action_results: Results = {}
        self.erased: set[str] = set()
        self.pasts: dict[str, Past] = {}

    def submit(self, write: Write, now: int, is_closed: bool = False, league: str = "") -> Result:
        """`league` is the ledger's choice, for a player who is placed by this write."""
        if write.is_malformed(self.rules):
            return Result("INVALID", None)
        if write.player_id in self.erased:
            return Result("SUPERSEDED", None)
        rules, earlier = self.rules, self._results_of(write).setdefault(write[:2], {})
        if write in earlier:
            return earlier[write]._replace(is_duplicate=True)
        player = self.players.get(write.player_id, Player())
        is_score = write.action == "score"
        if earlier:
            outcome = "CONFLICT"
        elif not _is_valid(rules, write):
            outcome = "INVALID"
        elif is_score and (
            is_closed or rules.is_over(now) or not rules.holds(write.completed_at or now)
        ):
            outcome = "OUT_OF_SEASON"
        elif write.action == "void":
            player, outcome = self._void(player, write)
        else:
            past = self.pasts.get(write.player_id, Past(player))
            if not (is_score and _bar(player, write, now)):
                self.pasts[write.player_id] = past._replace(writes=(*past.writes, (write, now)))
            player, outcome = _decide(rules, player, write, now)
        if league:
            player = player.joining([(LEAGUE, league)])
        self.players[write.player_id] = player
        earlier[write] = Result(outcome, player.score)
        return earlier[write]

    def board(self, region: str = "") -> Board:
        return Board(self.rules, dict(self.players), region)

    def copy(self) -> "Season":
        other = copy(self)
        other.players, other.pasts = dict(self.players), dict(self.pasts)
        return other

    def forget(self, write: Write) -> None:
        """It will not be sent again, and neither it nor an earlier one will be voided."""
        self._results_of(write).pop(write[:2], None)
        past = self.pasts.get(write.player_id, Past())
        for count, (each, _) in enumerate(past.writes, 1):
            if each == write:
                first = past._replace(writes=past.writes[:count]).player(self.rules)
                voided = past.voided - {one.write_id for one, _ in past.writes[:count]}
                self.pasts[write.player_id] = Past(first, past.writes[count:], voided)

    def _results_of(self, write: Write) -> Results:
        return self.results if write.action == "score" else self._action_results

    def _void(self, old: Player, void: Write) -> tuple[Player, str]:
        """An event that only the player's other events kept out may be voided too."""
        past = self.pasts.get(void.player_id, Past())
        if not any(one.action == "score" and one.write_id == void.voided for one, _ in past.writes):
            return old, "INVALID"
        self.pasts[void.player_id] = past = past._replace(voided=past.voided | {void.voided})
        new = past.player(self.rules).joining([(LEAGUE, old.league)] * bool(old.league))
        return new, "UNCHANGED" if old.shown(self.rules) == new.shown(self.rules) else "APPLIED"


def _is_valid(rules: Rules, write: Write) -> bool:
    if write.action == "score" and write.version is not None and rules.operator == "sum":
        return False
    if write.score is None:
        return True
    is_total = write.action == "correct" and rules.operator == "sum"
    return rules.allows_total(write.score) if is_total else rules.allows_score(write.score)


def _decide(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    return (_score if write.action == "score" else _moderate)(rules, old, write, now)


def _placed(old: Player, write: Write, profile_version: int | None) -> Player:
    """What is first named stays, unless the profile is a newer one. A league stays even then."""
    named = [each for each in write.groups if each[0] != LEAGUE]
    if profile_version is None or profile_version <= old.profile_version:
        return old.joining([*named, *old.groups])._replace(region=old.region or write.region)
    moved = old._replace(region=write.region or old.region, profile_version=profile_version)
    return moved.joining(named)


def _moderate(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    anew = old._replace(latest=(0, ""), is_dated=False, moderated_at=now)
    match write.action:
        case "correct":
            new = _placed(_correct(rules, anew, write, now), write, None)
        case "remove":
            new = anew.having(())._replace(details=Details())
        case "set_metadata" if old.score is None:
            return old, "INVALID"
        case "set_metadata":
            new = old._replace(details=old.details._replace(metadata=write.metadata))
        case "move" if (write.version or 0) <= old.profile_version:
            return old, "SUPERSEDED"
        case "move":
            new = _placed(old, write, write.version)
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


def _bar(old: Player, write: Write, now: int) -> str:
    """The outcome of an event that an admin has kept out for good."""
    if old.is_banned:
        return "BANNED"
    is_outdated = write.version is not None and write.version <= old.score_version
    is_older = (write.completed_at or now) < old.moderated_at or (
        write.assumed_at and old.moderated_at
    )
    return "SUPERSEDED" if is_older and not is_outdated else ""


def _score(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    time, is_same = write.completed_at or write.assumed_at or now, write.values == old.values
    version = old.score_version if write.version is None else write.version
    is_dated, is_latest = not write.assumed_at, rules.operator == "latest"
    if outcome := _bar(old, write, now):
        return old, outcome
    if write.version is not None and version <= old.score_version:
        return old, "SUPERSEDED"
    if not is_dated and is_latest and old.is_dated and not is_same:
        return old, "SUPERSEDED"
    new = _placed(old, write, write.profile_version)._replace(score_version=version)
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
        (one.values, one.reached_at, one.region, one.groups, one.is_banned, one.details)
        for one in (old, new)
    )
    return "UNCHANGED" if before == after else "APPLIED"
