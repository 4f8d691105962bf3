"""A score event or an admin's action: as it is sent, as it is answered, and as it is stored."""

from msgspec import Struct
from msgspec.structs import replace

from rankshard.model.season import Place
from rankshard.v1.scores_pb2 import ACTION_SCORE, Action, Outcome


class WriteRequest(Struct, frozen=True, gc=False):
    player_id: str
    # For an admin's action, the id of the request.
    event_id: str
    action: Action.ValueType = ACTION_SCORE
    score: int | None = None
    match_id: str = ""
    score_version: int | None = None
    completed_at: int | None = None
    region: str = ""
    profile_version: int | None = None
    # An admin's Note, as JSON.
    note: str = ""
    # These two may differ in a retry. The first is the name of the admin's key. The second is set
    # on an old result whose time is unknown, and is the time by which it ranks.
    actor: str = ""
    assumed_at: int | None = None
    # With a score: one for each of the season's.
    tiebreaks: tuple[int, ...] = ()
    metadata: str = ""
    # Those that it names, as `groups.to_groups` writes them.
    groups: str = ""
    # For a void.
    voided_event_id: str = ""

    def time(self, received_at: int) -> int:
        if self.completed_at is not None:
            return self.completed_at
        return received_at if self.assumed_at is None else self.assumed_at

    def repeats(self, other: "WriteRequest") -> bool:
        return replace(self, actor=other.actor, assumed_at=other.assumed_at) == other


class WriteAnswer(Struct, frozen=True, gc=False):
    outcome: Outcome.ValueType
    # The cause of a refusal, or which groups were passed over.
    message: str = ""
    score_after: int | None = None
    # True if this is the stored answer to an earlier copy of the request.
    is_duplicate: bool = False
    # The league in which it placed the player, if it did. A replay takes it from here.
    league: str = ""
    # In a series, an answer is that of one season, or else sums up those of several.
    place: Place | None = None
    seasons: tuple["WriteAnswer", ...] = ()


class StoredEvent(Struct, frozen=True, gc=False):
    request: WriteRequest
    answer: WriteAnswer
    received_at: int
    # The revision that it made, if it amended a FINAL season.
    revision: int = 0
    # Where its partition keeps it, once it does. A player's later events have higher ones.
    pointer: int = 0
