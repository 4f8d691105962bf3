"""Replies that go from columns to bytes without ever being a message. No I/O.

Protobuf's fields can be written apart and joined. A `header` is what a `Reading` says of itself.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from google.protobuf.message import Message

from rankshard.kernels.encoding import Table
from rankshard.v1 import leaderboard_pb2 as pb

Kind = TypeVar("Kind", bound=Message)


@dataclass(slots=True)
class Serialized(Generic[Kind]):
    kind: type[Kind]
    data: bytes

    def SerializeToString(self) -> bytes:
        return self.data

    def parsed(self) -> Kind:
        return self.kind.FromString(self.data)


@dataclass(frozen=True)
class Top:
    """The first entries of one version, in each form that has been needed."""

    table: Table
    count: int
    start: int = 0

    @cached_property
    def in_screen(self) -> bytes:
        return self._messages(pb.GetNeighborsResponse.TOP_ENTRIES_FIELD_NUMBER)

    @cached_property
    def in_batch(self) -> bytes:
        return self._messages(pb.BatchGetNeighborsResponse.TOP_ENTRIES_FIELD_NUMBER)

    @cached_property
    def json(self) -> bytes:
        return self.table.json(self.start, self.start + self.count)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.blake2b(self.json).digest()

    def _messages(self, number: int) -> bytes:
        return self.table.messages(number, self.start, self.start + self.count)


@dataclass(slots=True)
class OwnGroup:
    """The group in which one player has been read."""

    name: str
    total: int
    # Those two as protobuf. After a header, they take the place of its own.
    fields: bytes
    top: Top


@dataclass(slots=True)
class OwnEntry:
    """A GetRankResponse."""

    header: bytes
    table: Table
    row: int
    own: OwnGroup | None = None

    def SerializeToString(self) -> bytes:
        number = pb.GetRankResponse.ENTRY_FIELD_NUMBER
        header = self.header + self.own.fields if self.own else self.header
        return header + self.table.messages(number, self.row, self.row + 1)


@dataclass(slots=True)
class Screen:
    """A GetNeighborsResponse."""

    header: bytes
    table: Table
    start: int
    stop: int
    top: Top
    own: OwnGroup | None = None

    def SerializeToString(self) -> bytes:
        number = pb.GetNeighborsResponse.ENTRIES_FIELD_NUMBER
        header = self.header + self.own.fields if self.own else self.header
        return header + self.table.messages(number, self.start, self.stop) + self.top.in_screen


Reply = Message | Serialized[Message] | OwnEntry | Screen
