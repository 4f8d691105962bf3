"""Columns as they travel between the cluster's processes."""

import numpy as np

from rankshard.columns import Ints, Keys, from_buffer
from rankshard.internal.v1 import cluster_pb2


def put_keys(message: cluster_pb2.Keys, keys: Keys) -> None:
    message.width = keys.itemsize
    message.data = keys.tobytes()


def get_keys(message: cluster_pb2.Keys) -> Keys:
    return from_buffer(message.width, message.data)


def get_ints(data: bytes) -> Ints:
    return np.frombuffer(data, "<i8")
