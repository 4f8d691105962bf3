"""Cuts a publish into transactions that etcd accepts, and that hold SQLite's lock only briefly."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rankshard.control import tuning
from rankshard.control.store import Publication

Item = TypeVar("Item")


def batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), tuning.BATCH_BOARDS):
        yield items[start : start + tuning.BATCH_BOARDS]


def publication_batches(publications: Sequence[Publication]) -> Iterator[list[Publication]]:
    """Keeps their order. No batch names a board twice, which etcd would refuse."""
    batch: dict[str, Publication] = {}
    size_bytes = 0
    for publication in publications:
        manifest = publication.manifest
        is_full = (
            len(batch) == tuning.BATCH_BOARDS
            or size_bytes + len(manifest.body) > tuning.BATCH_BYTES
        )
        if batch and (is_full or manifest.board in batch):
            yield list(batch.values())
            batch, size_bytes = {}, 0
        batch[manifest.board] = publication
        size_bytes += len(manifest.body)
    if batch:
        yield list(batch.values())
