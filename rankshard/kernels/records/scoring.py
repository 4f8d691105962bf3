"""What new score events do to their players' standings, where they all count.

Its twin is the plain decision, which also takes every player who is passed over here.
"""

import cython
import numpy as np
from cython import Py_ssize_t
from cython.cimports.libc.stdint import INT64_MAX, INT64_MIN, int64_t
from cython.cimports.rankshard.kernels.buffers import Buffer, dense, ints_of

# These three are the record types of the same names in rankshard/model/column_decision.py.
Terms = cython.struct(
    is_sum=int64_t,
    is_latest=int64_t,
    descending=int64_t,
    first_wins=int64_t,
    min_score=int64_t,
    max_score=int64_t,
)
Event = cython.struct(
    score=int64_t,
    time=int64_t,
    is_undated=int64_t,
    has_score_version=int64_t,
    score_version=int64_t,
    view=int64_t,
    id_order=int64_t,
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
            )
            own_scores[row] = player.score
    return outcomes, scores


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(
    terms: cython.pointer[Terms], event: cython.pointer[Event], player: cython.pointer[Player]
) -> cython.int:
    old: Player = player[0]
    is_same: cython.bint = old.has_score and event.score == old.score
    if old.banned or event.time < old.moderated_at:
        return _REFUSED
    if event.is_undated and (old.moderated_at or (old.completed_at and not is_same)):
        return _REFUSED
    if event.has_score_version:
        if terms.is_sum or (old.has_score_version and event.score_version <= old.score_version):
            return _REFUSED
        player.has_score_version, player.score_version = True, event.score_version

    if terms.is_sum:
        if not _add(terms, event, player):
            return _REFUSED
    elif event.is_undated and is_same:
        pass
    elif terms.is_latest:
        if _is_later(event, player):
            player.score, player.reached_at = event.score, event.time
            player.completed_at = 0 if event.is_undated else event.time
            player.id_order = event.id_order
    elif is_same:
        if terms.first_wins:
            player.reached_at = min(old.reached_at, event.time)
    elif not old.has_score or (event.score > old.score) == (terms.descending != 0):
        player.score, player.reached_at = event.score, event.time

    player.has_score, player.view = True, old.view or event.view
    has_moved: cython.bint = terms.first_wins and player.reached_at != old.reached_at
    if not old.has_score or player.score != old.score or has_moved or player.view != old.view:
        return _APPLIED
    return _UNCHANGED


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add(
    terms: cython.pointer[Terms], event: cython.pointer[Event], player: cython.pointer[Player]
) -> cython.bint:
    """False if the sum is out of range."""
    if not player.has_score:
        player.score, player.reached_at = event.score, event.time
    elif event.score:
        if event.score > 0 and player.score > INT64_MAX - event.score:
            return False
        if event.score < 0 and player.score < INT64_MIN - event.score:
            return False
        player.score += event.score
        player.reached_at = max(player.reached_at, event.time)
    return terms.min_score <= player.score <= terms.max_score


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
