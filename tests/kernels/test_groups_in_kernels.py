"""The loops that groups need, against protobuf and plain dicts."""

import json
from random import Random

import numpy as np
import pytest

from rankshard.kernels.encoding import Table
from rankshard.kernels.packing import Packing
from rankshard.kernels.records.messages import split_each
from rankshard.kernels.search import Runs, Searchable
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import from_texts
from rankshard.v1.leaderboard_pb2 import Entry, GetTopResponse

NAMES = ["a", "é" * 32]


@pytest.mark.parametrize("seed", range(5))
def test_maps_are_written_and_read_as_protobuf_does(seed):
    chance, values = Random(seed), ["", "jp", '"\\', "é" * 40]
    rows = [{name: chance.choice(values) for name in NAMES} for _ in range(seed * 9 + 1)]
    columns = [(0, name, from_texts([row[name] for row in rows])) for name in NAMES]
    table = Table([(Entry.GROUPS_FIELD_NUMBER, "groups", Table(columns, is_map=True))])
    expected = [{name: value for name, value in row.items() if value} for row in rows]
    written = table.messages(GetTopResponse.ENTRIES_FIELD_NUMBER, 0, len(rows))
    assert [dict(each.groups) for each in GetTopResponse.FromString(written).entries] == expected
    assert json.loads(table.json(0, len(rows))) == [{"groups": each} for each in expected]

    entries = Blobs.of([Entry(player_id="p", groups=each).SerializeToString() for each in expected])
    starts, lengths, owners = split_each(entries, Entry.GROUPS_FIELD_NUMBER)
    items = map(Entry.GroupsEntry.FromString, Blobs(entries.data, starts, lengths).tolist())
    found = [{} for _ in rows]
    for owner, item in zip(owners, items, strict=True):
        found[owner][item.key] = item.value
    assert found == expected


def test_a_map_of_numbers_and_a_message_that_is_cut_short_are_refused():
    with pytest.raises(ValueError, match="not text"):
        Table([(0, "a", np.zeros(1, np.int64))], is_map=True)
    with pytest.raises(ValueError, match="cut short"):
        split_each(Blobs.of([b"\x7a\5a"]), 15)


def test_a_find_gives_what_follows_the_mark_in_the_key_that_is_left():
    def run(keys, signs):
        column = np.array(keys, "S")
        packing = Packing(np.ones((0, 256), np.bool_), column.itemsize)
        return Searchable(packing, packing.pack(column), np.array(signs, np.int8))

    runs = Runs(
        [
            run([b"HH1a\2jp", b"HH2ab", b"HH3b\2fr"], [1, 1, 1]),
            run([b"HH1a\2jp", b"HH3b\2fr", b"HH4a\2new zealand\2pc"], [-1, -1, 1]),
        ]
    )
    rows = runs.find(np.array([b"HHa", b"HHab", b"HHb", b"HHc"]), 2, 1, 2)
    assert [row.tobytes().rstrip(b"\0") for row in rows] == [
        b"\0014new zealand\2pc",
        b"\0012",
        b"",
        b"",
    ]
