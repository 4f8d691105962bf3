"""A limited key, a public top and public reads, each tried against every method."""

import secrets
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from rankshard import ScoreEvent
from rankshard.cli.local.cluster import LocalCluster
from rankshard_gateway import tokens
from rankshard_gateway.api import METHODS
from tests.support.clusters import FIVE, QUICK, play, readable
from tests.support.wire import over_grpc, over_http, succeed

NOTE = {"request_id": "r", "reason": "why"}
PLAYER = {"player_id": "a"}
PLAYERS = {"player_ids": ["a"]}
# These tables are written out, so that a new method fails here until it is in one of them.
BOARD_READS = {
    "GetTop": {},
    "GetRank": PLAYER,
    "BatchGetRanks": PLAYERS,
    "GetScoreRank": {"score": 1},
    "GetFriends": PLAYERS,
    "GetNeighbors": PLAYER,
    "BatchGetNeighbors": PLAYERS,
    "GetDistribution": {},
    "WatchTop": {},
    "WatchRank": PLAYER,
    "GetSeason": {},
    "ListRevisions": {},
}
# In an order in which each succeeds.
OF_A_SEASON = BOARD_READS | {
    "ApplyScores": {"events": [{"event_id": "e", "player_id": "f", "score": 1}]},
    "AdjustPlayers": NOTE | {"adjustments": [{"player_id": "e", "action": "ACTION_BAN"}]},
    "GetHistory": PLAYER,
    "UpdateSeason": {"grace": "1s"},
    "GetLayout": {},
    "Verify": {},
    "Rebuild": {},
    "CloseSeason": {},
    "WatchRevisions": {},
    "Export": {},
    "DiffRevisions": {},
    "PruneSeason": {},
    "DeleteSeason": {},
}
OF_A_SERIES = {name: {} for name in ("GetSeries", "UpdateSeries", "StopSeries", "DeleteSeries")}
LISTS = {"ListSeasons": {}, "ListSeries": {}, "GetPlayer": PLAYER}
OF_THE_CLUSTER = {
    **dict.fromkeys(("ErasePlayer", "ReadmitPlayer", "BanPlayer", "UnbanPlayer"), PLAYER | NOTE),
    "GetStatus": {},
    "CreateKey": {"name": "wider", "role": "ROLE_ADMIN"},
    "ListKeys": {},
    "RevokeKey": {"name": "read"},
}


def naming(name):
    """A request for each method that can name a season or a series."""
    return {
        **{method: own | {"season_id": name} for method, own in OF_A_SEASON.items()},
        **{method: own | {"series_id": name} for method, own in OF_A_SERIES.items()},
        "CreateSeason": {"season": {"season_id": name}},
        "CreateSeries": {"series": {"series_id": name, "periods": ["daily"]}},
    }


def every_request(name):
    requests = naming(name) | LISTS | OF_THE_CLUSTER
    return {method: requests[method] for method in METHODS}


@pytest.fixture(scope="module")
def admin(cluster):
    with cluster.client() as client:
        for season, public_top in {"shown": 3, "other": 0, "race": 0, "race.open": 0}.items():
            rules = {"season_id": season, "public_top": public_top, "regions": ["north"]}
            succeed(cluster, "CreateSeason", season=rules)
            play(client, season, FIVE, region="north")
        yield client


def new_key(cluster, seasons, role="ROLE_ADMIN"):
    made = succeed(cluster, "CreateKey", name=secrets.token_hex(4), role=role, seasons=seasons)
    assert made["key"]["seasons"] == seasons
    return made["secret"]


@pytest.fixture(scope="module")
def limited(cluster, admin):
    return new_key(cluster, "race.")


@pytest.fixture(params=[over_grpc, over_http])
def ask(request, cluster, admin):
    return partial(request.param, cluster)


def ids(body, field="entries", name="player_id"):
    return [each[name] for each in body[field]]


def test_a_limited_key_learns_nothing_of_what_lies_outside(ask, limited):
    answers = set()
    for method in METHODS.keys() - LISTS.keys():
        for name in ("other", "absent", "shown", "races", "rac"):
            answers.add(ask(method, every_request(name)[method], limited)[:2])
    # The key could use a series of this name.
    for method in [*OF_A_SEASON, "CreateSeason"]:
        answers.add(ask(method, naming("race")[method], limited)[:2])
    [(code, message)] = answers
    assert code == "PERMISSION_DENIED"
    assert "'race.'" in message


def test_a_limited_key_does_everything_inside(ask, admin, limited):
    requests = naming(season := f"race.{secrets.token_hex(4)}")
    assert ask("CreateSeason", requests["CreateSeason"], limited).code == "OK"
    play(admin, season, FIVE)
    for method in OF_A_SEASON:
        code, body, _ = ask(method, requests[method], limited)
        assert code == "OK", (method, body)


def test_a_prefix_with_a_dot_covers_the_series_of_that_name(ask, cluster):
    key, requests = new_key(cluster, f"{(series := secrets.token_hex(4))}."), naming(series)
    assert ask("ApplyScores", requests["ApplyScores"], key).code == "PERMISSION_DENIED"
    for method in ("CreateSeries", "ApplyScores", "AdjustPlayers"):
        assert ask(method, requests[method], key).code == "OK", method
    other = {"series_id": f"{series}x", "periods": ["daily"]}
    succeed(cluster, "CreateSeries", series=other)
    assert ids(ask("ListSeries", {}, key).body, "series", "series_id") == [series]
    for name, code in {series: "OK", f"{series}x": "PERMISSION_DENIED"}.items():
        assert ask("ListSeasons", {"series_id": name}, key).code == code

    today = {"season_id": f"{series}.daily"}
    assert ask("GetTop", today, key).body["season_id"].startswith(f"{series}.daily.2")
    daily = new_key(cluster, f"{series}.daily.")
    assert ask("GetTop", today, daily).code == "OK"
    for method in ("ApplyScores", *OF_A_SERIES):
        assert ask(method, requests[method], daily).code == "PERMISSION_DENIED"
    # No season's own id begins so.
    previous = {"season_id": f"{series}.daily.previous"}
    assert (
        ask("GetTop", previous, new_key(cluster, f"{series}.daily.p")).code == "PERMISSION_DENIED"
    )
    for method in OF_A_SERIES:
        assert ask(method, requests[method], key).code == "OK", method


def test_a_limited_key_keeps_to_its_role(ask, cluster):
    key, requests = new_key(cluster, "race.", "ROLE_READ"), naming("race.open")
    assert ask("GetTop", requests["GetTop"], key).code == "OK"
    assert ask("ApplyScores", requests["ApplyScores"], key).code == "PERMISSION_DENIED"


def test_lists_show_a_limited_key_only_its_own(ask, cluster):
    key = new_key(cluster, "race.o")
    for prefix, expected in {"": ["race.open"], "r": ["race.open"], "other": []}.items():
        profile = ask("GetPlayer", PLAYER | {"prefix": prefix}, key).body
        assert ids(profile, "seasons", "season_id") == expected
    page = ask("ListSeasons", {"limit": 1}, key).body
    assert (ids(page, "seasons", "season_id"), page["next_page_token"]) == (["race.open"], "")


def test_a_watch_of_revisions_passes_over_other_seasons(ask, cluster, admin):
    stem = secrets.token_hex(4)
    for season in (f"{stem}.first", f"{stem}.second"):
        admin.create_season(season)
        admin.close_season(season)
    everything, second = cluster.variables["RANKSHARD_KEY"], new_key(cluster, f"{stem}.s")
    for prefix, key in (("", second), (stem, second), (f"{stem}.s", everything)):
        first = ask("WatchRevisions", {"prefix": prefix}, key).body
        assert first["revision"]["season_id"] == f"{stem}.second"


def test_no_token_leads_outside(ask, cluster, limited):
    page = succeed(cluster, "GetTop", season_id="other", limit=1)["next_page_token"]
    write = succeed(cluster, "ApplyScores", season_id="other")["write_token"]
    # So short an export ends with its first message, which has none.
    own = tokens.decode(tokens.PageToken, page, "page_token")
    export = tokens.encode(tokens.ExportToken(own.season_uid, own.version, own.view, 1, 0))
    for method, fields in (
        ("GetTop", {"page_token": page}),
        ("GetTop", {"after": write}),
        ("Export", {"resume_token": export}),
    ):
        code, message, _ = ask(method, fields | {"season_id": "race.open"}, limited)
        assert code == "INVALID_ARGUMENT"
        assert "season other" not in message
    profile = ask("GetPlayer", PLAYER | {"after": [write]}, limited).body
    assert "other" not in ids(profile, "seasons", "season_id")


def test_the_head_of_a_stream_is_refused_too(cluster, limited):
    assert over_http(cluster, "Export", {"season_id": "other"}, limited, verb="HEAD").code == "403"


def test_a_prefix_that_no_id_can_have_is_refused(ask, cluster):
    fields = {"name": "starred", "role": "ROLE_READ", "seasons": "race.*"}
    code, message, _ = ask("CreateKey", fields, cluster.variables["RANKSHARD_KEY"])
    assert (code, "race.*" in message) == ("INVALID_ARGUMENT", True)


def test_a_public_top_opens_no_other_method(ask):
    codes = {method: ask(method, own, "").code for method, own in every_request("shown").items()}
    assert codes == dict.fromkeys(METHODS, "UNAUTHENTICATED") | {"GetTop": "OK"}


def test_a_public_top_ends_at_its_last_entry(ask, cluster):
    for limit, expected in {0: "abc", 2: "ab", 3: "abc", 1_000: "abc"}.items():
        page = ask("GetTop", {"season_id": "shown", "limit": limit}, "").body
        assert (ids(page), page["next_page_token"]) == (list(expected), "")
    keyed = succeed(cluster, "GetTop", season_id="shown", limit=3)
    further = {
        "region": "north",
        "group": "country:jp",
        "version": keyed["leaderboard_version"],
        "revision": 1,
        "after": succeed(cluster, "ApplyScores", season_id="shown")["write_token"],
        "max_staleness": "1s",
        "start": 3,
        "from_rank": 4,
        "to_rank": 5,
        "page_token": keyed["next_page_token"],
    }
    assert {*further, "season_id", "limit"} == set(METHODS["GetTop"].input_type.fields_by_name)
    for field, value in further.items():
        code, message, _ = ask("GetTop", {"season_id": "shown", field: value}, "")
        assert (code, field in message) == ("UNAUTHENTICATED", True)
    assert ask("GetTop", {"season_id": "shown", "limit": -1}, "").code == "INVALID_ARGUMENT"


def test_a_private_season_answers_as_a_missing_one(ask):
    [(code, _)] = {ask("GetTop", {"season_id": each}, "")[:2] for each in ("other", "absent", "A")}
    assert code == "UNAUTHENTICATED"


def test_a_public_top_can_change_after_the_close(ask, cluster, admin):
    key, season = cluster.variables["RANKSHARD_KEY"], {"season_id": secrets.token_hex(4)}
    admin.create_season(season["season_id"])
    play(admin, season["season_id"], FIVE)
    admin.close_season(season["season_id"])
    assert ask("CreateSeason", {"season": season | {"public_top": 1}}, key).code == "ALREADY_EXISTS"
    for count in (-1, 1_001):
        assert ask("UpdateSeason", season | {"public_top": count}, key).code == "INVALID_ARGUMENT"
    with_more = season | {"public_top": 1, "grace": "1s"}
    assert ask("UpdateSeason", with_more, key).code == "FAILED_PRECONDITION"
    assert ask("GetTop", season, "").code == "UNAUTHENTICATED"
    assert ask("UpdateSeason", season | {"public_top": 1}, key).body["season"]["public_top"] == 1
    assert ids(ask("GetTop", season, "").body) == ["a"]
    assert ask("UpdateSeason", season | {"public_top": 0}, key).code == "OK"
    assert ask("GetTop", season, "").code == "UNAUTHENTICATED"


def test_the_seasons_of_a_series_have_its_public_top(ask, cluster, admin):
    rules = {"series_id": (series := secrets.token_hex(4)), "periods": ["all-time", "daily"]}
    rules["reset"] = f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"
    succeed(cluster, "CreateSeries", series=rules | {"rules": {"public_top": 2}})
    events = [ScoreEvent(player_id=name, score=score) for name, score in FIVE.items()]
    readable(admin, f"{series}.daily", admin.apply_scores(series, events))
    top = ask("GetTop", {"season_id": f"{series}.daily"}, "").body
    assert ids(top) == ids(ask("GetTop", {"season_id": top["season_id"]}, "").body) == ["a", "b"]
    succeed(cluster, "UpdateSeries", series_id=series, public_top=0)
    names = series, f"{series}.daily", f"{series}.daily.previous", top["season_id"], "absent"
    [(code, _)] = {ask("GetTop", {"season_id": each}, "")[:2] for each in names}
    assert code == "UNAUTHENTICATED"


def test_only_a_public_answer_suits_web_pages_and_shared_caches(cluster, admin):
    top = partial(over_http, cluster, "GetTop")
    shown = {"season_id": "shown"}
    public = top(shown, "").headers
    again = top(shown, "", headers={"If-None-Match": public["ETag"]})
    assert again.code == "304"
    for headers in (public, again.headers):
        assert headers["Access-Control-Allow-Origin"] == "*"
        assert (headers["Cache-Control"], headers["Vary"]) == ("public, max-age=5", "Authorization")

    preflight = top(shown, "", verb="OPTIONS")
    assert (preflight.code, preflight.headers["Access-Control-Allow-Origin"]) == ("204", "*")
    assert "If-None-Match" in preflight.headers["Access-Control-Allow-Headers"]
    assert "Authorization" not in preflight.headers["Access-Control-Allow-Headers"]
    refused = top({"season_id": "other"}, "").headers
    assert (refused["Cache-Control"], refused["Access-Control-Allow-Origin"]) == ("no-store", "*")
    keyed = top(shown, cluster.variables["RANKSHARD_READ_KEY"])
    assert ids(keyed.body) == list(FIVE)
    assert keyed.headers["Cache-Control"] == "no-cache"
    assert "Access-Control-Allow-Origin" not in keyed.headers
    assert top(shown, "rsk_wrong").code == "UNAUTHENTICATED"


@pytest.fixture(scope="module")
def open_cluster(tmp_path_factory):
    settings = QUICK | {"RANKSHARD_PUBLIC_READS": "true"}
    with LocalCluster(tmp_path_factory.mktemp("open"), shards=1, environment=settings) as started:
        yield started


def test_public_reads_open_no_export_history_or_list(open_cluster):
    with open_cluster.client() as client:
        client.create_season("any")
        play(client, "any", FIVE)
    expected = dict.fromkeys(METHODS, "UNAUTHENTICATED") | dict.fromkeys(BOARD_READS, "OK")
    for over in (over_grpc, over_http):
        requests = every_request("any").items()
        assert {name: over(open_cluster, name, own, "").code for name, own in requests} == expected
    top = partial(over_http, open_cluster, "GetTop", {"season_id": "any"}, "")
    assert top().headers["Cache-Control"] == "no-cache"
    succeed(open_cluster, "UpdateSeason", season_id="any", public_top=1)
    assert (ids(top().body), top().headers["Cache-Control"]) == (list(FIVE), "public, max-age=5")


def test_a_limited_key_is_not_the_last_admin_key(open_cluster):
    keys = succeed(open_cluster, "ListKeys")["keys"]
    [last] = [each["name"] for each in keys if each["role"] == "ROLE_ADMIN"]
    new_key(open_cluster, "race.")
    key = open_cluster.variables["RANKSHARD_KEY"]
    assert over_grpc(open_cluster, "RevokeKey", {"name": last}, key).code == "FAILED_PRECONDITION"
