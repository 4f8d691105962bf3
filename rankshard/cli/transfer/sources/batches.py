"""Reads ahead, so that many lines or rows can be checked at once."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from rankshard.cli.transfer import tuning

Item = TypeVar("Item")


def in_batches(items: Iterator[Item]) -> Iterator[list[Item]]:
    for first in items:
        batch = [first]
        try:
            batch.extend(islice(items, tuning.ROWS_CHECKED_AT_ONCE - 1))
        except Exception:
            # The bad rows above whatever ends the reading are still named.
            yield batch
            raise
        yield batch
