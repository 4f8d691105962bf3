"""What the leader publishes: a manifest for each board, and one heartbeat for them all.

A board is a season as it stands now, or an earlier revision that somebody has asked for.
"""

from collections.abc import Sequence
from heapq import nsmallest
from operator import itemgetter

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankshard.errors import FailedPrecondition
from rankshard.keys.columns import CHECKSUM_MODULUS
from rankshard.model.season import Rules, Watermark
from rankshard.v1.seasons_pb2 import STATE_OPEN, State

# The first byte of a stored manifest. A server that would lose a field of it must not read it.
FORMAT = 2
_FIRST_ARRAY_MARK = 0x90
# How many boards a heartbeat may name, which keeps it well within what etcd takes.
MOST_BEHIND = 10_000


class ReplicaRef(Struct, frozen=True, array_like=True, gc=False):
    """Where a replica is, and the version of it that holds what the manifest says."""

    shard: str
    address: str
    incarnation: int
    replica_id: int
    version: int


class Piece(Struct, frozen=True, array_like=True):
    """The keys from `low` up to `high`. An empty `high` is no bound."""

    is_directory: bool
    low: bytes
    high: bytes
    count: int = 0
    checksum: int = 0
    replicas: tuple[ReplicaRef, ...] = ()


class Manifest(Struct, frozen=True, array_like=True):
    season_uid: int
    rules: Rules
    # Exactly these commits are on the board: one for each partition, or one for a revision.
    watermarks: tuple[Watermark, ...]
    # In order, and without gaps unless this is a build of only a part.
    buckets: tuple[Piece, ...]
    directory: tuple[Piece, ...]
    # The number of players in each view: all, each region's, and those with a group in each
    # grouping. Groups are not listed, but counted by whoever reads them.
    totals: tuple[int, ...]
    as_of: int = 0
    # Rises with every publish, also when only the layout has changed.
    version: int = 0
    state: State.ValueType = STATE_OPEN
    # The stored revision that this is, or 0 if it is live. The next two are as in `Season`.
    revision: int = 0
    final_version: int = 0
    rewrites: int = 0
    # Earlier versions are not served, since they show a player who has been erased.
    oldest_version: int = 0
    # With groupings: what the buckets' checksums add up to, less the board's.
    bucket_surplus: int = 0

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self.buckets + self.directory

    @property
    def is_final(self) -> bool:
        return self.revision > 0

    @property
    def leaderboard_version(self) -> int:
        return self.final_version + self.revision - 1 if self.revision else self.version


class Heartbeat(Struct, frozen=True):
    # Every board holds all that was acknowledged before this, except those that are behind.
    as_of: int = 0
    behind: dict[str, int] = {}
    # When this leader began, and how many terms in a row before its own were short.
    leading_since: int = 0
    short_terms: int = 0

    def as_of_board(self, name: str) -> int:
        return self.behind.get(name, self.as_of)


def bounded(heartbeat: Heartbeat) -> Heartbeat:
    """Names only the boards that are furthest behind, and claims less for all the others."""
    if len(heartbeat.behind) <= MOST_BEHIND:
        return heartbeat
    *named, (_, as_of) = nsmallest(MOST_BEHIND + 1, heartbeat.behind.items(), itemgetter(1))
    return replace(heartbeat, as_of=as_of, behind=dict(named))


def board_name(season_uid: int, earlier_revision: int = 0) -> str:
    return f"{season_uid}.{earlier_revision}"


def parse_board_name(name: str) -> tuple[int, int]:
    season_uid, _, earlier_revision = name.partition(".")
    return int(season_uid), int(earlier_revision)


def total_checksum(parts: Sequence[Piece] | Sequence[Watermark]) -> int:
    return sum(part.checksum for part in parts) % CHECKSUM_MODULUS


encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Manifest).decode


def encode_manifest(manifest: Manifest) -> bytes:
    return bytes([FORMAT]) + encode(manifest)


def decode_manifest(stored: bytes) -> Manifest:
    # Format 1 had the same fields, and began with them.
    if stored[0] >= _FIRST_ARRAY_MARK:
        return _decode(stored)
    if stored[0] > FORMAT:
        raise FailedPrecondition(
            f"a manifest has format {stored[0]}, and this release knows only up to {FORMAT}: "
            "upgrade this server"
        )
    return _decode(stored[1:])


def decode_heartbeat(stored: bytes | None) -> Heartbeat:
    return msgpack.decode(stored, type=Heartbeat) if stored else Heartbeat()
