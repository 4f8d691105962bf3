"""Where views lie among the bucket keys of one version. No I/O.

The manifest lists the whole board, each region and each grouping, and those go by their numbers.
A group lies within its grouping, and must be counted.
"""

from dataclasses import dataclass

import numpy as np

from rankshard.keys.columns import Keys
from rankshard.model.manifest import Manifest
from rankshard.model.ranking import Extents

# The view that has all regions, as a grouping's has all its groups.
REGIONS_VIEW = 2**16 - 1


@dataclass(frozen=True, slots=True, eq=False)
class Span:
    number: int
    # A column of one: what all its keys begin with.
    prefix: Keys
    # How many keys of all views come before it, and how many it has.
    start: int
    total: int
    # Whether it is a grouping. Its groups follow one another, and each is ranked on its own.
    is_divided: bool = False
    is_listed: bool = False
    # Under dense ranks, if it is known: how many ties of all views come before it.
    ties_before: int | None = None


View = int | Span


def listed_span(manifest: Manifest, number: int) -> Span:
    totals, regions = manifest.totals, len(manifest.rules.regions)
    first, last = (1, regions) if number == REGIONS_VIEW else (number, number)
    prefix = manifest.rules.key_format.in_buckets.prefixes(first)
    start, total = sum(totals[:first]), sum(totals[first : last + 1])
    return Span(number, prefix, start, total, is_divided=number > regions, is_listed=True)


def group_span(grouping: int, groups: Extents, row: int) -> Span:
    prefix = groups.prefixes[row : row + 1]
    return Span(grouping, prefix, int(groups.starts[row]), int(groups.totals[row]))


def just_after(prefixes: Keys) -> Keys:
    """For each group, a bound that follows all its keys."""
    bounds = prefixes.copy()
    bounds.view(np.uint8)[bounds.itemsize - 1 :: bounds.itemsize] += 1
    return bounds
