"""The leader's view of the shards: who is alive, which replicas are lost, and the calls to them."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache

from rankshard.batching import Batcher
from rankshard.control.store import Member
from rankshard.errors import RankshardError
from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.model.manifest import Manifest, Piece, ReplicaRef
from rankshard.read.queries import Queries
from rankshard.read.reader import BoardReader
from rankshard.runtime.rpc.network import Network
from rankshard.runtime.tasks import clock, repeat
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator import tuning
from rankshard_coordinator.placement.usage import ReplicaUsage

# Names a new replica on a shard.
Reserve = Callable[[Member], ReplicaRef]


class Shards:
    def __init__(self, network: Network, settings: CoordinatorSettings, term: int) -> None:
        self._network = network
        self._term = term
        self._settings = settings
        self.queries = Queries(network)
        self.members: dict[int, Member] = {}
        self.memory_bytes: dict[int, int] = {}
        self.usage = ReplicaUsage(settings)
        # Rises whenever a replica may have been lost, or a shard has come or gone.
        self.generation = 0
        self._names: set[str] = set()
        self._changed_at = clock()
        # Until then an unlisted shard counts as alive: after an outage it must register again.
        self._trust_absent_until = clock() + settings.lease_seconds / 2
        self._lost: set[int] = set()
        # Since when each shard has not answered.
        self._silent: dict[int, float] = {}
        # Those that have been silent for so long that their replicas do not count, lease or no.
        self._cut_off: set[int] = set()
        self._building: dict[int, ReplicaRef] = {}
        # The seasons in which an id has been erased since each shard was last told.
        self._erased_in: dict[int, set[int]] = {}
        self._lanes: LRUCache[tuple[int, type], Batcher[Any, pb.Receipt]] = LRUCache(1_000)

    @property
    def are_steady(self) -> bool:
        return bool(self.members) and clock() - self._changed_at >= tuning.STEADY_SECONDS

    @property
    def reachable(self) -> list[Member]:
        return [each for each in self.members.values() if each.incarnation not in self._silent]

    def update(self, members: Sequence[Member]) -> None:
        listed = {member.incarnation: member for member in members}
        if self._trust_absent_until and clock() > self._trust_absent_until:
            self._trust_absent_until = 0.0
            self.generation += 1
        if listed != self.members:
            self.members = listed
            self._names = {member.name for member in members}
            self._cut_off &= listed.keys()
            for known in (self._silent, self._erased_in, self.memory_bytes):
                for incarnation in known.keys() - listed.keys():
                    del known[incarnation]
            self._changed_at = clock()
            self.generation += 1

    def is_live(self, replica: ReplicaRef) -> bool:
        if replica.incarnation in self.members:
            return replica.replica_id not in self._lost and replica.incarnation not in self._cut_off
        return bool(self._trust_absent_until) and replica.shard not in self._names

    def has_replica(self, piece: Piece) -> bool:
        return any(map(self.is_live, piece.replicas))

    def count_live(self, piece: Piece) -> int:
        return sum(map(self.is_live, piece.replicas))

    def reader(self, manifest: Manifest) -> BoardReader:
        return BoardReader(manifest, self.queries.ask)

    @contextmanager
    def holding(self, pieces: Sequence[Piece]) -> Iterator[None]:
        """Keeps these versions readable for as long as the block takes."""
        hold = partial(self.queries.hold, pieces)
        task = asyncio.create_task(repeat("holding", hold, tuning.HOLD_EVERY_SECONDS))
        try:
            yield
        finally:
            task.cancel()

    def lose(self, replica: int) -> None:
        if replica not in self._lost:
            self._lost.add(replica)
            self.generation += 1

    def forget_past_of(self, season_uids: Collection[int]) -> None:
        """With their next assignments, the shards drop all but the keys that these now have."""
        for incarnation in self.members:
            self._erased_in.setdefault(incarnation, set()).update(season_uids)

    @contextmanager
    def building(self) -> Iterator[Reserve]:
        """Names new replicas, which their shards keep until the block ends."""
        own = []

        def reserve(member: Member) -> ReplicaRef:
            replica = secrets.randbits(63)
            own.append(replica)
            self._building[replica] = ReplicaRef(
                member.name, member.address, member.incarnation, replica, 0
            )
            return self._building[replica]

        try:
            yield reserve
        finally:
            for replica in own:
                del self._building[replica]

    def prepare(
        self, replica: ReplicaRef, change: pb.Change, keys: int
    ) -> asyncio.Future[pb.Receipt]:
        self.usage.record(replica.replica_id, changes=keys)
        return self._submit(replica, change, keys)

    def fill(
        self, replica: ReplicaRef, filling: pb.Filling, keys: int
    ) -> asyncio.Future[pb.Receipt]:
        return self._submit(replica, filling, keys)

    async def audit(self, piece: Piece, replica: ReplicaRef) -> pb.AuditResponse:
        request = pb.AuditRequest(replica=replica.replica_id, version=replica.version)
        seconds = tuning.CALL_SECONDS + tuning.SECONDS_PER_KEY * piece.count
        return await self._network.call(replica.address, request, pb.AuditResponse, seconds)

    def assignments(self, pieces: Sequence[Piece]) -> list[tuple[Member, pb.AssignRequest]]:
        """What to tell each shard, given every published piece."""
        listed: defaultdict[int, dict[int, int]] = defaultdict(dict)
        published = (one for piece in pieces for one in piece.replicas)
        for replica in (*self._building.values(), *published):
            listed[replica.incarnation][replica.replica_id] = replica.version
        in_use = {replica for versions in listed.values() for replica in versions}
        self._lost &= in_use
        self.usage.keep_only(in_use)
        is_replicated = self._is_replicated(pieces)
        all_drain = all(member.draining for member in self.members.values())
        requests = []
        for incarnation, member in self.members.items():
            request = pb.AssignRequest(
                term=self._term,
                replicas=np.fromiter(listed[incarnation], "<i8").tobytes(),
                versions=np.fromiter(listed[incarnation].values(), "<i8").tobytes(),
                may_stop=member.draining and (all_drain or not listed[incarnation]),
                is_replicated=is_replicated,
            )
            requests.append((member, request))
        return requests

    async def assign(self, member: Member, request: pb.AssignRequest) -> None:
        incarnation = member.incarnation
        before = incarnation in self._silent, incarnation in self._cut_off
        request.erased_in.extend(sorted(self._erased_in.pop(incarnation, ())))
        try:
            reply = await self._network.call(
                member.address, request, pb.AssignResponse, tuning.ASSIGN_SECONDS
            )
        except RankshardError:
            self._erased_in.setdefault(incarnation, set()).update(request.erased_in)
            silent_since = self._silent.setdefault(incarnation, clock())
            if clock() - silent_since > self._settings.lease_seconds:
                self._cut_off.add(incarnation)
            raise
        else:
            self._silent.pop(incarnation, None)
            self._cut_off.discard(incarnation)
        finally:
            self.generation += before != (incarnation in self._silent, incarnation in self._cut_off)
        self.memory_bytes[incarnation] = reply.memory_bytes
        for replica in reply.missing:
            self.lose(replica)
        for replica, seconds in reply.busy_seconds.items():
            self.usage.record(replica, busy_seconds=seconds)

    def _is_replicated(self, pieces: Sequence[Piece]) -> bool:
        """A piece with no replica does not count, since it is loaded again and not repaired."""
        staying = sum(not member.draining for member in self.reachable)
        wanted = min(self._settings.replicas, staying)
        return not any(0 < self.count_live(piece) < wanted for piece in pieces)

    def _submit(
        self, replica: ReplicaRef, item: pb.Change | pb.Filling, keys: int
    ) -> asyncio.Future[pb.Receipt]:
        lane = replica.incarnation, type(item)
        if lane not in self._lanes:
            self._lanes[lane] = Batcher(
                partial(self._call, replica.address, replica.incarnation),
                batch_weight=tuning.CALL_KEYS,
                queue_weight=tuning.WAITING_KEYS,
                lanes=2,
            )
        return self._lanes[lane].submit(
            (item, keys), keys * (1 + item.keys.width // tuning.KEY_BYTES) + 500
        )

    async def _call(
        self, address: str, incarnation: int, batch: list[tuple[Any, int]]
    ) -> Sequence[pb.Receipt]:
        items, call = [item for item, _ in batch], self._network.call
        seconds = tuning.CALL_SECONDS + tuning.SECONDS_PER_KEY * sum(keys for _, keys in batch)
        if isinstance(items[0], pb.Change):
            prepare = pb.PrepareRequest(term=self._term, changes=items)
            return (await call(address, prepare, pb.PrepareResponse, seconds)).receipts
        fill = pb.FillRequest(term=self._term, fillings=items, incarnation=incarnation)
        return (await call(address, fill, pb.FillResponse, seconds)).receipts
