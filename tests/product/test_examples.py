import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

from rankshard import AsyncClient
from tests.product.support import run
from tests.support.clusters import ROOT

EXAMPLES = ROOT / "examples"


async def merged_ranks(season, player_ids):
    async with AsyncClient() as client:
        answers = await asyncio.gather(*(client.rank(season, each) for each in player_ids))
    return [answer.entry for answer in answers]


def test_a_match_s_decimals_are_exact(new_season):
    season = new_season({}, score_format="decimal9")
    scores = '{"a": 123456789.123456789, "b": 7, "c": "0.5"}'
    match = f'{{"match_id": "m", "completed_at": "2024-03-01T00:00:00Z", "scores": {scores}}}'
    said = run(sys.executable, EXAMPLES / "match_service.py", season, input=match)
    totals = [line.split()[-1] for line in said.splitlines()]
    assert totals == ["123456789.123456789", "7.000000000", "0.500000000"]


def test_a_match_that_is_delivered_twice_counts_once(cluster, client, new_season, monkeypatch):
    season = new_season({}, operator="sum")
    client.ban(season, ["c"], reason="cheat")
    monkeypatch.setenv("RANKSHARD_KEY", cluster.variables["RANKSHARD_WRITE_KEY"])
    matches = (EXAMPLES / "matches.jsonl").read_text()
    said = run(sys.executable, EXAMPLES / "match_service.py", season, input=2 * matches)
    assert said.splitlines()[-2:] == [
        "match-2: 'c' was refused: the player is banned",
        "match-2: 'b' is rank 1 of 2 with 45",
    ]
    assert client.ranks(season, ["a", "b", "c"]).scores == [30, 45, 0]


def test_a_reward_service_that_is_killed_pays_nothing_twice(
    cluster, client, new_season, monkeypatch, tmp_path
):
    season, database = new_season(), tmp_path / "wallets.sqlite"
    monkeypatch.setenv("RANKSHARD_KEY", cluster.variables["RANKSHARD_READ_KEY"])

    @contextmanager
    def running():
        command = sys.executable, EXAMPLES / "reward_service.py", season, database
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
            try:
                yield service.stdout
            finally:
                service.kill()

    with running() as said:
        client.close_season(season)
        assert said.readline() == f"Settled revision 1 of {season}\n"
    client.ban(season, ["a"], reason="cheat", evidence="replay", approver="support")
    with running() as said:
        assert said.readline() == f"Settled revision 2 of {season}\n"

    with closing(sqlite3.connect(database)) as wallets:
        payments = wallets.execute("SELECT revision, player_id, coins FROM payments").fetchall()
    assert payments[:3] == [(1, "a", 1000), (1, "b", 500), (1, "c", 500)]
    assert payments[3:] == [(2, "a", -1000), (2, "b", 500), (2, "c", 500), (2, "d", 250)]


def test_an_erasure_changes_no_payment_and_only_its_alias_says_erased(
    client, http, new_season, tmp_path
):
    lookalike, database = "erased-0123456789abcdef", tmp_path / "wallets.sqlite"
    season = new_season({"leaver": 50, "erased-bob": 40, lookalike: 30, "last": 1})

    def settle(revision):
        command = sys.executable, EXAMPLES / "reward_service.py", season, database
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
            said = service.stdout.readline()
            service.kill()
        assert said == f"Settled revision {revision} of {season}\n"
        with closing(sqlite3.connect(database)) as wallets:
            return sorted(wallets.execute("SELECT player_id, coins FROM payments"))

    client.close_season(season)
    paid = settle(1)
    assert paid == [(lookalike, 250), ("erased-bob", 500), ("leaver", 1000)]
    client.erase("leaver", reason="asked")
    token = client.correct(season, "last", 2, reason="r", evidence="e", approver="a").write_token
    assert settle(2) == paid

    top, flags = client.top(season, after=token).entries, [True, False, False, False]
    ids = [entry.player_id for entry in top]
    screen = client.neighbors(season, ids[0], top=4)
    for entries in (top, screen.entries, screen.top_entries, client.friends(season, ids).entries):
        assert [entry.erased for entry in entries] == flags
    assert client.top(season, revision=1).entries[0].erased
    assert client.rank(season, ids[0]).entry.erased
    windows = client.batch_neighbors(season, ids, 0)
    assert windows.erased == client.ranks(season, ids).erased == flags
    assert asyncio.run(merged_ranks(season, ids)) == [
        client.rank(season, each).entry for each in ids
    ]
    assert (
        client.batch_neighbors(season, ids[:1]).erased
        == next(client.export(season)).erased
        == flags
    )
    entries = json.load(http(f"/v1/seasons/{season}/players/last/neighbors"))["entries"]
    assert [entry.get("erased") for entry in entries] == [True, None, None, None]
