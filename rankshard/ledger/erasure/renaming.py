"""How an alias takes an erased player's place in text, and in revisions whose ranks must stay."""

import hashlib
import re
from collections.abc import Sequence
from itertools import count

import numpy as np
from msgspec import json
from msgspec.structs import replace

from rankshard.keys.columns import NO_KEYS, Keys, from_texts, to_texts
from rankshard.keys.delta import Delta
from rankshard.keys.formats import GLOBAL_VIEW
from rankshard.model.events import WriteRequest
from rankshard.model.season import Note, Season

DISTINCTIVE_ID_LENGTH = 6


class Renaming:
    def __init__(self, season: Season, player_id: str, seed: str) -> None:
        """The seed is random and is thrown away afterwards, so the alias leads nowhere."""
        self.player_id = player_id
        self._format = season.rules.key_format
        self._word = re.compile(rf"(?<![^\W_]){re.escape(player_id)}(?![^\W_])")
        digests = (hashlib.sha256(f"{seed} {season.uid} {n}".encode()).hexdigest() for n in count())
        aliases = (f"erased-{digest[:16]}" for digest in digests)
        partition = season.partition_of(player_id)
        self.alias = next(alias for alias in aliases if season.partition_of(alias) == partition)
        # New times, by score, time and id.
        self.shifts: dict[tuple[int, int, str], int] = {}
        self._shifted = NO_KEYS

    def in_text(self, text: str) -> str:
        """Replaces the id where it is not part of a longer word."""
        return self._word.sub(self.alias, text)

    def in_note(self, note: Note, *, is_own: bool = False) -> Note:
        """In a note on others, a short id is more likely some other word or number."""
        if not is_own and len(self.player_id) < DISTINCTIVE_ID_LENGTH:
            return note
        return Note(self.in_text(note.reason), self.in_text(note.evidence), note.approver)

    def in_stored_note(self, stored: str, *, is_own: bool = False) -> str:
        if not stored:
            return stored
        return json.encode(self.in_note(json.decode(stored, type=Note), is_own=is_own)).decode()

    def in_own_request(self, request: WriteRequest) -> WriteRequest:
        return replace(
            request,
            player_id=self.alias,
            event_id=self.in_text(request.event_id),
            match_id=self.in_text(request.match_id),
            note=self.in_stored_note(request.note, is_own=True),
        )

    def own(self, entries: Keys) -> Keys:
        return entries.compress(self._format.player_ids(entries) == self.player_id.encode())

    def rivals(self, entries: Keys, own: Keys) -> Keys:
        """Those with a score that the player has had, and a time no earlier."""
        same_score = np.isin(self._format.scores(entries), self._format.scores(own))
        no_earlier = self._format.times(entries) >= self._format.times(own).min()
        return entries.compress(same_score & no_earlier)

    def keep_order(self, rivals: Sequence[Keys]) -> None:
        """Under `first`, ids order those who tie on score and time, and the alias sorts elsewhere.

        So the alias gets a microsecond of its own, and those behind it make room.
        """
        keys = np.unique(self._format.in_view(np.concatenate(rivals), GLOBAL_VIEW))
        rows = self._rows(keys)
        shifted, new_time = [], 0
        for number, (score, time, player_id) in enumerate(rows):
            if number and rows[number - 1][0] == score:
                _, last_time, last_id = rows[number - 1]
                must_differ = time > last_time or self.player_id in (player_id, last_id)
                new_time = max(time, new_time + must_differ)
            else:
                new_time = time
            if new_time != time:
                self.shifts[score, time, player_id] = new_time
                shifted.append(number)
        self._shifted = keys[shifted]

    def in_entries(self, delta: Delta) -> Delta | None:
        """None if nothing in it changes."""
        touched = self._format.player_ids(delta.keys) == self.player_id.encode()
        if self.shifts:
            touched |= np.isin(self._format.in_view(delta.keys, GLOBAL_VIEW), self._shifted)
        if not touched.any():
            return None
        old = delta[touched]
        rows = self._rows(old.keys)
        keys = self._format.entries(
            from_texts([self.alias if row[2] == self.player_id else row[2] for row in rows]),
            score=[row[0] for row in rows],
            time=[self.shifts.get(row, row[1]) for row in rows],
            view=self._format.views(old.keys),
        )
        return Delta.join([delta[~touched], Delta(keys, old.signs)])

    def _rows(self, keys: Keys) -> list[tuple[int, int, str]]:
        times = self._format.times(keys).tolist()
        player_ids = to_texts(self._format.player_ids(keys))
        return list(zip(self._format.scores(keys).tolist(), times, player_ids, strict=True))
