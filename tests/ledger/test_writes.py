"""The write path in columns and the stored lists of events, held to the plain decision."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from rankshard import Action, LedgerUnavailable, Operator, ScoreEvent
from rankshard.ledger import open_ledger
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats import entries, standings
from rankshard.ledger.formats.rows import partition_key
from rankshard.ledger.heads import lock_heads
from rankshard.ledger.players.events import find_row
from rankshard.model.decision import Decision, Occasion
from rankshard.model.events import WriteAnswer, WriteRequest
from rankshard.model.season import SECOND, PlayWindow, Tiebreak
from rankshard_gateway.writes.messages import to_request
from tests.ledger.steps import create, history, scanned, send, send_columns, small_lists, time_of

EXTREMES = [2**63 - 1, -(2**63), 2**62]


def draw_tiebreaks(chance, rules):
    usual = chance.random() < 0.98
    return tuple(chance.choice([0, 0, 1] if usual else EXTREMES) for _ in rules.tiebreaks)


def draw_event(chance, rules, player_ids, now):
    """Mostly a new one that counts."""
    rare = chance.random() < 0.05
    event = ScoreEvent(
        player_id=chance.choice(player_ids),
        event_id=f"{chance.choice('eé')}{chance.randrange(3 if rare else 10**9)}",
        score=chance.choice(EXTREMES) if chance.random() < 0.02 else chance.randrange(-2, 4),
        tiebreaks=draw_tiebreaks(chance, rules),
        metadata=chance.choice(["", "a\1\n", "é" * 512]) * rules.details,
        match_id=chance.choice(["", "match"]),
        region=chance.choice(["eu", "moon"]) if chance.random() < 0.03 else "",
        score_version=chance.randrange(-1, 9) if chance.random() < 0.03 else None,
    )
    if field := chance.choice(["", "completed_at", "completed_at", "assumed_at"][: 3 + rare]):
        seconds = chance.choice([-(10**6), 200, 400] if chance.random() < 0.03 else [-2, -1])
        getattr(event, field).FromMicroseconds(now + seconds * SECOND)
    return event


@pytest.mark.parametrize("seed", range(8))
async def test_columns_answer_and_store_as_the_plain_decision_does(ledger, monkeypatch, seed):
    small_lists(monkeypatch)
    now, in_columns = await time_of(ledger), []

    async def play(name, operator):
        chance = Random(f"{seed} {name}")
        window = chance.choice([PlayWindow(), PlayWindow(now - 9 * SECOND, now + 150 * SECOND)])
        rules = {"first_wins": seed % 2 == 1, "descending": seed % 4 < 2, "operator": operator}
        rules |= chance.choice([{}, {"regions": ("us", "eu")}]) | chance.choice(
            [{}, {"max_score": 9}]
        )
        if seed >= 4:
            orders = chance.choices([True, False], k=chance.choice([0, 1, 4]))
            rules["tiebreaks"] = tuple(Tiebreak(str(n), each) for n, each in enumerate(orders))
            rules["details"] = chance.random() < 0.7
            rules |= {"min_total": -3} if operator == Operator.OPERATOR_SUM else {}
        season = await create(ledger, window, name, **rules)
        oracle, sent = Decision(Occasion(season.rules, window, False, now)), []
        for number in range(40):
            # A call goes to one partition, so that its time is known.
            everyone = [f"p{each}" for each in range(60)] + ["玩家", "x" * 128]
            own = season.partition_of(chance.choice(everyone))
            player_ids = [each for each in everyone if season.partition_of(each) == own]
            if number % 8 == 7:
                kind = Action.Value(f"ACTION_{chance.choice(['BAN', 'REMOVE', 'CORRECT'])}")
                request = WriteRequest(chance.choice(player_ids), f"r{number}", kind, 1)
                requests = [replace(request, tiebreaks=draw_tiebreaks(chance, season.rules))]
                written = await ledger.writes.apply(season, requests)
                answers = written.answers
            else:
                events = [
                    draw_event(chance, season.rules, player_ids, now)
                    for _ in range(chance.randint(1, 40))
                ]
                events += [each for each in sent[-99::33] if each.player_id in player_ids]
                sent += events
                requests, written = (
                    [to_request(season.rules, each) for each in events],
                    await send_columns(ledger, season, events),
                )
                pairs = zip(
                    written.answers.outcomes.tolist(), written.answers.scores.tolist(), strict=True
                )
                plain = written.answers.others
                answers = [
                    plain.get(at) or WriteAnswer(one, "", two)
                    for at, (one, two) in enumerate(pairs)
                ]
                in_columns.extend(at not in plain for at in range(len(events)))
            oracle.occasion = Occasion(season.rules, window, False, written.now)
            assert answers == list(map(oracle.decide, requests))
        await assert_stored(ledger, season, oracle)

    # At once, so that they share transactions.
    await asyncio.gather(*(play(name, value) for name, value in Operator.items() if value))
    assert 0.4 < np.mean(in_columns) < 0.95


async def assert_stored(ledger, season, oracle):
    kept = defaultdict(list)
    for event in oracle.kept:
        kept[event.request.player_id].append(event)
    for player_id, events in kept.items():
        assert [
            replace(one, pointer=0) for one in await history(ledger, season, player_id)
        ] == events
        partition = season.partition_of(player_id)
        async with ledger.databases[season.databases[partition]].read() as transaction:
            key = partition_key(season.uid, partition)
            row = await find_row(transaction, key, player_id)
        assert standings.decode(row) == oracle.standings.get(player_id)
    board = oracle.delta().folded().keys.tolist()
    watermarks, table = await scanned(ledger, season)
    start = [replace(each, position=0, nonce=0) for each in watermarks]
    outbox = await ledger.outbox.read(season, start, [10**9] * len(start))
    replayed = (await scanned(ledger, season, replay=True))[1]
    assert [each.keys.tolist() for each in (table, outbox.delta.folded(), replayed)] == [board] * 3


def results(prefix, count, player_id="a"):
    return [ScoreEvent(player_id=player_id, event_id=f"{prefix}{n}", score=1) for n in range(count)]


async def test_a_retry_is_known_however_long_ago_and_a_like_digest_is_no_retry(ledger, monkeypatch):
    digests_of = entries.digests_of
    # So few digests that most ids share one.
    monkeypatch.setattr(entries, "digests_of", lambda *given: digests_of(*given) & np.uint32(0x7FF))
    season = await create(ledger, operator=Operator.OPERATOR_SUM)
    calls = [results(f"{number}-", count) for number, count in enumerate([1, 63, 1, 700, 9, 2_500])]
    for is_retry in (False, True):
        for events in calls:
            others = (await send_columns(ledger, season, events)).answers.others.values()
            assert sum(each.is_duplicate for each in others) == len(events) * is_retry
    assert await send(ledger, season, ("a", "last", 0)) == [("UNCHANGED", sum(map(len, calls)))]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("limit", [1, 7, 64, 1_000])
async def test_history_is_paged_in_either_direction(ledger, monkeypatch, newest_first, limit):
    monkeypatch.setattr("rankshard.ledger.tuning.PAGES", 2)
    season, events = await create(ledger), results("e", 330)
    for start in range(0, 330, 110):
        await send_columns(ledger, season, events[start : start + 110])
    listed = await history(ledger, season, "a", limit, newest_first)
    expected = [event.event_id for event in events][:: -1 if newest_first else 1]
    assert [event.request.event_id for event in listed] == expected


async def test_a_write_and_a_page_of_history_read_no_more_for_a_player_with_many(
    ledger, monkeypatch
):
    season, read = await create(ledger), []

    def counting(fetch):
        async def counted(self, name, *given):
            rows = await fetch(self, name, *given)
            read.append(sum(len(cell) for row in rows for cell in row if isinstance(cell, bytes)))
            return rows

        return counted

    async def bytes_read(player_id):
        read.clear()
        await send_columns(ledger, season, results("new", 8, player_id))
        for newest_first in (False, True):
            page = await ledger.history.page(season, player_id, 100, newest_first=newest_first)
            await ledger.history.page(season, player_id, 100, page.cursor, newest_first)
        return sum(read)

    for number in range(11):
        await send_columns(
            ledger, season, results(f"{number}-", 3_200, "many" if number else "few")
        )
    for kind in Transaction.__subclasses__():
        for name in ("fetch", "fetch_columns"):
            monkeypatch.setattr(kind, name, counting(getattr(kind, name)))
    assert 0 < await bytes_read("many") < 1.3 * await bytes_read("few")


async def test_a_board_of_many_ranges_is_scanned_whole(ledger, monkeypatch):
    monkeypatch.setattr("rankshard.ledger.tuning.SCAN_ROWS", 1_000)
    monkeypatch.setattr("rankshard.ledger.tuning.SCAN_BYTES", 30_000)
    season = await create(ledger)
    for first in (0, 1):
        # The second call's players lie between the first's.
        ids = [f"p{number}" for number in range(first, 20_000, 2)]
        await send_columns(
            ledger, season, [ScoreEvent(player_id=id, event_id="e", score=0) for id in ids]
        )
    async with ledger.scans.standings(season) as scan:
        sizes = [len(chunk) async for chunk in scan.chunks]
    assert (sum(sizes), len(sizes) > 3) == (20_000, True)
    assert len((await scanned(ledger, season))[1]) == 20_000


@pytest.mark.parametrize("locked_seasons", [1, 6])
async def test_a_locked_head_holds_up_only_its_own_writes(postgres, locked_seasons):
    dsns = [postgres.create_database()]
    ledger, other = await open_ledger("", dsns), await open_ledger("", dsns)
    *stuck, free = [await create(ledger, name=str(number)) for number in range(locked_seasons + 1)]
    async with other.databases[0].write() as transaction:
        await lock_heads(transaction, [(each.uid, each.partition_of("a")) for each in stuck])
        waiting = asyncio.gather(*(send(ledger, each, ("a", "1", 1)) for each in stuck))
        for number in range(20):
            assert await send(ledger, free, ("a", str(number), number)) == [("APPLIED", number)]
        assert not waiting.done()
    assert await waiting == [[("APPLIED", 1)]] * locked_seasons
    for each in (ledger, other):
        await each.close()


async def test_a_head_that_stays_locked_is_named(postgres, monkeypatch):
    monkeypatch.setattr("rankshard.ledger.tuning.AWAITED_HEADS", 0)
    monkeypatch.setattr("rankshard.ledger.tuning.BUSY_SECONDS", 0.1)
    async with AsyncExitStack() as stack:
        ledger = await open_ledger("", [postgres.create_database()])
        stack.push_async_callback(ledger.close)
        season = await create(ledger)
        transaction = await stack.enter_async_context(ledger.databases[0].write())
        await lock_heads(transaction, [(season.uid, season.partition_of("a"))])
        with pytest.raises(LedgerUnavailable, match="season s locked"):
            await send(ledger, season, ("a", "1", 1))
