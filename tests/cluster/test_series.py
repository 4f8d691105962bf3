"""Series on real processes, with periods of a few seconds."""

import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from harness.servers import wait_until
from rankshard import InvalidArgument, Outcome, ScoreEvent, SeasonExists, SeasonNotFound, State
from rankshard.errors import SeriesNotFound
from tests.support.clusters import after_the_reset, new_season, ranked
from tests.support.wire import succeed


@pytest.fixture(scope="module")
def client(cluster):
    with cluster.client() as opened:
        yield opened


def new_series(client, *periods, **options):
    name = f"r-{secrets.token_hex(4)}"
    client.create_series(name, periods=periods, **options)
    return name


def scores(client, season, **options):
    return {entry.player_id: entry.score for entry in client.top(season, **options).entries}


def names(client, **filters):
    return [season.season_id for season in client.list_seasons(**filters)]


def final(client, season):
    wait_until(lambda: client.get_season(season).state == State.STATE_FINAL, f"{season} to close")
    return season


def test_an_undated_event_sent_again_after_the_reset_counts_once(client):
    series = new_series(client, "2s", "all-time", operator="sum", grace=0.5)
    events = [ScoreEvent(player_id=f"p{n}", event_id="e", score=n) for n in range(1, 11)]
    first = client.apply_scores(series, events)
    # Each partition commits on its own, so a reset may fall within the call.
    days, by_day = [each.seasons[0].season_id for each in first.results], defaultdict(dict)
    for day, event in zip(days, events, strict=True):
        by_day[day][event.player_id] = event.score
    assert {day: scores(client, day, after=first.write_token) for day in by_day} == by_day
    for day in by_day:
        final(client, day)
    for count in (len(events), 1):
        again = client.apply_scores(series, events[:count])
        told = [(each.duplicate, each.seasons[0].season_id) for each in again.results]
        assert told == [(True, day) for day in days[:count]]
    current = client.top(f"{series}.2s", after=again.write_token)
    assert (current.total, current.season_id in by_day) == (0, False)
    expected = {event.player_id: event.score for event in events}
    assert scores(client, f"{series}.all-time", after=again.write_token) == expected
    assert {day: scores(client, day) for day in by_day} == by_day
    client.delete_series(series)
    assert names(client, prefix=series) == []
    with pytest.raises(SeriesNotFound):
        client.get_series(series)


def test_a_page_token_stays_with_its_season_and_a_watch_moves_on(client):
    def made_in_time():
        start = datetime.now(UTC) - timedelta(hours=1) + timedelta(seconds=4)
        series = new_series(client, "1h", starts_at=start)
        return f"{series}.1h.1" in names(client, series=series) and (series, start)

    series, start = wait_until(made_in_time, "a series in its first hour")
    events = [ScoreEvent(player_id=name, score=1, completed_at=start) for name in "abc"]
    client.top(f"{series}.1h.1", after=client.apply_scores(series, events).write_token)
    page = client.top(f"{series}.1h.1", 2)
    for seen in client.watch_top(f"{series}.1h"):
        if seen.season_id == f"{series}.1h.2":
            break
    after_the_reset(client, series, f"{series}.1h.1")
    assert ranked(client.top(f"{series}.1h.previous").entries) == "a#1 b#1 c#1"
    rest = client.top(f"{series}.1h", page_token=page.next_page_token)
    assert (rest.season_id, ranked(rest.entries)) == (f"{series}.1h.1", "c#1")
    with pytest.raises(InvalidArgument, match="another season"):
        client.top(f"{series}.1h.2", page_token=page.next_page_token)


def test_days_that_no_leader_saw_become_final_and_keep_drops_the_oldest(cluster, client):
    series = new_series(client, "1s", grace=0, operator="sum")
    day_1 = client.submit(series, "a", 5).results[0].seasons[0].season_id
    number = int(day_1.rpartition(".")[2])
    until = client.get_season(day_1).ends_at.ToDatetime(UTC) + timedelta(seconds=1.2)
    while datetime.now(UTC) < until:
        cluster.kill(*(name for name in cluster.servers if name.startswith("coordinator")))
    later = client.submit(series, "a", 2).results[0].seasons[0].season_id
    cluster.wait_until_healthy()
    assert scores(client, final(client, day_1)) == {"a": 5}
    assert scores(client, final(client, f"{series}.1s.{number + 1}")) == {}
    assert scores(client, final(client, later)) == {"a": 2}

    heard = (each.revision.season_id for each in client.watch_revisions(f"{series}.1s"))
    assert len(set(islice(heard, 3))) == 3
    client.stop_series(series)
    wait_until(lambda: not names(client, series=series, state="open"), "the last season to end")
    made = sorted(names(client, series=series), key=lambda name: int(name.rpartition(".")[2]))
    assert client.submit(series, "a", 1).results[0].outcome == Outcome.OUTCOME_OUT_OF_SEASON
    client.update_series(series, keep=1)
    wait_until(lambda: set(names(client, series=series)) == set(made[-2:]), "the oldest to go")
    assert day_1 not in made[-2:]


def test_a_void_and_an_erasure_reach_every_period(cluster, client):
    series = new_series(client, "3650d", "all-time", details=True, group_by=["country"])
    cheat = f"cheat-{secrets.token_hex(4)}"
    others = [ScoreEvent(player_id=f"p{n}", score=n) for n in range(9)]
    for name, score in [("honest", 20), ("forged", 999)]:
        fields = {
            "event_id": f"{cheat}-{name}",
            "metadata": f"{cheat}'s run",
            "groups": {"country": "jp"},
        }
        client.apply_scores(series, [*others, ScoreEvent(player_id=cheat, score=score, **fields)])
    client.void(series, cheat, f"{cheat}-forged", reason="impossible lap")
    token = client.apply_scores(series, []).write_token
    for period in ("3650d", "all-time"):
        entry = client.rank(f"{series}.{period}", cheat, group="country", after=token).entry
        assert (entry.score, entry.event_id) == (20, f"{cheat}-honest")
        assert list(client.verify(f"{series}.{period}", replay=True))[-1].passed

    client.apply_scores(series, [*others, ScoreEvent(player_id=cheat, score=21)])
    client.close_season(f"{series}.3650d.1")
    final(client, f"{series}.3650d.1")
    assert client.erase(cheat, reason="asked").seasons == 2
    assert not cluster.ledger_holds(cheat)
    assert client.top(f"{series}.3650d", 1).entries[0].erased
    assert client.top(f"{series}.all-time").total == 9
    assert client.submit(series, cheat, 1).results[0].outcome == Outcome.OUTCOME_SUPERSEDED
    assert not cluster.ledger_holds(cheat)


def test_a_correction_sent_again_to_an_alias_names_the_season_that_it_changed(cluster, client):
    series = new_series(client, "1s", grace=60)
    change = {"player_id": "a", "action": "ACTION_CORRECT", "score": 5}
    fields = {"season_id": f"{series}.1s", "request_id": "r", "adjustments": [change]}
    fields |= {"reason": "why", "evidence": "replay", "approver": "support"}
    day = succeed(cluster, "AdjustPlayers", **fields)["season_id"]
    wait_until(lambda: client.get_season(f"{series}.1s").season_id != day, "the reset")
    again = succeed(cluster, "AdjustPlayers", **fields)
    assert (again["season_id"], again["results"][0]["duplicate"]) == (day, True)
    client.delete_series(series)


def test_an_update_reaches_open_seasons_and_a_series_is_not_a_season(client):
    series = new_series(client, "weekly", "all-time")
    updated = client.update_series(series, tiers=["gold:rank:1"], grace=9)
    assert [(one.period, one.tiers[0].name, one.grace.seconds) for one in updated.current] == [
        ("weekly", "gold", 9),
        ("all-time", "gold", 9),
    ]
    with pytest.raises(SeasonNotFound, match=f"is a series.*{series}.weekly"):
        client.top(series)
    with pytest.raises(InvalidArgument, match="set by its series"):
        client.update_season(f"{series}.weekly", ends_at=datetime.now(UTC) + timedelta(days=99))


def test_a_league_and_a_division_are_not_taken_for_each_other(client):
    series = new_series(client, "all-time", league_size=2)
    for count in (1, 9):
        events = [
            ScoreEvent(player_id=f"p{n}", score=1, groups={"league": "gold/1"})
            for n in range(count)
        ]
        results = client.apply_scores(series, events).results
        assert {(one.outcome, "no slash" in one.message) for one in results} == {
            (Outcome.OUTCOME_INVALID, True)
        }
    with pytest.raises(InvalidArgument, match="as gold/17"):
        client.top(f"{series}.all-time", group="league:gold")


def test_a_repeated_create_says_which_rule_differs(client):
    series, season = new_series(client, "daily", reset="04:00"), new_season(client, order="asc")
    client.create_series(series, periods=["daily"], reset="4:00")
    with pytest.raises(
        SeasonExists, match="its reset is 04:00, not 00:00; its ties is shared, not dense"
    ):
        client.create_series(series, periods=["daily"], ties="dense")
    with pytest.raises(SeasonExists, match=r"its order is asc, not desc$"):
        client.create_season(season)


def test_seasons_are_listed_by_prefix_state_and_series(client):
    series = new_series(client, "3650d", "all-time")
    client.create_season(lone := f"{series}.lone")
    client.close_season(lone)
    own = [f"{series}.3650d.1", f"{series}.all-time"]
    assert names(client, prefix=series) == [*own, final(client, lone)]
    assert names(client, series=series) == names(client, prefix=series, state="open") == own
    assert names(client, prefix=series, state="final") == [lone]
    assert names(client, series=series, prefix=f"{series}.a") == own[1:]
