"""Windows against a sorted list, on boards cut into buckets that are smaller than a window."""

import asyncio
import random

import pytest
from msgspec.structs import replace

from chaos.checker import model
from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.keys.columns import from_texts
from rankshard.keys.delta import Delta
from rankshard.model.manifest import Manifest, ReplicaRef
from rankshard.model.season import Rules
from rankshard.read.reader import BoardReader
from rankshard.read.wire import format_message, put_keys
from rankshard.settings import ShardSettings
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from rankshard_coordinator.epochs.routing import route, with_pieces
from rankshard_coordinator.placement.plan import first_buckets, first_directory


async def load(rules, players, buckets):
    names, scores, times, views = zip(*players, strict=True)
    keys = rules.key_format.entries(from_texts(names), score=scores, time=times, view=views)
    return await load_entries(rules, Delta.adding(keys), buckets)


async def load_entries(rules, entries, buckets):
    """Returns a reader on a real shard, and a list that gets each round of its queries."""
    key_format, shard, rounds = rules.key_format, ShardService(Store(ShardSettings())), []
    empty = Manifest(1, rules, (), (), (), (0,) * rules.view_count)
    pieces = [*first_buckets(key_format.for_buckets(entries).keys, buckets), *first_directory(3)]
    routed = route(with_pieces(empty, pieces), entries)
    pieces = []
    shares = zip(routed.manifest.pieces, routed.shares, strict=True)
    for number, (piece, share) in enumerate(shares):
        filling = pb.Filling(replica=number, version=1, key_format=format_message(key_format))
        filling.is_directory = piece.is_directory
        filling.count, filling.checksum = piece.count, piece.checksum
        put_keys(filling.keys, share.keys)
        await shard.fill(pb.FillRequest(fillings=[filling], incarnation=shard.incarnation))
        pieces.append(replace(piece, replicas=(ReplicaRef("", "", 0, number, 1),)))

    async def ask(questions):
        rounds.append(questions)
        await asyncio.sleep(0)
        for piece, query, _ in questions:
            query.replica, query.version = piece.replicas[0].replica_id, 1
        return (await shard.read(pb.ReadRequest(queries=[each[1] for each in questions]))).answers

    return BoardReader(with_pieces(routed.manifest, pieces), ask), rounds


def board_of(rules, players, view):
    plain = model.Rules(
        "desc" if rules.descending else "asc", ties=["shared", "first"][rules.first_wins]
    )
    by_name = {name: model.Player(score, time, str(own)) for name, score, time, own in players}
    return model.Board(plain, by_name, str(view or ""))


@pytest.mark.parametrize("seed", range(40))
async def test_windows_cross_buckets_and_stay_in_their_view(seed):
    chance = random.Random(seed)
    regions = chance.choice([(), ("a", "b", "empty")])
    rules = Rules(descending=chance.random() < 0.5, first_wins=seed % 4 == 0, regions=regions)
    stems, most = chance.choice([[""], ["p", "é", "x" * 125]]), chance.choice([0, 3, 1_000])
    players = [
        (f"{chance.choice(stems)}{n}", chance.randint(-most, most), n % 3, n % 3 * bool(regions))
        for n in range(chance.choice([1, 2, 30, 200]))
    ]
    reader, _ = await load(rules, players, chance.choice([1, 2, 7, 60]))
    for view in 2 * list(range(1 + len(regions))):
        board, radius = board_of(rules, players, view), chance.choice([0, 1, 3, 10, 100])
        asked = chance.choices(
            [*(row[0] for row in players), "nobody"], k=chance.choice([0, 1, 99])
        )
        expected = [board.near(name, radius) for name in asked]
        whole = await reader.windows(view, from_texts(asked), radius)
        for start, stop in ((0, len(asked)), (len(asked) // 3, len(asked) // 2)):
            windows = whole.of_players(start, stop)
            keys, ranks, positions = windows.rows.keys, windows.rows.ranks, windows.rows.positions
            columns = reader.format.player_ids(keys), reader.format.scores(keys), ranks, positions
            listed = zip(*(each.tolist() for each in columns), strict=True)
            rows = [(name.decode(), *rest) for name, *rest in listed]
            assert rows == [row for window in expected[start:stop] for row in window]
            assert windows.counts.tolist() == list(map(len, expected[start:stop]))


async def test_a_window_takes_two_hops_even_in_a_tie_that_began_in_another_bucket():
    reader, rounds = await load(Rules(), [(f"{n:03}", 5, 0, 0) for n in range(300)], 3)
    await reader.windows(0, from_texts(["240"]), 10)
    rounds.clear()
    windows = await reader.windows(0, from_texts(["050", "250", "260"]), 10)
    assert (set(windows.rows.ranks.tolist()), len(rounds)) == ({1}, 2)


async def test_concurrent_dense_reads_share_one_outline():
    reader, rounds = await load(
        Rules(dense=True), [(f"{n:03}", n // 9, 0, 0) for n in range(300)], 9
    )
    ranks = await asyncio.gather(*(reader.rank_of_newcomer(0, n, ()) for n in range(34)))
    outlines = sum(query.outline for asked in rounds for _, query, _ in asked)
    assert (ranks, outlines) == (list(range(34, 0, -1)), len(reader.manifest.buckets))
