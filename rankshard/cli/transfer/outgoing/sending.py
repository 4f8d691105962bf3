"""Sends the sorted records of an import, a few calls at a time."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from rankshard.cli.transfer.outgoing.records import Records, joined, narrowed
from rankshard.cli.transfer.tuning import CALL_BYTES, CALLS_IN_FLIGHT
from rankshard.limits import MAX_BATCH
from rankshard.v1 import scores_pb2 as pb


def send(
    parts: Iterable[Records], call: Callable[[Records], pb.ApplyScoresResponse]
) -> Iterator[tuple[Records, pb.ApplyScoresResponse]]:
    """Yields each call's records and reply, in order.

    No two calls in flight share a player, so each player's rows are applied in the file's order.
    """
    flying: deque[tuple[Records, Future[pb.ApplyScoresResponse]]] = deque()
    threads = ThreadPoolExecutor(CALLS_IN_FLIGHT)
    try:
        for batch in batches(parts):
            shares_player = bool(flying) and flying[-1][0]["player_id"][-1] == batch["player_id"][0]
            while len(flying) == CALLS_IN_FLIGHT or (flying and shares_player):
                sent, reply = flying.popleft()
                yield sent, reply.result()
            flying.append((batch, threads.submit(call, batch)))
        for sent, reply in flying:
            yield sent, reply.result()
    finally:
        # After an error or Ctrl-C, closing the client ends the calls that are left.
        threads.shutdown(wait=False)


def batches(parts: Iterable[Records]) -> Iterator[Records]:
    """Cuts between players, so that calls can overlap, unless one player fills a call."""
    rest: Records | None = None
    for part in parts:
        rest = part if rest is None else joined([narrowed(rest), part])
        most = min(MAX_BATCH, CALL_BYTES // rest.itemsize)
        while len(rest) > most:
            ids = rest["player_id"]
            cut = bisect_left(ids, ids[most], hi=most) or most
            yield rest[:cut]
            rest = rest[cut:]
    if rest is not None:
        yield rest
