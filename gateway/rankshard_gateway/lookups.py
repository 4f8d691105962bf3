"""Looks up the players of concurrent calls together, since a query costs more than its ids."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from cachetools import TTLCache

from rankshard.batching import Batcher
from rankshard.columns import Ints, Keys, from_texts
from rankshard.reader import BoardReader
from rankshard.tasks import clock

MERGED_IDS = 20_000
WAITING_IDS = 500_000
SINGLES_LINGER_SECONDS = 0.005
# One for each version and view that is being read.
MERGERS = 1_000
MERGER_SECONDS = 30.0


class Lookups:
    """Answers with scores, ranks and positions. Rank 0 means that the player is not there."""

    def __init__(self) -> None:
        self._mergers: TTLCache[tuple[Any, ...], Batcher[Any, Any]] = TTLCache(
            MERGERS, MERGER_SECONDS, clock
        )

    def one(self, reader: BoardReader, view: int, player_id: str) -> Awaitable[list[int]]:
        return self._merger(_singles, 1, SINGLES_LINGER_SECONDS, reader, view).submit(player_id)

    def many(
        self, reader: BoardReader, view: int, player_ids: Keys, with_positions: bool
    ) -> Awaitable[Ints]:
        return self._merger(_batches, 3, 0.0, reader, view, with_positions).submit(
            player_ids, len(player_ids)
        )

    def _merger(
        self, run: Callable[..., Any], lanes: int, linger: float, *board: object
    ) -> Batcher[Any, Any]:
        if (merger := self._mergers.get(board)) is None:
            merger = self._mergers[board] = Batcher(
                partial(run, *board),
                batch_weight=MERGED_IDS,
                queue_weight=WAITING_IDS,
                lanes=lanes,
                linger_seconds=linger,
            )
        return merger


async def _columns(reader: BoardReader, view: int, with_positions: bool, player_ids: Keys) -> Ints:
    found, rows = await reader.players(view, player_ids, with_positions)
    columns = np.zeros((2 + with_positions, len(player_ids)), np.int64)
    values = reader.format.scores(rows.keys), rows.ranks, rows.positions
    for column, found_values in zip(columns, values, strict=False):
        column[found] = found_values
    return columns


async def _singles(reader: BoardReader, view: int, player_ids: list[str]) -> list[list[int]]:
    rows: list[list[int]] = (await _columns(reader, view, True, from_texts(player_ids))).T.tolist()
    return rows


async def _batches(
    reader: BoardReader, view: int, with_positions: bool, batches: list[Keys]
) -> list[Ints]:
    columns = await _columns(reader, view, with_positions, np.concatenate(batches))
    return [columns[:, start:stop] for start, stop in pairwise([0, *accumulate(map(len, batches))])]
