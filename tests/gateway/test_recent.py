import asyncio

from rankshard_gateway import tuning
from rankshard_gateway.reads.recent import Recent


async def test_the_oldest_values_make_room_by_weight():
    kept = Recent()
    for key in range(5):
        kept.put(key, "value", tuning.KEPT_WEIGHT // 2 - tuning.VALUE_WEIGHT)
    assert [key for key in range(5) if kept.get(key)] == [3, 4]


async def test_an_idle_gateway_forgets(monkeypatch):
    monkeypatch.setattr("rankshard_gateway.tuning.KEPT_SECONDS", 0.01)
    kept = Recent()
    for _ in range(2):
        kept.put("key", "an erased id")
        async with asyncio.timeout(60):
            while kept.get("key"):
                await asyncio.sleep(0.005)
