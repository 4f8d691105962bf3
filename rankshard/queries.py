"""Puts queries to pieces. Concurrent ones share a call to each shard, and replicas stand in."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from cachetools import LRUCache

from rankshard.batching import Batcher
from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import Answer, Query, ReadRequest, ReadResponse
from rankshard.manifest import Holder, Piece
from rankshard.network import Network
from rankshard.tasks import clock

CALL_SECONDS = 5.0
# How long a shard has before another replica is asked as well.
PATIENCE_SECONDS = 0.5
# How long a shard that failed is asked last.
SUSPECT_SECONDS = 5.0
# In keys asked about. A query counts for some more.
CALL_WEIGHT = 30_000
WAITING_WEIGHT = 1_000_000
QUERY_WEIGHT = 50

# A piece, what to ask it, and about how many keys that involves.
Question = tuple[Piece, Query, int]
_Asked = list[tuple[Query, Holder]]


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
        untried = {n: self._in_order(piece.holders) for n, (piece, _, _) in enumerate(questions)}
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
                    timeout=PATIENCE_SECONDS if any(untried.values()) else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                due = []
                for call in [call for call in calls if call in done or not done]:
                    address, numbers = calls.pop(call) if done else calls[call]
                    due += numbers
                    if not done or call.exception():
                        self._suspect_until[address] = clock() + SUSPECT_SECONDS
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
        holders = [holder for piece in pieces for holder in piece.holders]
        questions = [
            (Piece(False, b"", b"", holders=(one,)), Query(hold=True), 0) for one in holders
        ]
        asked = asyncio.gather(*(self.ask([each]) for each in questions), return_exceptions=True)
        await asyncio.wait([asked], timeout=PATIENCE_SECONDS)

    def _in_order(self, holders: Sequence[Holder]) -> list[Holder]:
        """The best last. One request prefers the same shards throughout, and so makes few calls."""
        if len(holders) == 1:
            return list(holders)
        now, turn = clock(), self._turn
        return sorted(
            holders,
            key=lambda holder: (
                self._suspect_until.get(holder.address, 0) < now,
                hash((holder.incarnation, turn)),
            ),
        )

    def _send(
        self,
        questions: Sequence[Question],
        holders: dict[int, Holder],
        calls: dict[asyncio.Future[Sequence[Answer]], tuple[str, list[int]]],
    ) -> None:
        by_shard = defaultdict(list)
        for number, holder in holders.items():
            by_shard[holder.address].append(number)
        for address, numbers in by_shard.items():
            if address not in self._shards:
                self._shards[address] = Batcher(
                    partial(self._read, address),
                    batch_weight=CALL_WEIGHT,
                    queue_weight=WAITING_WEIGHT,
                    lanes=2,
                )
            asked = [(questions[number][1], holders[number]) for number in numbers]
            weight = sum(questions[number][2] + QUERY_WEIGHT for number in numbers)
            calls[self._shards[address].submit(asked, weight)] = address, numbers

    async def _read(self, address: str, batch: list[_Asked]) -> list[Sequence[Answer]]:
        request = ReadRequest()
        for asked in batch:
            for query, holder in asked:
                query.replica, query.version = holder.replica, holder.version
                request.queries.append(query)
        response = await self._network.call(address, request, ReadResponse, CALL_SECONDS)
        answers = iter(response.answers)
        return [[next(answers) for _ in asked] for asked in batch]
