"""A ban in every open season, present and future."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from harness.servers import wait_until
from rankshard import ScoreEvent
from rankshard.failpoints import Failpoint
from rankshard.v1.scores_pb2 import OUTCOME_APPLIED, OUTCOME_BANNED, OUTCOME_SUPERSEDED
from tests.support.clusters import after_the_reset, play
from tests.support.wire import over_grpc, succeed


@pytest.fixture
def cheat():
    return f"cheat-{secrets.token_hex(6)}"


def request(cluster, method, player_id, request_id="", reason="speed hack"):
    fields = {"request_id": request_id or secrets.token_hex(6), "reason": reason}
    return succeed(cluster, f"{method}Player", player_id=player_id, **fields)


def outcome(client, season, player_id, score=1):
    return play(client, season, {player_id: score})[0].outcome


def profile(cluster, player_id, seasons=()):
    """With all that the ledger has of these seasons."""
    after = [succeed(cluster, "ApplyScores", season_id=each)["write_token"] for each in seasons]
    return succeed(cluster, "GetPlayer", player_id=player_id, after=after)


def boards_with(cluster, player_id, seasons):
    return {each["season_id"] for each in profile(cluster, player_id, seasons)["seasons"]}


def actions(cluster, season, player_id):
    items = succeed(cluster, "GetHistory", season_id=season, player_id=player_id)["items"]
    return [(each["action"].removeprefix("ACTION_").lower(), each["reason"]) for each in items]


def test_a_ban_reaches_open_and_future_seasons_and_no_final_one(cluster, client, new_season, cheat):
    held, final, banned_there = (new_season({cheat: 9, "a": 5}) for _ in range(3))
    unplayed, final_without = new_season(), new_season()
    client.close_season(final)
    client.close_season(final_without)
    adjustments = [{"player_id": cheat, "action": "ACTION_BAN"}]
    note = {"request_id": "r", "reason": "rude"}
    succeed(cluster, "AdjustPlayers", season_id=banned_there, adjustments=adjustments, **note)

    assert request(cluster, "Ban", cheat) == {"seasons": 2}
    future = new_season()
    seasons = held, banned_there, unplayed, future
    assert [outcome(client, each, cheat, 99) for each in seasons[:3]] == [OUTCOME_BANNED] * 3
    # So many events are decided in columns.
    results = play(client, future, {cheat: 99} | {f"p{number}": 1 for number in range(40)})
    assert [each.outcome for each in results] == [OUTCOME_BANNED] + [OUTCOME_APPLIED] * 40
    assert boards_with(cluster, cheat, seasons) == set()
    assert actions(cluster, held, cheat) == [("score", ""), ("ban", "speed hack"), ("score", "")]
    assert actions(cluster, future, cheat) == [("ban", "speed hack"), ("score", "")]
    assert client.rank(final, cheat).entry.rank == client.get_season(final).revision == 1
    added = [{"player_id": cheat, "action": "ACTION_CORRECT", "score": 99}]
    note |= {"evidence": "replay", "approver": "support"}
    amended = succeed(cluster, "AdjustPlayers", season_id=final_without, adjustments=added, **note)
    assert amended["revision"] == 2

    assert request(cluster, "Unban", cheat, reason="appeal") == {"seasons": 4}
    assert boards_with(cluster, cheat, seasons) == {held, banned_there}
    assert client.rank(held, cheat).entry.score == 9
    assert actions(cluster, held, cheat)[-1] == ("unban", "appeal")
    assert [outcome(client, each, cheat) for each in (future, new_season())] == [
        OUTCOME_APPLIED
    ] * 2
    assert list(client.verify(future, replay=True))[-1].passed


def test_a_ban_reaches_every_open_season_of_a_series_and_its_next(cluster, client, cheat):
    series = f"r-{secrets.token_hex(4)}"
    client.create_series(series, periods=["2s", "all-time"], grace=60)

    def send(score):
        written = client.apply_scores(series, [ScoreEvent(player_id=cheat, score=score)])
        return written.results[0].seasons

    # Two seasons of one period are open, since the first is in its grace.
    first, always = (each.season_id for each in send(1))
    after_the_reset(client, series, first)
    written = client.apply_scores(series, [ScoreEvent(player_id=cheat, score=2)])
    held = {first, always, second := written.results[0].seasons[0].season_id}
    tokens = [written.write_token, client.apply_scores(first, []).write_token]
    shown = succeed(cluster, "GetPlayer", player_id=cheat, after=tokens)["seasons"]
    assert {each["season_id"]: int(each["entry"]["score"]) for each in shown} == {
        first: 1,
        second: 2,
        always: 2,
    }
    assert request(cluster, "Ban", cheat) == {"seasons": 3}
    assert boards_with(cluster, cheat, held) == set()
    assert actions(cluster, first, cheat) == [("score", ""), ("ban", "speed hack")]
    after_the_reset(client, series, second)
    later = send(3)
    assert [each.outcome for each in later] == [OUTCOME_BANNED] * 2
    assert actions(cluster, later[0].season_id, cheat) == [("ban", "speed hack"), ("score", "")]
    assert request(cluster, "Unban", cheat) == {"seasons": 4}
    assert boards_with(cluster, cheat, held) == held
    assert [each.outcome for each in send(4)] == [OUTCOME_APPLIED] * 2
    assert all(list(client.verify(each, replay=True))[-1].passed for each in (first, always))
    client.delete_series(series)


def test_only_an_admin_is_told_why(cluster, cheat):
    request(cluster, "Ban", cheat)
    told = profile(cluster, cheat)
    assert (told["banned"], told["erased"], told["ban_reason"]) == (True, False, "speed hack")
    assert told["ban_actor"]
    key = cluster.variables["RANKSHARD_READ_KEY"]
    shown = over_grpc(cluster, "GetPlayer", {"player_id": cheat}, key).body
    assert shown == told | {"ban_reason": "", "ban_actor": ""}
    limited = succeed(
        cluster, "CreateKey", name=secrets.token_hex(4), role="ROLE_ADMIN", seasons="x"
    )
    shown = over_grpc(cluster, "GetPlayer", {"player_id": cheat}, limited["secret"]).body
    assert (shown["banned"], shown["ban_reason"], shown["ban_actor"]) == (True, "", "")


def test_a_late_retry_undoes_nothing(cluster, client, new_season, cheat):
    season, key = new_season({cheat: 9}), cluster.variables["RANKSHARD_KEY"]
    for method in ("Ban", "Ban", "Unban", "Ban"):
        assert request(cluster, method, cheat, cheat) == {"seasons": 1}
    assert boards_with(cluster, cheat, [season]) == {season}
    request(cluster, "Ban", cheat)
    request(cluster, "Unban", cheat, cheat)
    assert outcome(client, new_season(), cheat) == OUTCOME_BANNED
    assert [name for name, _ in actions(cluster, season, cheat)] == ["score", "ban", "unban", "ban"]
    another = {"player_id": "a", "request_id": cheat, "reason": "why"}
    assert over_grpc(cluster, "BanPlayer", another, key).code == "ALREADY_EXISTS"
    assert over_grpc(cluster, "BanPlayer", another | {"reason": ""}, key).code == "INVALID_ARGUMENT"


def test_an_erasure_lifts_no_ban_and_leaves_no_trace(cluster, client, new_season, cheat):
    season, partner = new_season({cheat: 9}), f"partner-{secrets.token_hex(4)}"
    request(cluster, "Ban", cheat, f"ban-{cheat}", f"{cheat} flew")
    request(cluster, "Ban", partner, reason=f"flew with {cheat}")
    request(cluster, "Erase", cheat)
    assert not cluster.ledger_holds(cheat)
    told = profile(cluster, cheat)
    assert (told["banned"], told["erased"], told["ban_reason"]) == (True, True, "[erased] flew")
    assert profile(cluster, partner)["ban_reason"] == "flew with [erased]"
    assert outcome(client, season, cheat) == OUTCOME_SUPERSEDED

    for method in ("Unban", "Ban"):
        assert request(cluster, method, cheat, f"2-{cheat}", f"{cheat} again") == {"seasons": 1}
    assert not cluster.ledger_holds(cheat)
    assert request(cluster, "Readmit", cheat)["was_erased"]
    later = new_season()
    assert outcome(client, later, cheat) == OUTCOME_BANNED
    # The first season still has the ban under the id's digest alone.
    assert request(cluster, "Unban", cheat) == {"seasons": 2}
    assert [outcome(client, each, cheat) for each in (season, later)] == [OUTCOME_APPLIED] * 2


def test_a_banned_id_is_not_taken_for_an_erased_one(cluster, cheat):
    request(cluster, "Ban", cheat)
    for _ in range(2):
        assert not request(cluster, "Readmit", cheat, cheat)["was_erased"]
    assert profile(cluster, cheat)["banned"]


@pytest.mark.parametrize("method", ["Ban", "Unban"])
def test_no_first_event_slips_past(cluster, client, cheat, method):
    """Each writer keeps making a season and playing in it for the first time."""
    if method == "Unban":
        request(cluster, "Ban", cheat)
    seasons, stop, numbers = [], threading.Event(), count()

    def write():
        while not stop.is_set():
            client.create_season(season := f"{cheat}.{next(numbers)}")
            client.apply_scores(season, [ScoreEvent(player_id=cheat, score=1)])
            seasons.append(season)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write) for _ in range(4)]
        try:
            wait_until(lambda: len(seasons) > 4, "some seasons")
            request(cluster, method, cheat)
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    events = [ScoreEvent(player_id=cheat, score=2)]
    outcomes = {client.apply_scores(each, events).results[0].outcome for each in seasons}
    assert outcomes == {OUTCOME_BANNED if method == "Ban" else OUTCOME_APPLIED}
    for season in seasons:
        client.delete_season(season)


def test_a_new_leader_finishes_a_ban(cluster, new_season, cheat):
    seasons = [new_season({cheat: 9}) for _ in range(3)]
    for point in (Failpoint.BAN_RECORDED, Failpoint.SEASONS_BANNED):
        (cluster.data / point).touch()
    fields = {"player_id": cheat, "request_id": cheat, "reason": "speed hack"}
    key = cluster.variables["RANKSHARD_KEY"]
    assert over_grpc(cluster, "BanPlayer", fields, key).body == {"seasons": 3}
    assert not (cluster.data / Failpoint.SEASONS_BANNED).exists()
    assert boards_with(cluster, cheat, seasons) == set()
    assert actions(cluster, seasons[0], cheat) == [("score", ""), ("ban", "speed hack")]
