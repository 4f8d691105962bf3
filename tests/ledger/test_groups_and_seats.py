"""Groups in the write path: columns held to the plain rule, and leagues under many writers."""

import asyncio
from collections import Counter, defaultdict
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from rankshard import Operator, ScoreEvent
from rankshard.keys.columns import to_texts
from rankshard.ledger import open_ledger
from rankshard.model.decision import Decision, Occasion
from rankshard.model.groups import Seats, league_in
from rankshard.model.score_columns import ScoreColumns
from rankshard.model.season import PlayWindow, Rules
from rankshard.model.standing import advance
from rankshard_gateway.writes.messages import to_request
from tests.ledger.steps import (
    TERM,
    create,
    dump,
    history,
    scanned,
    send_columns,
    small_lists,
    time_of,
)
from tests.ledger.test_writes import assert_stored, draw_event

SHAPES = [
    {"group_by": ("country",)},
    {"league_size": 3, "regions": ("us", "eu")},
    {"group_by": ("country", "clan"), "league_size": 2, "details": True},
    {"regions": ("us", "eu")},
]
VALUES = {"country": ["jp", "fr"], "clan": ["é" * 32, "a"], "league": ["gold", "gold1", "main"]}


def assert_leagues_are_filled_in_turn(season, leagues):
    """Takes each player's."""
    size, partitions, by_queue = (
        season.rules.league_size,
        len(season.databases),
        defaultdict(Counter),
    )
    for player_id, league in leagues.items():
        division, _, number = league.rpartition("/")
        turn, partition = divmod(int(number) - 1, partitions)
        assert partition == season.partition_of(player_id)
        by_queue[division, partition][turn] += 1
    for sizes in by_queue.values():
        assert [sizes[turn] for turn in range(len(sizes) - 1)] == [size] * (len(sizes) - 1)
        assert 0 < sizes[len(sizes) - 1] <= size


class Oracle(Decision):
    """Within a commit, seats are not taken in the order of arrival. So it is told who got which."""

    leagues = None

    def _advance(self, standing, request):
        rules, now = self.occasion.rules, self.occasion.now
        _, answer = super()._advance(standing, request)
        league = answer.league and self.leagues[request.player_id]
        assert league.rpartition("/")[0] == answer.league.rpartition("/")[0]
        after, _, message = advance(rules, standing, request, now, league)
        return after, replace(answer, league=league, message=message)


async def leagues_in(ledger, season):
    _, entries = await scanned(ledger, season)
    key_format = season.rules.key_format
    names, groups = key_format.player_ids(entries.keys), key_format.groups(entries.keys)
    leagues = [league_in(season.rules, each) for each in to_texts(groups)]
    return dict(zip(to_texts(names), leagues, strict=True))


@pytest.mark.parametrize("seed", range(2))
async def test_columns_place_players_as_the_plain_decision_does(ledger, monkeypatch, seed):
    small_lists(monkeypatch)
    now, in_columns = await time_of(ledger), Counter()
    monkeypatch.setattr("rankshard.model.score_columns.ScoreColumns.requests", counting(in_columns))

    async def play(number, shape):
        chance = Random(f"{seed} {number}")
        operator = chance.choice([Operator.OPERATOR_BEST, Operator.OPERATOR_LATEST])
        season = await create(ledger, None, f"s{number}", operator=operator, **shape)
        rules, seats = season.rules, Seats(taken=defaultdict(int))
        oracle = Oracle(Occasion(rules, PlayWindow(), False, now))
        for _ in range(15):
            # A call goes to one partition, so that its time is known.
            own = chance.randrange(len(season.databases))
            player_ids = [name for n in range(80) if season.partition_of(name := f"p{n}") == own]
            events = [
                draw_event(chance, rules, player_ids, now) for _ in range(chance.randint(1, 40))
            ]
            for event in events:
                for name in (name for name in rules.groupings if chance.random() < 0.4):
                    event.groups[name] = chance.choice(VALUES[name])
                if chance.random() < 0.2:
                    event.profile_version = chance.randrange(-1, 9)
                    event.region = chance.choice(["", *rules.regions])
            written = await send_columns(ledger, season, events)
            in_columns["sent"] += len(events)
            oracle.occasion = Occasion(rules, PlayWindow(), False, written.now, seats)
            oracle.leagues = await leagues_in(ledger, season)
            expected = [oracle.decide(to_request(rules, each)) for each in events]
            others = written.answers.others
            assert written.answers.outcomes.tolist() == [each.outcome for each in expected]
            assert [others[at].message if at in others else "" for at in range(len(events))] == [
                each.message for each in expected
            ]
        await assert_stored(ledger, season, oracle)
        if rules.league_size:
            assert_leagues_are_filled_in_turn(season, oracle.leagues)

    # At once, so that they share transactions.
    await asyncio.gather(*(play(*each) for each in enumerate(SHAPES)))
    assert 0 < in_columns["left"] < 0.3 * in_columns["sent"]


def counting(counts):
    from_columns = ScoreColumns.requests

    def requests(columns):
        counts["left"] += len(columns)
        return from_columns(columns)

    return requests


async def test_no_league_is_overfull_or_skipped_under_concurrent_writers(postgres):
    dsns = [postgres.create_database() for _ in range(2)]
    ledgers = [await open_ledger("", dsns) for _ in range(3)]
    try:
        season = await ledgers[0].seasons.create("s", Rules(league_size=7), PlayWindow(), 4)

        async def play(writer):
            chance, ledger = Random(writer), ledgers[writer % len(ledgers)]
            for call in range(12):
                events = [
                    ScoreEvent(
                        player_id=f"p{chance.randrange(1_500)}",
                        event_id=f"{writer} {call} {number}",
                        score=number,
                        groups={"league": chance.choice(["gold", "silver"])},
                    )
                    for number in range(chance.choice([2, 40]))
                ]
                if call % 3:
                    await send_columns(ledger, season, events)
                else:
                    await ledger.writes.apply(season, [to_request(season.rules, e) for e in events])

        await asyncio.gather(*map(play, range(9)))
        leagues = await leagues_in(ledgers[0], season)
        assert len(season.databases) >= 4
        assert len(leagues) > 900
        assert_leagues_are_filled_in_turn(season, leagues)
        replayed = (await scanned(ledgers[0], season, replay=True))[1]
        assert np.array_equal(replayed.keys, (await scanned(ledgers[0], season))[1].keys)
    finally:
        for ledger in ledgers:
            await ledger.close()


async def test_a_retry_takes_no_second_seat_and_a_purge_leaves_none(ledger):
    season = await create(ledger, league_size=2)
    events = [ScoreEvent(player_id=f"p{n}", event_id="e", score=1) for n in range(20)]
    for _ in range(2):
        await send_columns(ledger, season, events)
    assert sum(row[-1] for row in (await dump(ledger))["seats"]) == 20
    [event] = await history(ledger, season, "p0")
    assert event.answer.league == (await leagues_in(ledger, season))["p0"]
    await ledger.removal.purge(season, TERM, lambda _: None)
    assert (await dump(ledger))["seats"] == []
