"""Puts queries to pieces. Concurrent ones share a call to each shard, and replicas stand in."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from cachetools import LRUCache

from rankshard.batching import Batcher
from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import Query, ReadRequest
from rankshard.model.manifest import Piece, ReplicaRef
from rankshard.read import tuning
from rankshard.read.wire import Answer, Answers
from rankshard.runtime.rpc.network import Network
from rankshard.runtime.tasks import clock

# A piece, what to ask it, and about how many keys that involves.
Question = tuple[Piece, Query, int]
_Asked = list[tuple[Query, ReplicaRef]]


class NotHeld(Unavailable):
    """The replicas answered, and none has the version."""


class Queries:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._shards: LRUCache[str, Batcher[_Asked, Sequence[Answer]]] = LRUCache(1_000)
        self._suspect_until: LRUCache[str, float] = LRUCache(1_000)
        self._turn = 0

    async def ask(self, questions: Sequence[Question]) -> list[Answer]:
        """An answer for each, at the version that its piece names."""
        self._turn += 1
        # The replicas not yet tried, for each question that has no answer.
        untried = {n: self._in_order(piece.replicas) for n, (piece, _, _) in enumerate(questions)}
        answers: dict[int, Answer] = {}
        calls: dict[asyncio.Future[Sequence[Answer]], tuple[str, list[int]]] = {}
        failure: Unavailable = NotHeld("no replica holds this version")
        due = list(untried)
        try:
            while untried:
                self._send(questions, {n: untried[n].pop() for n in due if untried.get(n)}, calls)
                if untried.keys() - {n for _, numbers in calls.values() for n in numbers}:
                    raise failure
                done, _ = await asyncio.wait(
                    calls,
                    timeout=tuning.PATIENCE_SECONDS if any(untried.values()) else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                due = []
                for call in [call for call in calls if call in done or not done]:
                    address, numbers = calls.pop(call) if done else calls[call]
                    due += numbers
                    if not done or call.exception():
                        self._suspect_until[address] = clock() + tuning.SUSPECT_SECONDS
                        cause = call.exception() if done else f"{address} is slow"
                        failure = Unavailable(f"a shard cannot be read: {cause}")
                        continue
                    for number, answer in zip(numbers, call.result(), strict=True):
                        if answer.held and untried.pop(number, None) is not None:
                            answers[number] = answer
        finally:
            for call in calls:
                if not call.cancel() and not call.cancelled():
                    call.exception()
        return [answers[number] for number in range(len(questions))]

    async def hold(self, pieces: Sequence[Piece]) -> None:
        """Asks every replica to keep its version for a while. One that cannot is passed over."""
        replicas = [replica for piece in pieces for replica in piece.replicas]
        questions = [
            (Piece(False, b"", b"", replicas=(one,)), Query(hold=True), 0) for one in replicas
        ]
        asked = asyncio.gather(*(self.ask([each]) for each in questions), return_exceptions=True)
        await asyncio.wait([asked], timeout=tuning.PATIENCE_SECONDS)

    def _in_order(self, replicas: Sequence[ReplicaRef]) -> list[ReplicaRef]:
        """The best last. One request prefers the same shards throughout, and so makes few calls."""
        if len(replicas) == 1:
            return list(replicas)
        now, turn = clock(), self._turn
        return sorted(
            replicas,
            key=lambda replica: (
                self._suspect_until.get(replica.address, 0) < now,
                hash((replica.incarnation, turn)),
            ),
        )

    def _send(
        self,
        questions: Sequence[Question],
        replicas: dict[int, ReplicaRef],
        calls: dict[asyncio.Future[Sequence[Answer]], tuple[str, list[int]]],
    ) -> None:
        by_shard = defaultdict(list)
        for number, replica in replicas.items():
            by_shard[replica.address].append(number)
        for address, numbers in by_shard.items():
            if address not in self._shards:
                self._shards[address] = Batcher(
                    partial(self._read, address),
                    batch_weight=tuning.CALL_WEIGHT,
                    queue_weight=tuning.WAITING_WEIGHT,
                    lanes=2,
                )
            asked = [(questions[number][1], replicas[number]) for number in numbers]
            weight = sum(questions[number][2] + tuning.QUERY_WEIGHT for number in numbers)
            calls[self._shards[address].submit(asked, weight)] = address, numbers

    async def _read(self, address: str, batch: list[_Asked]) -> list[Sequence[Answer]]:
        request = ReadRequest()
        for asked in batch:
            for query, replica in asked:
                query.replica, query.version = replica.replica_id, replica.version
                request.queries.append(query)
        response = await self._network.call(address, request, Answers, tuning.CALL_SECONDS)
        answers = iter(response.answers)
        return [[next(answers) for _ in asked] for asked in batch]
