"""The life of a board under one leader. Only `Board` applies this table."""

from enum import Enum, auto


class BoardState(Enum):
    # It has no manifest, and waits for a load.
    EMPTY = auto()
    # Its source may have more than its manifest, so epochs run.
    BEHIND = auto()
    # Its manifest had all that its source had, when that was last looked at.
    CURRENT = auto()
    # Its manifest is still served, but no epoch can build on it. It waits for a load.
    DAMAGED = auto()
    # It has been unloaded, and publishes nothing more.
    RETIRED = auto()

    @property
    def runs_epochs(self) -> bool:
        return self in (BoardState.BEHIND, BoardState.CURRENT)


class Trigger(Enum):
    # A whole manifest has been published, or taken over from an earlier leader.
    LOADED = auto()
    SOURCE_MOVED = auto()
    CAUGHT_UP = auto()
    # The ledger does not follow on from the manifest, or the sums disagree.
    FOUND_WRONG = auto()
    UNLOADED = auto()


TRANSITIONS = {
    (BoardState.EMPTY, Trigger.LOADED): BoardState.BEHIND,
    (BoardState.EMPTY, Trigger.UNLOADED): BoardState.RETIRED,
    (BoardState.BEHIND, Trigger.LOADED): BoardState.BEHIND,
    (BoardState.BEHIND, Trigger.SOURCE_MOVED): BoardState.BEHIND,
    (BoardState.BEHIND, Trigger.CAUGHT_UP): BoardState.CURRENT,
    (BoardState.BEHIND, Trigger.FOUND_WRONG): BoardState.DAMAGED,
    (BoardState.BEHIND, Trigger.UNLOADED): BoardState.RETIRED,
    (BoardState.CURRENT, Trigger.LOADED): BoardState.BEHIND,
    (BoardState.CURRENT, Trigger.SOURCE_MOVED): BoardState.BEHIND,
    (BoardState.CURRENT, Trigger.CAUGHT_UP): BoardState.CURRENT,
    (BoardState.CURRENT, Trigger.FOUND_WRONG): BoardState.DAMAGED,
    (BoardState.CURRENT, Trigger.UNLOADED): BoardState.RETIRED,
    (BoardState.DAMAGED, Trigger.LOADED): BoardState.BEHIND,
    # A copy runs beside the epochs, so it can find damage while one of them is under way.
    (BoardState.DAMAGED, Trigger.SOURCE_MOVED): BoardState.DAMAGED,
    (BoardState.DAMAGED, Trigger.CAUGHT_UP): BoardState.DAMAGED,
    (BoardState.DAMAGED, Trigger.FOUND_WRONG): BoardState.DAMAGED,
    (BoardState.DAMAGED, Trigger.UNLOADED): BoardState.RETIRED,
}


def next_state(state: BoardState, trigger: Trigger) -> BoardState:
    """A pair that the table lacks is a bug."""
    if (state, trigger) not in TRANSITIONS:
        raise RuntimeError(f"a board that is {state.name} cannot have {trigger.name}")
    return TRANSITIONS[state, trigger]
