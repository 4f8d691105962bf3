"""Groups and leagues on real processes, by the bare API: over gRPC, and over HTTP."""

import json
import secrets
from collections import Counter, defaultdict

import grpc
import pytest

from harness.servers import PATIENCE, wait_until
from rankshard import Action, Outcome, ScoreEvent, errors
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard.v1.leaderboard_pb2_grpc import LeaderboardServiceStub
from rankshard.v1.scores_pb2 import Adjustment
from tests.product.support import Http, as_protobuf_would
from tests.support.clusters import ranked, readable

AUDIT = {"reason": "appeal", "evidence": "ticket-1", "approver": "lead-referee"}
LONG = "the Honourable Company of " + "é" * 19
TIERS = [
    {"name": "up", "rank": 1},
    {"name": "stay", "percent": 60},
    {"name": "down", "percent": 100},
]
PLAYERS = {
    "a": (50, "eu", {"country": "jp", "clan": LONG}),
    "b": (40, "us", {"country": "fr", "clan": LONG}),
    "c": (40, "eu", {"country": "jp"}),
    "d": (30, "us", {"country": "jp"}),
    "e": (10, "", {}),
}


@pytest.fixture
def http(cluster):
    with Http(cluster.variables["RANKSHARD_HTTP"], cluster.variables["RANKSHARD_KEY"]) as http:
        yield http


@pytest.fixture
def read(cluster):
    """Calls a method by its name."""
    metadata = [("authorization", f"Bearer {cluster.variables['RANKSHARD_KEY']}")]

    def call(method, season, **fields):
        request = getattr(pb, f"{method}Request")(season_id=season, **fields)
        return getattr(stub, method)(request, PATIENCE, metadata)

    with grpc.insecure_channel(cluster.variables["RANKSHARD_ADDRESS"]) as channel:
        stub = LeaderboardServiceStub(channel)
        yield call


@pytest.fixture
def create(http):
    def call(**rules):
        season = f"s-{secrets.token_hex(5)}"
        assert http("/internal/v1/seasons", "POST", {"season_id": season, **rules}).status == 200
        return season

    return call


@pytest.fixture
def season(client, create):
    season = create(group_by=["country", "clan"], regions=["eu", "us"], tiers=TIERS, details=True)
    events = [
        ScoreEvent(player_id=name, score=score, region=region, groups=groups, metadata=name)
        for name, (score, region, groups) in PLAYERS.items()
    ]
    send(client, season, events)
    return season


def send(client, season, events):
    return readable(client, season, client.apply_scores(season, events)).results


def adjust(client, season, player_id, action, **fields):
    adjustment = Adjustment(player_id=player_id, action=action, **fields)
    return readable(client, season, client.adjust_players(season, [adjustment], **AUDIT)).results[0]


def lines_of(runs, grouping):
    """The group, id, rank, position and tier of each."""
    lines = []
    for run in runs:
        names = list(run.groupings)
        groups = (
            run.regions if grouping == "region" else run.groups[names.index(grouping) :: len(names)]
        )
        lines += zip(groups, run.player_ids, run.ranks, run.positions, run.tiers, strict=True)
    return lines


def test_every_read_takes_a_group(read, season):
    top = read("GetTop", season, group="country:jp", limit=2)
    assert (ranked(top.entries), top.total, top.group) == ("a#1 c#2", 3, "country:jp")
    assert [(each.tier, each.metadata) for each in top.entries] == [("up", "a"), ("stay", "c")]
    rest = read("GetTop", season, page_token=top.next_page_token)
    assert (ranked(rest.entries), rest.group, rest.season_id) == ("d#3", "country:jp", season)
    assert ranked(read("GetTop", season, group=f"clan:{LONG}").entries) == "a#1 b#2"
    assert ranked(read("GetTop", season, group="region:us").entries) == "b#1 d#2"
    assert read("GetScoreRank", season, group="country:jp", score=35).rank == 3
    ranges = read("GetDistribution", season, group="country:jp").ranges
    assert sum(each.players for each in ranges) == 3
    [run] = read("Export", season, group="country:jp", live=True)
    assert (run.player_ids, run.regions) == (["a", "c", "d"], ["eu", "eu", "us"])
    assert (run.groupings, run.groups) == (["country", "clan"], ["jp", LONG, "jp", "", "jp", ""])
    empty = read("GetTop", season, group="country:xx")
    assert (empty.total, list(empty.entries), empty.group) == (0, [], "country:xx")
    [run] = read("Export", season, group="country:xx", live=True)
    assert (run.total, run.groups, run.group) == (0, [], "country:xx")
    with pytest.raises(grpc.RpcError, match="page_token is for another group"):
        read("GetTop", season, group="country:fr", page_token=top.next_page_token)


def test_a_player_is_read_in_their_own_group(read, season):
    whole = read("GetRank", season, player_id="b")
    assert (whole.entry.rank, whole.entry.groups, whole.HasField("group")) == (
        2,
        PLAYERS["b"][2],
        False,
    )
    for grouping, expected in {
        "clan": (f"clan:{LONG}", 2, 2),
        "region": ("region:us", 1, 2),
    }.items():
        own = read("GetRank", season, player_id="b", group=grouping)
        assert (own.group, own.entry.rank, own.total) == expected
    screen = read("GetNeighbors", season, player_id="d", group="country", radius=1, top=1)
    assert (ranked(screen.entries), ranked(screen.top_entries), screen.total) == (
        "c#2 d#3",
        "a#1",
        3,
    )
    assert [dict(each.groups) for each in screen.entries] == [{}, {"country": "jp"}]
    assert (screen.entries[1].tier, screen.entries[1].top_percent) == ("down", 100)

    asked = {"player_ids": ["d", "e", "b", "nobody"], "group": "country"}
    ranks = read("BatchGetRanks", season, **asked)
    assert (ranks.ranks, ranks.totals, ranks.total) == ([3, 0, 1, 0], [3, 0, 1, 0], 5)
    assert (ranks.tiers, ranks.groups[4:6]) == (["down", "", "up", ""], ["fr", LONG])
    batch = read("BatchGetNeighbors", season, radius=1, **asked)
    assert (batch.counts, batch.player_ids) == ([2, 0, 1, 0], ["c", "d", "b"])
    assert (batch.totals, batch.groupings, batch.groups) == (
        ranks.totals,
        ranks.groupings,
        ranks.groups,
    )
    windows = read("BatchGetNeighbors", season, radius=1, top=1, as_windows=True, **asked).windows
    fields = ("entries", "top_entries", "total", "group")
    assert windows[0] == pb.Window(**{name: getattr(screen, name) for name in fields})
    assert (windows[1], ranked(windows[2].top_entries)) == (pb.Window(), "b#1")
    nobody = read("BatchGetRanks", season, player_ids=["e"], group="country")
    assert (nobody.ranks, nobody.totals, nobody.groups) == ([0], [0], ["", ""])


def test_http_says_what_grpc_does(http, read, season):
    for method, path, fields in [
        ("GetRank", "players/b/rank?group=clan", {"player_id": "b", "group": "clan"}),
        ("GetNeighbors", "players/a/neighbors", {"player_id": "a"}),
        (
            "GetNeighbors",
            "players/d/neighbors?group=country&top=2",
            {"player_id": "d", "group": "country", "top": 2},
        ),
        ("GetTop", "leaderboard/top?group=country:jp", {"group": "country:jp"}),
    ]:
        said = json.load(http(f"/v1/seasons/{season}/{path}"))
        expected = as_protobuf_would(read(method, season, **fields))
        assert said | {"as_of": 0} == expected | {"as_of": 0}
    events = [{"player_id": "a", "event_id": "e", "score": 1, "groups": {"country": "fr"}}]
    for count in (1, 9):
        body = {
            "events": [each | {"event_id": f"{count} {n}"} for n in range(count) for each in events]
        }
        results = json.load(http(f"/internal/v1/seasons/{season}/scores:apply", "POST", body))[
            "results"
        ]
        assert {each["message"] for each in results} == {
            "country:fr was passed over: the player stays in country:jp"
        }
    history = json.load(http(f"/internal/v1/seasons/{season}/players/a/history"))["items"]
    assert [each["groups"] for each in history[:2]] == [PLAYERS["a"][2], {"country": "fr"}]


@pytest.mark.parametrize(
    ("method", "fields", "cause"),
    [
        ("GetTop", {"group": "planet:x"}, "no grouping 'planet': it has country, clan, region"),
        ("GetTop", {"group": "country"}, "needs a value"),
        ("GetTop", {"group": "country:"}, "the value of country is missing"),
        ("GetTop", {"group": "country:" + "x" * 65}, "limit of 64 bytes"),
        ("GetTop", {"group": "region:moon"}, "no region 'moon'"),
        ("GetTop", {"group": "country:jp", "region": "eu"}, "not both"),
        ("GetRank", {"group": "country:fr", "player_id": "a"}, "group 'country:fr' of season"),
        ("GetRank", {"group": "clan", "player_id": "c"}, "any clan of season"),
        ("BatchGetNeighbors", {"group": "clan", "top": 1}, "top needs as_windows"),
    ],
)
def test_a_read_of_no_group_says_why(read, create, method, fields, cause):
    with pytest.raises(grpc.RpcError, match=cause):
        read(method, create(group_by=["country", "clan"], regions=["eu"]), **fields)


def test_a_country_that_no_player_had_before_counts_and_is_a_view(client, read, season):
    before = read("GetTop", season, group="country:nz")
    top = read("WatchTop", season, group="country:nz")
    own = read("WatchRank", season, group="country", player_id="e")
    assert (next(top).total, next(own).HasField("entry")) == (0, False)
    [result] = send(client, season, [ScoreEvent(player_id="e", score=1, groups={"country": "nz"})])
    assert (result.outcome, result.score) == (Outcome.OUTCOME_APPLIED, 10)
    assert ranked(read("GetTop", season, group="country:nz").entries) == "e#1"
    assert ranked(next(top).entries) == "e#1"
    assert ((placed := next(own)).group, placed.total, placed.entry.rank) == ("country:nz", 1, 1)
    assert not read("GetTop", season, group="country:nz", version=before.leaderboard_version).total


def test_groups_last_through_a_close_an_amendment_and_an_erasure(client, read, season):
    send(client, season, [ScoreEvent(player_id=season, score=45, groups={"country": "jp"})])
    client.close_season(season)
    adjust(client, season, "d", Action.ACTION_MOVE, groups={"country": "fr"}, profile_version=1)
    [moved] = (diff := read("DiffRevisions", season)).differences
    assert (moved.groups_before, moved.groups_after) == ({"country": "jp"}, {"country": "fr"})
    assert diff.season_id == season
    client.erase(season, reason="asked", timeout=PATIENCE)
    for revision, expected in {1: ["a", True, "c", "d"], 2: ["a", True, "c"]}.items():
        entries = read("GetTop", season, group="country:jp", revision=revision).entries
        assert [each.erased or each.player_id for each in entries] == expected
    lines = lines_of(read("Export", season, group_by="region"), "region")
    assert [line[:3] for line in lines] == [
        ("eu", "a", 1),
        ("eu", "c", 2),
        ("us", "b", 1),
        ("us", "d", 2),
    ]
    assert list(client.verify(season))[-1].passed


@pytest.mark.parametrize("ties", ["TIES_SHARED", "TIES_DENSE"])
def test_a_league_closes_with_the_tiers_that_it_showed(cluster, client, read, create, ties):
    season, names = create(league_size=7, tiers=TIERS, ties=ties), [f"p{n}" for n in range(150)]
    events = [
        ScoreEvent(player_id=name, score=n * 7 % 11, groups={"league": "gold"} if n % 3 else None)
        for n, name in enumerate(names)
    ]
    send(client, season, events)
    with pytest.raises(errors.InvalidArgument, match="league is for good"):
        adjust(client, season, "p0", Action.ACTION_MOVE, groups={"league": "x"}, profile_version=1)
    wait_until(lambda: len(client.layout(season).buckets) > 4, "splits")

    def shown():
        batch = read(
            "BatchGetRanks", season, player_ids=names, group="league", include_positions=True
        )
        return sorted(
            zip(batch.groups, names, batch.ranks, batch.positions, batch.tiers, strict=True)
        )

    promised = shown()
    sizes, unfilled = Counter(line[0] for line in promised), defaultdict(int)
    for league, size in sizes.items():
        unfilled[league.partition("/")[0]] += size < 7
    assert (max(sizes.values()), set(unfilled), {line[4] for line in promised}) == (
        7,
        {"gold", "main"},
        {"up", "stay", "down"},
    )
    assert max(unfilled.values()) <= (8 if cluster.postgres else 1)
    assert list(client.rebuild(season, replay=True))[-1].passed
    assert shown() == promised
    client.close_season(season)
    runs = list(read("Export", season, group_by="league"))
    assert (sorted(lines_of(runs, "league")), runs[0].total) == (promised, 150)

    late = adjust(client, season, "late", Action.ACTION_CORRECT, score=99)
    assert late.message == "the player gets no league, since the season is closed"
    assert (shown(), read("GetRank", season, player_id="late").entry.rank) == (promised, 1)


def test_the_widest_entries_are_served_and_rebuilt(client, read, create):
    groupings = [letter * 64 for letter in "abcd"]
    tiebreaks = [{"name": f"t{number}"} for number in range(4)]
    rules = {"regions": ["eu"], "details": True, "ties": "TIES_FIRST", "tiebreaks": tiebreaks}
    season, names = create(group_by=groupings, league_size=2, **rules), ["x" * 128, "y" * 128]
    groups = dict.fromkeys([*groupings, "league"], "é" * 32)
    fields = {"event_id": "e" * 128, "metadata": "m" * 1_024, "tiebreaks": [1] * 4, "region": "eu"}
    send(client, season, [ScoreEvent(player_id=n, score=1, groups=groups, **fields) for n in names])
    assert list(client.rebuild(season))[-1].passed
    own = read("GetRank", season, player_id=names[0], group="league")
    assert own.entry.groups == groups | {"league": own.group.removeprefix("league:")}
    assert read("GetTop", season, group=own.group).entries[0].metadata == fields["metadata"]
    first = read("GetTop", season, group=f"{groupings[3]}:{'é' * 32}", limit=1)
    second = read("GetTop", season, page_token=first.next_page_token)
    assert sorted(page.entries[0].player_id for page in (first, second)) == names


def test_an_export_of_every_group_resumes_within_one(client, read, create):
    season = create(group_by=["clan"], details=True, tiers=TIERS)
    events = [
        ScoreEvent(player_id=f"{n:04}", score=-n, groups={"clan": str(n // 900)})
        for n in range(2_600)
    ]
    send(client, season, events)
    first, rest = read("Export", season, group_by="clan", live=True)
    [resumed] = read("Export", season, resume_token=first.resume_token)
    assert lines_of([resumed], "clan") == lines_of([rest], "clan")
    assert [line[:4] for line in lines_of([first, rest], "clan")] == [
        (str(n // 900), f"{n:04}", n % 900 + 1, n % 900 + 1) for n in range(2_600)
    ]
    # The last group has 800, of whom 60 percent stay.
    assert (first.tiers[1_800 + 479 : 1_800 + 481], rest.total) == (["stay", "down"], 2_600)
    asked = {"player_ids": ["0000"] * 2, "group": "clan", "top": 1_000, "as_windows": True}
    assert len(read("BatchGetNeighbors", season, **asked).windows[1].top_entries) == 900
    with pytest.raises(grpc.RpcError, match="over the limit of 50,000"):
        read("BatchGetNeighbors", season, **asked | {"player_ids": ["0000"] * 56})
