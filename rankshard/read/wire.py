"""Columns as they travel between the cluster's processes."""

from dataclasses import asdict
from functools import lru_cache

import numpy as np

from rankshard.internal.v2 import cluster_pb2
from rankshard.keys.columns import Ints, Keys, from_buffer
from rankshard.keys.formats import Field, KeyFormat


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
