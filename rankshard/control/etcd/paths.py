"""Where the control store keeps what in etcd, and the requests that read and write it.

    generation        random, written at the first election, and so different after a wipe
    leader            JSON, under the leader's lease
    turn              the number of the leader's last write; a write with a lower one is refused
    journal           a nonce, and the boards that the last publish, withdrawal or beat touched
    heartbeat         as given
    members/NAME      JSON, under the shard's lease
    manifests/BOARD   the version in 8 big-endian bytes, a colon, and the body

The journal is one key. Its past values are etcd's own history, which compaction trims.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec import msgpack
from pyetcd import etcdrpc

from rankshard.control.store import Stored

# pyetcd's messages have no types.
Message = Any


@dataclass(frozen=True)
class JournalEntry:
    nonce: int = 0
    boards: tuple[str, ...] = ()

    def encode(self) -> bytes:
        return msgpack.encode(self)

    @staticmethod
    def of(pair: Message | None) -> "JournalEntry":
        return msgpack.decode(pair.value, type=JournalEntry) if pair else JournalEntry()


class Paths:
    def __init__(self, prefix: str) -> None:
        root = prefix.rstrip("/").encode()
        self.root = root + b"/"
        self.generation = root + b"/generation"
        self.leader = root + b"/leader"
        self.turn = root + b"/turn"
        self.journal = root + b"/journal"
        self.heartbeat = root + b"/heartbeat"
        self.members = root + b"/members/"
        self.manifests = root + b"/manifests/"

    def member(self, name: str) -> bytes:
        return self.members + name.encode()

    def manifest(self, board: str) -> bytes:
        return self.manifests + board.encode()

    def stored(self, pair: Message) -> Stored:
        board = pair.key.removeprefix(self.manifests).decode()
        value = pair.value
        return Stored(board, int.from_bytes(value[:8]), value[9:])


def manifest_value(manifest: Stored) -> bytes:
    return manifest.version.to_bytes(8) + b":" + manifest.body


def has_version(key: bytes, version: int) -> list[Message]:
    """etcd compares only whole values, so this brackets the one that starts with the version."""
    if version == 0:
        return [is_absent(key)]
    return [
        etcdrpc.Compare(key=key, target="VALUE", result="GREATER", value=version.to_bytes(8)),
        value_below(key, version.to_bytes(8) + b";"),
    ]


def value_below(key: bytes, bound: bytes) -> Message:
    return etcdrpc.Compare(key=key, target="VALUE", result="LESS", value=bound)


def last_written_at(key: bytes, revision: int) -> Message:
    return etcdrpc.Compare(key=key, target="MOD", result="EQUAL", mod_revision=revision)


def is_absent(key: bytes) -> Message:
    return last_written_at(key, 0)


def held_by(key: bytes, lease: int) -> list[Message]:
    return [
        etcdrpc.Compare(key=key, target="MOD", result="GREATER", mod_revision=0),
        etcdrpc.Compare(key=key, target="LEASE", result="EQUAL", lease=lease),
    ]


def get(key: bytes, revision: int = 0) -> Message:
    return etcdrpc.RequestOp(request_range=etcdrpc.RangeRequest(key=key, revision=revision))


def get_any_outside(folder: bytes, revision: int) -> list[Message]:
    # As an end, a NUL is no bound.
    ranges = (b"\0", folder), (folder[:-1] + b"0", b"\0")
    first = partial(etcdrpc.RangeRequest, revision=revision, limit=1, keys_only=True)
    return [etcdrpc.RequestOp(request_range=first(key=key, range_end=end)) for key, end in ranges]


def get_under(folder: bytes, *, after: bytes = b"", revision: int = 0, limit: int = 0) -> Message:
    start = after + b"\0" if after else folder
    # "0" is the byte after "/".
    request = etcdrpc.RangeRequest(
        key=start, range_end=folder[:-1] + b"0", revision=revision, limit=limit
    )
    return etcdrpc.RequestOp(request_range=request)


def put(key: bytes, value: bytes, lease: int = 0) -> Message:
    return etcdrpc.RequestOp(request_put=etcdrpc.PutRequest(key=key, value=value, lease=lease))


def delete(key: bytes) -> Message:
    return etcdrpc.RequestOp(request_delete_range=etcdrpc.DeleteRangeRequest(key=key))


def nested(**transaction: list[Message]) -> Message:
    return etcdrpc.RequestOp(request_txn=etcdrpc.TxnRequest(**transaction))


def found(response: Message) -> Message | None:
    """The key and value that a `get` found."""
    pairs = response.response_range.kvs
    return pairs[0] if pairs else None
