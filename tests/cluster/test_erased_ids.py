"""What an erased id can and cannot do afterwards, and where none of it may be left."""

from datetime import UTC, datetime

import pytest

from harness.servers import wait_until
from rankshard import Action, Outcome, ScoreEvent, errors
from tests.support.clusters import FIVE, new_season, play, ranked, readable


def outcomes(client, season, player_id, **fields):
    """Alone, and then among enough others to go in columns."""
    alone = play(client, season, {player_id: 99}, **fields)
    crowd = play(client, season, {player_id: 100} | {f"n{n}": 1 for n in range(20)}, **fields)
    return [Outcome.Name(results[0].outcome)[8:] for results in (alone, crowd)]


def test_an_erased_id_is_refused_in_every_season_until_it_is_readmitted(cluster, client):
    played, never_played = new_season(client, {"stays-out": 1}), new_season(client)
    assert not client.readmit("stays-out", reason="a mistake").was_erased
    client.erase("stays-out", reason="asked", request_id="out")
    seasons = played, never_played, new_season(client)
    for season in seasons:
        assert outcomes(client, season, "stays-out") == ["SUPERSEDED"] * 2
        refused = client.correct(season, "stays-out", 5, reason="appeal").results[0]
        assert "erased" in refused.message
    assert not cluster.ledger_holds("stays-out")

    assert client.readmit("stays-out", reason="stays-out asked", request_id="back").was_erased
    assert not cluster.ledger_holds("stays-out")
    old = {"completed_at": datetime(2020, 1, 1, tzinfo=UTC)}
    assert outcomes(client, played, "stays-out", **old) == ["SUPERSEDED"] * 2
    for season in seasons:
        assert outcomes(client, season, "stays-out") == ["APPLIED"] * 2

    with pytest.raises(errors.AlreadyExists, match="readmitted since"):
        client.erase("stays-out", reason="asked", request_id="out")
    assert client.erase("stays-out", reason="again").seasons == 3
    with pytest.raises(errors.AlreadyExists, match="erased since"):
        client.readmit("stays-out", reason="stays-out asked", request_id="back")
    assert outcomes(client, played, "stays-out") == ["SUPERSEDED"] * 2
    with pytest.raises(errors.AlreadyExists):
        client.readmit("another", reason="asked", request_id="back")


def test_an_erasure_lifts_no_ban_and_stops_none(cluster, client):
    before, after, lifted, free = (new_season(client, FIVE | {"a-cheat": 70}) for _ in range(4))
    for season in (before, lifted):
        client.ban(season, ["a-cheat"], reason="aimbot")
    client.erase("a-cheat", reason="asked")
    assert outcomes(client, before, "a-cheat") == ["SUPERSEDED"] * 2
    bans = [
        client.ban(season, ["a-cheat"], reason="a-cheat again", request_id="ban-a-cheat").results[0]
        for season in (before, after, after)
    ]
    assert [(Outcome.Name(each.outcome)[8:], each.duplicate) for each in bans] == [
        ("UNCHANGED", False),
        ("APPLIED", False),
        ("APPLIED", True),
    ]
    client.unban(lifted, ["a-cheat"], reason="pardoned")
    assert [(item.action, item.reason) for item in client.history(after, "a-cheat")] == [
        (Action.ACTION_BAN, "[erased] again")
    ]
    assert not cluster.ledger_holds("a-cheat")

    client.readmit("a-cheat", reason="asked")
    assert [outcomes(client, each, "a-cheat")[1] for each in (before, after, lifted, free)] == [
        *["BANNED"] * 2,
        *["APPLIED"] * 2,
    ]
    client.correct(before, "a-cheat", 80, reason="hidden while banned")
    assert list(client.verify(before, replay=True))[-1].passed
    readable(client, before, client.unban(before, ["a-cheat"], reason="pardoned"))
    assert ranked(client.top(before, 1).entries) == "a-cheat#1"
    client.erase("a-cheat", reason="asked")
    client.readmit("a-cheat", reason="asked")
    assert outcomes(client, before, "a-cheat") == ["APPLIED"] * 2


@pytest.mark.parametrize("is_final", [False, True])
def test_an_erased_id_is_left_in_no_bound_between_buckets(cluster, client, is_final):
    # All tie, and ids differ only at their end, so any cut spells one out.
    names = [f"bound{is_final}{chr(0x100 + number)}" for number in range(200)]
    season = new_season(client)
    readable(
        client,
        season,
        client.apply_scores(season, [ScoreEvent(player_id=n, score=1) for n in names]),
    )
    if is_final:
        client.close_season(season)
    cluster.wait_until_healthy()

    def spelled():
        stored = cluster.manifests()
        return [name for name in names if name.encode() in stored]

    gone = wait_until(spelled, "a split")[0]
    client.erase(gone, reason="asked")
    assert gone not in spelled()
    assert client.top(season).total == 199 + is_final
    assert list(client.verify(season))[-1].passed
