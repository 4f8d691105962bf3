"""Values as people read them."""

from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

# Emoji and several scripts need these, and they do nothing to a terminal.
_JOINERS = "\u200c\u200d"


class Number(str):
    """Text that a table sets as it does a number."""


def safe(text: str) -> str:
    """Spells out what a terminal would obey or hide: escapes, line ends, direction marks."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)


def short_name(enum: Any, value: int) -> str:
    """The name without its prefix: OPEN for (State, STATE_OPEN)."""
    known = enum.DESCRIPTOR.values_by_number.get(value)
    return str(known.name.partition("_")[2] if known else value)


def moment(timestamp: Timestamp) -> str:
    """RFC 3339, or "" if the time is unset."""
    return timestamp.ToJsonString() if timestamp.ByteSize() else ""


def counted(amount: int, one: str, many: str = "") -> str:
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def optional(message: Any, field: str) -> Any:
    """A field's value, or None if it is unset: a missing score is not zero."""
    return getattr(message, field) if message.HasField(field) else None
