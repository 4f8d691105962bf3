"""Holds the checked rows of an import on disk until all are read and their ids can be derived."""

import hashlib
from collections.abc import Iterator

import msgspec

from rankshard.cli.transfer.outgoing.records import Records, to_records
from rankshard.cli.transfer.outgoing.sorter import Sorter
from rankshard.cli.transfer.rows import GoodRows, Row

# The hash covers the batches as encoded, so changing this or `Row` makes old imports count again.
_BATCH_ROWS = 10_000


class Spool:
    """Takes rows, then gives them back in order of player, each player's in the order they came."""

    def __init__(self, label: str) -> None:
        self.rows = 0
        self._hash = hashlib.sha256(msgspec.msgpack.encode(label))
        self._sorter = Sorter()
        self._lines: list[int] = []
        self._waiting: list[Row] = []

    def close(self) -> None:
        self._sorter.close()

    def add(self, line: int, row: Row) -> None:
        self._lines.append(line)
        self._waiting.append(row)
        if len(self._waiting) == _BATCH_ROWS:
            self._flush()

    def extend(self, good: GoodRows) -> None:
        self._lines += good.lines
        self._waiting += good.rows
        while len(self._waiting) >= _BATCH_ROWS:
            self._flush()

    def finish(self) -> tuple[str, Iterator[Records]]:
        """The hash of all the rows, unused cells too, and the rows. `rows` is then their count."""
        if self._waiting:
            self._flush()
        return self._hash.hexdigest()[:16], self._sorter.in_order()

    def _flush(self) -> None:
        lines, rows = self._lines[:_BATCH_ROWS], self._waiting[:_BATCH_ROWS]
        del self._lines[:_BATCH_ROWS], self._waiting[:_BATCH_ROWS]
        self._hash.update(msgspec.msgpack.encode(rows))
        self._sorter.add(to_records(rows, lines, self.rows + 1))
        self.rows += len(rows)
