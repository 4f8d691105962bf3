"""The life of a board under one leader. Only `Board` applies this table."""

from enum import Enum, auto


class Life(Enum):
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
        return self in (Life.BEHIND, Life.CURRENT)


class Happening(Enum):
    # A whole manifest has been published, or taken over from an earlier leader.
    LOADED = auto()
    SOURCE_MOVED = auto()
    CAUGHT_UP = auto()
    # The ledger does not follow on from the manifest, or the sums disagree.
    FOUND_WRONG = auto()
    UNLOADED = auto()


TRANSITIONS = {
    (Life.EMPTY, Happening.LOADED): Life.BEHIND,
    (Life.EMPTY, Happening.UNLOADED): Life.RETIRED,
    (Life.BEHIND, Happening.LOADED): Life.BEHIND,
    (Life.BEHIND, Happening.SOURCE_MOVED): Life.BEHIND,
    (Life.BEHIND, Happening.CAUGHT_UP): Life.CURRENT,
    (Life.BEHIND, Happening.FOUND_WRONG): Life.DAMAGED,
    (Life.BEHIND, Happening.UNLOADED): Life.RETIRED,
    (Life.CURRENT, Happening.LOADED): Life.BEHIND,
    (Life.CURRENT, Happening.SOURCE_MOVED): Life.BEHIND,
    (Life.CURRENT, Happening.CAUGHT_UP): Life.CURRENT,
    (Life.CURRENT, Happening.FOUND_WRONG): Life.DAMAGED,
    (Life.CURRENT, Happening.UNLOADED): Life.RETIRED,
    (Life.DAMAGED, Happening.LOADED): Life.BEHIND,
    # A copy runs beside the epochs, so it can find damage while one of them is under way.
    (Life.DAMAGED, Happening.SOURCE_MOVED): Life.DAMAGED,
    (Life.DAMAGED, Happening.CAUGHT_UP): Life.DAMAGED,
    (Life.DAMAGED, Happening.FOUND_WRONG): Life.DAMAGED,
    (Life.DAMAGED, Happening.UNLOADED): Life.RETIRED,
}


def after(life: Life, happening: Happening) -> Life:
    """A pair that the table lacks is a bug."""
    if (life, happening) not in TRANSITIONS:
        raise RuntimeError(f"a board that is {life.name} cannot have {happening.name}")
    return TRANSITIONS[life, happening]
