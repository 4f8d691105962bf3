"""Tie-breaks, dense ranks, details and tiers, through splits, old versions and revisions."""

from datetime import UTC, datetime, timedelta

import pytest

from harness.servers import wait_until
from rankshard import InvalidArgument, Outcome, ScoreEvent, SeasonExists
from rankshard.errors import SeasonNotOpen
from rankshard.v1.seasons_pb2 import Tier
from tests.product.support import Http
from tests.support.clusters import new_season, play, ranked, readable

FOUR = {"a": 50, "b": 40, "c": 40, "d": 30}
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
AUDIT = {"reason": "test", "evidence": "replay", "approver": "lead"}


@pytest.fixture(params=[0, 10], ids=["alone", "in columns"])
def send(request, client):
    """Sends one event, among so many that are refused, and returns its result."""

    def send(season, player_id, score, **fields):
        events = [ScoreEvent(player_id=player_id, score=score, **fields)]
        events += [ScoreEvent(player_id="no score")] * request.param
        return readable(client, season, client.apply_scores(season, events)).results[0]

    return send


def verified(client, season, **options):
    return list(client.verify(season, **options))[-1].passed


def test_best_keeps_one_events_whole_tuple(client, send):
    season = new_season(client, tiebreaks=["time:asc"])
    for name, points, time in ("a", 10, 95), ("b", 10, 80), ("c", 9, 10), ("b", 9, 5):
        send(season, name, points, tiebreaks=[time])
    top = client.top(season).entries
    assert (ranked(top), top[0].score, top[0].tiebreaks) == ("b#1 a#2 c#3", 10, [80])
    assert [client.score_rank(season, 10, tiebreaks=[n]).rank for n in (80, 81, 96)] == [1, 2, 3]
    for given, cause in ([], "time is missing"), ([1, 2], "too many"), (["1.5"], "decimals"):
        refused = send(season, "a", 99, tiebreaks=given)
        assert (refused.outcome, cause in refused.message) == (Outcome.OUTCOME_INVALID, True)


def test_an_entry_has_the_details_of_the_event_that_set_its_score(client, send):
    season, shown = new_season(client, details=True), []
    for n, (score, colour) in enumerate([(10, "red"), (8, "blue"), (10, "green"), (12, "gold")]):
        send(
            season, "a", score, metadata=colour, event_id=f"e{n}", completed_at=NOON + timedelta(n)
        )
        shown.append(client.rank(season, "a"))
    assert [each.entry.metadata for each in shown] == ["red", "red", "red", "gold"]
    then = client.rank(season, "a", version=shown[0].leaderboard_version).entry
    assert (then.metadata, then.event_id, then.achieved_at.ToDatetime(UTC)) == ("red", "e0", NOON)
    assert "details" in send(new_season(client), "a", 1, metadata="lost").message
    assert "1,024" in send(season, "a", 99, metadata="x" * 1_025).message


def test_a_sum_adds_each_part_and_shows_its_last_completed_event(client, send):
    season = new_season(client, operator="sum", tiebreaks=["goals:desc"], details=True)
    for day, name in (1, "second"), (2, "third"), (0, "first"):
        send(season, "a", 3, tiebreaks=[day - 5], metadata=name, completed_at=NOON + timedelta(day))
    entry = client.rank(season, "a").entry
    assert (entry.score, entry.tiebreaks, entry.metadata) == (9, [-12], "third")
    assert "goals" in send(season, "a", 1, tiebreaks=[-(2**63)]).message
    assert verified(client, season, replay=True)


def test_a_total_with_a_floor_can_take_a_penalty(client, send):
    season = new_season(client, operator="sum", min_total=0, max_score=10, max_total=100)
    results = [send(season, "a", score) for score in (10, -3, -30, 10, 11)]
    assert [(Outcome.Name(each.outcome)[8:], each.score) for each in results] == [
        *[("APPLIED", 10), ("APPLIED", 7), ("INVALID", 7), ("APPLIED", 17), ("INVALID", 17)]
    ]
    corrected = [client.correct(season, "a", n, reason="test").results[0] for n in (100, -1)]
    assert [each.score for each in corrected] == [100, 100]


def test_dense_ranks_close_up_as_ties_begin_and_end(client):
    season, ranks = new_season(client, FOUR, ties="dense"), []
    for scores in ({}, {"b": 60}, {"c": 60}):
        play(client, season, scores)
        ranks.append(client.rank(season, "d").entry.rank)
    assert ranks == [3, 4, 3]
    assert ranked(client.friends(season, ["d", "b", "c"]).entries) == "b#1 c#1 d#2"


def test_dense_ranks_are_exact_where_a_tie_lies_across_buckets(client):
    scores = {f"p{n:03}": 7 if 20 <= n < 380 else n // 2 - 100 for n in range(400)}
    season = new_season(client, ties="dense", regions=["empty", "eu"])
    play(client, season, scores, region="eu")
    before = client.top(season, 1).leaderboard_version
    wait_until(lambda: len(client.layout(season).buckets) > 8, "the tie to be cut")
    changes = {f"p{n:03}": 1_000 + n % 3 for n in range(0, 400, 7)}
    play(client, season, changes)
    for version, own in (before, scores), (0, scores | changes):
        levels = sorted(set(own.values()), reverse=True)
        right = sorted((levels.index(score) + 1, name) for name, score in own.items())
        for region in ("", "eu"):
            at = {"version": version, "region": region}
            pages = client.pages(season, 37, **at)
            assert [(one.rank, one.player_id) for page in pages for one in page.entries] == right
            assert sorted(zip(client.ranks(season, own, **at).ranks, own, strict=True)) == right
            for rank in (1, levels.index(7) + 1, len(levels), len(levels) + 1):
                window = client.top(season, 400, from_rank=rank, to_rank=rank, **at).entries
                assert [(one.rank, one.player_id) for one in window] == [
                    each for each in right if each[0] == rank
                ]
            assert client.score_rank(season, 6, **at).rank == levels.index(7) + 2
    assert client.score_rank(season, 6, region="empty").rank == 1
    assert verified(client, season)


def test_tiers_go_by_the_view_and_may_change_until_the_close(client):
    tiers = ["first:percent:25", "second:percent:50"]
    season = new_season(client, tiers=tiers, regions=["eu"])
    play(client, season, {"a": 50, "b": 40})
    play(client, season, {"c": 40, "d": 30}, region="eu")

    def shown(**where):
        return [entry.tier for entry in client.top(season, **where).entries]

    assert (shown(), shown(region="eu")) == (["first", "second", "second", ""], ["first", ""])
    assert [each.top_percent for each in client.top(season).entries] == [25, 50, 50, 100]
    with pytest.raises(SeasonExists):
        client.create_season(season, regions=["eu"])
    client.update_season(season, tiers=["good:score:40", "rest:rank:9"])
    assert shown() == ["good"] * 3 + ["rest"]
    client.close_season(season)
    assert list(next(client.export(season)).tiers) == ["good"] * 3 + ["rest"]
    with pytest.raises(SeasonNotOpen):
        client.update_season(season, tiers=[])


def test_an_export_never_mixes_two_sets_of_tiers(cluster, client):
    season = new_season(client, details=True, tiers=["old:percent:100"])
    play(client, season, {f"p{n}": n for n in range(2_501)})
    runs = client.export(season, live=True)
    first = next(runs)
    client.update_season(season, tiers=["new:percent:100"])
    assert {tier for run in runs for tier in run.tiers} == {"old"}
    with Http(cluster.variables["RANKSHARD_HTTP"], cluster.variables["RANKSHARD_KEY"]) as http:
        resumed = http(f"/v1/seasons/{season}/leaderboard:export?resume_token={first.resume_token}")
        assert b"tiers have changed" in resumed.read()


@pytest.mark.parametrize("ties", ["shared", "first", "dense"])
def test_details_are_in_each_revision_and_go_with_an_erasure(cluster, client, ties):
    season, gone = new_season(client, details=True, ties=ties, tiebreaks=["t:asc"]), f"gone-{ties}"
    other = new_season(client, details=True)
    for name in ("a", gone, "z"):
        fields = {"metadata": f"secret of {name[:3]} {ties}", "completed_at": NOON}
        play(client, season, {name: 5}, tiebreaks=[1], event_id=f"run-{name[:3]}-{ties}", **fields)
        play(client, other, {name: 5}, **fields)
    client.close_season(season)
    assert client.set_metadata(season, gone, f"new secret {ties}", **AUDIT).revision == 2
    [difference] = next(client.diff_revisions(season)).differences
    assert (difference.before.metadata[:6], difference.after.metadata[:3]) == ("secret", "new")
    ranks = [each.rank for each in client.top(season).entries]
    client.erase(gone, reason="asked")
    for revision in (1, 2):
        entries = client.top(season, revision=revision, timeout=60).entries
        [erased] = [each for each in entries if each.erased]
        assert [each.rank for each in entries] == ranks
        assert (erased.metadata, erased.event_id, erased.tiebreaks) == ("", "", [1])
        assert not erased.HasField("achieved_at")
        assert sum(each.metadata.startswith("secret") for each in entries) == 2
    for text in (f"secret of gon {ties}", f"new secret {ties}", f"run-gon-{ties}"):
        assert not cluster.ledger_holds(text)
    assert client.ban(season, [erased.player_id, "z"], **AUDIT).revision == 3
    assert (client.top(season, revision=3).total, verified(client, season)) == (1, True)


def test_a_page_goes_on_after_a_player_whose_details_have_changed(client):
    season = new_season(client, details=True)
    play(client, season, {"a": 1, "a ": 1, "b": 1}, metadata="x" * 1_024)
    token = client.top(season, 1).next_page_token
    assert len(token) < 200
    assert [each.player_id for each in client.top(season, 9, page_token=token).entries] == [
        "a ",
        "b",
    ]


def test_screens_with_details_are_bounded(cluster, client):
    season = new_season(client, details=True)
    path, body = f"/v1/seasons/{season}/neighbors:batchGet", {"radius": 100}
    with Http(cluster.variables["RANKSHARD_HTTP"], cluster.variables["RANKSHARD_KEY"]) as http:
        fits, over = (http(path, "POST", body | {"player_ids": ["a"] * n}) for n in (248, 249))
        assert (fits.status, b"limit of 50,000" in over.read()) == (200, True)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"min_total": 0}, "need the operator sum"),
        ({"operator": "sum", "min_total": 5, "max_score": 4}, "min_total is above max_score"),
        ({"tiebreaks": [f"t{n}:asc" for n in range(5)]}, "limit of 4"),
        ({"tiebreaks": ["gd:asc", "GD:desc"]}, "named twice"),
        ({"tiebreaks": ["Rank:asc"]}, "another column"),
        ({"tiers": [f"t{n}:rank:1" for n in range(17)]}, "limit of 16"),
        ({"tiers": ["t:rank:0"]}, "1 or more"),
        ({"tiers": [Tier(name="t", percent=float("nan"))]}, "above 0"),
        ({"tiers": [Tier(name="t", rank=1, score=1)]}, "exactly one"),
        ({"tiers": ["t:score:1.5"]}, "more decimals"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(client, rules, cause):
    with pytest.raises(InvalidArgument, match=cause):
        new_season(client, **rules)
