"""Looks up the players of concurrent calls together, since a query costs more than its ids."""

from collections.abc import Awaitable, Callable, Hashable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from rankshard.batching import Batcher
from rankshard.errors import PlayerNotFound
from rankshard.kernels.encoding import Table
from rankshard.keys.columns import Keys, from_texts
from rankshard.model.ranking import Windows
from rankshard.read.pieces import window_weight
from rankshard_gateway import tuning
from rankshard_gateway.reads.entries import Columns, spread
from rankshard_gateway.reads.own_groups import own_groups
from rankshard_gateway.reads.recent import Recent
from rankshard_gateway.reads.replies import OwnGroup
from rankshard_gateway.reads.versions.reading import Reading

# A table of entries, the first and the end of one caller's rows in it, and the player's own group
# if they were read in that.
Listed = tuple[Table, int, int, OwnGroup | None]


class Lookups:
    def __init__(self) -> None:
        # One for each version, view and kind of read that is in use.
        self._mergers: Recent[Batcher[Any, Any]] = Recent()

    async def window(self, reading: Reading, player_id: str, radius: int, top: int = 0) -> Listed:
        """The top is read only if it is that of the player's own group."""
        sizes = radius, top if reading.is_divided else 0
        merger = self._merger(_single_windows, reading, sizes, 1, tuning.SINGLES_LINGER_SECONDS)
        listed: Listed = await merger.submit(player_id, _weight(reading, sum(sizes)))
        if listed[1] < listed[2]:
            return listed
        region = reading.season.rules.region_of(reading.region_view)
        raise PlayerNotFound.on(reading.season.season_id, region, player_id, reading.group_name)

    def windows(self, reading: Reading, player_ids: Keys, radius: int) -> Awaitable[Windows]:
        merger = self._merger(_batches_of_windows, reading, radius)
        return merger.submit(player_ids, len(player_ids) * _weight(reading, radius))

    def ranks(self, reading: Reading, player_ids: Keys, with_positions: bool) -> Awaitable[Columns]:
        """A row for each. Rank 0 means that the player is not there."""
        merger = self._merger(_batches_of_ranks, reading, with_positions)
        return merger.submit(player_ids, reading.weight_of(len(player_ids)))

    def _merger(
        self,
        run: Callable[..., Any],
        reading: Reading,
        option: Hashable,
        lanes: int = tuning.BATCH_LANES,
        linger_seconds: float = 0.0,
    ) -> Batcher[Any, Any]:
        key = run, reading.reader, reading.key, option
        if (merger := self._mergers.get(key)) is None:
            merger = Batcher(
                partial(run, reading, option),
                batch_weight=tuning.MERGED_WEIGHT,
                queue_weight=tuning.WAITING_WEIGHT,
                lanes=lanes,
                linger_seconds=linger_seconds,
            )
            self._mergers.put(key, merger)
        return merger


def _weight(reading: Reading, radius: int) -> int:
    return window_weight(radius, reading.reader.format.has_details)


async def _single_windows(
    reading: Reading, sizes: tuple[int, int], player_ids: list[str]
) -> list[Listed]:
    radius, top = sizes
    windows = await reading.reader.windows(reading.view, from_texts(player_ids), radius)
    table = reading.presenter.table(windows.with_groups())
    ends = pairwise([0, *accumulate(windows.counts.tolist())])
    if groups := await own_groups(reading, windows, top):
        return [(table, *rows, own) for rows, own in zip(ends, groups.each(), strict=True)]
    return [(table, start, stop, None) for start, stop in ends]


async def _batches_of_windows(reading: Reading, radius: int, batches: list[Keys]) -> list[Windows]:
    windows = await reading.reader.windows(reading.view, np.concatenate(batches), radius)
    return [windows.of_players(*ends) for ends in _ends(batches)]


async def _batches_of_ranks(
    reading: Reading, with_positions: bool, batches: list[Keys]
) -> list[Columns]:
    player_ids = np.concatenate(batches)
    found, rows = await reading.reader.players(reading.view, player_ids, with_positions)
    presenter = reading.presenter
    columns = presenter.columns(rows) | presenter.group_columns(rows.groups, rows.totals)
    if with_positions:
        columns["positions"] = rows.positions
    columns = {name: spread(own, found, len(player_ids)) for name, own in columns.items()}
    return [
        {name: column[start:stop] for name, column in columns.items()}
        for start, stop in _ends(batches)
    ]


def _ends(batches: list[Keys]) -> Iterator[tuple[int, int]]:
    return pairwise([0, *accumulate(map(len, batches))])
