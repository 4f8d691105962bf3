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
from rankshard.keys.details import Details
from rankshard.keys.groups import with_groups
from rankshard.limits import MAX_AHEAD_SECONDS, MAX_TIEBREAKS
from rankshard.model.column_groups import Naming, place_columns
from rankshard.model.decision import Occasion
from rankshard.model.score_columns import ScoreColumns
from rankshard.model.season import SECOND, Rules
from rankshard.v1.scores_pb2 import OUTCOME_APPLIED
from rankshard.v1.seasons_pb2 import OPERATOR_LATEST, OPERATOR_SUM


def _record(names: str) -> np.dtype[np.void]:
    shapes = {"tiebreaks": (MAX_TIEBREAKS,)}
    return np.dtype([(name, np.int64, shapes.get(name, ())) for name in names.split()])


# The kernel has the same three. An `id_order` is an event id's place among those at hand, or 0.
_TERMS = _record(
    "is_sum is_latest descending first_wins min_total max_total has_details tiebreak_count"
    " descending_bits"
)
_EVENT = _record(
    "score time is_undated has_score_version score_version view id_order tiebreaks"
    " has_profile_version profile_version is_newer"
)
PLAYER = _record(
    "has_score score reached_at view banned completed_at id_order has_score_version score_version"
    " has_profile_version profile_version moderated_at achieved_at source tiebreaks"
)
_WHOLE_PLAYER = f"S{PLAYER.itemsize}"


@dataclass(frozen=True, slots=True)
class StandingColumns:
    # Of the type PLAYER.
    numbers: Records
    event_ids: Keys
    metadata: Keys
    # None if nobody has any.
    groups: Keys | None = None

    def take(self, rows: Ints) -> "StandingColumns":
        texts = self.event_ids.take(rows), self.metadata.take(rows)
        groups = None if self.groups is None else self.groups.take(rows)
        return StandingColumns(self.numbers.take(rows), *texts, groups)

    def entries(self, rules: Rules, rows: Ints, player_ids: Keys) -> Keys:
        """The keys of those of these rows who are on the board. There is an id for every row."""
        numbers = self.numbers
        rows = rows[numbers["has_score"][rows] > numbers["banned"][rows]]
        score, time, view = (numbers[name][rows] for name in ("score", "reached_at", "view"))
        tails = player_ids.take(rows)
        if rules.groupings and self.groups is not None:
            tails = with_groups(tails, self.groups.take(rows))
        if rules.details:
            texts = self.event_ids.take(rows), self.metadata.take(rows)
            tails = Details(numbers["achieved_at"][rows], *texts).after(tails)
        tiebreaks = numbers["tiebreaks"][rows].T if rules.tiebreaks else ()
        return rules.key_format.entries(tails, tiebreaks, score=score, time=time, view=view)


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
    # If players with the same number here are one person: they are passed over together.
    persons: Ints | None = None

    def tiebreak_counts(self) -> Ints:
        """For each player."""
        counts = np.array([len(each.rules.tiebreaks) for each in self.occasions])
        return counts.take(self.occasion_numbers)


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
    # For each event: the league that it gave and its result's message, which are mostly empty.
    leagues: Keys
    messages: Keys
    # For each occasion: the new count of each division in which a seat was taken.
    seats: list[dict[str, int]]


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
    if sent.has_profile_version.any():
        events["has_profile_version"] = sent.has_profile_version
        events["profile_version"] = sent.profile_versions
    events["view"] = _views(occasions, sent.regions, of_event)
    events["tiebreaks"][:, : sent.tiebreaks.shape[1]] = sent.tiebreaks
    if keeps_ids := (terms["is_latest"] | terms["has_details"]).any():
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
    if batch.persons is not None and not is_decided.all():
        is_decided = ~np.isin(batch.persons, batch.persons[~is_decided])
    event_ids = ids.take(players["id_order"]) if keeps_ids else before.event_ids
    metadata, sources = before.metadata, players["source"]
    if terms["has_details"].any():
        metadata = np.where(sources > 0, sent.metadata.take(sources - 1), metadata)
    groups, is_regrouped = before.groups, np.zeros(len(players), np.bool_)
    leagues = messages = np.zeros(len(sent), "S1")
    seats: list[dict[str, int]] = [{} for _ in occasions]
    if any(each.rules.groupings for each in occasions):
        old = np.zeros(len(players), "S1") if groups is None else groups
        naming = Naming(occasions, of_event, owners, sent.groups, events["is_newer"] != 0)
        placed = place_columns(naming, old, is_decided)
        outcomes[placed.has_moved] = OUTCOME_APPLIED
        groups, is_regrouped = placed.groups, placed.groups != old
        leagues, messages, seats = placed.leagues, placed.messages, placed.seats
    after = StandingColumns(players, event_ids, metadata, groups)
    differs = players.view(_WHOLE_PLAYER) != unchanged.view(_WHOLE_PLAYER)
    has_changed = is_decided & (differs | is_regrouped)
    deltas = _deltas(batch, before, after, has_changed, is_regrouped)
    return Decided(
        is_decided, has_changed, after, outcomes, scores, deltas, leagues, messages, seats
    )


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
    return occasion.now, *times, *rules.score_range


def _terms(rules: Rules) -> tuple[int, ...]:
    operators = rules.operator == OPERATOR_SUM, rules.operator == OPERATOR_LATEST
    bits = sum(each.descending << number for number, each in enumerate(rules.tiebreaks))
    order = rules.descending, rules.first_wins
    return (*operators, *order, *rules.total_range, rules.details, len(rules.tiebreaks), bits)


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
    batch: Batch,
    before: StandingColumns,
    after: StandingColumns,
    has_changed: Flags,
    is_regrouped: Flags,
) -> list[Delta]:
    old, new = before.numbers, after.numbers
    first_wins = np.array([each.rules.first_wins for each in batch.occasions])
    has_moved = (
        (old["has_score"] == 0)
        | (old["score"] != new["score"])
        | (old["view"] != new["view"])
        | (new["source"] > 0)
        | is_regrouped
        | ((old["reached_at"] != new["reached_at"]) & first_wins[batch.occasion_numbers])
    )
    if batch.events.tiebreaks.size:
        has_moved |= (old["tiebreaks"] != new["tiebreaks"]).any(axis=1)
    changed = np.flatnonzero(has_changed & has_moved)
    ends = batch.occasion_numbers[changed].searchsorted(np.arange(len(batch.occasions) + 1))
    deltas = []
    for occasion, (start, stop) in zip(batch.occasions, pairwise(ends.tolist()), strict=True):
        own = occasion.rules, changed[start:stop], batch.player_ids
        left, joined = (Delta.adding(one.entries(*own)) for one in (before, after))
        deltas.append(Delta.join([-left, joined]))
    return deltas
