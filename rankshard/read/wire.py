"""Columns as they travel between the cluster's processes."""

from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from rankshard.internal.v2 import cluster_pb2
from rankshard.kernels.records.messages import split_repeated
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, from_buffer
from rankshard.keys.formats import Field, KeyFormat

_KEYS = cluster_pb2.ReadResponse.KEYS_FIELD_NUMBER
_KEYS_TAG = bytes([_KEYS << 3 | 2])
_LENGTH = np.dtype("<u2")


@dataclass(slots=True)
class Answer:
    held: bool = False
    column: bytes = b""
    keys: Keys = field(default_factory=lambda: NO_KEYS)
    # In their place, for windows with details. They are adjacent, and fill their one buffer.
    ragged: Blobs | None = None


@dataclass(slots=True)
class Answers:
    """A ReadResponse. Protobuf would copy its keys five times, which is most of what they cost."""

    answers: list[Answer]

    def SerializeToString(self) -> bytes:
        message, keys = cluster_pb2.ReadResponse(), list[Any]()
        for each in self.answers:
            own = message.answers.add(held=each.held, column=each.column)
            if each.ragged:
                own.lengths = each.ragged.lengths.astype(_LENGTH).tobytes()
                keys += _keys_prefix(int(each.ragged.lengths.sum())), each.ragged.data
            elif len(each.keys):
                own.count, own.width = len(each.keys), each.keys.itemsize
                keys += _keys_prefix(each.keys.nbytes), np.ascontiguousarray(each.keys)
        return b"".join([message.SerializeToString(), *keys])

    @classmethod
    def FromString(cls, data: bytes) -> "Answers":
        """The keys are last, and are left where they lie."""
        starts, sizes = (each.tolist() for each in split_repeated(data, _KEYS))
        rest = data[: starts[0] - len(_keys_prefix(sizes[0]))] if starts else data
        answers, spans = [], zip(starts, sizes, strict=True)
        for own in cluster_pb2.ReadResponse.FromString(rest).answers:
            answers.append(answer := Answer(own.held, own.column))
            if count := own.count:
                answer.keys = np.frombuffer(data, f"S{own.width}", count, next(spans)[0])
            elif lengths := own.lengths:
                start, size = next(spans)
                keys = memoryview(data)[start : start + size]
                answer.ragged = Blobs.adjacent(
                    keys, np.frombuffer(lengths, _LENGTH).astype(np.int64)
                )
        return cls(answers)


def _keys_prefix(size: int) -> bytes:
    """The field's tag and length. A length is written as any number is, after a tag of a byte."""
    return _KEYS_TAG + cluster_pb2.Answer(count=size).SerializeToString()[1:]


def put_keys(message: cluster_pb2.Keys, keys: Keys) -> None:
    message.width = keys.itemsize
    message.data = keys.tobytes()


def get_keys(message: cluster_pb2.Keys) -> Keys:
    return from_buffer(message.width, message.data)


def get_ints(data: bytes) -> Ints:
    return np.frombuffer(data, "<i8")


@lru_cache
def format_message(key_format: KeyFormat) -> cluster_pb2.KeyFormat:
    return cluster_pb2.KeyFormat(**asdict(key_format))


def get_format(message: cluster_pb2.KeyFormat) -> KeyFormat:
    fields = tuple(Field(each.name, each.size, each.flip) for each in message.fields)
    flags = message.shares_ranks, message.is_dense, message.has_details
    return _shared(KeyFormat(fields, *flags, tuple(message.group_views)))


@lru_cache
def _shared(key_format: KeyFormat) -> KeyFormat:
    """Thousands of boards have a few formats between them."""
    return key_format
