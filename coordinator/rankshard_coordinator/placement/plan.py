"""How a board should be cut, and which shards should hold each piece. No I/O."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import pairwise

import numpy as np

from rankshard.control.store import Member
from rankshard.errors import Unavailable
from rankshard.keys.columns import Keys
from rankshard.keys.formats import HASH_BYTES
from rankshard.model.manifest import Manifest, Piece, ReplicaRef
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator import tuning


@dataclass(frozen=True)
class Heat:
    # The write rate or the time spent, whichever is higher, as a share of what counts as hot.
    level: float = 0.0
    age_seconds: float = 0.0


class Verb(StrEnum):
    REPAIR = auto()
    SPLIT = auto()
    MERGE = auto()
    MOVE = auto()


@dataclass(frozen=True)
class Reshape:
    """Replaces adjacent pieces by `parts` new ones, or gives one piece other replicas."""

    verb: Verb
    old_pieces: tuple[Piece, ...]
    parts: int = 1
    # The replicas that stay. Only if one piece stays one piece.
    kept: tuple[ReplicaRef, ...] = ()
    # For a move: where to.
    target: Member | None = None


class Placement:
    def __init__(self, settings: CoordinatorSettings) -> None:
        self._settings = settings
        self.survey((), ())

    def survey(self, members: Iterable[Member], pieces: Iterable[Piece]) -> None:
        """Takes the shards, and every published piece. Each choice then adds to their loads."""
        self.shards = {member.incarnation: member for member in members if not member.draining}
        self.replicas = min(self._settings.replicas, len(self.shards))
        self._loads = loads_of(pieces)

    def is_small(self, manifest: Manifest) -> bool:
        """Too small to be split or merged, however hot or cold it gets."""
        return len(manifest.pieces) == 2 and manifest.totals[0] < self._settings.min_piece_members

    @property
    def is_uneven(self) -> bool:
        loads = [self._loads[shard] for shard in self.shards]
        return len(loads) > 1 and max(loads) - min(loads) > self._tolerance

    @property
    def _tolerance(self) -> float:
        return (
            tuning.BALANCE_TOLERANCE
            * sum(self._loads[key] for key in self.shards)
            / len(self.shards)
        )

    def size_limit(self, members: int, weight: int) -> float:
        """A board that is large enough is spread over all the shards."""
        settings, shards = self._settings, len(self.shards)
        spread = 0.75 * members / shards if shards > 1 else math.inf
        return min(settings.piece_members / weight, max(2 * settings.min_piece_members, spread))

    def parts_for(self, members: int, of_total: int, weight: int = 1) -> int:
        """`weight` is what each key counts for."""
        limit = self.size_limit(of_total, weight)
        if members <= limit:
            return 1
        return max(
            2, min(round(1.5 * members / limit), members // self._settings.min_piece_members)
        )

    def place(
        self, members: int, siblings: Counter[int], kept: Collection[ReplicaRef] = ()
    ) -> list[Member]:
        """Shards for a piece. `siblings` is their load from the board's pieces of its kind."""
        if not self.shards:
            raise Unavailable("no shard is running")
        free = self.shards.keys() - {replica.incarnation for replica in kept}
        ranked = sorted(free, key=lambda shard: (siblings[shard], self._loads[shard], shard))
        chosen = ranked[: max(0, self.replicas - len(kept))]
        for shard in chosen:
            self._loads[shard] += members + tuning.PIECE_WEIGHT
            siblings[shard] += members + tuning.PIECE_WEIGHT
        return [self.shards[shard] for shard in chosen]

    def plan(
        self,
        manifest: Manifest,
        is_live: Callable[[ReplicaRef], bool],
        heat: Callable[[Piece], Heat],
        may_move: bool,
    ) -> list[Reshape]:
        """A board's next build: the most urgent kind of reshape, on a bounded number of keys."""
        if not self.shards:
            return []
        kinds = (manifest.buckets, manifest.rules.key_format.weight), (manifest.directory, 1)
        wanted = (
            [each for piece in manifest.pieces if (each := self._repair(piece, is_live))]
            or [each for kind in kinds for each in self._splits(*kind, heat)]
            or [each for kind in kinds for each in self._merges(*kind, heat)]
            or (self._move(manifest) if may_move else [])
        )
        plan, room = [], self._settings.piece_members / manifest.rules.key_format.weight
        for reshape in wanted:
            if room > 0:
                plan.append(reshape)
                room -= sum(piece.count for piece in reshape.old_pieces)
        return plan

    def _repair(self, piece: Piece, is_live: Callable[[ReplicaRef], bool]) -> Reshape | None:
        sound = [one for one in piece.replicas if is_live(one) and one.incarnation in self.shards]
        if len(sound) == len(piece.replicas) == self.replicas:
            return None
        return Reshape(Verb.REPAIR, (piece,), kept=tuple(sound[: self.replicas]))

    def _splits(
        self, pieces: Sequence[Piece], weight: int, heat: Callable[[Piece], Heat]
    ) -> list[Reshape]:
        total, shards = sum(piece.count for piece in pieces), len(self.shards)
        may_cool = shards > 1 and len(pieces) < tuning.HOT_PIECES_PER_SHARD * shards
        splits = []
        for piece in sorted(pieces, key=lambda piece: -piece.count):
            parts = self.parts_for(piece.count, total, weight)
            is_large_enough = piece.count >= 2 * self._settings.min_piece_members
            if parts > 1 or (may_cool and is_large_enough and heat(piece).level > 1):
                splits.append(Reshape(Verb.SPLIT, (piece,), max(parts, 2)))
        return splits

    def _merges(
        self, pieces: Sequence[Piece], weight: int, heat: Callable[[Piece], Heat]
    ) -> list[Reshape]:
        limit = self.size_limit(sum(piece.count for piece in pieces), weight)
        merges: list[Reshape] = []
        for pair in pairwise(pieces):
            sizes = [piece.count for piece in pair]
            # Well short of a split, so that the two do not take turns.
            is_small = sum(sizes) < limit / 2 or (
                min(sizes) < limit / 5 and sum(sizes) < 0.9 * limit
            )
            if not is_small or (merges and merges[-1].old_pieces[1] is pair[0]):
                continue
            heats = [heat(piece) for piece in pair]
            is_old_enough = min(each.age_seconds for each in heats) > self._settings.cold_seconds
            if is_old_enough and sum(each.level for each in heats) < 0.25:
                merges.append(Reshape(Verb.MERGE, pair))
        return merges

    def _move(self, manifest: Manifest) -> list[Reshape]:
        loads, tolerance = self._loads, self._tolerance
        for piece in sorted(manifest.pieces, key=lambda piece: -piece.count):
            weight = piece.count + tuning.PIECE_WEIGHT
            free = self.shards.keys() - {replica.incarnation for replica in piece.replicas}
            if not free:
                continue
            giver = max(piece.replicas, key=lambda replica: loads[replica.incarnation])
            target = min(free, key=lambda shard: (loads[shard], shard))
            if loads[giver.incarnation] - loads[target] > max(1.5 * weight, tolerance):
                loads[giver.incarnation] -= weight
                loads[target] += weight
                kept = tuple(replica for replica in piece.replicas if replica != giver)
                return [Reshape(Verb.MOVE, (piece,), kept=kept, target=self.shards[target])]
        return []


def loads_of(pieces: Iterable[Piece]) -> Counter[int]:
    loads: Counter[int] = Counter()
    for piece in pieces:
        for replica in piece.replicas:
            loads[replica.incarnation] += piece.count + tuning.PIECE_WEIGHT
    return loads


def boundary(is_directory: bool, before: bytes, after: bytes) -> bytes:
    """A short bound between two neighbouring keys. Records with one hash must stay together."""
    if is_directory:
        return after[:HASH_BYTES].rstrip(b"\0")
    return next(after[:length] for length in range(1, len(after) + 1) if after[:length] > before)


def bounds_at(manifest: Manifest, player_id: str) -> set[bytes]:
    """Those between buckets that end with the whole id."""
    head_bytes = manifest.rules.key_format.in_buckets.head_bytes
    return {each.low for each in manifest.buckets if each.low[head_bytes:] == player_id.encode()}


def merges_at(manifest: Manifest, bounds: Collection[bytes]) -> list[Reshape]:
    pairs = pairwise(manifest.buckets if bounds else ())
    return [Reshape(Verb.MERGE, pair) for pair in pairs if pair[1].low in bounds]


def cut(is_directory: bool, low: bytes, high: bytes, bounds: Iterable[bytes]) -> list[Piece]:
    inner = sorted({bound for bound in bounds if bound > low})
    return [Piece(is_directory, *ends) for ends in pairwise([low, *inner, high])]


def first_buckets(sample: Keys, parts: int) -> list[Piece]:
    ordered = np.sort(sample) if parts > 1 else sample
    places = {len(ordered) * part // parts for part in range(1, parts)} - {0}
    bounds = [boundary(False, *ordered[place - 1 : place + 1].tolist()) for place in places]
    return cut(False, b"", b"", bounds)


def first_directory(parts: int) -> list[Piece]:
    starts = [(2**32 * part // parts).to_bytes(HASH_BYTES) for part in range(1, parts)]
    return cut(True, b"", b"", [boundary(True, b"", start) for start in starts])
