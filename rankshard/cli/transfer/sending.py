"""Sends the batches of an import, a few at a time."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

from rankshard.cli.transfer.rows import Row
from rankshard.cli.transfer.spool import Batch
from rankshard.client.blocking import Client
from rankshard.v1 import scores_pb2 as pb

_CALLS_IN_FLIGHT = 3


class _Call(NamedTuple):
    lines: list[int]
    players: set[str]
    reply: Future[pb.ApplyScoresResponse]


def send(
    client: Client, season: str, batches: Iterable[Batch], began_at: int
) -> Iterator[tuple[list[int], Sequence[pb.Result]]]:
    """Yields each batch's lines and results, in order.

    No two calls in flight share a player, so each player's rows are applied in the file's order.
    Rows with no time rank in that order too: a microsecond apart, from `began_at`.
    """
    flying: deque[_Call] = deque()
    times = count(began_at)
    threads = ThreadPoolExecutor(_CALLS_IN_FLIGHT)
    try:
        for lines, rows in batches:
            events = list(map(_event, rows, times))
            players = {row.player_id for row in rows}
            while len(flying) == _CALLS_IN_FLIGHT or any(players & call.players for call in flying):
                call = flying.popleft()
                yield call.lines, call.reply.result().results
            reply = threads.submit(client.apply_scores, season, events)
            flying.append(_Call(lines, players, reply))
        for call in flying:
            yield call.lines, call.reply.result().results
    finally:
        # After an error or Ctrl-C, closing the client ends the calls that are left.
        threads.shutdown(wait=False)


def _event(row: Row, assumed_at: int) -> pb.ScoreEvent:
    event = pb.ScoreEvent(event_id=row.event_id, player_id=row.player_id, score=row.score)
    if row.region:
        event.region = row.region
    if row.match_id:
        event.match_id = row.match_id
    if row.score_version is not None:
        event.score_version = row.score_version
    if row.completed_microseconds is not None:
        event.completed_at.FromMicroseconds(row.completed_microseconds)
    else:
        time = event.assumed_at
        time.seconds, time.nanos = divmod(1_000 * assumed_at, 10**9)
    return event
