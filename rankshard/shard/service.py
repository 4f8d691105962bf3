"""ShardService. It takes and returns messages, and opens no socket."""

import secrets
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from rankshard.control.store import LeadershipLost
from rankshard.errors import Unavailable
from rankshard.failpoints import Failpoint
from rankshard.index.audit import audit
from rankshard.index.filling import Filling
from rankshard.index.replica import Bounds, Prepared, Refusal, Replica, prepare_change
from rankshard.index.run import Shape
from rankshard.index.snapshot import Snapshot
from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Keys, tail
from rankshard.keys.delta import Delta
from rankshard.keys.formats import HASH_BYTES
from rankshard.read.wire import Answer, Answers, get_format, get_ints, get_keys, put_keys
from rankshard.runtime.heap import release_freed_memory
from rankshard.runtime.tasks import clock, offload
from rankshard.shard import tuning
from rankshard.shard.store import Store


class ShardService:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.incarnation = secrets.randbits(63)
        self._term = 0
        self._recently_read: dict[int, Keys] = {}
        self.assigned_at = 0.0
        self.may_stop = False
        # Whether, at some time since this shard started, the cluster could have spared any one.
        self.has_joined = False
        self.methods: dict[str, Callable[[Any], Any]] = {
            "Read": self.read,
            "Prepare": self.prepare,
            "Assign": self.assign,
            "Fill": self.fill,
            "Audit": self.audit,
        }

    async def read(self, request: pb.ReadRequest) -> Answers:
        response = Answers([])
        for query in request.queries:
            started = time.perf_counter()
            response.answers.append(answer := Answer())
            replica = self.store.replicas.get(query.replica)
            if replica and (snapshot := replica.at(query.version)):
                answer.held = True
                self._answer(replica, snapshot, query, answer)
                self.store.busy_seconds[query.replica] += time.perf_counter() - started
        return response

    def _answer(
        self, replica: Replica, snapshot: Snapshot, query: pb.Query, answer: Answer
    ) -> None:
        match query.WhichOneof("ask"):
            case "find":
                probes = get_keys(query.find)
                rows, answer.keys = snapshot.find(probes)
                answer.column = rows.tobytes()
                self._recently_read[query.replica] = probes[: tuning.REMEMBERED_READS].copy()
            case "windows":
                centres = get_keys(query.windows.centres)
                keys, spans = snapshot.windows(centres, query.windows.radius)
                if isinstance(keys, Blobs):
                    answer.ragged = keys
                else:
                    answer.keys = keys
                answer.column = spans.tobytes()
            case "count_keys":
                counts = snapshot.count_before(get_keys(query.count_keys), query.of_ties)
                answer.column = counts.tobytes()
            case "slice":
                answer.keys = snapshot.slice(query.slice.start, query.slice.stop, query.of_ties)
            case "outline":
                count, answer.keys = snapshot.outline()
                answer.column = count.tobytes()
            case "hold":
                replica.hold(query.version, clock() + tuning.HOLD_SECONDS)

    async def prepare(self, request: pb.PrepareRequest) -> pb.PrepareResponse:
        self._check_term(request.term)
        receipts = [pb.Receipt() for _ in request.changes]
        begun = []
        for change, receipt in zip(request.changes, receipts, strict=True):
            try:
                if (replica := self.store.replicas.get(change.replica)) is None:
                    raise Refusal("the shard does not hold it")
                self.store.commit(change.replica, change.base_version)
                base = replica.begin(change.base_version, change.version)
            except Refusal as refusal:
                receipt.refusal = str(refusal)
                continue
            delta = Delta(get_keys(change.keys), np.frombuffer(change.signs, np.int8))
            receipt.changes = len(delta)
            prepare = partial(_prepare_change, base, replica.bounds, delta)
            begun.append((change, receipt, replica, prepare))

        size = sum(receipt.changes + 200 for receipt in receipts)
        results = await offload(size, lambda: [work() for *_, work in begun])
        for (change, receipt, replica, _), (prepared, seconds) in zip(begun, results, strict=True):
            self.store.busy_seconds[change.replica] += seconds
            try:
                if isinstance(prepared, Refusal):
                    raise prepared
                replica.stage(change.version, prepared)
                receipt.count, receipt.checksum = prepared.count, prepared.checksum
            except Refusal as refusal:
                receipt.refusal = str(refusal)
        await Failpoint.EPOCH_PREPARED.reach(request.changes, receipts)
        return pb.PrepareResponse(receipts=receipts)

    async def assign(self, request: pb.AssignRequest) -> pb.AssignResponse:
        self._check_term(request.term)
        store = self.store
        response = pb.AssignResponse(busy_seconds=store.busy_seconds)
        store.busy_seconds.clear()
        listed = get_ints(request.replicas).tolist()
        for replica_id, version in zip(listed, get_ints(request.versions).tolist(), strict=True):
            replica = store.replicas.get(replica_id)
            if replica and replica.version < version:
                store.commit(replica_id, version)
            if version and (not replica or replica.version < version):
                response.missing.append(replica_id)
        store.retire_all_but(set(listed))
        cleansed = store.forget_past_of(set(request.erased_in))
        for replica_id in cleansed | (self._recently_read.keys() - store.replicas.keys()):
            self._recently_read.pop(replica_id, None)
        self.assigned_at, self.may_stop = clock(), request.may_stop
        self.has_joined |= request.is_replicated
        response.memory_bytes = store.recent_bytes()
        return response

    async def fill(self, request: pb.FillRequest) -> pb.FillResponse:
        self._check_term(request.term)
        if request.incarnation != self.incarnation:
            raise Unavailable("a shard has restarted during the build; try again")
        receipts = [await self._fill(each) for each in request.fillings]
        await Failpoint.REPLICAS_FILLED.reach(request.fillings, receipts)
        return pb.FillResponse(receipts=receipts)

    async def _fill(self, message: pb.Filling) -> pb.Receipt:
        if message.replica in self.store.replicas:
            return pb.Receipt(refusal="it is finished already")
        key_format, is_directory = get_format(message.key_format), message.is_directory
        shape = Shape(key_format if is_directory else key_format.in_buckets, is_directory)
        filling = self.store.fillings.setdefault(
            message.replica, Filling(shape, Bounds(message.low, message.high))
        )
        filling.add(get_keys(message.keys))
        if not message.version:
            return pb.Receipt()
        del self.store.fillings[message.replica]
        try:
            content = await offload(filling.count, partial(_finish, filling))
        except Refusal as refusal:
            return pb.Receipt(refusal=str(refusal))
        if message.replica in self.store.replicas:
            return pb.Receipt(refusal="it is finished already")
        # A late copy of this call may come when the keys are gone.
        if (content.count, content.checksum) == (message.count, message.checksum):
            replica = Replica(filling.bounds, message.version, content)
            self.store.add(message.replica, replica, message.season_uid)
        return pb.Receipt(count=content.count, checksum=content.checksum)

    async def audit(self, request: pb.AuditRequest) -> pb.AuditResponse:
        replica = self.store.replicas.get(request.replica)
        if not replica or not (snapshot := replica.at(request.version)):
            return pb.AuditResponse()
        found = await offload(snapshot.count, partial(audit, snapshot, replica.bounds))
        response = pb.AuditResponse(held=True, **asdict(found))
        probes = self._recently_read.get(request.replica, NO_KEYS)
        put_keys(response.recently_read, tail(probes, HASH_BYTES))
        return response

    def _check_term(self, term: int) -> None:
        if Failpoint.FENCE.alter(term < self._term):
            raise LeadershipLost(f"the shard has seen term {self._term}")
        self._term = term


def _finish(filling: Filling) -> Snapshot:
    content = filling.finish()
    # Or else a shard that has loaded a large board would hold it twice, once as freed chunks.
    if filling.count >= tuning.RELEASE_AFTER_KEYS:
        release_freed_memory()
    return content


def _prepare_change(
    base: Snapshot, bounds: Bounds, delta: Delta
) -> tuple[Prepared | Refusal, float]:
    started = time.thread_time()
    try:
        return prepare_change(base, bounds, delta), time.thread_time() - started
    except Refusal as refusal:
        return refusal, 0.0
