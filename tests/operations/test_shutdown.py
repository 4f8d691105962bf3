"""A server that stops while streams to it are open."""

import asyncio
import sys

from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.runtime.rpc.network import GrpcNetwork
from rankshard.settings import ServerSettings

SECRET = "sixteen-characters"
STREAMS = 100
# gRPC logs a call that ends in the very turn of the loop in which the server exits. Here one does
# in every turn, since each takes one more than the last to end.
SHARD = f"""
import asyncio, itertools
from rankshard.internal.v2 import cluster_pb2
from rankshard.runtime.process import run_server
from rankshard.runtime.rpc.server import InternalServer
from rankshard.settings import ShardSettings

async def serve(settings, stopping, _):
    begun, ended, ending = itertools.count(1), itertools.count(), asyncio.Event()

    async def read(request):
        if next(begun) == {STREAMS}:
            stopping.set()
        try:
            await asyncio.Future()
        finally:
            ending.set()
            for _ in range(next(ended)):
                await asyncio.sleep(0)

    server = InternalServer(settings)
    server.add_methods(cluster_pb2.DESCRIPTOR.services_by_name["ShardService"], dict(Read=read))
    print(await server.start(), flush=True)
    await stopping.wait()
    await server.stop(0.1)
    await ending.wait()

run_server("shard", ShardSettings(cluster_secret="{SECRET}"), serve)
"""


async def test_it_lets_them_end_and_logs_nothing():
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    shard = await asyncio.create_subprocess_exec(sys.executable, "-c", SHARD, **pipes)
    address = f"127.0.0.1:{int(await shard.stdout.readline())}"
    network = GrpcNetwork(ServerSettings(cluster_secret=SECRET))
    reads = [network.call(address, pb.ReadRequest(), pb.ReadResponse, 60) for _ in range(STREAMS)]
    await asyncio.gather(*reads, return_exceptions=True)
    assert (await shard.stderr.read(), await shard.wait()) == (b"", 0)
