"""The rules of `groups.py` in columns, for events that all count."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rankshard.kernels.texts import written_numbers
from rankshard.keys.columns import Flags, Ints, Keys, from_texts, side_by_side, spread, stable_order
from rankshard.keys.groups import join_groups, split_groups
from rankshard.model.decision import Occasion
from rankshard.model.groups import LEAGUE_MARK, MAIN_DIVISION, passed_over

_MARK = LEAGUE_MARK.encode()


@dataclass(frozen=True, slots=True)
class Naming:
    """Events in the order of their occasion, then of their player, and then of their arrival."""

    occasions: Sequence[Occasion]
    # For each event: the numbers of its occasion and its player, and the groups that it names.
    occasion_numbers: Ints
    owners: Ints
    groups: Keys
    # Whether its profile_version is above the player's.
    may_move: Flags


@dataclass(frozen=True, slots=True)
class Placed:
    # For each player.
    groups: Keys
    # For each event: whether it changed them, the league that it gave, and its result's message.
    has_moved: Flags
    leagues: Keys
    messages: Keys
    # For each occasion: the new count of each division in which a seat was taken.
    seats: list[dict[str, int]]


def place_columns(sent: Naming, before: Keys, is_decided: Flags) -> Placed:
    """Only players who are decided take seats, in the order of their ids."""
    owners, rules = sent.owners, [each.rules for each in sent.occasions]
    count = max(len(each.groupings) for each in rules)
    league_slots = np.array([len(each.group_by) if each.league_size else -1 for each in rules])
    firsts = owners.searchsorted(np.arange(len(before)))
    lasts = np.append(firsts[1:], len(owners)) - 1
    has_moved, is_passed_over = np.zeros((2, len(owners)), np.bool_)
    leagues, seats = np.zeros(len(owners), "S1"), [dict[str, int]() for _ in rules]
    afters = []
    columns = zip(split_groups(before, count), split_groups(sent.groups, count), strict=True)
    for slot, (old, named) in enumerate(columns):
        is_league, is_named = (league_slots == slot).take(sent.occasion_numbers), named != b""
        offered, may_place, may_move = named, is_named, is_named & sent.may_move
        if is_league.any():
            new = firsts[is_league[firsts] & is_decided & (old == b"")]
            given = spread(_take_seats(sent, new, named[new], seats), new, len(owners))
            leagues = np.where(is_league, given, leagues)
            offered = np.where(is_league, given, named)
            may_place, may_move = offered != b"", may_move & ~is_league
        after = _after_each(owners, firsts, old, offered, may_place, may_move)
        previous = np.roll(after, 1)
        previous[firsts] = old
        has_moved |= after != previous
        differs = is_named & (after != named)
        if len(rows := np.flatnonzero(is_named & is_league)):
            differs[rows] = ~_are_of_division(after[rows], named[rows])
        is_passed_over |= differs
        afters.append(after)
    rows = np.flatnonzero(is_passed_over & is_decided[owners])
    messages = spread(_messages(sent, rows, afters), rows, len(owners))
    groups = join_groups([after.take(lasts) for after in afters])
    return Placed(groups, has_moved, leagues, messages, seats)


def _after_each(
    owners: Ints, firsts: Ints, old: Keys, offered: Keys, may_place: Flags, may_move: Flags
) -> Keys:
    """For each event: its player's group in one grouping afterwards."""
    own_firsts = firsts.take(owners)
    is_placed = (old != b"").take(owners) | (np.append(-1, _latest(may_place)[:-1]) >= own_firsts)
    sources = _latest(may_move | (may_place & ~is_placed))
    return np.where(sources >= own_firsts, offered.take(sources), old.take(owners))


def _latest(flags: Flags) -> Ints:
    """For each row, the last up to it that is flagged, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def _take_seats(sent: Naming, rows: Ints, divisions: Keys, seats: list[dict[str, int]]) -> Keys:
    """The league of each of these events."""
    if not len(rows):
        return divisions
    divisions = np.where(divisions == b"", MAIN_DIVISION.encode(), divisions)
    of_row, numbers = sent.occasion_numbers[rows], np.empty(len(rows), np.int64)
    order = stable_order(queues := side_by_side(of_row.astype(">u4"), divisions))
    ends = np.flatnonzero(queues[order[1:]] != queues[order[:-1]]) + 1
    for start, stop in pairwise([0, *ends.tolist(), len(rows)]):
        own = order[start:stop]
        number, division = int(of_row[own[0]]), divisions[own[0]].decode()
        occasion = sent.occasions[number]
        taken = occasion.seats.taken[division]
        numbers[own] = occasion.seats.league_number(occasion.rules, taken + np.arange(len(own)))
        seats[number][division] = taken + len(own)
    return np.strings.add(np.strings.add(divisions, _MARK), written_numbers(numbers, 0, False))


def _are_of_division(leagues: Keys, divisions: Keys) -> Flags:
    is_as_long = np.strings.rfind(leagues, _MARK) == np.strings.str_len(divisions)
    flags: Flags = is_as_long & np.strings.startswith(leagues, divisions)
    return flags


def _messages(sent: Naming, rows: Ints, afters: Sequence[Keys]) -> Keys:
    columns = (
        sent.occasion_numbers[rows],
        join_groups([after[rows] for after in afters]),
        sent.groups[rows],
    )
    return from_texts(
        [
            passed_over(sent.occasions[number].rules, own.decode(), named.decode())
            for number, own, named in zip(*(column.tolist() for column in columns), strict=True)
        ]
    )
