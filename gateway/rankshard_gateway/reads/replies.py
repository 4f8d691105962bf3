"""Replies that go from columns to bytes without ever being a message. No I/O.

Protobuf's fields can be written apart and joined. A `header` is fields 1 to 6 of a read's reply.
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

    @cached_property
    def in_screen(self) -> bytes:
        return self.table.messages(pb.GetNeighborsResponse.TOP_ENTRIES_FIELD_NUMBER, 0, self.count)

    @cached_property
    def in_batch(self) -> bytes:
        return self.table.messages(
            pb.BatchGetNeighborsResponse.TOP_ENTRIES_FIELD_NUMBER, 0, self.count
        )

    @cached_property
    def json(self) -> bytes:
        return self.table.json(0, self.count)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.blake2b(self.json).digest()


@dataclass(slots=True)
class OwnEntry:
    """A GetRankResponse."""

    header: bytes
    table: Table
    row: int

    def SerializeToString(self) -> bytes:
        number = pb.GetRankResponse.ENTRY_FIELD_NUMBER
        return self.header + self.table.messages(number, self.row, self.row + 1)


@dataclass(slots=True)
class Screen:
    """A GetNeighborsResponse."""

    header: bytes
    table: Table
    start: int
    stop: int
    top: Top

    def SerializeToString(self) -> bytes:
        number = pb.GetNeighborsResponse.ENTRIES_FIELD_NUMBER
        return self.header + self.table.messages(number, self.start, self.stop) + self.top.in_screen


Reply = Message | Serialized[Message] | OwnEntry | Screen
