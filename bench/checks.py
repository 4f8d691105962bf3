"""Holds answers to the true board. A wrong one ends the run."""

from collections.abc import Iterable
from itertools import islice, pairwise

from google.protobuf import json_format

from bench.drivers.prepared import SEASON
from bench.options import TOP
from bench.population import Population, Truth
from rankshard import AsyncClient
from rankshard.keys.columns import Ints
from rankshard.limits import DEFAULT_RADIUS
from rankshard.v1 import leaderboard_pb2 as pb

# One call in this many is checked, after the timing. It is prime, to fall on all callers alike.
CHECKED_ONE_IN = 97


def screens(truth: Truth, players: Ints, answer: pb.BatchGetNeighborsResponse) -> None:
    windows = truth.windows(players, DEFAULT_RADIUS)
    rows = zip(answer.player_ids, answer.scores, answer.ranks, answer.positions, strict=True)
    require(list(answer.counts), list(map(len, windows)))
    require(list(rows), [row for window in windows for row in window])
    require(_rows(answer.top_entries), truth.rows(0, TOP))


def moving_screens(names: list[str], answer: pb.BatchGetNeighborsResponse) -> None:
    """The truth has moved on since, so the answer is held to what is true of every version."""
    rows = zip(answer.player_ids, answer.scores, answer.ranks, answer.positions, strict=True)
    by_position = {row[3]: row for row in _rows(answer.top_entries)}
    for name, count in zip(names, answer.counts, strict=True):
        window = list(islice(rows, count))
        # There is none for a player who has joined and is not yet published.
        if window:
            [own] = [row[3] for row in window if row[0] == name]
            first, last = max(own - DEFAULT_RADIUS, 1), min(own + DEFAULT_RADIUS, answer.total)
            require([row[3] for row in window], list(range(first, last + 1)))
        require([by_position.setdefault(row[3], row) for row in window], window)
    listed = [by_position[position] for position in sorted(by_position)]
    require(len({row[0] for row in listed}), len(listed))
    for (last_id, last_score, last_rank, last_at), (name, score, rank, at) in pairwise(listed):
        require((-last_score, last_id) < (-score, name), True)
        require(rank == last_rank if score == last_score else last_at < rank <= at, True)


def neighbors(truth: Truth, players: Ints, answer: pb.GetNeighborsResponse) -> None:
    require([_rows(answer.entries)], truth.windows(players, DEFAULT_RADIUS))


def screen(truth: Truth, players: Ints, answer: pb.GetNeighborsResponse) -> None:
    neighbors(truth, players, answer)
    require(_rows(answer.top_entries), truth.rows(0, TOP))


def ranks(truth: Truth, players: Ints, answer: pb.BatchGetRanksResponse) -> None:
    require(list(answer.scores), truth.scores[players].tolist())
    require(list(answer.ranks), truth.ranks(players).tolist())


def rank(truth: Truth, players: Ints, answer: pb.GetRankResponse) -> None:
    require([_rows([answer.entry])], truth.windows(players, 0))


def top(truth: Truth, _: Ints, answer: pb.GetTopResponse) -> None:
    require(_rows(answer.entries), truth.rows(0, TOP))


def grpc_screen(truth: Truth, players: Ints, answer: bytes) -> None:
    screen(truth, players, pb.GetNeighborsResponse.FromString(answer))


def grpc_rank(truth: Truth, players: Ints, answer: bytes) -> None:
    rank(truth, players, pb.GetRankResponse.FromString(answer))


def http_screen(truth: Truth, players: Ints, answer: bytes) -> None:
    screen(truth, players, json_format.Parse(answer, pb.GetNeighborsResponse()))


def http_top(truth: Truth, players: Ints, answer: bytes) -> None:
    top(truth, players, json_format.Parse(answer, pb.GetTopResponse()))


async def board(client: AsyncClient, population: Population) -> None:
    """A sample of the board, once all of the population's changes can be read."""
    truth, players = Truth(population), population.pick(10_000)
    names = population.names(players)
    ranks(truth, players, await client.ranks(SEASON, names))
    screens(truth, players, await client.batch_neighbors(SEASON, names, top=TOP))


def _rows(entries: Iterable[pb.Entry]) -> list[tuple[str, int, int, int]]:
    return [(each.player_id, each.score, each.rank, each.position) for each in entries]


def require(got: object, expected: object) -> None:
    if got != expected:
        raise RuntimeError("rankshard gave a wrong answer")
