"""The order in which an import sends its rows, and what it makes of the answers."""

import random
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import closing

import numpy as np
import pytest
from rich.progress import Progress

from rankshard.cli.transfer import job, tuning
from rankshard.cli.transfer.counts import ImportCounts
from rankshard.cli.transfer.outgoing import sending
from rankshard.cli.transfer.outgoing.events import encode_events
from rankshard.cli.transfer.outgoing.records import narrowed, to_records
from rankshard.cli.transfer.outgoing.repeats import Repeats
from rankshard.cli.transfer.outgoing.spool import Spool
from rankshard.cli.transfer.rows import BadRow, FullRow, Row
from rankshard.errors import Unavailable
from rankshard.limits import MAX_MESSAGE_BYTES, MAX_METADATA_BYTES, MAX_SCORE, MIN_SCORE
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.seasons_pb2 import Season
from tests.support.imports import events_of

PLAYERS = ["a", "ab", "a b", "B", "é", "\uffff", "🎮", "x" * 128, *map(str, range(300))]


@pytest.fixture(params=range(30))
def chance(request, monkeypatch):
    """With sizes so small that a few hundred rows go through several merges."""
    chance = random.Random(request.param)
    monkeypatch.setattr("rankshard.cli.transfer.outgoing.spool._BATCH_ROWS", chance.choice([1, 7]))
    monkeypatch.setattr(tuning, "RUN_ROWS", chance.choice([1, 20]))
    monkeypatch.setattr(tuning, "BLOCK_ROWS", chance.choice([1, 3, 50]))
    monkeypatch.setattr(tuning, "RUNS_MERGED_AT_ONCE", chance.choice([2, 5]))
    monkeypatch.setattr(sending, "MAX_BATCH", 10)
    return chance


def some_players(chance):
    return chance.choices(PLAYERS[: chance.choice([1, 8, 40, 308])], k=chance.choice([1, 30, 250]))


def records_of(players):
    return to_records([Row(each, 1) for each in players], range(len(players)), 1)


def sorted_parts(chance, players):
    players = sorted(players)
    step = chance.choice([1, 4, 35])
    return [records_of(players[at : at + step]) for at in range(0, len(players), step)]


def test_events_go_by_player_then_by_line_with_every_field(chance):
    def rarely(*values):
        return chance.choice(values) if chance.random() < 0.1 else None

    rows, expected = [], []
    for at, player in enumerate(some_players(chance)):
        score = chance.choice([0, -1, MIN_SCORE, MAX_SCORE])
        texts = {name: rarely("e", "é" * 64) or "" for name in ("event_id", "match_id", "region")}
        completed, version = rarely(0, -1, 2**50), rarely(0, MIN_SCORE)
        row = Row(player, score, **texts, completed_microseconds=completed, score_version=version)
        rows.append((2 * at, row))
        event = pb.ScoreEvent(player_id=player, score=score, score_version=version, **texts)
        if completed is None:
            event.assumed_at.FromMicroseconds(999_990 + at)
        else:
            event.completed_at.FromMicroseconds(completed)
        expected.append((2 * at, event))
    sent = events_of(rows, began_at=999_990)
    for line, event in sent:
        if not rows[line // 2][1].event_id:
            assert event.event_id[16:] == f"-{line // 2 + 1:010}"
            event.ClearField("event_id")
    assert sent == sorted(expected, key=lambda pair: pair[1].player_id.encode())


def test_one_long_id_widens_no_block_but_its_own():
    assert narrowed(records_of(["a", "bc", "x" * 128])[:2])["player_id"].dtype == "S2"


def test_no_two_calls_in_flight_share_a_player(chance, monkeypatch):
    players, flying, answered = some_players(chance), [], []

    def submit(_, call, batch):
        ids = batch["player_id"].tolist()
        assert 0 < len(ids) <= 10
        assert all(set(ids).isdisjoint(other) for other in flying)
        flying.append(ids)
        assert len(flying) <= tuning.CALLS_IN_FLIGHT
        reply = Future()
        reply.set_result(None)
        return reply

    monkeypatch.setattr(sending.ThreadPoolExecutor, "submit", submit)
    for batch, _ in sending.send(sorted_parts(chance, players), None):
        assert batch["player_id"].tolist() == flying[0]
        answered += flying.pop(0)
    assert answered == sorted(map(str.encode, players))


def test_a_call_ends_between_players_if_it_can(monkeypatch):
    monkeypatch.setattr(sending, "MAX_BATCH", 4)
    calls = sending.send([records_of("aabbbcdddddde")], len)
    assert [size for _, size in calls] == [2, 4, 4, 3]


def test_repeats_are_counted_wherever_the_calls_are_cut(chance):
    players, repeats = some_players(chance), Repeats()
    for part in sorted_parts(chance, players):
        repeats.add(part["player_id"])
    repeated = [each for each, rows in Counter(sorted(players)).most_common() if rows > 1]
    assert (repeats.ids, repeats.some) == (len(repeated), tuple(repeated[:5]))


def test_a_duplicate_of_a_refused_row_is_counted_as_both():
    counts = ImportCounts(print)
    results = [
        pb.Result(outcome=outcome, duplicate=is_duplicate)
        for outcome in (pb.OUTCOME_APPLIED, pb.OUTCOME_UNCHANGED, pb.OUTCOME_BANNED)
        for is_duplicate in (False, True)
    ]
    counts.add_results(np.arange(6), pb.ApplyScoresResponse(results=results))
    assert counts.describe() == "6 rows: 1 applied, 1 unchanged, 1 banned, 3 duplicate"
    assert counts.refused == 2


class Banning:
    """A client of a cluster that has banned everyone, and is gone once it sees the player z."""

    def apply_scores(self, season, events):
        reply = pb.ApplyScoresResponse()
        reply.now.FromNanoseconds(time.monotonic_ns())
        return reply

    def apply_encoded_scores(self, season, encoded):
        events = pb.ApplyScoresRequest.FromString(encoded).events
        if events[0].player_id == "z":
            raise Unavailable("gone")
        assert all(each.assumed_at.ToNanoseconds() <= time.monotonic_ns() for each in events)
        results = [{"outcome": pb.OUTCOME_BANNED, "message": each.player_id} for each in events]
        return pb.ApplyScoresResponse(results=results)

    def wait_until_readable(self, season, token):
        pass


def run_import(rows, named):
    counts, bar = ImportCounts(lambda *fault: named.append(fault)), Progress(disable=True)
    season = Season(season_id="s")
    job.run_import(Banning(), season, enumerate(rows), counts, bar, label="", skip_bad_rows=True)


def test_the_refused_rows_that_are_named_are_the_first_by_line(chance):
    players, named = chance.sample(PLAYERS, 250), []
    run_import([*(Row(each, 1) for each in players), BadRow("bad")], named)
    refused = [(line, f"BANNED: {each}") for line, each in enumerate(players)]
    assert named == [(250, "bad"), *refused[:99]]


def test_an_import_that_breaks_off_names_the_rows_refused_so_far(monkeypatch):
    monkeypatch.setattr(sending, "MAX_BATCH", 1)
    named = []
    with pytest.raises(Unavailable):
        run_import([Row("z", 1), Row("a", 1)], named)
    assert named == [(1, "BANNED: a")]


def test_no_row_is_given_a_time_to_come_however_quick_the_checks(monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "monotonic_ns", lambda: clock[0])
    monkeypatch.setattr(time, "monotonic", lambda: clock[0] / 10**9)
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.insert(0, round(seconds * 10**9)))
    run_import([Row("b", 1), Row("a", 1)] * 50, [])


def test_the_widest_rows_are_sorted_and_sent_in_bounded_parts(monkeypatch):
    monkeypatch.setattr("rankshard.cli.transfer.outgoing.spool._BATCH_ROWS", 500)
    monkeypatch.setattr(tuning, "RUN_BYTES", 2**21)
    texts = dict.fromkeys(("event_id", "match_id", "region"), "x" * 128)
    texts |= {"metadata": "x" * MAX_METADATA_BYTES, "tiebreaks": (-1, 0, 1, 2)}
    with closing(Spool("")) as spool:
        for line in range(12_000):
            spool.add(line, FullRow(f"{line * 7 % 12_000:0128}", -1, **texts))
        digest, parts = spool.finish()
        parts = list(parts)
    assert max(part.nbytes for part in parts) < 3 * tuning.RUN_BYTES
    calls = [encode_events(batch, digest, 0) for batch in sending.batches(parts)]
    assert max(map(len, calls)) < MAX_MESSAGE_BYTES / 2
    events = pb.ApplyScoresRequest.FromString(b"".join(calls)).events
    assert [int(each.player_id) for each in events] == list(range(12_000))
    assert (events[-1].tiebreaks, events[-1].metadata) == ([-1, 0, 1, 2], texts["metadata"])
