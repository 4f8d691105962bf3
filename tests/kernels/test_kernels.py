"""Each kernel against its twin. `make sanitize` runs these under AddressSanitizer."""

import json
import random

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict

from rankshard.kernels import encoding, numbering, ranges, sorting, texts, walking
from rankshard.kernels.hashing import hashes
from rankshard.kernels.packing import Packing, alphabets_of
from rankshard.kernels.search import Runs, Searchable
from rankshard.keys.blobs import Blobs
from rankshard.score_formats import FORMATS
from tests.kernels import twins

EXTREMES = [0, 1, -1, 127, 128, 2**32, 2**63 - 1, -(2**63)]
ALPHABETS = [b"1", b"ab", b"0123456789", b"0123456789abcdef-", b"\1\x7f\xff", bytes(range(1, 256))]
HEAD_BYTES = 10
# How many are packed.
COLUMNS = [0, 3, 20, 256, 256]


@pytest.fixture(params=range(60))
def chance(request):
    return random.Random(request.param)


def some_keys(chance, count):
    """A view of 2 bytes, a score of 8 with many ties, and a tail of 1 to 1,300."""
    alphabet = chance.choice(ALPHABETS)
    lengths = chance.choice([[1], [1, 2, 3], [12], [6, 7, 36], [128], range(1, 129), [9, 1_300]])
    scores = chance.choice([[7], range(5), range(2**20), [0, 255, 256, 2**63, 2**64 - 1]])
    views = chance.choice([[0], [0, 1, 256]])
    return [
        chance.choice(views).to_bytes(2)
        + chance.choice(scores).to_bytes(8)
        + bytes(chance.choices(alphabet, k=chance.choice(lengths)))
        for _ in range(count)
    ]


def some_count(chance):
    return chance.choice([0, 1, 2, 21, 33, 70, 600])


def near(chance, keys):
    """Byte strings on, just before and just after some keys, and far from them."""
    needles = [b"", b"\xff" * 200, *some_keys(chance, 10)]
    for key in chance.sample(keys, min(len(keys), 15)):
        at = chance.randrange(len(key))
        needles += [key, key[:at], key + b"\1", key[:at] + b"\xff"]
        needles += [key[:at] + bytes([(key[at] + step) % 256]) + key[at + 1 :] for step in (-1, 1)]
    return [needle.rstrip(b"\0") for needle in needles]


def column(keys, width=1):
    return np.array(keys, f"S{max(width, *map(len, keys), 1)}")


def spaced(array):
    """The same items, with gaps between them."""
    return np.repeat(array, 2)[::2]


def signed(pairs, width):
    return column([key for key, _ in pairs], width), np.array([sign for _, sign in pairs], np.int8)


def pairs_of(keys, signs):
    return list(
        zip(keys.tolist(), [1] * len(keys) if signs is None else signs.tolist(), strict=True)
    )


def some_set(chance, identity=lambda key: key):
    """A set's keys, and runs that add up to it: perhaps none, and perhaps for an old version."""
    members, changes = {}, []
    for _ in range(chance.choice([0, 1, 1, 2, 5, 12])):
        leaving = chance.sample(sorted(members), min(len(members), some_count(chance)))
        change = [(members.pop(each), -1) for each in leaving]
        for key in some_keys(chance, some_count(chance)):
            if identity(key) not in members:
                members[identity(key)] = key
                change.append((key, 1))
        changes.append(twins.fold(change))
    undone = changes[chance.randint(0, len(changes)) :] if chance.random() < 0.3 else []
    changes += [[(key, -sign) for key, sign in change] for change in undone]
    runs, packing = [], None
    for change in filter(None, changes):
        keys, signs = signed(change, 1)
        if packing is None or packing.pack(keys) is None:
            packing = Packing(alphabets_of(keys, chance.choice(COLUMNS)), keys.itemsize)
        runs.append(Searchable(packing, packing.pack(keys), None if signs.min() > 0 else signs))
    return [key for key, _ in twins.fold(pair for each in changes for pair in each)], Runs(runs)


def test_a_hash_does_not_depend_on_its_column(chance):
    keys = [key[chance.choice([0, HEAD_BYTES]) :] for key in some_keys(chance, some_count(chance))]
    salt = chance.choice([0, 1, 2**63 - 1])
    expected = [twins.hashed(key, salt) for key in keys]
    assert hashes(column(keys), salt).tolist() == expected
    assert hashes(spaced(column(keys, 150)), salt).tolist() == expected
    short = [key[-chance.randint(1, 7) :] for key in keys]
    assert hashes(column(short), salt).tolist() == [twins.hashed(key, salt) for key in short]


def test_packing_keeps_keys_and_their_order(chance):
    keys = sorted(some_keys(chance, 1 + some_count(chance)))
    width, most = column(keys).itemsize, chance.choice(COLUMNS)
    seen = alphabets_of(spaced(column(keys)), most)
    alphabets = twins.alphabets_of(keys, min(width, most))
    assert [np.flatnonzero(each).tolist() for each in seen] == alphabets
    packing = Packing(seen, width)
    packed = packing.pack(spaced(column(keys, chance.choice([1, 200]))))
    assert (
        packed.tolist()
        == [twins.pack(alphabets, width, key) for key in keys]
        == sorted(packed.tolist())
    )
    assert packing.unpack(packed).tolist() == keys
    for other in near(chance, keys):
        own = packing.pack(column([other]))
        assert (own if own is None else own.tolist()[0]) == twins.pack(alphabets, width, other)


def test_folding_sorts_and_adds_up(chance):
    pool = some_keys(chance, chance.choice([1, 3, 50, 3_000]))
    chosen = chance.choices(pool, k=chance.choice([0, 1, 20, 21, 3_000]))
    pairs = [(key, chance.choice([1, 1, -1])) for key in chosen]
    keys, signs = signed(sorted(pairs) if chance.random() < 0.2 else pairs, 8)
    count = sorting.fold(keys, signs)
    assert pairs_of(keys[:count], signs[:count]) == twins.fold(pairs)


@pytest.mark.parametrize("as_set", [False, True])
def test_merging_adds_up_or_says_that_the_sum_is_no_set(chance, as_set):
    pool = sorted(set(some_keys(chance, some_count(chance))))
    is_sound = chance.random() < 0.6
    old = [(key, 1 if is_sound else chance.choice([1, 1, -1])) for key in pool[::2]]
    touched = sorted(chance.sample(pool, chance.randint(0, len(pool))))
    new = [(key, -1 if (key, 1) in old else 1) for key in touched]
    if not is_sound and new and chance.random() < 0.5:
        new[-1] = new[-1][0], -new[-1][1]
    old_keys, old_signs = signed(old, 1_400)
    merged = sorting.merge(old_keys, None if is_sound else old_signs, *signed(new, 1_400), as_set)
    assert (merged and pairs_of(*merged)) == twins.merge(old, new, as_set)


def test_keys_are_shared_out_by_range(chance):
    keys = some_keys(chance, some_count(chance))
    bounds = sorted(set(chance.choices(near(chance, keys), k=chance.choice([0, 1, 2, 3, 40]))))
    keys += bounds
    slots = ranges.slots_between(column(bounds), spaced(column(keys)))
    assert slots.tolist() == twins.slots_between(bounds, keys)
    order, starts = ranges.grouped(slots, len(bounds) + 1)
    assert (order.tolist(), starts.tolist()) == twins.grouped(slots.tolist(), len(bounds) + 1)


def test_any_byte_string_is_counted_into_its_place(chance):
    members, runs = some_set(chance)
    needles = near(chance, members)
    for width in (3, HEAD_BYTES, 200):
        cut = [needle[:width].rstrip(b"\0") for needle in needles]
        assert runs.count_before(spaced(column(cut))).tolist() == twins.count_before(members, cut)


def test_a_key_is_found_by_its_head_and_its_tail(chance):
    def probe(key):
        return key[:4] + key[HEAD_BYTES:]

    members, runs = some_set(chance, probe)
    probes = [probe(key) for key in near(chance, members) if len(key) > HEAD_BYTES]
    rows = runs.find(spaced(column(probes)), 4, HEAD_BYTES - 4)
    assert [row.tobytes() for row in rows] == twins.find(members, probes, 4, HEAD_BYTES - 4)


def test_any_stretch_is_listed(chance):
    members, runs = some_set(chance)
    for start in (0, len(members), len(members) + 1, *chance.choices(range(len(members) + 1), k=8)):
        stop = start + chance.choice([0, 1, 21, 5_000])
        assert walking.between(runs, start, stop).tolist() == twins.between(members, start, stop)


def test_windows_end_with_their_view_and_with_the_set(chance):
    members, runs = some_set(chance)
    centres = members[:1] + members[-1:] + some_keys(chance, 3)
    centres += chance.choices(members, k=some_count(chance) // 8 * bool(members))
    radius, view_bytes = chance.choice([0, 1, 10, 100]), chance.choice([0, 2])
    keys, spans = walking.windows(runs, spaced(column(centres)), radius, view_bytes)
    assert (keys.tolist(), spans.tolist()) == twins.windows(members, centres, radius, view_bytes)
    (data, lengths), same = walking.windows(runs, column(centres), radius, view_bytes, True)
    ragged = Blobs.adjacent(data.data, lengths).padded()
    assert (ragged.tolist(), same.tolist()) == (keys.tolist(), spans.tolist())


def test_windows_are_numbered(chance):
    parts, spans = [sorted(some_keys(chance, some_count(chance))) for _ in range(3)], []
    for part in chance.choices(range(3), k=chance.choice([0, 1, 9])):
        start, position = chance.randint(0, len(parts[part])), chance.randint(1, 2**40)
        length = chance.randint(0, min(21, len(parts[part]) - start))
        spans.append([part, start, length, chance.randint(1, position), position])
    rule = chance.choice([0, HEAD_BYTES]), chance.random() < 0.5
    given = [column(keys, 11) for keys in parts], np.array(spans, np.int64).reshape(-1, 5), *rule
    columns = [each.tolist() for each in numbering.numbered(*given)]
    assert list(zip(*columns, strict=True)) == twins.numbered(parts, spans, *rule)


def some_texts(chance, count, letters='a0 "\\/é玩🎮\xa0\u2028'):
    return [
        "".join(chance.choices(letters, k=chance.choice([0, 1, 9, 32, 128]))) for _ in range(count)
    ]


def test_texts_become_a_column_unless_one_is_unfit(chance):
    given = some_texts(chance, chance.choice([0, 1, 40]))
    given += chance.choice([[], [], ["a\0"], ["\x1f"], ["\x7f"], ["a\x80"], ["\x9f"]])
    limits = chance.choice([(0, 512), (0, 512), (3, 128)])
    made = texts.printable_column(given, *limits)
    assert (made if made is None else made.tolist()) == twins.printable_column(given, *limits)


def test_lines_and_integers_are_split(chance):
    numbers = ",".join(map(str, chance.choices(EXTREMES, k=1 + some_count(chance)))).encode()
    assert texts.split_integers(numbers).tolist() == twins.split_integers(numbers)
    lines = "\n".join(some_texts(chance, some_count(chance))).encode()
    assert texts.split_lines(lines).tolist() == twins.split_lines(lines)


def test_columns_are_encoded_as_protobuf_does(chance):
    count = some_count(chance)
    names, numbers = some_texts(chance, count), chance.choices(EXTREMES, k=count)
    values, encoded = np.array(numbers, np.int64), column([name.encode() for name in names])
    fields = [
        (3, values, False),
        (20, Blobs.of_texts(spaced(encoded)), False),
        (2**29 - 1, values, True),
    ]
    sheet = twins.Sheet(plain=numbers, texts=names, zigzag=numbers)
    assert encoding.repeated_fields(b"before", fields) == b"before" + sheet.SerializeToString()


def test_rows_are_encoded_as_protobuf_does(chance):
    count = some_count(chance)
    names = some_texts(chance, count, chance.choice(['a"\\é玩🎮', "\1\n\x1f"]))
    numbers = chance.choices(EXTREMES, k=count)
    parts = chance.choices([1e-7, 0.0, 100.0, 1 / 3, -2.2250738585072014e-308], k=count)
    table = encoding.Table(
        [
            (1, "text", spaced(column([name.encode() for name in names]))),
            (2, "whole", spaced(np.array(numbers, np.int64))),
            (99, "part", np.array(parts, float)),
            (100, "flag", np.array(numbers, np.int64) > 0),
        ]
    )
    rows = [
        {"text": name or None, "whole": number, "part": part} | {"flag": number > 0 or None}
        for name, number, part in zip(names, numbers, parts, strict=True)
    ]
    start, middle, stop = sorted(chance.choices(range(count + 1), k=3))
    sheet = twins.Sheet(rows=rows[start:stop])
    assert table.messages(7, start, stop) == sheet.SerializeToString()
    assert json.loads(table.json(start, stop)) == MessageToDict(sheet).get("rows", [])
    sheets = [{"rows": rows[start:middle]}, {}, {"rows": rows[middle:stop]}]
    counts = np.array([middle - start, 0, stop - middle])
    assert table.nested(300, 7, start, counts) == twins.Sheet(sheets=sheets).SerializeToString()


def test_a_row_may_lack_a_field_or_hold_a_message(chance):
    count = some_count(chance)
    names, numbers = some_texts(chance, count, "aé🎮"), chance.choices(EXTREMES, k=count)
    has_whole, has_inner = (np.array(chance.choices([0, 1], k=count), bool) for _ in range(2))
    whole = 2, "whole", np.array(numbers, np.int64), has_whole
    inner = encoding.Table([(1, "text", Blobs.of([name.encode() for name in names])), whole])
    table = encoding.Table([whole, (200, "inner", inner, has_inner)])
    del inner
    rows = [{"whole": each if has else None} for each, has in zip(numbers, has_whole, strict=True)]
    for row, name, has in zip(rows, names, has_inner, strict=True):
        row["inner"] = {"text": name or None, **row} if has else None
    sheet = twins.Sheet(rows=rows)
    assert table.messages(7, 0, count) == sheet.SerializeToString()
    assert json.loads(table.json(0, count)) == MessageToDict(sheet).get("rows", [])


def test_a_row_may_hold_a_time_and_lists(chance):
    count = some_count(chance)
    times = chance.choices([0, 1, 10**6, 1_500_000, 1_782_907_200_000_001, 2**57], k=count)
    numbers = np.array(chance.choices(EXTREMES, k=2 * count), np.int64).reshape(count, 2)
    table = encoding.Table(
        [
            (201, "at", np.array(times, "datetime64[us]")),
            (202, "wholes", list(numbers.T)),
            (203, "texts", [numbers[:, 0].astype("S")]),
        ]
    )
    rows = [
        {"wholes": own, "texts": [str(own[0])]}
        | ({"at": {"seconds": at // 10**6, "nanos": at % 10**6 * 1_000}} if at else {})
        for at, own in zip(times, numbers.tolist(), strict=True)
    ]
    sheet = twins.Sheet(rows=rows)
    assert table.messages(7, 0, count) == table.each(7)[0] == sheet.SerializeToString()
    assert json.loads(table.json(0, count)) == MessageToDict(sheet).get("rows", [])


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_numbers_are_written_as_their_format_reads_them(form):
    unit = 10**form.decimals
    values = [*EXTREMES, *(n * unit + step for n in (-60, 60, 600, 3_600) for step in (-1, 0))]
    written = texts.written_numbers(spaced(np.array(values)), form.decimals, form.is_time).tolist()
    assert written == [form.write(value).encode() for value in values]
    assert [form.parse(each.decode()) for each in written] == values


KEYS, ONES, INTS = column([b"12345678", b"23456789"]), np.ones(2, np.int8), np.zeros(2, np.int64)
PLAIN = Packing(np.ones((8, 256), bool), 8)
RUNS, TABLE = Runs([Searchable(PLAIN, KEYS, None)]), encoding.Table([(1, "a", INTS)])
MISFITS = {
    "two dimensions": lambda: hashes(KEYS.reshape(1, 2)),
    "keys under a word": lambda: sorting.fold(column([b"a", b"b"]), ONES.copy()),
    "too few signs": lambda: sorting.fold(KEYS.copy(), ONES[:1].copy()),
    "wide signs": lambda: sorting.fold(KEYS.copy(), INTS.copy()),
    "gaps": lambda: sorting.fold(spaced(KEYS), ONES.copy()),
    "read-only": lambda: sorting.fold(np.frombuffer(KEYS.tobytes(), "S8"), ONES.copy()),
    "two widths": lambda: sorting.merge(KEYS, None, KEYS.astype("S9"), ONES, False),
    "too many alphabets": lambda: Packing(np.ones((257, 256), bool), 257),
    "too wide a key": lambda: Packing(np.ones((8, 256), bool), 1_409),
    "more alphabets than bytes": lambda: Packing(np.ones((9, 256), bool), 8),
    "a short alphabet": lambda: Packing(np.ones((8, 255), bool), 8),
    "an empty alphabet": lambda: Packing(np.zeros((8, 256), bool), 8),
    "another packing": lambda: PLAIN.unpack(KEYS.astype("S9")),
    "an empty run": lambda: Searchable(PLAIN, KEYS[:0], None),
    "a run with too few signs": lambda: Searchable(PLAIN, KEYS, ONES[:1]),
    "a long head": lambda: RUNS.find(KEYS, 9, 0),
    "a negative gap": lambda: RUNS.find(KEYS, 4, -1),
    "places out of order": lambda: walking.between(RUNS, 2, 1),
    "a negative radius": lambda: walking.windows(RUNS, KEYS, -1, 0),
    "a wide view": lambda: walking.windows(RUNS, KEYS, 1, 9),
    "a slot out of range": lambda: ranges.grouped(INTS + 2, 2),
    "a window past the end": lambda: numbering.numbered(
        [KEYS], np.array([[0, 1, 2, 1, 1]]), 8, False
    ),
    "no such part": lambda: numbering.numbered([KEYS], np.array([[1, 0, 0, 1, 1]]), 8, False),
    "a long tie": lambda: numbering.numbered([KEYS], np.array([[0, 0, 2, 1, 1]]), 9, False),
    "a fraction": lambda: texts.split_integers(b"1,2.5"),
    "narrow integers": lambda: encoding.repeated_fields(b"", [(1, ONES, False)]),
    "uneven columns": lambda: encoding.Table([(1, "a", INTS), (2, "b", INTS[:1])]),
    "narrow numbers": lambda: encoding.Table([(1, "a", ONES)]),
    "an uneven table": lambda: encoding.Table([(1, "a", INTS[:1]), (2, "b", TABLE)]),
    "too few flags": lambda: encoding.Table([(1, "a", INTS, np.ones(1, bool))]),
    "narrow scores": lambda: texts.written_numbers(ONES, 1, False),
    "too many decimals": lambda: texts.written_numbers(INTS, 10, False),
    "rows past the end": lambda: TABLE.messages(1, 1, 3),
    "rows before the start": lambda: TABLE.json(-1, 1),
    "groups past the end": lambda: TABLE.nested(1, 1, 1, INTS + 1),
    "a negative group": lambda: TABLE.nested(1, 1, 0, np.array([2, -1])),
}


@pytest.mark.parametrize("misfit", MISFITS)
def test_a_buffer_that_does_not_fit_is_refused(misfit):
    with pytest.raises(ValueError, match=r"\w"):
        MISFITS[misfit]()


def test_a_damaged_run_gives_wrong_answers_and_nothing_worse(chance):
    keys = column(some_keys(chance, 1 + some_count(chance)))
    packing = Packing(alphabets_of(keys, chance.choice(COLUMNS)), keys.itemsize)
    noise = np.frombuffer(chance.randbytes(packing.pack(keys).nbytes), packing.dtype)
    signs = np.frombuffer(chance.randbytes(len(keys)), np.int8)
    runs = Runs([Searchable(packing, noise, None), Searchable(packing, noise, signs)])
    assert len(runs.count_before(keys)) == len(runs.find(keys, 4, 6)) == len(keys)
    assert len(walking.between(runs, 3, 50)) <= 47
    assert len(walking.windows(runs, keys, 10, 2)[0]) <= 21 * len(keys)
