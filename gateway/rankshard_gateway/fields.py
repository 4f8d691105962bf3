"""Checks of the fields that many requests have. No I/O."""

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.limits import check_at_most, id_fault
from rankshard.model.season import SECOND

# The years 1 to 9999, as in RFC 3339.
FIRST_SECOND, LAST_SECOND = -62_135_596_800, 253_402_300_799


def microseconds(time: Timestamp | Duration, field: str) -> int:
    seconds, nanos = time.seconds, time.nanos
    if not FIRST_SECOND <= seconds <= LAST_SECOND or abs(nanos) >= 10**9:
        raise InvalidArgument(f"{field} is not a valid time")
    return seconds * SECOND + nanos // 1_000


def page_limit(limit: int, default: int) -> int:
    if limit < 0:
        raise InvalidArgument("limit cannot be negative")
    check_at_most("entries a page", limit, limits.MAX_PAGE)
    return limit or default


def check_id(field: str, text: str) -> None:
    if fault := id_fault(field, text):
        raise InvalidArgument(fault)


def check_prefix(prefix: str) -> str:
    if prefix:
        limits.check_name("the prefix", prefix)
    return prefix


def narrower(one: str, other: str) -> str | None:
    """The prefix of the ids that have both. None if no id can."""
    shorter, longer = sorted((one, other), key=len)
    return longer if longer.startswith(shorter) else None
