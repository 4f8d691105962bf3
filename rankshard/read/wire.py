"""Columns as they travel between the cluster's processes."""

from dataclasses import asdict, dataclass, field
from functools import lru_cache

import numpy as np

from rankshard.internal.v2 import cluster_pb2
from rankshard.kernels.encoding import repeated_fields
from rankshard.kernels.records.messages import split_repeated
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, from_buffer
from rankshard.keys.formats import Field, KeyFormat

_ANSWERS = cluster_pb2.ReadResponse.ANSWERS_FIELD_NUMBER
_KEYS = cluster_pb2.ReadResponse.KEYS_FIELD_NUMBER
_LENGTH = np.dtype("<u2")
_ZERO = np.zeros(1, np.int64)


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
        message = cluster_pb2.ReadResponse()
        fields: list[tuple[int, Ints | Blobs, bool]] = []
        for each in self.answers:
            own = message.answers.add(held=each.held, column=each.column)
            if each.ragged:
                own.lengths = each.ragged.lengths.astype(_LENGTH).tobytes()
                data, size = each.ragged.data, int(each.ragged.lengths.sum())
            else:
                own.count, own.width = len(each.keys), each.keys.itemsize
                data, size = np.ascontiguousarray(each.keys).view(np.uint8).data, each.keys.nbytes
            if size:
                fields.append((_KEYS, Blobs(data, _ZERO, np.array([size])), False))
        return repeated_fields(message.SerializeToString(), fields)

    @classmethod
    def FromString(cls, data: bytes) -> "Answers":
        spans = zip(*(each.tolist() for each in split_repeated(data, _KEYS)), strict=True)
        answers = []
        for own in Blobs(data, *split_repeated(data, _ANSWERS)).tolist():
            message = cluster_pb2.Answer.FromString(own)
            answers.append(answer := Answer(message.held, message.column))
            if message.count:
                start, _ = next(spans)
                answer.keys = np.frombuffer(data, f"S{message.width}", message.count, start)
            elif lengths := message.lengths:
                start, size = next(spans)
                keys = memoryview(data)[start : start + size]
                answer.ragged = Blobs.adjacent(
                    keys, np.frombuffer(lengths, _LENGTH).astype(np.int64)
                )
        return cls(answers)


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
    return _shared(KeyFormat(fields, message.shares_ranks, message.is_dense, message.has_details))


@lru_cache
def _shared(key_format: KeyFormat) -> KeyFormat:
    """Thousands of boards have a few formats between them."""
    return key_format
