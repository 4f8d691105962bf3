"""Holds the checked rows of an import on disk until all are read and their ids can be derived."""

import hashlib
from collections.abc import Iterator
from typing import IO

import msgspec

from rankshard.cli.transfer.rows import Row

Batch = tuple[list[int], list[Row]]

# The hash covers the batches as encoded, so changing this or `Row` makes old imports count again.
_BATCH_ROWS = 10_000
_LENGTH_BYTES = 4
_LINES = msgspec.msgpack.Decoder(list[int])
_ROWS = msgspec.msgpack.Decoder(list[Row])


class Spool:
    """Takes rows, then gives them back in batches, each row with its line and an event id.

    A derived id is the hash of all the rows, unused cells too, then the row's place among them.
    The same rows thus get the same ids however the file was saved, equal rows of one file or of two
    files all count, and ids rise with the rows, which is how `latest` orders events of one instant.
    """

    def __init__(self, file: IO[bytes], label: str) -> None:
        self.rows = 0
        self._file = file
        self._hash = hashlib.sha256(msgspec.msgpack.encode(label))
        self._lines: list[int] = []
        self._waiting: list[Row] = []

    def add(self, line: int, row: Row) -> None:
        self.rows += 1
        self._lines.append(line)
        self._waiting.append(row)
        if len(self._waiting) == _BATCH_ROWS:
            self._flush()

    def player_ids(self) -> Iterator[list[str]]:
        return ([row.player_id for row in rows] for _, rows in self._stored())

    def batches(self) -> Iterator[Batch]:
        self._flush()
        prefix = self._hash.hexdigest()[:16]
        place = 0
        for lines, rows in self._stored():
            for row in rows:
                place += 1
                row.event_id = row.event_id or f"{prefix}-{place:010}"
            yield lines, rows

    def _stored(self) -> Iterator[Batch]:
        self._flush()
        self._file.seek(0)
        while lines := self._read():
            yield _LINES.decode(lines), _ROWS.decode(self._read())

    def _flush(self) -> None:
        if not self._waiting:
            return
        rows = msgspec.msgpack.encode(self._waiting)
        self._hash.update(rows)
        for part in (msgspec.msgpack.encode(self._lines), rows):
            self._file.write(len(part).to_bytes(_LENGTH_BYTES) + part)
        self._lines, self._waiting = [], []

    def _read(self) -> bytes:
        return self._file.read(int.from_bytes(self._file.read(_LENGTH_BYTES)))
