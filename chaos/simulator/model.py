"""What a leaderboard should say, worked out the slow and plain way. It imports no product code."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple


@dataclass(frozen=True)
class Rules:
    order: str = "desc"
    operator: str = "best"
    ties: str = "shared"
    regions: tuple[str, ...] = ()
    # In microseconds.
    ends_at: int | None = None
    grace: int = 0

    def badness(self, score: int) -> int:
        return -score if self.order == "desc" else score


@dataclass(frozen=True)
class Write:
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


@dataclass(frozen=True)
class Player:
    score: int | None = None
    reached_at: int = 0
    region: str = ""
    is_banned: bool = False
    # The time and id of the result that counts under `latest`.
    latest: tuple[int, str] = (0, "")
    score_version: int = 0
    profile_version: int = 0
    corrected_at: int = 0


class Entry(NamedTuple):
    player_id: str
    score: int
    rank: int
    position: int


def apply(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    """The player afterwards and the outcome, for a write that is in season."""
    match write.action:
        case "score":
            return _score(rules, old, write, now)
        case "correct":
            reached_at = old.reached_at if write.score == old.score else now
            new = replace(
                old, score=write.score, reached_at=reached_at, latest=(0, ""), corrected_at=now
            )
        case "remove":
            new = replace(old, score=None, latest=(0, ""), corrected_at=now)
        case "move" if (write.version or 0) <= old.profile_version:
            return old, "SUPERSEDED"
        case "move":
            new = replace(old, region=write.region, profile_version=write.version or 0)
        case _:
            new = replace(old, is_banned=write.action == "ban")
    return new, _outcome(old, new)


def _score(rules: Rules, old: Player, write: Write, now: int) -> tuple[Player, str]:
    time, sent = write.completed_at or write.assumed_at or now, write.score or 0
    if old.is_banned:
        return old, "BANNED"
    if (write.version and write.version <= old.score_version) or time < old.corrected_at:
        return old, "SUPERSEDED"
    if write.assumed_at and old.corrected_at:
        return old, "SUPERSEDED"
    score, reached_at, latest = old.score, old.reached_at, max(old.latest, (time, write.write_id))
    if score is None:
        score, reached_at = sent, time
    elif rules.operator == "sum":
        score, reached_at = score + sent, max(reached_at, time) if sent else reached_at
    elif write.assumed_at and sent == score:
        latest = old.latest
    elif rules.operator == "latest":
        if latest != old.latest:
            score, reached_at = sent, time
            # The time alone is a change only where it breaks ties.
            old = old if rules.ties == "first" else replace(old, reached_at=time)
    elif rules.badness(sent) < rules.badness(score):
        score, reached_at = sent, time
    elif sent == score and rules.ties == "first":
        reached_at = min(reached_at, time)
    new = replace(
        old,
        score=score,
        reached_at=reached_at,
        region=old.region or write.region,
        latest=latest,
        score_version=write.version or old.score_version,
    )
    return new, _outcome(old, new)


def _outcome(old: Player, new: Player) -> str:
    before, after = ((one.score, one.reached_at, one.region, one.is_banned) for one in (old, new))
    return "UNCHANGED" if before == after else "APPLIED"


def ranking(rules: Rules, players: Mapping[str, Player], region: str = "") -> list[Entry]:
    listed = sorted(
        (
            (rules.badness(player.score), player.reached_at if rules.ties == "first" else 0),
            player_id.encode(),
            player.score,
        )
        for player_id, player in players.items()
        if player.score is not None and not player.is_banned and region in ("", player.region)
    )
    merits = [merit for merit, _, _ in listed]
    return [
        Entry(
            player_id.decode(),
            score,
            position if rules.ties == "first" else 1 + merits.index(merit),
            position,
        )
        for position, (merit, player_id, score) in enumerate(listed, 1)
    ]
