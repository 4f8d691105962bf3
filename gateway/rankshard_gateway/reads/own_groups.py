"""Screens of many players, each in their own group: its name, its size and its top."""

from dataclasses import dataclass

import numpy as np

from rankshard.kernels.encoding import Table, repeated_fields
from rankshard.keys.blobs import Blobs, FieldColumn, to_messages
from rankshard.keys.columns import NO_KEYS, Ints, Keys, from_texts, spread, to_texts
from rankshard.keys.groups import split_groups
from rankshard.limits import MAX_DETAILED_ENTRIES, MAX_GROUP_TOP_ENTRIES, check_at_most
from rankshard.model.ranking import Windows
from rankshard.model.season import REGION
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.reads.replies import OwnGroup, Top
from rankshard_gateway.reads.versions.reading import Reading

_NO_ENTRIES = Table([(pb.Entry.PLAYER_ID_FIELD_NUMBER, "player_id", NO_KEYS)])


@dataclass(frozen=True, slots=True)
class OwnGroups:
    """For each player who was asked about. One who has no group has an empty name."""

    names: Keys
    totals: Ints
    # The top of each group once, and where each player's begins and ends.
    tops: Table
    top_starts: Ints
    top_stops: Ints

    def each(self) -> list[OwnGroup]:
        ends = zip(self.top_starts.tolist(), self.top_stops.tolist(), strict=True)
        tops = [Top(self.tops, stop - start, start) for start, stop in ends]
        columns = to_texts(self.names), self.totals.tolist(), self._fields().tolist(), tops
        return list(map(OwnGroup, *columns))

    def as_windows(self, before: bytes, table: Table, counts: Ints) -> bytes:
        """A BatchGetNeighborsResponse, given the entries of each player's window."""
        stops = counts.cumsum()
        windows = self._fields() + _runs(
            table, pb.Window.ENTRIES_FIELD_NUMBER, stops - counts, stops
        )
        if len(self.tops):
            number = pb.Window.TOP_ENTRIES_FIELD_NUMBER
            windows += _runs(self.tops, number, self.top_starts, self.top_stops)
        number = pb.BatchGetNeighborsResponse.WINDOWS_FIELD_NUMBER
        return repeated_fields(before, [(number, windows, False)])

    def _fields(self) -> Blobs:
        """They have the same numbers in a window and in a response."""
        columns: dict[str, FieldColumn] = {
            "total": (self.totals, self.totals > 0),
            "group": (self.names, None),
        }
        return to_messages(pb.Window.DESCRIPTOR, columns)


async def own_groups(reading: Reading, windows: Windows, top: int) -> OwnGroups | None:
    """None unless each player has been read in their own group."""
    if not (group := reading.group) or not (own := windows.own):
        return None
    prefixes, totals = own.prefixes, own.totals
    rules, found = reading.season.rules, np.flatnonzero(totals)
    if group.grouping == REGION or windows.groups is None:
        values = from_texts(["", *rules.regions]).take(reading.reader.format.views(prefixes))
    else:
        slot = rules.groupings.index(group.grouping)
        values = split_groups(windows.groups, len(rules.groupings))[slot]
    names = spread(np.strings.add(f"{group.grouping}:".encode(), values[found]), found, len(totals))
    if not (top := min(top, int(totals.max(initial=0)))):
        return OwnGroups(names, totals, _NO_ENTRIES, *np.zeros((2, len(totals)), np.int64))
    most = MAX_DETAILED_ENTRIES if rules.details else MAX_GROUP_TOP_ENTRIES
    check_at_most("entries in the tops of a call's groups", len(found) * top, most)
    _, firsts, which = np.unique(prefixes[found], return_index=True, return_inverse=True)
    tops = await reading.reader.tops(group.view, own[found[firsts]], top)
    stops = spread(tops.counts.cumsum()[which], found, len(totals))
    table = reading.presenter.table(tops.rows)
    return OwnGroups(names, totals, table, stops - np.minimum(totals, top), stops)


def _runs(table: Table, number: int, starts: Ints, stops: Ints) -> Blobs:
    """Each run of rows, as a repeated field."""
    data, lengths = table.each(number)
    offsets = np.append(0, lengths.cumsum())
    return Blobs(data, offsets[starts], offsets[stops] - offsets[starts])
