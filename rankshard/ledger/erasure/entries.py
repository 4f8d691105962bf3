"""How an alias takes an erased player's place among a revision's entries, whose ranks must stay.

Under `first`, ids order those who tie on score and time, and the alias sorts elsewhere. So it gets
a microsecond of its own, and those behind it make room. The player's details are dropped.
Their groups stay, or else ranks in those would change.
"""

from collections import defaultdict

import numpy as np

from rankshard.keys.columns import Flags, Ints, Keys, from_texts
from rankshard.keys.delta import Delta
from rankshard.keys.formats import KeyFormat
from rankshard.keys.groups import with_groups
from rankshard.ledger.erasure.renaming import Renaming

# A time has three slots: for those who come before the player in it, the player, and those after.
_SLOTS = 3


class EntryRenaming:
    """Under `first`, show it every chunk by `find_own`, and again by `find_rivals`."""

    def __init__(self, key_format: KeyFormat, renaming: Renaming) -> None:
        self._format = key_format
        self._player_id, self._alias = renaming.player_id.encode(), from_texts([renaming.alias])
        # Both are by a score that the player has had: their times, and the slots that are taken.
        self._own_times = defaultdict[int, set[int]](set)
        self._slots = defaultdict[int, Ints](lambda: np.zeros(0, np.int64))

    @property
    def has_own(self) -> bool:
        return bool(self._own_times)

    @property
    def shifted_scores(self) -> list[int]:
        return [score for score, own in self._slots.items() if (_times(own) != own // _SLOTS).any()]

    def find_own(self, keys: Keys) -> None:
        own = keys[self._format.player_ids(keys) == self._player_id]
        for score, time in zip(self._format.scores(own), self._format.times(own), strict=True):
            self._own_times[int(score)].add(int(time))

    def find_rivals(self, keys: Keys) -> None:
        for score in self._own_times:
            self._slots[score] = np.union1d(self._slots[score], self._rivals(keys, score)[1])

    def rename(self, delta: Delta) -> Delta | None:
        """None if nothing in it changes."""
        key_format, keys = self._format, delta.keys
        player_ids, times = key_format.player_ids(keys), key_format.times(keys)
        is_own, new_times = player_ids == self._player_id, times.copy()
        for score in self.shifted_scores:
            is_rival, slots = self._rivals(keys, score)
            new_times[is_rival] = _times(self._slots[score])[self._slots[score].searchsorted(slots)]
        if not (touched := is_own | (new_times != times)).any():
            return None
        old, alias = delta[touched], self._alias
        if key_format.group_views:
            alias = with_groups(alias, key_format.groups(old.keys))
        renamed = key_format.entries(
            np.where(is_own[touched], alias, key_format.tails(old.keys)),
            key_format.tiebreaks(old.keys),
            score=key_format.scores(old.keys),
            time=new_times[touched],
            view=key_format.views(old.keys),
        )
        return Delta.join([delta[~touched], Delta(renamed, old.signs)])

    def _rivals(self, keys: Keys, score: int) -> tuple[Flags, Ints]:
        """Which have the score, and a time no earlier than the player's; and the slot of each."""
        own_times, times = sorted(self._own_times[score]), self._format.times(keys)
        is_rival = (self._format.scores(keys) == score) & (times >= own_times[0])
        player_ids, times = self._format.player_ids(keys)[is_rival], times[is_rival]
        sides = (player_ids >= self._player_id).astype(np.int64) + (player_ids > self._player_id)
        return is_rival, _SLOTS * times + sides * np.isin(times, own_times)


def _times(slots: Ints) -> Ints:
    """For each of these sorted slots: its own time, or else the next that is free."""
    places = np.arange(len(slots))
    return np.maximum.accumulate(slots // _SLOTS - places) + places
