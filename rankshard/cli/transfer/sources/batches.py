"""Reads ahead, so that many lines or rows can be checked at once."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TypeVar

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


def peek(items: Iterator[Item], count: int) -> tuple[list[Item], Iterator[Item]]:
    """The first items, and all of them. An error among the first is raised in its turn."""
    first: list[Item] = []
    try:
        first.extend(islice(items, count))
    except Exception as error:
        items = _raising(error)
    return first, chain(first, items)


def _raising(error: Exception) -> Iterator[Any]:
    yield from ()
    raise error
