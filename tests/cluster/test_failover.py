"""A cluster on etcd and PostgreSQL, with two replicas, under faults and checked traffic."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from chaos.checker.model import Board
from chaos.traffic.questions import entries_of
from harness.servers import PATIENCE, wait_until
from rankshard import LedgerUnavailable, Outcome, ScoreEvent, TooStale
from tests.support.clusters import FIVE, new_season, on_servers, play, ranked
from tests.support.reads import check_reads, exported
from tests.support.traffic import Traffic

SHARDS = ["shard-0", "shard-1", "shard-2"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    # Each epoch has six servers and two stores at work.
    settings = {"RANKSHARD_EPOCH_SECONDS": "0.1"}
    with on_servers(folder, settings, shards=3, replicas=2, coordinators=2) as started:
        yield started


@pytest.fixture(autouse=True)
def healthy(cluster):
    cluster.wait_until_healthy()


@pytest.fixture
def no_retries(monkeypatch):
    """So that a read which fails once is seen to fail."""
    monkeypatch.setattr("rankshard.client.link.retries.is_retryable", lambda _: False)


def shards_of_pieces(client, season):
    layout = client.layout(season)
    return [set(piece.shards) for piece in (*layout.buckets, *layout.directory)]


def test_a_lost_shard_fails_no_read_is_repaired_and_takes_its_share_again(
    cluster, client, no_retries
):
    with Traffic(cluster) as traffic:
        cluster.wait_until_healthy()
        victim = cluster.servers["shard-1"]
        victim.send_signal(signal.SIGKILL)
        victim.stop()
        others = {"shard-0", "shard-2"}
        wait_until(
            lambda: all(one == others for one in shards_of_pieces(client, traffic.season)), "repair"
        )
        victim.start()
        wait_until(
            lambda: {"shard-1"} <= set().union(*shards_of_pieces(client, traffic.season)), "a move"
        )
    assert traffic.failed_reads == []


def test_a_frozen_shard_fails_no_read(cluster, no_retries):
    with Traffic(cluster) as traffic:
        cluster.wait_until_healthy()
        cluster.servers["shard-0"].send_signal(signal.SIGSTOP)
        traffic.wait_for_progress()
        cluster.servers["shard-0"].send_signal(signal.SIGCONT)
    assert traffic.failed_reads == []


def test_the_standby_takes_over_from_a_killed_leader(cluster, client, no_retries):
    with Traffic(cluster) as traffic:
        old = cluster.servers[client.status().leader]
        old.send_signal(signal.SIGKILL)
        old.stop()
        traffic.wait_for_progress()
        assert client.status().leader not in ("", old.name)
        old.start()
    assert traffic.failed_reads == []


def test_a_new_leader_does_not_take_an_idle_season_back_in_time(cluster, client):
    idle = new_season(client, FIVE)
    written_at = client.top(idle).as_of.ToMicroseconds()
    times = [written_at]

    def has_reached(time):
        times.append(client.top(idle).as_of.ToMicroseconds())
        return times[-1] > time

    wait_until(lambda: has_reached(written_at + 500_000), "heartbeats")
    cluster.kill(client.status().leader)
    wait_until(partial(has_reached, times[-1] + 4_000_000), "the next leader")
    assert times == sorted(times)


def test_a_leader_paused_past_its_lease_publishes_nothing(cluster, client):
    with Traffic(cluster) as traffic:
        old = cluster.servers[client.status().leader]
        steps_down = old.log_file.read_text().count("stepping down")
        old.send_signal(signal.SIGSTOP)
        new = cluster.status_when(
            lambda status: status.leader not in ("", old.name), "a new leader"
        )
        traffic.wait_for_progress()
        term = max(traffic.versions) // 10**9
        seen = len(traffic.versions)
        old.send_signal(signal.SIGCONT)
        wait_until(
            lambda: old.log_file.read_text().count("stepping down") > steps_down, "it to notice"
        )
        traffic.wait_for_progress()
        assert {version // 10**9 for version in list(traffic.versions)[seen:]} == {term}
        assert client.status().leader == new.leader


@pytest.mark.parametrize("store", ["etcd", "postgres"])
def test_reads_go_on_marked_stale_while_a_store_is_down(cluster, client, store):
    server = getattr(cluster, store)
    with Traffic(cluster) as traffic:
        cluster.wait_until_healthy()
        server.kill()
        wait_until(lambda: client.top(traffic.season).stale, "stale reads")
        with pytest.raises(TooStale):
            client.top(traffic.season, max_staleness=1)
        if store == "postgres":
            with pytest.raises(LedgerUnavailable):
                client.submit(traffic.season, "a", 1, timeout=1)
        assert not client.status().healthy
        server.start()
        wait_until(lambda: not client.top(traffic.season).stale, "fresh reads")
    assert traffic.failed_reads == []


def test_the_cluster_returns_from_the_ledger_alone_and_no_version_repeats(cluster, client):
    final = new_season(client, FIVE)
    client.close_season(final)
    with Traffic(cluster) as traffic:
        cluster.etcd.kill()
        cluster.kill(*SHARDS, "coordinator-0", "coordinator-1")
        before = max(traffic.versions)
        cluster.etcd.wipe()
        cluster.etcd.start()
        traffic.wait_for_progress()
        assert max(traffic.versions) // 10**9 > before // 10**9
    assert ranked(client.top(final, timeout=PATIENCE).entries) == "a#1 b#2 c#2 d#4 e#5"


def test_a_ledger_restored_from_an_older_backup_is_noticed_and_rebuilt_from(cluster, client):
    idle, rewritten, closed = (new_season(client, FIVE) for _ in range(3))
    backups = [cluster.postgres.backup(dsn) for dsn in cluster.dsns]
    for season in (idle, rewritten, closed):
        play(client, season, {"e": 99})
    client.close_season(closed)
    lost = client.top(idle).leaderboard_version
    for dsn, backup in zip(cluster.dsns, backups, strict=True):
        cluster.postgres.restore(dsn, backup)
    # This takes the same position in the ledger as the write that was lost.
    client.submit(rewritten, "e", 45, timeout=PATIENCE)
    for season, scores in ((idle, FIVE), (closed, FIVE), (rewritten, FIVE | {"e": 45})):
        expected = Board.of(scores).entries
        wait_until(
            lambda s=season, e=expected: entries_of(client.top(s).entries) == e, "the rebuild"
        )
    assert client.top(idle).leaderboard_version > lost
    assert play(client, closed, {"d": 31})[0].outcome == Outcome.OUTCOME_APPLIED


def test_a_rolling_restart_of_every_shard_leaves_idle_seasons_readable(cluster, client, no_retries):
    idle = new_season(client, FIVE)

    def has_restarted(server, deaths):
        assert ranked(client.top(idle, 5, start=2).entries) == "b#2 c#2 d#4 e#5"
        return server.deaths > deaths and server.pid

    loads = cluster.servers[client.status().leader].log_file.read_text().count("no replica left")
    for server in map(cluster.servers.get, SHARDS):
        deaths = server.deaths
        server.send_signal(signal.SIGTERM)
        wait_until(lambda s=server, d=deaths: has_restarted(s, d), "the restart")
        cluster.status_when(lambda status: len(status.shards) == 3, "the shard to join")
    assert (
        cluster.servers[client.status().leader].log_file.read_text().count("no replica left")
        == loads
    )


def test_a_mass_tie_splits_across_shards_with_one_rank_and_old_tokens_work(client):
    scores = {"best": 9} | {f"tied-{number:03}": 5 for number in range(15)}
    season = new_season(client, scores)
    page = client.top(season, 5)
    assert len(client.layout(season).buckets) == 1
    more = {f"tied-{number:03}": 5 for number in range(15, 400)} | {"worst": 1}
    play(client, season, more)
    wait_until(lambda: len(client.layout(season).buckets) > 6, "the split")
    assert {name for each in client.layout(season).buckets for name in each.shards} == set(SHARDS)
    check_reads(client, season, Board.of(scores | more), random.Random(0))
    assert set(client.ranks(season, list(more)[:-1]).ranks) == {2}
    assert (
        entries_of(client.top(season, 99, page_token=page.next_page_token).entries)
        == Board.of(scores).entries[5:]
    )


@pytest.mark.parametrize("replay", [False, True])
def test_verify_and_rebuild_run_under_traffic(cluster, client, replay, no_retries):
    with Traffic(cluster) as traffic:
        assert list(client.verify(traffic.season, replay=replay))[-1].passed
        verdict = list(client.rebuild(traffic.season, replay=replay))[-1]
        assert verdict.passed
        assert verdict.checks[-1].detail.startswith("0 differences")
    assert traffic.failed_reads == []


def test_a_close_holds_exactly_what_was_counted_wherever_the_leader_dies(cluster, client):
    season = new_season(client, {"first": 1}, operator="sum")
    counted, closed = {"first": 1}, threading.Event()

    def race(writer):
        for batch in range(10**6):
            events = [
                ScoreEvent(player_id=f"{writer}-{n}", event_id=str(batch), score=1)
                for n in range(12)
            ]
            results = client.apply_scores(season, events, timeout=PATIENCE).results
            for event, result in zip(events, results, strict=True):
                if result.outcome == Outcome.OUTCOME_APPLIED:
                    counted[event.player_id] = counted.get(event.player_id, 0) + 1
            if closed.is_set() or {each.outcome for each in results} == {
                Outcome.OUTCOME_OUT_OF_SEASON
            }:
                return

    steps = ["before-seal", "season-sealed", "chunk-stored"]
    steps += ["before-finalize", "after-finalize"]
    with ThreadPoolExecutor(3) as threads:
        writers = [threads.submit(race, writer) for writer in range(3)]
        try:
            wait_until(lambda: len(counted) == 37, "every writer")
            for step in steps:
                (cluster.data / step).touch()
            client.close_season(season, timeout=2 * PATIENCE)
        finally:
            closed.set()
        for writer in writers:
            writer.result()
    assert [step for step in steps if (cluster.data / step).exists()] == []
    assert exported(client, season, revision=1) == Board.of(counted).entries
    assert len(client.list_revisions(season)) == 1


def test_an_erasure_is_finished_by_the_next_leader(cluster, client):
    seasons = [new_season(client, FIVE | {"to-be-erased": 45}) for _ in range(2)]
    client.close_season(seasons[0])
    (cluster.data / "season-erased").touch()
    assert client.erase("to-be-erased", reason="asked").seasons == 2
    assert not (cluster.data / "season-erased").exists()
    assert not cluster.ledger_holds("to-be-erased")
    assert [client.top(season).total for season in seasons] == [6, 5]


def test_long_work_goes_on_under_the_next_leader_from_the_middle_of_a_season(cluster, client):
    season = new_season(client, FIVE)
    client.apply_scores(season, [ScoreEvent(player_id="has-many", score=1) for _ in range(5_000)])
    client.close_season(season)

    def through_a_death(work):
        (cluster.data / "step-taken").touch()
        answer = work()
        wait_until(lambda: not (cluster.data / "step-taken").exists(), "the leader's death")
        return answer

    through_a_death(lambda: client.erase("has-many", reason="asked"))
    assert not cluster.ledger_holds("has-many")
    assert through_a_death(lambda: client.prune_season(season)).events_dropped == 5_005
    assert client.prune_season(season).events_dropped == 0
    through_a_death(lambda: client.delete_season(season))
    wait_until(lambda: not cluster.ledger_holds(season), "the purge")
