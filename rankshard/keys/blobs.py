"""Columns of byte strings of any length and content, and of the protobuf messages in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from rankshard.kernels.encoding import Table
from rankshard.kernels.records.blobs import joined, padded, text_lengths, to_list
from rankshard.kernels.records.messages import read_fields
from rankshard.keys.columns import Flags, Ints, Keys, spread, tail

Bytes = bytes | memoryview


@dataclass(frozen=True, slots=True)
class Blobs:
    # Several buffers count as if they lay end to end, but no string lies across two.
    data: Bytes | tuple[Bytes, ...]
    starts: Ints
    lengths: Ints

    @staticmethod
    def adjacent(data: Bytes, lengths: Ints) -> "Blobs":
        return Blobs(data, lengths.cumsum() - lengths, lengths)

    @staticmethod
    def of(strings: Sequence[bytes]) -> "Blobs":
        return Blobs.adjacent(b"".join(strings), np.array(list(map(len, strings)), np.int64))

    @staticmethod
    def chain(parts: Sequence["Blobs"]) -> "Blobs":
        """One column after another. No string is copied."""
        buffers: list[Bytes] = []
        starts = []
        for part in parts:
            starts.append(part.starts + sum(map(len, buffers)))
            buffers += part.data if isinstance(part.data, tuple) else [part.data]
        lengths = np.concatenate([part.lengths for part in parts])
        return Blobs(tuple(buffers), np.concatenate(starts), lengths)

    @staticmethod
    def of_keys(column: Keys) -> "Blobs":
        """With their padding, where they lie."""
        data = np.ascontiguousarray(column).view(np.uint8).data
        return Blobs.adjacent(data, np.full(len(column), column.itemsize))

    @staticmethod
    def of_texts(column: Keys, offset: int = 0) -> "Blobs":
        """Each string from the offset on, where it lies."""
        column = np.ascontiguousarray(column, f"S{max(column.itemsize, offset + 1)}")
        starts = np.arange(offset, column.nbytes, column.itemsize)
        return Blobs(column.view(np.uint8).data, starts, text_lengths(tail(column, offset)))

    @staticmethod
    def of_numbers(rows: Ints, counts: Ints) -> "Blobs":
        """So many of each row's first numbers, as a packed field of sfixed64 has them."""
        return Blobs(rows.tobytes(), np.arange(len(rows)) * 8 * rows.shape[1], 8 * counts)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Ints | Flags | slice) -> "Blobs":
        return Blobs(self.data, self.starts[chosen], self.lengths[chosen])

    def __add__(self, other: "Blobs") -> "Blobs":
        """Row by row."""
        return Blobs.adjacent(joined(self, other), self.lengths + other.lengths)

    def spread(self, rows: Ints, count: int) -> "Blobs":
        """In these rows of a longer column, whose others are empty."""
        return Blobs(self.data, spread(self.starts, rows, count), spread(self.lengths, rows, count))

    def or_else(self, other: "Blobs") -> "Blobs":
        """Each string, or the other's where it is empty."""
        return self + Blobs(other.data, other.starts, other.lengths * (self.lengths == 0))

    def tobytes(self) -> bytes:
        """The whole of its buffers."""
        return b"".join(self.data) if isinstance(self.data, tuple) else bytes(self.data)

    def tolist(self) -> list[bytes]:
        return to_list(self)

    def padded(self) -> Keys:
        """For texts, which end in no NUL."""
        return padded(self)

    def beginnings(self, size: int) -> Keys:
        """So many of each string's first bytes, padded."""
        return padded(Blobs(self.data, self.starts, np.minimum(self.lengths, size))).astype(
            f"S{size}"
        )

    def numbers(self, count: int) -> Ints:
        """A row of so many for each packed field of sfixed64, with zeros for any it lacks."""
        if not count:
            return np.empty((len(self), 0), np.int64)
        return self.beginnings(8 * count).view(np.int64).reshape(-1, count)


class Fields:
    """Messages of one type, as a column for each field. An unknown field is a ValueError."""

    def __init__(self, kind: Descriptor, messages: Blobs) -> None:
        self._data, self._fields = messages.data, kind.fields_by_name
        self._values, self._lengths, self._are_set = read_fields(messages, _kinds_of(kind))

    def has(self, name: str) -> Flags:
        flags: Flags = self._are_set[self._fields[name].number]
        return flags

    def integers(self, name: str) -> Ints:
        values: Ints = self._values[self._fields[name].number]
        return values

    def strings(self, name: str) -> Blobs:
        """Texts, messages, or packed numbers. Of a list of texts, the last."""
        return Blobs(self._data, self.integers(name), self._lengths[self._fields[name].number])


@cache
def _kinds_of(kind: Descriptor) -> bytes:
    kinds = bytearray(b"-" * (max(kind.fields_by_number) + 1))
    for field in kind.fields:
        is_string = field.is_repeated or field.type in (field.TYPE_STRING, field.TYPE_MESSAGE)
        kinds[field.number] = ord("s" if is_string else "i")
    return bytes(kinds)


def set_fields(message: Message) -> dict[str, Any]:
    """By name, with a tuple for a list."""
    return {
        field.name: tuple(value) if field.is_repeated else value
        for field, value in message.ListFields()
    }


# A field's values, and which are set if not all are.
FieldColumn = tuple[Ints | Keys | Blobs, Flags | None]


def to_messages(
    kind: Descriptor, columns: Mapping[str, FieldColumn], outer_number: int = 0
) -> Blobs:
    return Blobs.adjacent(*to_table(kind, columns).each(outer_number))


def to_table(kind: Descriptor, columns: Mapping[str, FieldColumn]) -> Table:
    fields = [(kind.fields_by_name[name].number, name, *column) for name, column in columns.items()]
    return Table(sorted(fields, key=lambda field: field[0]))
