"""Writes records as the events of an ApplyScores request."""

from collections.abc import Sequence

import numpy as np

from rankshard.cli.transfer.outgoing.records import Records, groups_of, tiebreak_columns
from rankshard.kernels.encoding import Table
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Flags, Ints, Keys, side_by_side
from rankshard.v1 import scores_pb2 as pb

# Looking digits up is several times quicker than formatting them.
_FIVE_DIGITS = np.strings.zfill(np.arange(10**5).astype("S5"), 5)


def encode_events(
    records: Records, digest: str, began_at: int, groupings: Sequence[str] = ()
) -> bytes:
    """Rows with no time rank in the file's order: a microsecond apart, from `began_at`."""
    places, is_dated = records["place"], records["has_completed_microseconds"].copy()
    times = _timestamps(
        np.where(is_dated, records["completed_microseconds"], began_at - 1 + places)
    )
    own_ids, versions = records["event_id"], records["score_version"].astype(np.int64)
    event, matches, regions = pb.ScoreEvent, records["match_id"], records["region"]
    event_ids = np.where(own_ids == b"", _derive_ids(digest, places), own_ids)
    has_version = records["has_score_version"].copy()
    others: list[tuple[int, str, Blobs | Keys | Ints | Table, Flags | None]] = []
    if names := tiebreak_columns(records):
        numbers = np.stack([records[name] for name in names], axis=1)
        packed = Blobs.of_numbers(numbers, np.full(len(records), len(names)))
        others.append((event.TIEBREAKS_FIELD_NUMBER, "tiebreaks", packed, None))
    if "metadata" in (records.dtype.names or ()):
        metadata = records["metadata"]
        others.append((event.METADATA_FIELD_NUMBER, "metadata", metadata, metadata != b""))
        is_dated &= ~records["is_time_assumed"]
    for grouping, groups in groups_of(records, groupings).items():
        pairs = Table([(1, "key", np.full(len(records), grouping.encode())), (2, "value", groups)])
        others.append((event.GROUPS_FIELD_NUMBER, "groups", pairs, groups != b""))
    if groupings:
        profiles = (
            records["profile_version"].astype(np.int64),
            records["has_profile_version"].copy(),
        )
        others.append((event.PROFILE_VERSION_FIELD_NUMBER, "profile_version", *profiles))
    table = Table(
        [
            (event.EVENT_ID_FIELD_NUMBER, "event_id", event_ids),
            (event.PLAYER_ID_FIELD_NUMBER, "player_id", records["player_id"]),
            (event.SCORE_FIELD_NUMBER, "score", records["score"]),
            (event.MATCH_ID_FIELD_NUMBER, "match_id", matches, matches != b""),
            (event.SCORE_VERSION_FIELD_NUMBER, "score_version", versions, has_version),
            (event.COMPLETED_AT_FIELD_NUMBER, "completed_at", times, is_dated),
            (event.REGION_FIELD_NUMBER, "region", regions, regions != b""),
            (event.ASSUMED_AT_FIELD_NUMBER, "assumed_at", times, ~is_dated),
            *others,
        ]
    )
    return table.messages(pb.ApplyScoresRequest.EVENTS_FIELD_NUMBER, 0, len(records))


def _derive_ids(digest: str, places: Ints) -> Keys:
    """The hash of all the rows, then each row's place among them in ten digits.

    The same rows thus get the same ids however the file was saved, equal rows of one file or of two
    files all count, and ids rise with the rows, which is how `latest` orders events of one instant.
    """
    high, low = np.divmod(places, len(_FIVE_DIGITS))
    return side_by_side(np.array([f"{digest}-"], "S"), _FIVE_DIGITS[high], _FIVE_DIGITS[low])


def _timestamps(microseconds: Ints) -> Table:
    seconds, rest = np.divmod(microseconds, 10**6)
    return Table([(1, "seconds", seconds), (2, "nanos", 1_000 * rest)])
