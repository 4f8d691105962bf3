import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

from tests.product.support import ROOT, run

EXAMPLES = ROOT / "examples"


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
