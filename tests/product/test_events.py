"""Watches as server-sent events."""

import json
import signal

from tests.product.support import events


def ranking(top):
    return " ".join(f"{entry['player_id']}#{entry['rank']}" for entry in top["entries"])


def test_the_top_is_sent_only_when_it_changes(http, client, new_season, write):
    season = new_season()
    watch = events(http(f"/v1/seasons/{season}/leaderboard/top:watch?limit=3"))
    assert ranking(next(watch)[1]) == "a#1 b#2 c#2"
    # These take longer than the gap between messages, so that a needless one would be sent.
    for score in range(11, 21):
        write(season, {"e": score})
    write(season, {"d": 60})
    assert ranking(next(watch)[1]) == "d#1 a#2 b#3"
    client.close_season(season)
    final = next(top for _, top in watch if top["state"] != "STATE_CLOSING")
    assert (final["state"], final["revision"]) == ("STATE_FINAL", 1)
    client.ban(season, ["d"], reason="cheat", evidence="replay", approver="support")
    assert ranking(next(watch)[1]) == "a#1 b#2 c#2"


def test_a_watched_player_may_come_and_go(http, client, new_season, write):
    season = new_season(regions=["north"])
    watch = events(http(f"/v1/seasons/{season}/players/f/rank:watch?region=north"))
    assert "entry" not in next(watch)[1]
    write(season, {"f": 5}, region="north")
    assert next(watch)[1]["entry"]["rank"] == "1"
    write(season, {"g": 6}, region="north")
    assert next(watch)[1]["entry"]["rank"] == "2"
    client.ban(season, ["f"], reason="cheat")
    last = next(watch)[1]
    assert ("entry" in last, last["total"]) == (False, "1")


def test_the_gateway_keeps_no_backlog_for_a_reader_that_has_stopped(http, new_season, write):
    # A message of these is more than the sockets' buffers hold.
    season = new_season({f"{number:0128}": 0 for number in range(1000)})
    watch = events(http(f"/v1/seasons/{season}/leaderboard/top:watch?limit=1000"))
    for score in range(1, 41):
        write(season, {"leader": score})
    behind = next(n for n, (_, top) in enumerate(watch) if top["entries"][0]["score"] == "40")
    assert behind <= 4


def test_a_quiet_watch_does_not_outlive_its_key(http, client, new_season, new_key):
    made = new_key("read")
    watch = events(http(f"/v1/seasons/{new_season()}/leaderboard/top:watch", key=made.secret))
    next(watch)
    client.revoke_key(made.key.name)
    [(name, data)] = watch
    assert (name, data["error"]["reason"]) == ("failure", "UNAUTHENTICATED")


def test_a_watch_does_not_outlive_its_season(http, client, new_season):
    season = new_season()
    watch = events(http(f"/v1/seasons/{season}/players/a/rank:watch"))
    next(watch)
    client.delete_season(season)
    [(name, data)] = watch
    assert (name, data["error"]["reason"]) == ("failure", "SEASON_NOT_FOUND")


def test_a_gateway_that_stops_tells_its_watchers(http, cluster, new_season):
    watch = events(http(f"/v1/seasons/{new_season()}/leaderboard/top:watch"))
    next(watch)
    gateway = cluster.servers["gateway-0"]
    gateway.send_signal(signal.SIGTERM)
    try:
        [(name, data)] = watch
    finally:
        gateway.stop()
        gateway.start()
        cluster.wait_until_ready()
    assert (name, data["error"]["reason"]) == ("failure", "UNAVAILABLE")


def test_a_bad_watch_is_refused_with_a_status(http, new_season):
    path = f"/v1/seasons/{new_season()}/leaderboard/top:watch"
    for query, reason in {"limit=1001": "LIMIT_EXCEEDED", "region=x": "INVALID_ARGUMENT"}.items():
        response = http(f"{path}?{query}")
        assert (response.status, json.load(response)["error"]["reason"]) == (400, reason)
    assert http("/v1/seasons/missing/leaderboard/top:watch").status == 404
