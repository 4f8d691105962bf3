"""Turns Python arguments into the fields of requests."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal, SupportsIndex

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE, player_id_fault

OrderName = Literal["desc", "asc"]
OperatorName = Literal["best", "latest", "sum"]
TiesName = Literal["shared", "first", "dense"]
RoleName = Literal["read", "write", "admin"]
StateName = Literal["open", "closing", "final"]


def to_enum(enum: Any, name: str) -> Any:
    """The value for a short name: ORDER_ASC for (Order, "asc")."""
    prefix = enum.DESCRIPTOR.name.upper() + "_"
    values = {key.removeprefix(prefix).lower(): value for key, value in enum.items() if value}
    if not isinstance(name, str) or name not in values:
        what = enum.DESCRIPTOR.name.lower()
        raise InvalidArgument(f"{what} {name!r} is none of {', '.join(values)}")
    return values[name]


def to_timestamp(what: str, moment: datetime | None) -> Timestamp | None:
    if moment is None:
        return None
    check_type(what, moment, datetime, "a datetime")
    if moment.utcoffset() is None:
        raise InvalidArgument(f"{what} has no time zone")
    timestamp = Timestamp()
    timestamp.FromDatetime(moment)
    return timestamp


def to_duration(what: str, span: float | timedelta | None) -> Duration | None:
    if span is None:
        return None
    duration = Duration()
    try:
        duration.FromTimedelta(span if isinstance(span, timedelta) else timedelta(seconds=span))
    except (TypeError, ValueError, OverflowError):
        raise InvalidArgument(f"{what} cannot be {span!r}: give seconds or a timedelta") from None
    return duration


_OPTIONAL_NUMBERS = ("score_version", "radius")


def check_type(what: str, value: object, kind: Any, kind_in_words: str) -> None:
    if not isinstance(value, kind):
        raise InvalidArgument(f"{what} cannot be {ascii(value)[:60]}: it is not {kind_in_words}")


def check_keywords(given: Mapping[str, object], known: type) -> None:
    """Python does not hold `**options` to their TypedDict."""
    if unknown := given.keys() - known.__annotations__.keys():
        raise InvalidArgument(f"this call takes no argument {unknown.pop()}")


def check_int64(**numbers: Any) -> None:
    for what, number in numbers.items():
        if number is None and what in _OPTIONAL_NUMBERS:
            continue
        if type(number) is not int:
            check_type(what, number, SupportsIndex, "a whole number")
        if not MIN_SCORE <= number <= MAX_SCORE:
            raise InvalidArgument(f"{what} {number} does not fit in signed 64 bits")


def check_player_id(player_id: str) -> None:
    if type(player_id) is not str:
        check_type("player_id", player_id, str, "text")
    if fault := player_id_fault(player_id):
        raise InvalidArgument(fault)


def check_not_text(player_ids: Iterable[str]) -> None:
    """A string is an iterable of strings too, and would be taken letter by letter."""
    if isinstance(player_ids, str) or not isinstance(player_ids, Iterable):
        raise InvalidArgument("player_ids must be a list of ids, not one id")


def check_list(what: str, given: object) -> None:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InvalidArgument(f"{what} must be a list, even of one")


def check_groups(groups: Mapping[str, str]) -> None:
    check_type("groups", groups, Mapping, 'a dict such as {"country": "jp"}')
    for grouping, group in groups.items():
        check_type("a grouping", grouping, str, "text")
        check_type(f"the group in {ascii(grouping)[:60]}", group, str, "text")
