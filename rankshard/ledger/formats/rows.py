"""Rows of the table of players: one at a time, and in columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rankshard.kernels.records.messages import split_named
from rankshard.kernels.texts import split_integers
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Ints, Keys, from_texts, to_texts
from rankshard.ledger import tuning
from rankshard.model.season import Season

_PARTITION_BITS = 15
# What an admin changes after the close is kept in the first database, as a partition with this
# number and no head. So the close freezes the others, and a new revision is one transaction.
AMENDMENTS = 2**_PARTITION_BITS - 1
LAST_KEY = 2**63 - 1
# The place of a row that is not yet in the table.
NO_PLACE = -1

_POSTGRES_PLACE = np.dtype([("page", ">u4"), ("item", ">u2")])


def partition_key(season_uid: int, partition: int) -> int:
    return season_uid << _PARTITION_BITS | partition


def keys_of_partitions(season_uid: int) -> tuple[int, int]:
    """The first and the last that they may have. The amendments' comes next."""
    return partition_key(season_uid, 0), partition_key(season_uid, AMENDMENTS - 1)


def scan_rows(season: Season) -> int:
    """About how many of its players one step of a scan reads."""
    return -(-tuning.SCAN_ROWS // season.rules.key_format.entry_weight)


def split_key(key: int) -> tuple[int, int]:
    """The season's uid, and the partition."""
    return key >> _PARTITION_BITS, key & AMENDMENTS


class Found:
    """What a statement found for a batch, each column run together. The first says for whom."""

    def __init__(self, count: int, rows: Sequence[Sequence[Any]]) -> None:
        self._count, self._rows = count, [row for row in rows if row[0]]
        self.ordinals = self.integers(0)

    def joined(self, column: int, separator: bytes = b"") -> bytes:
        return separator.join(row[column] or b"" for row in self._rows)

    def integers(self, column: int) -> Ints:
        return split_integers(self.joined(column, b",")) if self._rows else np.zeros(0, np.int64)

    def spread(self, values: Ints, missing: int = 0) -> Ints:
        """One for each that was asked for."""
        column = np.full(self._count, missing, np.int64)
        column[self.ordinals] = values
        return column

    def blobs(self, column: int) -> Blobs:
        """One for each that was asked for. The next column has their lengths."""
        own = Blobs.adjacent(self.joined(column), self.integers(column + 1))
        return own.spread(self.ordinals, self._count)


class PlayerRow(NamedTuple):
    key: int
    player_id: str
    standing: bytes = b""
    # The entries of their latest events, and how many have left this list for the spills.
    recent: bytes = b""
    spilled: int = 0
    # Where the database has it, as of this transaction.
    place: int = NO_PLACE

    @property
    def exists(self) -> bool:
        return self.place != NO_PLACE


@dataclass(frozen=True, slots=True)
class PlayerRows:
    keys: Ints
    player_ids: Keys
    standings: Blobs
    recents: Blobs
    spilled: Ints
    places: Ints

    @staticmethod
    def of(rows: Sequence[PlayerRow]) -> "PlayerRows":
        keys, ids, standings, recents, spilled, places = zip(*rows, strict=True)
        blobs = Blobs.of(standings), Blobs.of(recents)
        return PlayerRows(np.array(keys), from_texts(ids), *blobs, *np.array([spilled, places]))

    @staticmethod
    def from_found(keys: Ints, player_ids: Keys, found: Sequence[Sequence[Any]]) -> "PlayerRows":
        """From the statement `find_players`."""
        own = Found(len(keys), found)
        at = np.zeros(len(own.ordinals), np.int64)
        if places := own.joined(6):
            pairs = np.frombuffer(places, _POSTGRES_PLACE)
            at = pairs["page"].astype(np.int64) << 16 | pairs["item"]
        numbers = own.spread(own.integers(1)), own.spread(at, NO_PLACE)
        return PlayerRows(keys, player_ids, own.blobs(2), own.blobs(4), *numbers)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Ints) -> "PlayerRows":
        names = self.keys[rows], self.player_ids.take(rows)
        lists = self.standings[rows], self.recents[rows]
        return PlayerRows(*names, *lists, self.spilled[rows], self.places[rows])

    def to_lists(self, listed: Callable[[Blobs], list[Any]] = Blobs.tolist) -> list[list[Any]]:
        """The key, id, standing, recent entries and count of spilled ones."""
        lists = listed(self.standings), listed(self.recents)
        return [self.keys.tolist(), to_texts(self.player_ids), *lists, self.spilled.tolist()]

    def each(self) -> list[PlayerRow]:
        return list(map(PlayerRow, *self.to_lists(), self.places.tolist()))


class Standings(NamedTuple):
    """One step of a scan."""

    player_ids: Keys
    standings: Blobs

    @staticmethod
    def alternating(values: Blobs) -> "Standings":
        ids = np.arange(0, len(values), 2)
        return Standings(values[ids].padded(), values[ids + 1])

    @staticmethod
    def from_found(rows: bytes | None) -> "Standings":
        """Each row is an id and its standing, run together."""
        return Standings.alternating(Blobs(rows or b"", *split_named(rows or b"")))
