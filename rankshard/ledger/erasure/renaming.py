"""How an alias takes an erased player's place in text."""

import hashlib
import re
from dataclasses import dataclass
from itertools import count

from msgspec import json
from msgspec.structs import replace

from rankshard.model.events import WriteRequest
from rankshard.model.season import Note, Season

# A shorter id that turns up in a text is more likely some other word or number.
DISTINCTIVE_ID_LENGTH = 6
# Stands in a text that belongs to no alias.
NOBODY = "[erased]"


@dataclass(frozen=True)
class Renaming:
    player_id: str
    alias: str

    @staticmethod
    def within(season: Season, player_id: str, seed: str) -> "Renaming":
        """The seed is random and is thrown away afterwards, so the alias leads nowhere."""
        digests = (hashlib.sha256(f"{seed} {season.uid} {n}".encode()).hexdigest() for n in count())
        aliases = (f"erased-{digest[:16]}" for digest in digests)
        partition = season.partition_of(player_id)
        alias = next(alias for alias in aliases if season.partition_of(alias) == partition)
        return Renaming(player_id, alias)

    @property
    def is_distinctive(self) -> bool:
        return len(self.player_id) >= DISTINCTIVE_ID_LENGTH

    def in_own_text(self, text: str) -> str:
        if self.is_distinctive:
            return self.alias.join(
                part.replace(self.player_id, self.alias) for part in text.split(self.alias)
            )
        return self._as_a_word(text)

    def in_note(self, note: Note, *, is_own: bool = False) -> Note:
        """In a note on others, a longer word that holds the id may be another player's."""
        if not is_own and not self.is_distinctive:
            return note
        rename = self.in_own_text if is_own else self._as_a_word
        return Note(rename(note.reason), rename(note.evidence), note.approver)

    def in_stored_note(self, stored: str, *, is_own: bool = False) -> str:
        if not stored:
            return stored
        return json.encode(self.in_note(json.decode(stored, type=Note), is_own=is_own)).decode()

    def in_own_request(self, request: WriteRequest) -> WriteRequest:
        """For an admin's action."""
        event_id = request.event_id.replace(self.player_id, self.alias)
        note = self.in_stored_note(request.note, is_own=True)
        return replace(request, player_id=self.alias, event_id=event_id, note=note)

    def _as_a_word(self, text: str) -> str:
        word = rf"(?<![^\W_]){re.escape(self.player_id)}(?![^\W_])"
        return self.alias.join(re.sub(word, self.alias, part) for part in text.split(self.alias))
