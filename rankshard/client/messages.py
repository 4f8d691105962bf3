"""Builds messages from Python arguments, and names the argument that does not fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf.message import Message

from rankshard.client.scores import with_texts_apart
from rankshard.errors import InvalidArgument
from rankshard.v1 import scores_pb2, seasons_pb2

Kind = TypeVar("Kind", bound=Message)

_MISFITS = (TypeError, ValueError, AttributeError, OverflowError)
# Where an argument has another name than its field.
_ARGUMENTS = {"season_id": "season", "series_id": "series"}
_TIMES = ("completed_at", "assumed_at")


@dataclass(frozen=True)
class Encoded:
    """A request that is bytes already, with as much of a message as sending one needs."""

    DESCRIPTOR: Any
    data: bytes

    def SerializeToString(self) -> bytes:
        return self.data


def build(kind: type[Kind], /, **fields: Any) -> Kind:
    try:
        return kind(**fields)
    except _MISFITS:
        for name, value in fields.items():
            _check_field(kind, name, value)
        raise


def check_all(what: str, kind: type[Message], items: Iterable[object]) -> None:
    if others := set(map(type, items)) - {kind}:
        raise InvalidArgument(
            f"each of {what} must be a rankshard.{kind.__name__}, not a {others.pop().__name__}"
        )


def _check_field(kind: type[Message], name: str, value: Any) -> None:
    if not (field := kind.DESCRIPTOR.fields_by_name.get(name)):
        raise InvalidArgument(f"this call takes no argument {name}") from None
    try:
        kind(**{name: value})
    except _MISFITS as error:
        is_list = field.is_repeated and isinstance(value, list | tuple)
        for each in value if is_list and len(value) > 1 else ():
            _check_field(kind, name, [each])
        given = value[0] if is_list else value
        cause = "it is not text" if field.type == field.TYPE_STRING else error
        if isinstance(error, UnicodeError):
            cause = "it is not valid UTF-8"
        raise InvalidArgument(
            f"{_ARGUMENTS.get(name, name)} cannot {'hold' if is_list else 'be'} "
            f"{ascii(given)[:60]}: {cause}"
        ) from None


def _is_naive(time: object) -> bool:
    """Protobuf would read it as UTC."""
    return isinstance(time, datetime) and time.utcoffset() is None


class _Checked(type):
    """Stands for a message class, which cannot be subclassed, and checks what it is given."""

    kind: Any

    def __call__(cls, **fields: Any) -> Any:
        for name in _TIMES:
            if name in fields and _is_naive(fields[name]):
                raise InvalidArgument(f"{name} has no time zone")
        try:
            return cls.kind(**fields)
        except _MISFITS:
            pass
        # Only now, since passing the fields on costs as much as the message.
        return build(cls.kind, **with_texts_apart(fields))

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.kind)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.kind, name)


if TYPE_CHECKING:
    ScoreEvent = scores_pb2.ScoreEvent
    Adjustment = scores_pb2.Adjustment
    Tier = seasons_pb2.Tier
    Tiebreak = seasons_pb2.Tiebreak
else:
    ScoreEvent = _Checked("ScoreEvent", (), {"kind": scores_pb2.ScoreEvent})
    Adjustment = _Checked("Adjustment", (), {"kind": scores_pb2.Adjustment})
    Tier = _Checked("Tier", (), {"kind": seasons_pb2.Tier})
    Tiebreak = _Checked("Tiebreak", (), {"kind": seasons_pb2.Tiebreak})
