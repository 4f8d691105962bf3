"""The index against a SortedList, at block sizes so small that every path is taken."""

import random
import uuid

import numpy as np
import pytest
from sortedcontainers import SortedList

from rankshard.index import run
from rankshard.index.audit import audit
from rankshard.index.filling import Filling
from rankshard.index.replica import Bounds, Refusal, Replica, prepare_change
from rankshard.index.run import Shape, merge
from rankshard.kernels.hashing import hashes
from rankshard.keys.columns import NO_KEYS, from_texts, side_by_side
from rankshard.keys.delta import Delta
from rankshard.keys.details import Details
from rankshard.keys.formats import entry_checksum, key_format_for, player_hashes
from tests.kernels import twins

SCORES = [-(2**63), -(2**63) + 1, -256, -1, 0, 1, 255, 256, 2**32, 2**63 - 2, 2**63 - 1]
SALT = 7
PLAIN = key_format_for(regions=0, first_wins=False, descending=True)


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch):
    monkeypatch.setattr("rankshard.index.tuning.BLOCK_STEPS", 3)
    monkeypatch.setattr("rankshard.index.tuning.FITTED_KEYS", 6)
    monkeypatch.setattr("rankshard.index.tuning.CHUNK_KEYS", 5)


def column(keys):
    return np.array(keys, "S") if keys else NO_KEYS


def change(added=(), removed=()):
    return Delta.join([Delta.adding(column(list(added))), -Delta.adding(column(list(removed)))])


def replica_of(keys, bounds=None, shape=None):
    new = Filling(shape or Shape(PLAIN, False), bounds or Bounds())
    for start in range(0, len(keys), 7):
        new.add(column(keys[start : start + 7]))
    return Replica(new.bounds, 1, new.finish())


def prepare(replica, version, delta):
    base = replica.begin(replica.version, version)
    replica.stage(version, prepare_change(base, replica.bounds, delta))


def check_windows(snapshot, model, chance):
    key_format, radius = snapshot.shape.format, chance.choice([0, 1, 10])
    centres = chance.choices(model, k=5 * bool(model))
    keys, spans = snapshot.windows(column(centres), radius)
    keys = keys.padded() if key_format.has_details else keys
    expected_keys, expected_spans = twins.windows(model, centres, radius, key_format.view_bytes)
    for span in expected_spans:
        tie = model[span[0]][: key_format.tie_bytes or None]
        ahead = model[: model.bisect_left(tie)]
        span.append(len({key[: len(tie)] for key in ahead} if key_format.is_dense else ahead))
    assert (keys.tolist(), spans.tolist()) == (expected_keys, expected_spans)


@pytest.mark.parametrize("seed", range(40))
def test_every_version_answers_as_the_model_does(seed, monkeypatch):
    chance = random.Random(seed)
    is_directory = bool(seed % 2)
    has_regions, first_wins, descending, has_details = (chance.random() < 0.5 for _ in range(4))
    orders = chance.choice([(), (), (False, True)])
    is_dense = not first_wins and seed % 3 > 0
    key_format = key_format_for(has_regions, first_wins, descending, orders, is_dense, has_details)
    stems = ["a", "ab", "é", "玩家", "🎮", "x" * 9, "x" * 30, "y" * 120]
    names = [chance.choice(stems) + str(number) for number in range(120)] + ["a", "ab"]
    if seed % 4 == 1:
        # Many players with one hash.
        monkeypatch.setattr(
            "rankshard.keys.formats.hashes", lambda *given: hashes(*given) >> 60 << 60
        )

    def new_entry(name):
        score = chance.choice(SCORES) if chance.random() < 0.7 else chance.randint(-999, 999)
        time, view = chance.choice([0, 256, 2**50]), chance.randint(0, 2)
        tail, tiebreaks = from_texts([name]), chance.choices([0, -1], k=len(orders))
        if has_details:
            texts = chance.choice(["", "e" * 128]), "m\1" * chance.choice([0, 0, 50, 512])
            tail = Details(np.array([time]), *(from_texts([each]) for each in texts)).after(tail)
        return key_format.entries(tail, tiebreaks, score=score, time=time, view=view).tolist()[0]

    def stored(delta):
        return (
            key_format.for_directory(delta, SALT) if is_directory else key_format.for_buckets(delta)
        )

    entries = {name: new_entry(name) for name in chance.sample(names, chance.choice([0, 5, 100]))}
    replica = replica_of(
        stored(change(entries.values())).keys.tolist(), shape=Shape(key_format, is_directory)
    )
    versions = {1: dict(entries)}
    for version in range(2, 40):
        added, removed = [], []
        for name in chance.choices(names, k=chance.choice([1, 3, 10, 150])):
            removed += [entries.pop(name)] if name in entries else []
            if chance.random() < 0.8:
                entries[name] = new_entry(name)
                added.append(entries[name])
        prepare(replica, version, stored(change(added, removed)))
        versions[version] = dict(entries)
        for group, into_base in list(replica.compactions(is_idle=chance.random() < 0.05)):
            if chance.random() < 0.6:
                replica.replace(group, merge(group, into_base))

        for asked in {version, chance.choice(list(versions))}:
            found, truth = replica.at(asked), change(versions[asked].values())
            model = SortedList(stored(truth).keys.tolist())
            audited = audit(found, replica.bounds)
            assert (found.count, audited.count, audited.defects) == (len(model), len(model), 0)
            assert found.checksum == audited.checksum == entry_checksum(truth)
            start = chance.randint(0, max(len(model) - 1, 0))
            stop = min(len(model), start + chance.choice([1, 2, 7, 500]))
            assert found.slice(start, stop).tolist() == model[start:stop]
            needles = stored(change(map(new_entry, chance.sample(names, 10)))).keys.tolist()
            needles += [key[:-1].rstrip(b"\0") for key in model[:3]] + [
                key + b"z" for key in model[:3]
            ]
            assert found.count_before(column(needles)).tolist() == list(
                map(model.bisect_left, needles)
            )
            if is_directory:
                ids = from_texts(names)
                rows, _ = found.find(side_by_side(player_hashes(ids, SALT), ids))
                pairs = zip(names, rows, strict=True)
                heads = {n: r[1 : 1 + key_format.head_bytes].tobytes() for n, r in pairs if r[0]}
                assert heads == {n: k[: key_format.head_bytes] for n, k in versions[asked].items()}
            else:
                starts = key_format.score_starts(key_format.prefixes(chance.randint(0, 2)), SCORES)
                counts = found.count_before(starts).tolist()
                assert counts == list(map(model.bisect_left, starts.tolist()))
                check_windows(found, model, chance)
        assert replica.commit(version, now=version)


@pytest.mark.parametrize("descending", [False, True])
def test_keys_sort_by_score_over_all_of_64_bits(descending):
    key_format = key_format_for(False, False, descending)
    keys = np.sort(key_format.entries(from_texts(["p"] * len(SCORES)), score=SCORES))
    assert key_format.scores(keys).tolist() == sorted(SCORES, reverse=descending)


def test_the_stored_key_does_not_drift_whether_a_field_is_one_value_or_a_column():
    key_format, ids = key_format_for(True, True, True), from_texts(["p"])
    stored = bytes.fromhex("0102 7ffffffffffffffa 0000000000000304") + b"p"
    assert key_format.entries(ids, view=258, score=5, time=772).tolist() == [stored]
    assert key_format.entries(ids, view=[258], score=[5], time=[772]).tolist() == [stored]
    assert key_format.score_starts(key_format.prefixes(258), [5]).tolist() == [stored[:10]]


def test_tiebreaks_and_details_are_stored_in_a_form_that_does_not_drift():
    key_format = key_format_for(False, False, True, (False,), has_details=True)
    details = Details(np.array([256, 0]), from_texts(["e", ""]), from_texts(["m", ""]))
    keys = key_format.entries(details.after(from_texts(["p", "q"])), [2], score=5)
    head = bytes.fromhex("7ffffffffffffffa 8000000000000002")
    assert keys.tolist() == [head + b"p\1" + (256).to_bytes(8) + b"e\1m", head + b"q"]


def test_an_audit_finds_a_tie_that_no_key_has():
    shape = Shape(key_format_for(False, False, True, is_dense=True), False)
    one, other = (replica_of([key + b"a"], shape=shape).at(1) for key in (KEY, b"\x7e" * 8))
    assert audit(one, Bounds()).defects == 0
    one.runs = [one.runs[0], other.runs[1]]
    assert audit(one, Bounds()).defects == 2


def test_the_stored_hash_and_delta_formats_do_not_drift():
    delta = change([b"added-key"], [b"removed"])
    assert entry_checksum(delta) == 0x47F7EE1838C39109
    assert delta.pack() == b"\x91\x93\t\xc4\x12added-keyremoved\0\0\xc4\x02\x01\xff"


KEY = b"\x7f" * 8


@pytest.mark.parametrize(
    ("delta", "cause"),
    [
        (change([KEY + b"a"]), "outside"),
        (change([KEY + b"x"]), "outside"),
        (change([KEY + b"d", KEY + b"d"]), "twice"),
    ],
)
def test_a_bad_change_is_refused_and_leaves_no_trace(delta, cause):
    replica = replica_of([KEY + b"c"], Bounds(KEY + b"b", KEY + b"x"))
    with pytest.raises(Refusal, match=cause):
        prepare(replica, 2, delta)
    assert replica.at(2) is None
    assert replica.at(1).slice(0, 9).tolist() == [KEY + b"c"]


@pytest.mark.parametrize("absent", [KEY + b"d", b"\x7e" * 8 + b"c"])
def test_a_removal_of_what_is_not_there_is_refused_by_the_directory_and_spoils_no_bucket(absent):
    def records(delta):
        return PLAIN.for_directory(delta, SALT)

    held = records(change([KEY + b"c"])).keys.tolist()
    with pytest.raises(Refusal, match="not there"):
        prepare(replica_of(held, shape=Shape(PLAIN, True)), 2, records(change(removed=[absent])))
    bucket = replica_of([KEY + b"c"])
    prepare(bucket, 2, change(removed=[absent]))
    bucket.commit(2, now=0)
    with pytest.raises(run.Damaged):
        merge(*next(bucket.compactions(is_idle=True)))


def test_a_late_prepare_cannot_replace_a_newer_one():
    replica = replica_of([])
    prepare(replica, 2, change([KEY + b"aborted"]))
    prepare(replica, 3, change([KEY + b"kept"]))
    with pytest.raises(Refusal):
        prepare(replica, 2, change([KEY + b"aborted"]))
    assert replica.at(2) is None
    assert replica.at(3).slice(0, 9).tolist() == [KEY + b"kept"]


def test_old_versions_go_unless_they_are_held():
    replica = replica_of([])
    for version in range(2, 6):
        prepare(replica, version, change([KEY + b"%d" % version]))
        replica.commit(version, now=version)
    replica.hold(3, until=100)
    replica.forget(replaced_before=50, now=99)
    assert [version for version in range(1, 6) if replica.at(version)] == [3, 4, 5]
    replica.forget(replaced_before=50, now=101)
    assert [version for version in range(1, 6) if replica.at(version)] == [5]
    assert replica.history.nbytes == 0


def test_one_long_id_widens_no_others():
    keys = [KEY + b"%012d" % number for number in range(1000)]
    assert replica_of([*keys, KEY + b"x" * 128]).nbytes == 1000 * 8 + 136


def test_a_long_id_is_packed_to_its_end():
    ids = from_texts([random.Random(n).randbytes(64).hex() for n in range(1000)])
    assert replica_of(PLAIN.entries(ids, score=1).tolist()).nbytes == 1000 * 64


def test_long_metadata_pads_no_other_key_of_a_window():
    key_format = key_format_for(False, False, True, has_details=True)
    metadata = from_texts(["m"] * 20 + ["m" * 1_024])
    tails = Details(np.ones(21, int), from_texts(["e"] * 21), metadata).after(
        from_texts(["p"] * 21)
    )
    keys = key_format.entries(tails, score=range(21))
    found, _ = (
        replica_of(keys.tolist(), shape=Shape(key_format, False)).at(1).windows(keys[10:11], 10)
    )
    assert found.tolist() == keys[::-1].tolist()


def test_a_uuid_takes_its_sixteen_bytes_and_a_score_only_those_that_vary():
    chance = random.Random(0)
    ids = from_texts([str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(1000)])
    keys = PLAIN.entries(ids, score=chance.choices(range(2**16), k=1000))
    assert replica_of(keys.tolist()).nbytes == 1000 * (2 + 16)


def test_a_key_that_is_filled_in_twice_is_refused():
    with pytest.raises(Refusal, match="twice"):
        replica_of([KEY + b"%d" % (number % 40) for number in range(41)])
