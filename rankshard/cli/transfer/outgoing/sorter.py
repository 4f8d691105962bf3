"""Sorts any number of records by player, and then by place, in runs on disk."""

import heapq
import os
import pickle
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from operator import itemgetter
from typing import IO

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.outgoing.records import Records, joined, narrowed, size_when_joined
from rankshard.keys.columns import side_by_side, stable_order

# A file of sorted blocks. It has no name, so only this process can have written what it unpickles.
_Run = IO[bytes]
_KEY = itemgetter("player_id", "place")


class Sorter:
    def __init__(self) -> None:
        self._waiting: list[Records] = []
        # A level's runs have been through so many merges.
        self._levels: list[list[_Run]] = []
        # One run is sorted and written while the next is gathered.
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def close(self) -> None:
        self._thread.shutdown()
        for run in chain(*self._levels):
            run.close()

    def add(self, records: Records) -> None:
        self._waiting.append(records)
        if _fill_a_run(self._waiting):
            self._write_waiting()

    def in_order(self) -> Iterator[Records]:
        """All that were added, in parts that are not empty."""
        if self._waiting:
            self._write_waiting()
        if self._writing:
            self._writing.result()
        return _merge(chain(*self._levels))

    def _write_waiting(self) -> None:
        if self._writing:
            self._writing.result()
        self._writing = self._thread.submit(self._write_run, self._waiting)
        self._waiting = []

    def _write_run(self, parts: list[Records]) -> None:
        run = _write([_sort(parts)])
        for runs in self._levels:
            runs.append(run)
            if len(runs) < tuning.RUNS_MERGED_AT_ONCE:
                return
            run = _write(_merge(runs))
            while runs:
                runs.pop().close()
        self._levels.append([run])


def _fill_a_run(parts: list[Records]) -> bool:
    return sum(map(len, parts)) >= tuning.RUN_ROWS or size_when_joined(parts) >= tuning.RUN_BYTES


def _sort(parts: list[Records]) -> Records:
    """Empties `parts`, to free their memory before it takes more."""
    records = joined(parts)
    parts.clear()
    keys = side_by_side(records["player_id"], records["place"].astype(">u8"))
    return records.take(stable_order(keys))


def _merge(runs: Iterable[_Run]) -> Iterator[Records]:
    """Takes blocks in the order of their first records, so none to come is before the next one's.

    Of the records after that one, it holds at most a block from each run.
    """
    held: list[Records] = []
    fresh = widest = 0
    for block in heapq.merge(*map(_read, runs), key=lambda block: _KEY(block[0])):
        if fresh >= tuning.RUN_ROWS or fresh * widest >= tuning.RUN_BYTES:
            records = _sort(held)
            cut = bisect_left(records, _KEY(block[0]), key=_KEY)
            yield records[:cut]
            held, fresh = [records[cut:].copy()], 0
        held.append(block)
        fresh, widest = fresh + len(block), max(widest, block.itemsize)
    if held:
        yield _sort(held)


def _write(parts: Iterable[Records]) -> _Run:
    with ExitStack() as on_error:
        run = on_error.enter_context(tempfile.TemporaryFile(prefix="rankshard-import-"))
        for records in parts:
            rows = min(tuning.BLOCK_ROWS, tuning.BLOCK_BYTES // records.itemsize)
            for start in range(0, len(records), rows):
                block = narrowed(records[start : start + rows])
                pickle.dump(block, run, pickle.HIGHEST_PROTOCOL)
        on_error.pop_all()
    return run


def _read(run: _Run) -> Iterator[Records]:
    end = run.seek(0, os.SEEK_END)
    run.seek(0)
    while run.tell() < end:
        yield pickle.load(run)
