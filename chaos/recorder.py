"""Gathers a run's records from the callers, the journals and the ledger, for the checker."""

import asyncio
import gzip
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec import json

from chaos.checker.history import BanSent, BanSet, Fault, Record, Sent, TiersSent, Undone
from chaos.checker.judge import Judge
from chaos.rig.cluster import Cluster
from chaos.rig.tap import LedgerDown
from chaos.timeline import Timeline


class Recorder:
    def __init__(self, cluster: Cluster, checker: Judge, timeline: Timeline, file: Path) -> None:
        self._cluster = cluster
        self._checker = checker
        self._timeline = timeline
        self._file = gzip.GzipFile(file, "wb", compresslevel=1)
        self._waiting: list[Record] = []
        self._lock = asyncio.Lock()

    def record(self, record: Record) -> None:
        self._timeline.add(record)
        if isinstance(record, Fault | Sent | TiersSent | BanSent | BanSet):
            self._take(record)
        else:
            self._waiting.append(record)

    async def check(self) -> None:
        """Calls wait while the ledger is down. Causes are collected after their effects."""
        async with self._lock:
            calls, cluster = len(self._waiting), self._cluster
            self._take_journals()
            with suppress(LedgerDown):
                self._take(*await cluster.tap.commits(), *self._waiting[:calls])
                del self._waiting[:calls]
                self._checker.forget(time.time())

    @asynccontextmanager
    async def undoing(self, *, loses_writes: bool) -> AsyncIterator[Undone]:
        """The ledger is not read during the block, in which commits will be lost."""
        async with self._lock:
            undone = Undone(0.0, time.time(), loses_writes)
            yield undone
            undone.at = time.time()
            # Before the checker hears of the calls and versions that it must pass over.
            self._take(undone)

    def _take_journals(self) -> None:
        cluster = self._cluster
        nodes = (*cluster.coordinators, *cluster.gateways, *cluster.shards)
        journals = [record for node in nodes for record in node.read_journal()]
        self._take(*sorted(journals, key=lambda record: record.at))

    @property
    def has_checked_all(self) -> bool:
        return not self._waiting

    def close(self) -> None:
        for record in (*self._waiting, *self._checker.violations):
            self._write(record)
        self._file.close()

    def _take(self, *records: Record) -> None:
        for record in records:
            self._write(record)
            self._checker.take(record)

    def _write(self, record: Record) -> None:
        self._file.write(json.encode(record) + b"\n")
