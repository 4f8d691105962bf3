"""The write path's kernels, against plain Python and protobuf itself."""

import random
import struct
from contextlib import suppress

import numpy as np
import pytest

from rankshard.internal.v2.ledger_pb2 import Block, Standing
from rankshard.kernels.records import blobs, messages, scoring
from rankshard.keys.blobs import Blobs, Fields, to_messages
from rankshard.keys.columns import from_texts, stable_order
from rankshard.keys.details import Details, split_details, without_details
from rankshard.limits import id_fault
from rankshard.model.column_decision import PLAYER

NUMBERS = [0, 1, -1, 127, 128, 2**63 - 1, -(2**63)]
ONE = np.array([1])


@pytest.fixture(params=range(30))
def chance(request):
    return random.Random(request.param)


def some(chance, draw):
    return [draw() for _ in range(chance.choice([0, 1, 2, 40]))]


def some_standings(chance):
    def draw():
        numbers = {name: chance.choice([None, *NUMBERS]) for name in ("score", "reached_at")}
        numbers["tiebreaks"] = chance.choices(NUMBERS, k=chance.randrange(5))
        return Standing(event_id="é" * chance.choice([0, 1, 64]), **numbers)

    return some(chance, draw)


def test_strings_are_listed_joined_and_searched(chance):
    left = some(chance, lambda: bytes(chance.choices(b"\0\1", k=chance.randrange(30))))
    one, other = Blobs.of(left), Blobs.of(left[::-1])
    assert one.tolist() == blobs.to_bytearrays(one) == left
    assert (one + other).tolist() == list(map(bytes.__add__, left, left[::-1]))
    assert blobs.have_nuls(one).tolist() == [0 in each for each in left]
    assert blobs.hold_words(one, np.ones(len(left), "<u4"), 3).tolist() == [
        any(each[at : at + 4] == b"\1\0\0\0" for at in range(0, 30, 3)) for each in left
    ]


def test_texts_are_padded_checked_and_ordered(chance):
    texts = some(chance, lambda: "".join(chance.choices("a ~\x1f\x7f\x80\x9f\xa0Â玩", k=2)))
    encoded = [text.encode() for text in texts]
    column = Blobs.of(encoded)
    assert column.padded().tolist() == encoded
    assert blobs.have_controls(column).tolist() == [bool(id_fault("id", text)) for text in texts]
    order = sorted(range(len(texts)), key=encoded.__getitem__)
    assert stable_order(column.padded()).tolist() == order


def test_chained_columns_read_as_one(chance):
    parts = [some(chance, lambda: chance.randbytes(chance.choice([0, 3, 40]))) for _ in range(4)]
    whole = Blobs.chain([Blobs.chain(list(map(Blobs.of, parts[:2]))), *map(Blobs.of, parts[2:])])
    strings = [each for part in parts for each in part]
    order = chance.sample(range(len(strings)), len(strings))
    assert whole[np.array(order, np.int64)].tolist() == [strings[at] for at in order]


def test_details_come_back_from_a_key_as_they_went_in(chance):
    def draw():
        texts = ["é" * chance.choice(sizes) for sizes in ([1, 64], [0, 1, 64], [0, 512])]
        metadata = texts[2] or chance.choice(["", "\1"])
        return texts[0], chance.choice([0, 1, 256, 2**50]), texts[1], metadata

    rows = [draw(), *some(chance, draw)]
    ids, times, *texts = zip(*rows, strict=True)
    tails = Details(np.array(times), *map(from_texts, texts)).after(from_texts(ids))
    keys = Blobs.of([b"\1\0" + each + bytes(chance.choice([0, 1, 20])) for each in tails.tolist()])
    bare, details = split_details(keys, 2)
    assert (
        bare.tolist()
        == without_details(keys, 2).tolist()
        == [b"\1\0" + each.encode() for each in ids]
    )
    shown = [
        list(map(bytes.decode, each.tolist())) for each in (details.event_ids, details.metadata)
    ]
    assert list(zip(ids, details.achieved_at.tolist(), *shown, strict=True)) == rows


def test_copied_rows_are_split_wherever_the_data_ends(chance):
    rows = some(chance, lambda: [chance.randbytes(chance.choice([0, 3, 300])) for _ in range(2)])
    encoded = [b"\0\2" + b"".join(struct.pack(">i", len(v)) + v for v in row) for row in rows]
    whole = b"".join(encoded) + b"\xff\xff"
    for size in (len(whole), chance.randrange(len(whole))):
        starts, lengths, end = blobs.split_copied(whole[:size], 2)
        count = sum(np.cumsum(list(map(len, encoded))) <= size)
        assert Blobs(whole, starts, lengths).tolist() == [v for row in rows[:count] for v in row]
        assert end == sum(map(len, encoded[:count]))


def test_messages_are_read_and_written_as_protobuf_does(chance):
    standings = some_standings(chance)
    encoded = [each.SerializeToString() for each in standings]
    fields = Fields(Standing.DESCRIPTOR, Blobs.of(encoded))
    assert fields.integers("score").tolist() == [each.score for each in standings]
    columns = {name: (fields.integers(name), fields.has(name)) for name in ("score", "reached_at")}
    columns["event_id"] = fields.strings("event_id").padded(), None
    packed = fields.strings("tiebreaks")
    assert packed.numbers(4).tolist() == [[*each.tiebreaks, 0, 0, 0, 0][:4] for each in standings]
    columns["tiebreaks"] = Blobs.of_numbers(packed.numbers(4), packed.lengths // 8), None
    assert to_messages(Standing.DESCRIPTOR, columns).tolist() == encoded
    nested = to_messages(Standing.DESCRIPTOR, columns, Block.EVENTS_FIELD_NUMBER).data
    assert len(Block.FromString(nested).events) == len(encoded)
    assert Blobs(nested, *messages.split_repeated(nested, 1)).tolist() == encoded


def test_names_are_told_from_their_messages(chance):
    rows = [
        (chance.choice([b"a", b"\1digest", "玩 家".encode()]), each.SerializeToString())
        for each in some_standings(chance)
        if not each.ByteSize() or each.HasField("reached_at")
    ]
    data = b"\0".join(map(b"".join, rows))
    assert Blobs(data, *messages.split_named(data)).tolist() == [v for row in rows for v in row]


def test_damaged_bytes_give_an_error_or_stay_within_the_buffer(chance):
    for _ in range(200):
        data = bytes(chance.choices(b"\0\1\2\x08\x0a\x32\x80\xff", k=chance.randrange(24)))
        for split in (messages.split_named, lambda own: messages.split_repeated(own, 1)):
            try:
                found = split(data)
            except ValueError:
                continue
            assert sum(map(len, Blobs(data, *found).tolist())) <= len(data)
        assert blobs.split_copied(data, 1)[2] <= len(data)
        with suppress(ValueError):
            Fields(Standing.DESCRIPTOR, Blobs.of([data]))


@pytest.mark.parametrize(
    "misfit",
    [
        lambda: Blobs(b"a", ONE, ONE).tolist(),
        lambda: Blobs(b"a", -ONE, ONE).padded(),
        lambda: Blobs(b"a", ONE, -ONE).padded(),
        lambda: Blobs((b"ab", b"c"), ONE, ONE + 1).tolist(),
        lambda: Blobs((b"a", b"c"), -ONE, ONE).tolist(),
        lambda: blobs.part_lengths(Blobs.of([b"a"]), 1, (-1,)),
        lambda: Blobs.of([b"a"]) + Blobs.of([]),
        lambda: blobs.hold_words(Blobs.of([b"a"]), np.ones(2, "u4"), 1),
        lambda: blobs.hold_words(Blobs.of([b"a"]), np.ones(1, "u4"), 0),
        lambda: to_messages(Standing.DESCRIPTOR, {"metadata": (Blobs(b"a", ONE, ONE), None)}),
        lambda: scoring.advance_all(
            *(np.zeros(1, f"S{n}") for n in (72, 88)), ONE, np.zeros(1, PLAYER)
        ),
        lambda: scoring.advance_all(ONE, ONE, ONE, np.zeros(1, PLAYER)),
    ],
)
def test_a_buffer_that_does_not_fit_is_refused(misfit):
    with pytest.raises(ValueError, match=r"\w"):
        misfit()
