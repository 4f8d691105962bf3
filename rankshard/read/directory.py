"""Finds players in the directory of one version, and gives their keys in a view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rankshard.keys.columns import NO_KEYS, Flags, Ints, Keys, side_by_side
from rankshard.keys.formats import GLOBAL_VIEW, player_hashes
from rankshard.keys.groups import split_groups
from rankshard.model.manifest import Manifest
from rankshard.read.pieces import Ask, Pieces, find_query
from rankshard.read.views import Span


@dataclass(frozen=True, slots=True)
class Found:
    # Which of the players were found, by their index.
    rows: Ints
    # Without groups or details.
    keys: Keys
    # None in a season without groupings.
    groups: Keys | None

    def __getitem__(self, chosen: Flags) -> "Found":
        if chosen.all():
            return self
        groups = None if self.groups is None else self.groups[chosen]
        return Found(self.rows[chosen], self.keys[chosen], groups)


class Directory:
    def __init__(self, manifest: Manifest, ask: Ask) -> None:
        self._season_uid = manifest.season_uid
        self._format = manifest.rules.key_format
        self._pieces = Pieces(manifest.directory, ask)

    async def find(self, player_ids: Keys) -> Found:
        """Those who are on the board, with their entry keys."""
        has_groups = bool(self._format.group_views)
        if not len(player_ids):
            return Found(np.empty(0, np.int64), NO_KEYS, NO_KEYS if has_groups else None)
        probes = side_by_side(player_hashes(player_ids, self._season_uid), player_ids)
        got = await self._pieces.scatter(probes, find_query)
        rows = np.frombuffer(got.column(), self._found_row)
        entries = side_by_side(rows["head"], player_ids.take(got.order))
        groups = np.concatenate([answer.keys for answer in got.answers]) if has_groups else None
        return Found(got.order, entries, groups)[rows["found"]]

    async def find_in(self, span: Span, player_ids: Keys) -> Found:
        """Those who are in the view, with their bucket keys there."""
        found, prefixes = await self.find(player_ids), span.prefix
        if span.number != GLOBAL_VIEW:
            prefixes, is_in = self._own_prefixes(span.number, found)
            if not span.is_divided:
                is_in = prefixes == span.prefix
            found, prefixes = found[is_in], prefixes[is_in]
        return Found(found.rows, self._format.behind(prefixes, found.keys), found.groups)

    def _own_prefixes(self, number: int, found: Found) -> tuple[Keys, Flags]:
        """Each player's in this view's grouping, and whether they have a group there."""
        prefixes, group_views = self._format.in_buckets.prefixes, self._format.group_views
        if found.groups is None or number not in group_views:
            regions = self._format.views(found.keys)
            return prefixes(regions), regions != GLOBAL_VIEW
        values = split_groups(found.groups, len(group_views))[group_views.index(number)]
        return prefixes(number, values), values != b""

    @cached_property
    def _found_row(self) -> np.dtype[np.void]:
        head, gap = self._format.head_bytes, self._format.gap_bytes
        return np.dtype([("found", "?"), ("head", f"V{head}"), ("rest", f"V{gap - head}")])
