"""The write decision in columns, for the usual case: new score events that all count.

A player with any other event is passed over, and left to the plain decision, which gives causes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rankshard.kernels.records.scoring import advance_all
from rankshard.keys.columns import Flags, Ints, Keys, Records, from_texts
from rankshard.keys.delta import Delta
from rankshard.limits import MAX_AHEAD_SECONDS
from rankshard.model.decision import Occasion
from rankshard.model.score_columns import ScoreColumns
from rankshard.model.season import SECOND, Rules
from rankshard.v1.seasons_pb2 import OPERATOR_LATEST, OPERATOR_SUM


def _record(names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names.split()])


# The kernel has the same three. An `id_order` is an event id's place among those at hand, or 0.
_TERMS = _record("is_sum is_latest descending first_wins min_score max_score")
_EVENT = _record("score time is_undated has_score_version score_version view id_order")
PLAYER = _record(
    "has_score score reached_at view banned completed_at id_order has_score_version score_version"
    " has_profile_version profile_version moderated_at"
)
_WHOLE_PLAYER = f"S{PLAYER.itemsize}"


@dataclass(frozen=True, slots=True)
class StandingColumns:
    # Of the type PLAYER.
    numbers: Records
    event_ids: Keys

    def take(self, rows: Ints) -> "StandingColumns":
        return StandingColumns(self.numbers.take(rows), self.event_ids.take(rows))

    def entries(self, rules: Rules, player_ids: Keys) -> Keys:
        """The keys of those who are on the board."""
        numbers = self.numbers
        rows = np.flatnonzero(numbers["has_score"] > numbers["banned"])
        score, time, view = (numbers[name].take(rows) for name in ("score", "reached_at", "view"))
        return rules.key_format.entries(player_ids.take(rows), score=score, time=time, view=view)


@dataclass(frozen=True, slots=True)
class Batch:
    """Events in the order of their occasion, then of their player, and then of their arrival."""

    occasions: Sequence[Occasion]
    events: ScoreColumns
    # For each event: the number of its player.
    owners: Ints
    # For each player.
    player_ids: Keys
    occasion_numbers: Ints


@dataclass(frozen=True, slots=True)
class Decided:
    # For each player. All else that is said here of one who is passed over means nothing.
    is_decided: Flags
    has_changed: Flags
    standings: StandingColumns
    # For each event.
    outcomes: Ints
    scores: Ints
    # For each occasion.
    deltas: list[Delta]


def decide_columns(batch: Batch, before: StandingColumns, is_passed_over: Flags) -> Decided:
    """The caller passes over each player who may be erased, or has an event that may not be new."""
    sent, occasions, owners = batch.events, batch.occasions, batch.owners
    of_event = batch.occasion_numbers.take(owners)
    bounds = np.array([_bounds(each) for each in occasions]).T
    now, opens_at, closes_at, min_score, max_score = (each.take(of_event) for each in bounds)
    terms = np.array([_terms(each.rules) for each in occasions], _TERMS)

    events, players = np.zeros(len(sent), _EVENT), _copy(before.numbers)
    events["score"], events["is_undated"] = sent.scores, sent.has_assumed_at
    events["time"] = np.where(sent.has_completed_at | sent.has_assumed_at, sent.times, now)
    events["has_score_version"] = sent.has_score_version
    events["score_version"] = sent.score_versions
    events["view"] = _views(occasions, sent.regions, of_event)
    if has_latest := terms["is_latest"].any():
        ids, order = np.unique(
            np.concatenate([np.zeros(1, "S1"), sent.event_ids, before.event_ids]),
            return_inverse=True,
        )
        events["id_order"], players["id_order"] = np.split(order[1:], [len(sent)])
    unchanged = _copy(players)
    outcomes, scores = advance_all(terms.take(batch.occasion_numbers), events, owners, players)

    completed_at = np.where(sent.has_completed_at, sent.times, now)
    counts = (
        (outcomes > 0)
        & _is_within(sent.scores, min_score, max_score)
        & _is_within(events["time"], 0, now + MAX_AHEAD_SECONDS * SECOND)
        & _is_within(completed_at, opens_at, closes_at - 1)
        & (events["view"] >= 0)
    )
    is_decided = ~is_passed_over
    is_decided[owners[~counts]] = False
    event_ids = ids.take(players["id_order"]) if has_latest else before.event_ids
    after = StandingColumns(players, event_ids)
    has_changed = is_decided & (players.view(_WHOLE_PLAYER) != unchanged.view(_WHOLE_PLAYER))
    deltas = _deltas(batch, before, after, has_changed)
    return Decided(is_decided, has_changed, after, outcomes, scores, deltas)


def _copy(records: Records) -> Records:
    """NumPy's own way goes field by field."""
    return records.view(np.int64).copy().view(records.dtype)


def _is_within(values: Ints, lowest: Ints | int, highest: Ints) -> Flags:
    return (lowest <= values) & (values <= highest)


def _bounds(occasion: Occasion) -> tuple[int, ...]:
    """Now, from when until when a result must have been completed, and the range of scores."""
    rules, window, never = occasion.rules, occasion.window, 2**62
    opens_at = -never if window.starts_at is None else window.starts_at
    closes_at = never if window.ends_at is None else window.ends_at
    times = (never, never) if occasion.is_closed else (opens_at, closes_at)
    return occasion.now, *times, rules.min_score, rules.max_score


def _terms(rules: Rules) -> tuple[int, ...]:
    operators = rules.operator == OPERATOR_SUM, rules.operator == OPERATOR_LATEST
    return (*operators, rules.descending, rules.first_wins, rules.min_score, rules.max_score)


def _views(occasions: Sequence[Occasion], regions: Keys, of_event: Ints) -> Ints:
    """0 for no region, and -1 for one that the season lacks."""
    views = np.zeros(len(regions), np.int64)
    for number in np.unique(of_event[regions != b""]).tolist():
        own = slice(*of_event.searchsorted([number, number + 1]))
        names = from_texts(["", *occasions[number].rules.regions])
        order = names.argsort()
        nearest = order.take(names.searchsorted(regions[own], sorter=order), mode="clip")
        views[own] = np.where(names[nearest] == regions[own], nearest, -1)
    return views


def _deltas(
    batch: Batch, before: StandingColumns, after: StandingColumns, has_changed: Flags
) -> list[Delta]:
    old, new = before.numbers, after.numbers
    first_wins = np.array([each.rules.first_wins for each in batch.occasions])
    has_moved = has_changed & (
        (old["has_score"] == 0)
        | (old["score"] != new["score"])
        | (old["view"] != new["view"])
        | ((old["reached_at"] != new["reached_at"]) & first_wins[batch.occasion_numbers])
    )
    changed = np.flatnonzero(has_moved)
    ends = batch.occasion_numbers[changed].searchsorted(np.arange(len(batch.occasions) + 1))
    deltas = []
    for occasion, (start, stop) in zip(batch.occasions, pairwise(ends.tolist()), strict=True):
        rows, rules = changed[start:stop], occasion.rules
        ids = batch.player_ids.take(rows)
        left, joined = (Delta.adding(one.take(rows).entries(rules, ids)) for one in (before, after))
        deltas.append(Delta.join([-left, joined]))
    return deltas
