"""Events and standings as format 1 had them, and the sums by which their copies are checked."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import astuple

from rankshard.keys.columns import CHECKSUM_MODULUS
from rankshard.ledger.formats.rows import AMENDMENTS, partition_key, split_key
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import Season
from rankshard.model.standing import Standing

OldRow = Sequence[Any]
# Format 1 had the fields before these.
_REQUEST_FIELDS = WriteRequest.__struct_fields__.index("assumed_at")
_ANSWER_FIELDS = WriteAnswer.__struct_fields__.index("is_duplicate")
_STANDING_FIELDS = Standing.__struct_fields__.index("tiebreaks")


class Sum(Struct, frozen=True, array_like=True):
    count: int = 0
    checksum: int = 0

    def plus(self, rows: Iterable[OldRow]) -> "Sum":
        hashed = [hashlib.sha256(msgpack.encode(tuple(row))).digest()[:8] for row in rows]
        checksum = sum(map(int.from_bytes, hashed), self.checksum) % CHECKSUM_MODULUS
        return Sum(self.count + len(hashed), checksum)


def new_key(seasons: Mapping[int, Season], row: OldRow) -> int:
    """Amendments were kept under the negated uid. A season that is gone has one partition."""
    uid, player_id = row[:2]
    if uid < 0:
        return partition_key(-uid, AMENDMENTS)
    return partition_key(uid, seasons[uid].partition_of(player_id) if uid in seasons else 0)


def to_event(row: OldRow) -> StoredEvent:
    """From the statement `events_1_after`."""
    _, player_id, _, event_id, _, *fields, outcome, message, score, received_at, revision = row
    request = WriteRequest(player_id, event_id, *fields)
    return StoredEvent(request, WriteAnswer(outcome, message, score), received_at, revision)


def summed_of_old_event(row: OldRow) -> OldRow:
    """All but its sequence and its attempt, which only ordered it."""
    return row[0], row[1], row[3], *row[5:]


def summed_of_event(key: int, event: StoredEvent) -> OldRow:
    request = astuple(event.request)[:_REQUEST_FIELDS]
    answer = astuple(event.answer)[:_ANSWER_FIELDS]
    return _old_key(key), *request, *answer, event.received_at, event.revision


def summed_of_standing(key: int, standing: Standing) -> OldRow:
    return _old_key(key), *astuple(standing)[:_STANDING_FIELDS]


def _old_key(key: int) -> int:
    uid, partition = split_key(key)
    return -uid if partition == AMENDMENTS else uid
