import asyncio

import pytest

from rankshard import Overloaded
from rankshard.batching import Batcher
from rankshard.runtime.tasks import uninterrupted


async def test_calls_share_batches_in_order_and_a_failure_or_a_cancel_stays_with_its_own():
    batches = []

    async def invert(items):
        batches.append(items)
        return [1 / item for item in items]

    batcher = Batcher(invert, batch_weight=3, queue_weight=9)
    weights = {1: 1, 2: 1, 3: 1, 4: 1, 0: 1, 5: 4}
    calls = [batcher.submit(item, weight) for item, weight in weights.items()]
    with pytest.raises(Overloaded):
        batcher.submit(6)
    calls.pop(2).cancel()
    one, two, four, zero, five = await asyncio.gather(*calls, return_exceptions=True)
    assert batches == [[1, 2, 4], [0], [5]]
    assert (one, two, four, type(zero), five) == (1, 0.5, 0.25, ZeroDivisionError, 0.2)


async def test_a_caller_who_is_cancelled_twice_still_waits_for_an_uninterrupted_task():
    may_end = asyncio.Event()
    caller = asyncio.create_task(uninterrupted(asyncio.create_task(may_end.wait())))
    for _ in range(3):
        await asyncio.sleep(0)
        assert caller.cancel()
    may_end.set()
    with pytest.raises(asyncio.CancelledError):
        await caller
