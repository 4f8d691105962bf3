"""Crashes, restarts and memory on the default stores."""

import random
import signal

import pytest

from chaos.checker.findings import Broken
from chaos.checker.model import Board
from harness.servers import PATIENCE, wait_until
from rankshard import VersionExpired
from tests.support.clusters import FIVE, new_season, one_machine, play, ranked
from tests.support.reads import check_reads
from tests.support.traffic import Traffic


def test_killing_any_process_or_all_loses_nothing_and_no_read_is_wrong(tmp_path):
    with one_machine(tmp_path) as cluster, Traffic(cluster) as traffic:
        for names in (["shard-0"], ["coordinator-0"], ["gateway-0"], list(cluster.servers)):
            cluster.kill(*names)
            traffic.wait_for_progress()
        for point in ("before-publish", "after-publish"):
            (cluster.data / point).touch()
            wait_until(lambda point=point: not (cluster.data / point).exists(), point)
            traffic.wait_for_progress()


def test_a_restart_loads_open_seasons_whole_and_final_ones_only_when_read(tmp_path):
    with (
        one_machine(tmp_path, {"RANKSHARD_IDLE_SECONDS": "4"}) as cluster,
        cluster.client() as client,
    ):
        finals = [f"final-{number}" for number in range(200)]
        for season in finals:
            client.create_season(season)
            client.submit(season, season, 1)
            client.close_season(season, wait=False)
        still_open = new_season(client, FIVE)
        cluster.status_when(lambda status: status.final_seasons == 200, "every close")
        cluster.stop()
        cluster.start()
        play(client, still_open, {"d": 60})
        assert ranked(client.top(still_open).entries) == "d#1 a#2 b#3 c#3 e#5"
        assert cluster.wait_until_healthy().loaded_boards == 1
        for season in finals[::40]:
            assert ranked(client.top(season).entries) == f"{season}#1"
        assert client.status().loaded_boards > 1
        cluster.status_when(lambda status: status.loaded_boards == 1, "idle boards to unload")
        assert ranked(client.top(finals[0]).entries) == "final-0#1"
        wait_until(lambda: cluster.sql("SELECT count(*) FROM outbox") == [(0,)], "the trim")


def test_a_large_import_is_spread_evenly_and_an_export_resumes(tmp_path):
    settings = {
        "RANKSHARD_PIECE_MEMBERS": "4000000",
        "RANKSHARD_MIN_PIECE_MEMBERS": "1000",
        "RANKSHARD_EPOCH_CHANGES": "1000",
        "RANKSHARD_COLD_SECONDS": "1",
    }
    scores = {f"p{number}": number // 3 for number in range(40_000)}
    with one_machine(tmp_path, settings) as cluster, cluster.client() as client:
        season = new_season(client, scores)

        def is_balanced():
            sizes = [bucket.members for bucket in client.layout(season).buckets]
            loads = [shard.keys for shard in client.status().shards]
            return max(sizes) <= 15_000 and min(sizes) > 2_000 and max(loads) < 1.5 * min(loads)

        wait_until(is_balanced, "balanced buckets")
        assert {name for each in client.layout(season).buckets for name in each.shards} == {
            "shard-0",
            "shard-1",
        }
        runs = client.export(season, live=True, timeout=PATIENCE)
        names = list(next(runs).player_ids)
        play(client, season, {"p0": 10**6})
        cluster.kill("gateway-0")
        names += [name for run in runs for name in run.player_ids]
        assert names == [row[0] for row in Board.of(scores).entries]


def test_old_versions_expire_pieces_merge_and_damage_is_caught_and_mended(tmp_path):
    settings = {
        "RANKSHARD_MIN_HISTORY_SECONDS": "1",
        "RANKSHARD_HISTORY_SECONDS": "2",
        "RANKSHARD_COLD_SECONDS": "1",
    }
    scores = {f"p{number:03}": 1000 - number for number in range(300)}
    with one_machine(tmp_path, settings, shards=1) as cluster, cluster.client() as client:
        season = new_season(client, scores)
        wait_until(lambda: len(client.layout(season).buckets) > 4, "splits")
        page = client.top(season, 2)
        client.remove(season, ["p000", *list(scores)[20:]], reason="test")
        scores = dict(list(scores.items())[1:20])
        wait_until(lambda: len(client.layout(season).buckets) == 1, "merges")

        def resume_token():
            try:
                client.top(season, page_token=page.next_page_token)
            except VersionExpired as error:
                return error.metadata["page_token"]

        token = wait_until(resume_token, "the version to expire")
        assert ranked(client.top(season, 2, page_token=token).entries) == "p002#2 p003#3"
        cluster.status_when(lambda status: status.shards[0].memory_bytes < 600, "old pieces to go")

        assert list(client.verify(season))[-1].passed
        cluster.servers["shard-0"].send_signal(signal.SIGUSR1)
        wait_until((cluster.data / "damaged").exists, "the damage")
        with pytest.raises(Broken):
            check_reads(client, season, Board.of(scores), random.Random(0))
        verdict = list(client.verify(season))[-1]
        assert not verdict.passed
        assert "bucket 1 on shard-0" in str(verdict.checks)
        assert list(client.rebuild(season))[-1].passed
        assert list(client.verify(season))[-1].passed
        check_reads(client, season, Board.of(scores), random.Random(0))
