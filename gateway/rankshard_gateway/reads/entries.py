"""Player ids into columns, and rows into the API's fields. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.encoding import Table, repeated_fields
from rankshard.kernels.texts import printable_column
from rankshard.keys import columns as key_columns
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, from_texts
from rankshard.keys.formats import KeyFormat
from rankshard.keys.groups import split_groups
from rankshard.limits import MAX_ID_BYTES, check_player_id
from rankshard.model.ranking import Rows, tier_names, top_percents
from rankshard.model.season import Season
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard_gateway.values import written

# By a field's name. A repeated field of an entry has a row of values for each.
Column = NDArray[Any] | Blobs
Columns = dict[str, Column]

_ENTRY_NUMBERS = {field.name: field.number for field in Entry.DESCRIPTOR.fields}
# The field of an entry that each column holds, where their names differ.
_ENTRY_FIELDS = {
    "scores": "score",
    "ranks": "rank",
    "score_texts": "score_text",
    "tiers": "tier",
    "event_ids": "event_id",
    "achieved_microseconds": "achieved_at",
}


@dataclass(frozen=True, slots=True)
class Presenter:
    """Shows the rows of one view of one version, with only the fields that their season uses."""

    season: Season
    key_format: KeyFormat
    total: int
    # Those of a revision's erased players, in order.
    aliases: Keys

    def player_ids(self, rows: Rows) -> Blobs:
        return Blobs.of_texts(rows.keys, self.key_format.head_bytes)

    def columns(self, rows: Rows) -> Columns:
        """All but the ids and the positions, by their names in a batch or an export."""
        rules, key_format, aliases = self.season.rules, self.key_format, self.aliases
        scores = key_format.scores(rows.keys)
        columns: Columns = {"scores": scores, "ranks": rows.ranks}
        if not rules.format.is_whole:
            columns["score_texts"] = written(rules.format, scores)
        if tiebreaks := key_format.tiebreaks(rows.keys):
            columns["tiebreaks"] = np.stack(tiebreaks, axis=1)
            if rules.has_tiebreak_texts:
                formats = (each.format for each in rules.tiebreaks)
                columns["tiebreak_texts"] = np.stack(list(map(written, formats, tiebreaks)), axis=1)
        if tiers := self.season.tiers:
            columns["tiers"] = tier_names(
                tiers, rules.descending, self._totals(rows), scores, rows.ranks
            )
        if details := rows.details:
            columns["metadata"], columns["event_ids"] = details.metadata, details.event_ids
            columns["achieved_microseconds"] = details.achieved_at
        if len(aliases):
            player_ids = key_format.tails(rows.keys)
            nearest = aliases.take(aliases.searchsorted(player_ids), mode="clip")
            columns["erased"] = nearest == player_ids
        return columns

    def table(self, rows: Rows, among_friends: Ints | None = None) -> Table:
        """Entries. On a friends board, `rows` has the ranks of the whole board."""
        fields: dict[str, Any] = {
            _ENTRY_FIELDS.get(name, name): list(column.T)
            if isinstance(column, np.ndarray) and column.ndim > 1
            else column
            for name, column in self.columns(rows).items()
        }
        fields["player_id"] = self.key_format.tails(rows.keys)
        fields["position"] = rows.positions
        fields["top_percent"] = top_percents(rows.ranks, self._totals(rows))
        if "achieved_at" in fields:
            fields["achieved_at"] = fields["achieved_at"].view("datetime64[us]")
        if among_friends is not None:
            fields |= {"rank": among_friends, "global_rank": rows.ranks}
        listed: list[Any] = sorted((_ENTRY_NUMBERS[name], name, fields[name]) for name in fields)
        if rows.groups is not None:
            names = self.season.rules.groupings
            pairs = sorted(zip(names, split_groups(rows.groups, len(names)), strict=True))
            groups = Table([(0, *pair) for pair in pairs], is_map=True)
            listed.append((Entry.GROUPS_FIELD_NUMBER, "groups", groups, rows.groups != b""))
        return Table(listed)

    def group_columns(self, groups: Keys | None, totals: Ints | None = None) -> Columns:
        """Those of a batch or an export that have a row for each player asked about, if any."""
        columns: Columns = {} if totals is None else {"totals": totals}
        if groups is not None:
            count = len(self.season.rules.groupings)
            columns["groups"] = np.stack(split_groups(groups, count), axis=1)
        return columns

    def groupings(self) -> Columns:
        """The names that go with the column of groups."""
        names = self.season.rules.groupings
        return {"groupings": from_texts(names)} if names else {}

    def add_entries(self, response: Any, rows: Rows, among_friends: Ints | None = None) -> None:
        table = self.table(rows, among_friends)
        response.MergeFromString(table.messages(response.ENTRIES_FIELD_NUMBER, 0, len(table)))

    def _totals(self, rows: Rows) -> int | Ints:
        return self.total if rows.totals is None else rows.totals


def id_column(player_ids: Sequence[str]) -> Keys:
    """Refuses an id that no player can have: with a NUL at its end it would pass for another."""
    if not player_ids:
        return NO_KEYS
    # Only an id longer than ".." is sure to be fit if it is printable.
    if (column := printable_column(player_ids, len("..") + 1, MAX_ID_BYTES)) is not None:
        return column
    for player_id in player_ids:
        check_player_id(player_id)
    return from_texts(player_ids)


def spread(column: Column, rows: Ints, count: int) -> Column:
    """Its values in these rows of a longer column, which is otherwise blank."""
    if isinstance(column, Blobs):
        return column.spread(rows, count)
    return key_columns.spread(column, rows, count)


def encode_columns(kind: Any, before: bytes, **columns: Column) -> bytes:
    """A message: some fields that are bytes already, and repeated ones by their names."""
    fields: list[tuple[int, Ints | Blobs, bool]] = []
    for name, column in columns.items():
        field = kind.DESCRIPTOR.fields_by_name[name]
        if isinstance(column, Blobs):
            fields.append((field.number, column, False))
        elif field.type == field.TYPE_STRING:
            fields.append((field.number, Blobs.of_texts(column.reshape(-1)), False))
        else:
            whole = column.reshape(-1).astype(np.int64, copy=False)
            fields.append((field.number, whole, field.type == field.TYPE_SINT64))
    return repeated_fields(before, fields)
