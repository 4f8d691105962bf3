"""Looks up the players of concurrent calls together, since a query costs more than its ids."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rankshard.batching import Batcher
from rankshard.errors import PlayerNotFound
from rankshard.kernels.encoding import Table
from rankshard.keys.columns import Ints, Keys, from_texts
from rankshard.model.ranking import Windows
from rankshard.read.reader import BoardReader, window_weight
from rankshard_gateway import tuning
from rankshard_gateway.reads.entries import window_table
from rankshard_gateway.reads.recent import Recent
from rankshard_gateway.reads.versions.reading import Reading

# A table of entries, and the first and the end of one caller's rows in it.
Listed = tuple[Table, int, int]


class Lookups:
    def __init__(self) -> None:
        # One for each version, view and kind of read that is in use.
        self._mergers: Recent[Batcher[Any, Any]] = Recent()

    async def window(self, reading: Reading, player_id: str, radius: int) -> Listed:
        merger = self._merger(_single_windows, reading, radius, 1, tuning.SINGLES_LINGER_SECONDS)
        listed: Listed = await merger.submit(player_id, window_weight(radius))
        if listed[1] < listed[2]:
            return listed
        season = reading.season
        raise PlayerNotFound.on(season.season_id, season.rules.region_of(reading.view), player_id)

    def windows(self, reading: Reading, player_ids: Keys, radius: int) -> Awaitable[Windows]:
        merger = self._merger(_batches_of_windows, reading, radius)
        return merger.submit(player_ids, len(player_ids) * window_weight(radius))

    def ranks(self, reading: Reading, player_ids: Keys, with_positions: bool) -> Awaitable[Ints]:
        """Scores, ranks and perhaps positions. Rank 0 means that the player is not there."""
        merger = self._merger(_batches_of_ranks, reading, with_positions)
        return merger.submit(player_ids, len(player_ids))

    def _merger(
        self,
        run: Callable[..., Any],
        reading: Reading,
        option: int,
        lanes: int = tuning.BATCH_LANES,
        linger_seconds: float = 0.0,
    ) -> Batcher[Any, Any]:
        key = run, reading.reader, reading.view, option
        if (merger := self._mergers.get(key)) is None:
            merger = Batcher(
                partial(run, *key[1:]),
                batch_weight=tuning.MERGED_WEIGHT,
                queue_weight=tuning.WAITING_WEIGHT,
                lanes=lanes,
                linger_seconds=linger_seconds,
            )
            self._mergers.put(key, merger)
        return merger


async def _single_windows(
    reader: BoardReader, view: int, radius: int, player_ids: list[str]
) -> list[Listed]:
    windows = await reader.windows(view, from_texts(player_ids), radius)
    table = window_table(reader, windows, reader.manifest.totals[view])
    return [(table, *ends) for ends in pairwise([0, *accumulate(windows.counts.tolist())])]


async def _batches_of_windows(
    reader: BoardReader, view: int, radius: int, batches: list[Keys]
) -> list[Windows]:
    windows = await reader.windows(view, np.concatenate(batches), radius)
    return [windows.of_players(*ends) for ends in _ends(batches)]


async def _batches_of_ranks(
    reader: BoardReader, view: int, with_positions: bool, batches: list[Keys]
) -> list[Ints]:
    player_ids = np.concatenate(batches)
    found, rows = await reader.players(view, player_ids, with_positions)
    columns = np.zeros((2 + with_positions, len(player_ids)), np.int64)
    values = reader.format.scores(rows.keys), rows.ranks, rows.positions
    for column, found_values in zip(columns, values, strict=False):
        column[found] = found_values
    return [columns[:, start:stop] for start, stop in _ends(batches)]


def _ends(batches: list[Keys]) -> Iterator[tuple[int, int]]:
    return pairwise([0, *accumulate(map(len, batches))])
