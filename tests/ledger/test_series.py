"""A series' events are stored once, and each of its seasons judges as a season alone does."""

import asyncio
import random
from functools import partial

import pytest
from msgspec.structs import replace

from rankshard import Action, Operator, Outcome, ScoreEvent, State
from rankshard.errors import SeasonExists, Unavailable
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger.heads import lock_heads
from rankshard.ledger.pruning import blocks_before
from rankshard.model.events import WriteRequest
from rankshard.model.manifest import total_checksum
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import SECOND, PlayWindow, Rules, Tiebreak, Watermark
from rankshard.model.series.aims import Named
from rankshard.model.series.record import Series
from rankshard.model.series.schedule import Schedule
from rankshard.v1.scores_pb2 import ApplyScoresRequest, ApplyScoresResponse
from rankshard_gateway.writes.columns import to_columns
from rankshard_gateway.writes.results import add_answers
from tests.ledger.steps import TERM, create, dump, history, scanned, small_lists, time_of

MINUTE = 60 * SECOND
NOTE = '{"reason": "r", "evidence": "e", "approver": "a"}'


class Run:
    """A series whose first seasons begin now. Events may be dated up to 5 minutes ahead."""

    def __init__(self, ledger):
        self.ledger, self.catalog = ledger, ledger.new_catalog()

    async def start(self, periods=("1m", "2m", "all-time"), **rules):
        self.starts_at = await time_of(self.ledger)
        asked = Series("r", Rules(**rules), Schedule(periods, starts_at=self.starts_at))
        self.series = await self.ledger.series.create(asked, 2)
        await self.ledger.series.make_seasons([self.series.uid], self.starts_at + 3 * MINUTE)
        await self.catalog.refresh()
        return self

    @property
    def aim(self):
        return self.catalog.by_time(self.catalog.series["r"])

    def __getitem__(self, name):
        return self.catalog.by_id[f"r.{name}"]

    def event(self, player_id, event_id, score, minute=0, **fields):
        event = ScoreEvent(player_id=player_id, event_id=event_id, score=score, **fields)
        event.completed_at.FromMicroseconds(self.starts_at + int(minute * MINUTE))
        return event

    async def send(self, *events, to=None, plainly=False):
        series = None if to else self.series
        answers = AnswerColumns.blank(len(events), 0 if to else len(self.aim.periods))
        rules, writes = self.series.rules, self.ledger.writes
        rows, columns = to_columns(rules, ApplyScoresRequest(events=events), answers)
        if plainly:
            answers.put(rows, (await writes.apply(to or self.aim, columns.requests())).answers)
        else:
            answers.put_all(rows, (await writes.apply_columns(to or self.aim, columns)).answers)
        add_answers(rules, response := ApplyScoresResponse(), answers, series)
        return response.results

    async def close(self, name):
        ledger, season = self.ledger, await self.ledger.seasons.begin_close(self[name].uid)
        await ledger.seasons.seal(season)
        chunks = [each async for each in ledger.closing.entries_after(season, 0)]
        for number, chunk in enumerate(chunks):
            await ledger.closing.store_chunk(season.uid, number, chunk, TERM)
        entries = Delta.join(list(map(Delta.adding, chunks)))
        total = Watermark(count=len(entries), checksum=entry_checksum(entries))
        assert total.checksum == total_checksum(await ledger.outbox.heads(season))
        assert await ledger.closing.finalize(season.uid, len(chunks), total, 1, TERM)
        await self.catalog.refresh()

    async def scores(self, name):
        key_format, (_, entries) = (
            self.series.rules.key_format,
            await scanned(self.ledger, self[name]),
        )
        names = map(bytes.decode, key_format.player_ids(entries.keys))
        return dict(zip(names, key_format.scores(entries.keys).tolist(), strict=True))

    async def delete(self, name):
        await self.ledger.seasons.delete(uid := self[name].uid)
        await self.catalog.refresh()
        await self.ledger.removal.purge(self.catalog.unpurged[uid], TERM, print)


def told(result):
    return [(one.season_id, Outcome.Name(one.outcome)[8:], one.score) for one in result.seasons]


def said(result):
    return result.outcome, result.score, result.HasField("score"), result.message, result.duplicate


RULES = [
    {"operator": Operator.OPERATOR_SUM, "max_total": 150, "group_by": ("country",)},
    {"first_wins": True, "details": True, "tiebreaks": (Tiebreak("laps"),), "regions": ("eu",)},
    {"operator": Operator.OPERATOR_LATEST, "league_size": 3},
]


@pytest.mark.parametrize("rules", RULES)
async def test_each_season_ends_as_a_lone_season_that_got_its_events(ledger, monkeypatch, rules):
    small_lists(monkeypatch)
    monkeypatch.setattr("rankshard.ledger.tuning.SCAN_ROWS", 4)
    monkeypatch.setattr("rankshard.ledger.tuning.REPLAY_ROWS", 11)
    run, draw = await Run(ledger).start(**rules), random.Random(1)
    seasons = list(run.aim.seasons.values())
    twins = {
        one.season_id: await create(ledger, one.window, f"t{one.uid}", **rules) for one in seasons
    }
    sent = []

    def drawn(minute):
        if sent and draw.random() < 0.1:
            return draw.choice(sent)
        fields = {
            "tiebreaks": [draw.randrange(2)] * ("tiebreaks" in rules),
            "metadata": "m" * draw.randrange(3) * ("details" in rules),
            "region": "eu" * draw.randrange(2) * ("regions" in rules),
            "groups": {"country": draw.choice(["jp", "de"])} if "group_by" in rules else {},
        }
        moment = max(minute - draw.choice([0, 0, 0, 0, 0, 1]), 0) + draw.random()
        sent.append(
            run.event(
                f"p{draw.randrange(30)}", f"e{len(sent)}", draw.randrange(50), moment, **fields
            )
        )
        return sent[-1]

    for step in range(18):
        events, plainly = [drawn(step // 6) for _ in range(25)], step % 5 == 4
        results = await run.send(*events, plainly=plainly)
        for name, twin in twins.items():
            pairs = zip(events, results, strict=True)
            own = [
                (event, one)
                for event, each in pairs
                for one in each.seasons
                if one.season_id == name
            ]
            assert len(own) == sum(
                twin.window.holds(one.completed_at.ToMicroseconds()) for one in events
            )
            expected = await run.send(*(event for event, _ in own), to=twin, plainly=True)
            assert [said(one) for _, one in own] == list(map(said, expected))
        action = draw.choice([Action.ACTION_BAN, Action.ACTION_UNBAN, Action.ACTION_VOID])
        event, season = draw.choice(sent), draw.choice(seasons)
        voided = event.event_id * (action == Action.ACTION_VOID)
        request = WriteRequest(
            event.player_id, f"a{step}", action, note=NOTE, voided_event_id=voided
        )
        ours, theirs = [
            await ledger.writes.apply(one, [request]) for one in (season, twins[season.season_id])
        ]
        assert replace(ours.answers[0], place=None) == theirs.answers[0]

    for season in seasons:
        twin, (heads, entries) = twins[season.season_id], await scanned(ledger, season)
        assert entry_checksum(entries) == total_checksum(heads)
        assert (await scanned(ledger, season, replay=True))[
            1
        ].keys.tolist() == entries.keys.tolist()
        # Which players share a league depends on their order within a call.
        if "league_size" not in rules:
            assert (await scanned(ledger, twin))[1].keys.tolist() == entries.keys.tolist()
        for newest_first in (False, True):
            ours, theirs = [
                await history(ledger, one, "p3", 2, newest_first) for one in (season, twin)
            ]
            assert [each.request for each in ours] == [each.request for each in theirs]


@pytest.mark.parametrize("plainly", [False, True])
async def test_a_late_result_is_out_of_its_day_and_counts_for_its_week(ledger, plainly):
    run = await Run(ledger).start(operator=Operator.OPERATOR_SUM)
    await run.send(run.event("a", "1", 5), plainly=plainly)
    await run.close("1m.1")
    [late] = await run.send(run.event("a", "2", 2), plainly=plainly)
    expected = [
        ("r.1m.1", "OUT_OF_SEASON", 0),
        ("r.2m.1", "APPLIED", 7),
        ("r.all-time", "APPLIED", 7),
    ]
    assert (late.outcome, told(late)) == (Outcome.OUTCOME_APPLIED, expected)
    assert "no open season" in late.seasons[0].message
    assert not late.seasons[0].HasField("score")
    [again] = await run.send(run.event("a", "2", 2), plainly=plainly)
    assert again.duplicate
    listed = [each.answer.outcome for each in await history(ledger, run["1m.1"], "a")]
    assert listed == [Outcome.OUTCOME_APPLIED, Outcome.OUTCOME_OUT_OF_SEASON]
    assert [said(one)[:4] for one in again.seasons] == [said(one)[:4] for one in late.seasons]


@pytest.mark.parametrize("place", ["postgres"], indirect=True)
async def test_an_undated_event_that_a_close_overtakes_is_not_refused_for_good(ledger, monkeypatch):
    run = await Run(ledger).start(("1m", "all-time"))
    first = run["1m.1"]

    async def lock_after_the_close(*arguments, **options):
        monkeypatch.undo()
        for database in ledger.databases:
            await database.execute("set_window", first.uid, await time_of(ledger), 0)
        await ledger.seasons.seal(first)
        return await lock_heads(*arguments, **options)

    monkeypatch.setattr("rankshard.ledger.series.writing.lock_heads", lock_after_the_close)
    with pytest.raises(Unavailable, match="reset during the write"):
        await run.send(ScoreEvent(player_id="a", event_id="e", score=1))
    assert await history(ledger, run["all-time"], "a") == []


async def test_an_id_with_another_time_counts_in_no_second_season(ledger):
    run = await Run(ledger).start(operator=Operator.OPERATOR_SUM)
    first, second = await run.send(run.event("a", "1", 5), run.event("a", "1", 5, 2))
    [third] = await run.send(run.event("a", "1", 5, 1))
    assert [outcome for _, outcome, _ in told(first)] == ["APPLIED"] * 3
    assert {outcome for one in (second, third) for _, outcome, _ in told(one)} == {"CONFLICT"}
    assert [await run.scores(name) for name in ("1m.2", "1m.3", "2m.2")] == [{}] * 3


async def test_an_event_sent_to_one_season_counts_later_in_the_other_periods_only(ledger):
    run = await Run(ledger).start(operator=Operator.OPERATOR_SUM)
    [alone] = await run.send(event := run.event("a", "1", 5), to=run["all-time"])
    assert (alone.outcome, alone.score, list(alone.seasons)) == (Outcome.OUTCOME_APPLIED, 5, [])
    [result] = await run.send(event)
    assert [(one.score, one.duplicate) for one in result.seasons] == [
        (5, False),
        (5, False),
        (5, True),
    ]


async def test_a_result_that_the_wrong_season_refused_still_counts_in_the_right_one(ledger):
    run = await Run(ledger).start()
    [refused] = await run.send(event := run.event("a", "1", 5, 1), to=run["1m.1"])
    assert refused.outcome == Outcome.OUTCOME_OUT_OF_SEASON
    assert told((await run.send(event))[0])[0] == ("r.1m.2", "APPLIED", 5)
    [elsewhere] = await run.send(event, to=run["1m.3"])
    assert (elsewhere.duplicate, elsewhere.HasField("score")) == (True, False)
    assert "another season" in elsewhere.message


async def test_the_voids_of_a_call_share_one_limit(ledger, monkeypatch):
    monkeypatch.setattr("rankshard.ledger.players.looking_up.MAX_REPLAYED_EVENTS", 5)
    run = await Run(ledger).start()
    names = [name for name in map(str, range(99)) if run["all-time"].partition_of(name) == 0][:3]
    await run.send(*(run.event(name, str(n), n) for name in names for n in range(2)))
    voids = [
        WriteRequest(name, "v", Action.ACTION_VOID, note=NOTE, voided_event_id="1")
        for name in names
    ]
    answers = (await ledger.writes.apply(run["all-time"], voids)).answers
    assert [(one.score_after, "over the limit" in one.message) for one in answers] == [
        (0, False),
        (0, False),
        (1, True),
    ]


async def test_a_stop_deletes_the_seasons_to_come_but_for_one_with_an_early_result(ledger):
    run = await Run(ledger).start(("1m",))
    await run.send(run.event("a", "1", 5, 2))
    await ledger.series.stop(run.series.uid)
    left = {each.season_id: each.state for each in await ledger.seasons.listed()}
    assert left == {"r.1m.1": State.STATE_OPEN, "r.1m.3": State.STATE_CLOSING}


async def test_an_action_sent_again_after_a_reset_leaves_the_new_season_alone(ledger):
    run = await Run(ledger).start()
    await run.send(run.event("a", "1", 5), run.event("a", "2", 7, 1))
    remove = WriteRequest("a", "r", Action.ACTION_REMOVE, note=NOTE)
    for day, is_duplicate in [("1m.1", False), ("1m.2", True)]:
        under_way = Named.of([run[day], run["all-time"]], wanders=True)
        [answer] = (await ledger.writes.apply(under_way, [remove])).answers
        assert (answer.is_duplicate, answer.seasons[0].place) == (is_duplicate, (0, 1))
    assert [await run.scores(day) for day in ("1m.1", "1m.2")] == [{}, {"a": 7}]


async def test_an_action_sent_again_gets_its_first_answer_whichever_seasons_are_under_way(ledger):
    run = await Run(ledger).start(("1m",))
    await run.send(run.event("a", "1", 5), run.event("a", "2", 7, 1))
    void = WriteRequest("a", "r", Action.ACTION_VOID, note=NOTE, voided_event_id="2")
    first = [((0, 1), Outcome.OUTCOME_INVALID), ((0, 2), Outcome.OUTCOME_APPLIED)]
    for days in ("12", "2", "23", "34", "4"):
        under_way = Named.of([run[f"1m.{day}"] for day in days], wanders=True)
        for answer in (await ledger.writes.apply(under_way, [void, void])).answers:
            assert [(each.place, each.outcome) for each in answer.seasons] == first
            assert answer.outcome == Outcome.OUTCOME_APPLIED


async def test_an_event_is_stored_once_and_changes_one_row(ledger):
    run = await Run(ledger).start(operator=Operator.OPERATOR_SUM)
    await run.send(run.event("a", "1", 5))
    before = await dump(ledger)
    await run.send(run.event("a", "second-event", 2))
    after = await dump(ledger)
    assert len(set(after["players"]) - set(before["players"])) == 1
    assert repr(after).count("second-event") == 1


async def test_racing_writers_count_each_event_once_in_each_period(ledger):
    run = await Run(ledger).start(operator=Operator.OPERATOR_SUM)
    batches = [[run.event(f"p{p}", str(n), 1, n % 2) for p in range(20)] for n in range(10)]
    await asyncio.gather(*(run.send(*batch) for batch in 2 * batches))
    for name, total in {"1m.1": 5, "1m.2": 5, "2m.1": 10, "all-time": 10}.items():
        assert await run.scores(name) == {f"p{p}": total for p in range(20)}


async def test_a_final_season_is_amended_from_a_standing_that_the_series_still_holds(ledger):
    run = await Run(ledger).start(operator=Operator.OPERATOR_SUM)
    for number, score in enumerate([5, 700, 1]):
        await run.send(run.event("a", str(number), score))
    await run.close("1m.1")
    void = WriteRequest("a", "v", Action.ACTION_VOID, note=NOTE, voided_event_id="1")
    [answer], revision = await ledger.amendments.amend(run["1m.1"], [void])
    assert (answer.score_after, revision.number, revision.count) == (6, 2, 1)
    changes = await ledger.revisions.changes(run["1m.1"].uid, 1, 2)
    assert run.series.rules.key_format.scores(changes.keys).tolist() == [706, 6]
    assert await run.scores("all-time") == {"a": 706}


async def test_events_go_with_the_last_season_that_has_them(ledger, monkeypatch):
    small_lists(monkeypatch)
    monkeypatch.setattr("rankshard.ledger.tuning.STEP_BLOCKS", 2)
    monkeypatch.setattr("rankshard.limits.SERIES_RETRY_SECONDS", 0)
    run = Run(ledger)
    await run.start(("1m", "2m"), operator=Operator.OPERATOR_SUM)
    await run.send(run.event("leaver", "old-event", 1))
    for number in range(9):
        await run.send(run.event("stayer", f"old-event-{number}", 1))
    # A season holds back the events since it was made, so these are made now.
    for name in ("1m.2", "1m.3", "1m.4", "2m.2", "1m.1"):
        await run.delete(name)
    await ledger.series.make_seasons([run.series.uid], run.starts_at + 4 * MINUTE)
    await run.catalog.refresh()
    await run.send(new := run.event("stayer", "new-event", 3, 4))
    assert len(await history(ledger, run["2m.1"], "stayer")) == 9

    await run.delete("2m.1")
    left = repr(await dump(ledger))
    assert "old-event" not in left
    assert "leaver" not in left
    assert (await run.send(new))[0].duplicate
    assert len(await history(ledger, run["1m.5"], "stayer")) == 1
    assert len((await scanned(ledger, run["2m.3"], replay=True))[1]) == 1


async def test_an_undated_retry_counts_nowhere_though_its_season_is_deleted(ledger, monkeypatch):
    run = await Run(ledger).start(("1m",), operator=Operator.OPERATOR_SUM)
    events = [ScoreEvent(player_id="a", event_id=f"event-{n}.", score=1) for n in range(7)]
    for event in events[:4]:
        await run.send(event)
    between = await time_of(ledger)
    for event in events[4:]:
        await run.send(event)
    for name in ("1m.2", "1m.3", "1m.4"):
        await run.delete(name)
    await ledger.series.make_seasons([run.series.uid], run.starts_at + 5 * MINUTE)
    await run.catalog.refresh()
    await run.delete("1m.1")
    again = await run.send(*events, to=run["1m.5"])
    assert [each.duplicate for each in again] == [True] * 7

    monkeypatch.setattr("rankshard.ledger.removal.blocks_before", partial(as_of, between))
    await run.delete("1m.6")
    left = repr(await dump(ledger))
    assert [event.event_id in left for event in events] == [False] * 4 + [True] * 3


def as_of(moment, database, uid, last_blocks, _):
    return blocks_before(database, uid, last_blocks, moment)


async def test_a_deleted_series_leaves_no_row(ledger):
    before = await dump(ledger)
    run = await Run(ledger).start(league_size=2)
    await run.send(run.event("a", "1", 5), run.event("b", "1", 5, 1))
    await run.close("1m.1")
    await ledger.series.begin_delete(run.series.uid)
    await ledger.series.drop_expired([run.series.uid], TERM)
    await run.catalog.refresh()
    for season in list(run.catalog.unpurged.values()):
        await ledger.removal.purge(season, TERM, print)
    await run.catalog.refresh()
    assert await dump(ledger) | {"meta": []} == before | {"meta": []}
    assert (run.catalog.series, run.catalog.by_id, run.catalog.count_states()) == ({}, {}, {})


async def test_a_series_and_a_season_never_share_an_id(ledger):
    await Run(ledger).start(("daily", "all-time"))
    await create(ledger, name="s.daily.x")
    for name in ("r", "r.daily", "r.daily.2099-01-01", "r.daily.previous", "r.all-time"):
        with pytest.raises(SeasonExists, match="belongs to series r"):
            await create(ledger, PlayWindow(), name)
    for name in ("r.daily", "s", "s.daily.x"):
        with pytest.raises(SeasonExists):
            await ledger.series.create(Series(name, Rules(), Schedule(("daily",))), 2)
    await create(ledger, name="r.weekly")
    await ledger.series.create(Series("r.monza", Rules(), Schedule(("daily",))), 2)


async def test_a_copy_of_the_catalog_has_a_final_season_only_while_it_is_used(ledger, monkeypatch):
    monkeypatch.setattr("rankshard.ledger.tuning.WHOLE_CATALOG_SECONDS", 0)
    run = await Run(ledger).start()
    await run.close("1m.1")
    final, copy = run["1m.1"], ledger.new_catalog()
    await copy.refresh()
    assert (final.uid in copy.by_uid, copy.count_states()[final.state]) == (False, 1)
    await copy.refresh(ids=[final.season_id])
    assert copy.by_uid[final.uid] == final
    copy.in_use = lambda: [final.uid]
    await copy.refresh()
    assert copy.by_id[final.season_id] == final
    copy.in_use = tuple
    await copy.refresh()
    assert final.season_id not in copy.by_id
