from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.settings import ShardSettings
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store


async def test_a_last_fill_that_arrives_without_its_keys_makes_no_empty_replica():
    shard = ShardService(Store(ShardSettings()))
    last = pb.Filling(replica=1, version=5, count=4, checksum=9)
    await shard.fill(pb.FillRequest(fillings=[last], incarnation=shard.incarnation))
    query = pb.Query(replica=1, version=5, slice=pb.Query.Slice(stop=4))
    assert not (await shard.read(pb.ReadRequest(queries=[query]))).answers[0].held
