"""The events that bring a player's score in the season to what the sorted set has."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rankshard.cli.terminal.results import ACCEPTED
from rankshard.cli.transfer.moving.watching import Watch
from rankshard.v1.scores_pb2 import ACTION_CORRECT, ACTION_SCORE, HistoryItem, ScoreEvent


class Imported(NamedTuple):
    """How much of a player's unsent score a sum has taken, and the id for any more."""

    score: int
    next_event_id: str

    @classmethod
    def find(cls, history: Iterable[HistoryItem], first_id: str) -> "Imported":
        """Ids are numbered, so of two runs that have read the same history only one adds to it."""
        pattern = re.compile(rf"{first_id}(-\d+)?")
        own = [item for item in history if pattern.fullmatch(item.event_id)]
        count = len({item.event_id for item in own})
        score = sum(item.score for item in own if item.outcome in ACCEPTED)
        return cls(score, f"{first_id}-{count}" if count else first_id)


def is_corrected(newest_first: Iterable[HistoryItem]) -> bool:
    """Whether an admin set the score that the player has."""
    for item in newest_first:
        if item.outcome in ACCEPTED and item.action in (ACTION_SCORE, ACTION_CORRECT):
            return item.action == ACTION_CORRECT
    return False


def rest_of_unsent(player_id: str, watch: Watch, imported: Imported) -> ScoreEvent:
    """It depends on no write in flight, so it is exact however busy the player is."""
    return _undated(player_id, imported.next_event_id, watch.last.unsent - imported.score, watch)


def lost_sum(player_id: str, watch: Watch, first_id: str, attempt: int) -> ScoreEvent:
    """Two runs that have seen the same scores send the same event."""
    ours, theirs = watch.last.in_season or 0, watch.last.in_set or 0
    return _undated(player_id, f"{first_id}-from{ours}to{theirs}-{attempt}", theirs - ours, watch)


def score_in_set(player_id: str, watch: Watch, first_id: str, *, is_dated: bool) -> ScoreEvent:
    """Dated when it was first seen, it wins over the results before it and loses to any since."""
    event = _undated(player_id, f"{first_id}-at{watch.since}", watch.last.in_set or 0, watch)
    if is_dated:
        event.ClearField("assumed_at")
        event.completed_at.FromMicroseconds(watch.since)
    return event


def _undated(player_id: str, event_id: str, score: int, watch: Watch) -> ScoreEvent:
    """Such an event overrides no correction, removal or erasure."""
    event = ScoreEvent(player_id=player_id, event_id=event_id, score=score)
    event.assumed_at.FromMicroseconds(watch.since)
    return event
