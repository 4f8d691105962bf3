"""What new score events do to their players' standings, where they all count.

Its twin is the plain decision, which also takes every player who is passed over here.
"""

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN, int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.rankshard.kernels.buffers import Buffer, dense, ints_of

# These three are the record types of the same names in rankshard/model/column_decision.py.
Terms = cython.struct(
    is_sum=int64_t,
    is_latest=int64_t,
    descending=int64_t,
    first_wins=int64_t,
    min_total=int64_t,
    max_total=int64_t,
    has_details=int64_t,
    tiebreak_count=int64_t,
    # Bit n is set if tie-break n is descending.
    descending_bits=int64_t,
)
Event = cython.struct(
    score=int64_t,
    time=int64_t,
    is_undated=int64_t,
    has_score_version=int64_t,
    score_version=int64_t,
    view=int64_t,
    id_order=int64_t,
    tiebreaks=int64_t[4],
    has_profile_version=int64_t,
    profile_version=int64_t,
    # Set here: whether that is above the player's, so that the event may move them.
    is_newer=int64_t,
)
Player = cython.struct(
    has_score=int64_t,
    score=int64_t,
    reached_at=int64_t,
    view=int64_t,
    banned=int64_t,
    completed_at=int64_t,
    id_order=int64_t,
    has_score_version=int64_t,
    score_version=int64_t,
    has_profile_version=int64_t,
    profile_version=int64_t,
    moderated_at=int64_t,
    achieved_at=int64_t,
    # 1 + the row of the event whose details the player has been given, or 0.
    source=int64_t,
    tiebreaks=int64_t[4],
)

# The first two are the API's outcomes.
_APPLIED = cython.declare(cython.int, 1)
_UNCHANGED = cython.declare(cython.int, 2)
_REFUSED = cython.declare(cython.int, 0)


def advance_all(terms: object, events: object, owners: object, players: object) -> tuple:
    """Changes the players in place. Each has their own terms, and `owners` says whose an event is.

    Returns each event's outcome, or 0 if it is refused, and the player's score after it.
    """
    of_players: Buffer = dense(players, cython.sizeof(Player), -1)
    of_terms: Buffer = dense(terms, cython.sizeof(Terms), of_players.count)
    of_events: Buffer = dense(events, cython.sizeof(Event), -1)
    of_owners: Buffer = dense(owners, 8, of_events.count)
    outcomes, scores = np.empty((2, of_events.count), np.int64)
    own_outcomes: cython.pointer[int64_t] = ints_of(outcomes)
    own_scores: cython.pointer[int64_t] = ints_of(scores)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(of_events.count):
            owner: int64_t = cython.cast(cython.pointer[int64_t], of_owners.data)[row]
            if not 0 <= owner < of_players.count:
                raise ValueError("an event's owner is out of range")
            player = cython.cast(cython.pointer[Player], of_players.data) + owner
            own_outcomes[row] = _advance(
                cython.cast(cython.pointer[Terms], of_terms.data) + owner,
                cython.cast(cython.pointer[Event], of_events.data) + row,
                player,
                row,
            )
            own_scores[row] = player.score
    return outcomes, scores


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(
    terms: cython.pointer[Terms],
    event: cython.pointer[Event],
    player: cython.pointer[Player],
    row: Py_ssize_t,
) -> cython.int:
    old: Player = player[0]
    order: cython.int = _compare(terms, event.score, event.tiebreaks, player)
    if old.banned or event.time < old.moderated_at:
        return _REFUSED
    if event.is_undated and (old.moderated_at or (old.completed_at and order)):
        return _REFUSED
    if event.has_score_version:
        if terms.is_sum or (old.has_score_version and event.score_version <= old.score_version):
            return _REFUSED
        player.has_score_version, player.score_version = True, event.score_version

    dated_at: int64_t = 0 if event.is_undated else event.time
    is_source: cython.bint = False
    if terms.is_sum:
        if not _add(terms, event, player):
            return _REFUSED
        is_source = not old.has_score or dated_at > old.achieved_at
        is_source |= dated_at == old.achieved_at and event.id_order > old.id_order
    elif event.is_undated and not order:
        pass
    elif terms.is_latest:
        is_source = _is_later(event, player)
        if is_source:
            player.completed_at, player.id_order = dated_at, event.id_order
    else:
        is_source = order > 0 or (not order and terms.first_wins and event.time < old.reached_at)
    if is_source and not terms.is_sum:
        player.score, player.reached_at = event.score, event.time
        memcpy(player.tiebreaks, event.tiebreaks, cython.sizeof(player.tiebreaks))
    if is_source and terms.has_details:
        player.achieved_at, player.id_order, player.source = dated_at, event.id_order, row + 1

    player.has_score, player.view = True, old.view or event.view
    if event.has_profile_version and (
        not old.has_profile_version or event.profile_version > old.profile_version
    ):
        event.is_newer, player.view = True, event.view or old.view
        player.has_profile_version, player.profile_version = True, event.profile_version
    has_moved: cython.bint = terms.first_wins and player.reached_at != old.reached_at
    if has_moved or player.view != old.view or player.source != old.source:
        return _APPLIED
    is_same: cython.bint = not _compare(terms, player.score, player.tiebreaks, cython.address(old))
    return _UNCHANGED if is_same else _APPLIED


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compare(
    terms: cython.pointer[Terms],
    score: int64_t,
    tiebreaks: cython.pointer[int64_t],
    player: cython.pointer[Player],
) -> cython.int:
    """1 if these are better than what the player has, 0 if they are the same, and else -1."""
    if not player.has_score:
        return 1
    if score != player.score:
        return 1 if (score > player.score) == (terms.descending != 0) else -1
    at: Py_ssize_t
    for at in range(min(terms.tiebreak_count, 4)):
        if tiebreaks[at] != player.tiebreaks[at]:
            is_higher: cython.bint = tiebreaks[at] > player.tiebreaks[at]
            return 1 if is_higher == (terms.descending_bits >> at & 1) else -1
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add(
    terms: cython.pointer[Terms], event: cython.pointer[Event], player: cython.pointer[Player]
) -> cython.bint:
    """False if a sum is out of range. A player with no score has zeros."""
    is_nothing: cython.bint = not event.score
    if not _add_to(cython.address(player.score), event.score):
        return False
    at: Py_ssize_t
    for at in range(min(terms.tiebreak_count, 4)):
        is_nothing &= not event.tiebreaks[at]
        if not _add_to(player.tiebreaks + at, event.tiebreaks[at]):
            return False
    if not player.has_score:
        player.reached_at = event.time
    elif not is_nothing:
        player.reached_at = max(player.reached_at, event.time)
    return terms.min_total <= player.score <= terms.max_total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_to(total: cython.pointer[int64_t], more: int64_t) -> cython.bint:
    if total[0] > INT64_MAX - more if more > 0 else total[0] < INT64_MIN - more:
        return False
    total[0] += more
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_later(event: cython.pointer[Event], player: cython.pointer[Player]) -> cython.bint:
    """A result with a real time is taken to be later than any with none."""
    if not player.id_order:
        return True
    if (not event.is_undated) != (player.completed_at > 0):
        return not event.is_undated
    if event.time != player.reached_at:
        return event.time > player.reached_at
    return event.id_order > player.id_order
