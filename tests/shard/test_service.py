import asyncio

import numpy as np

from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.keys.columns import from_texts
from rankshard.model.season import Rules
from rankshard.read.wire import format_message, put_keys
from rankshard.settings import ShardSettings
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store


async def test_a_last_fill_that_arrives_without_its_keys_makes_no_empty_replica():
    shard = ShardService(Store(ShardSettings()))
    last = pb.Filling(replica=1, version=5, count=4, checksum=9)
    await shard.fill(pb.FillRequest(fillings=[last], incarnation=shard.incarnation))
    query = pb.Query(replica=1, version=5, slice=pb.Query.Slice(stop=4))
    assert not (await shard.read(pb.ReadRequest(queries=[query]))).answers[0].held


async def test_after_an_erasure_a_shard_holds_nothing_of_that_seasons_past():
    shard, key_format = ShardService(Store(ShardSettings())), Rules().key_format
    keys = key_format.entries(from_texts([f"p{n}" for n in range(999)]), score=np.arange(999))
    for replica, season_uid in ((1, 7), (2, 7), (3, 8)):
        filling = pb.Filling(replica=replica, version=5, season_uid=season_uid, count=len(keys))
        filling.checksum = key_format.checksum(keys, None, False)
        filling.key_format.CopyFrom(format_message(key_format))
        put_keys(filling.keys, keys)
        await shard.fill(pb.FillRequest(fillings=[filling], incarnation=shard.incarnation))
        change = pb.Change(replica=replica, base_version=5, version=6, signs=b"\xff")
        put_keys(change.keys, keys[:1])
        await shard.prepare(pb.PrepareRequest(changes=[change]))
    listed = {"replicas": np.array([1, 3]).tobytes(), "versions": np.array([6, 6]).tobytes()}
    await shard.assign(pb.AssignRequest(**listed, erased_in=[7]))
    replicas = shard.store.replicas
    assert {number: bool(each.at(5)) for number, each in replicas.items()} == {1: False, 3: True}

    compacting = asyncio.ensure_future(shard.store.compact_forever())
    async with asyncio.timeout(30):
        while len(replicas[1].at(6).runs) > 1:
            await asyncio.sleep(0.01)
    compacting.cancel()
    assert [sum(map(len, each.at(6).runs)) for each in replicas.values()] == [998, 1_000]
