"""Tokens and revisions across a restore of the ledger."""

import shutil

import pytest

from harness.servers import PATIENCE, wait_until
from rankshard import DeadlineExceeded, Unavailable, WriteLost
from rankshard.ledger.relocation import back_up
from tests.support.clusters import new_season, play, ranked, readable

AUDIT = {"reason": "cheat", "evidence": "replay", "approver": "support"}
MANY = {f"p{number}": 1 for number in range(30)}


def take_backup(cluster):
    """Returns what restores it, and leaves the leader stopped. What it published stays."""
    file = cluster.data.with_name("backup.db")
    if cluster.postgres:
        backups = {dsn: cluster.postgres.backup(dsn) for dsn in cluster.dsns}
    else:
        file.unlink(missing_ok=True)
        back_up(cluster.data, file)

    def restore():
        leader, gateway = cluster.servers["coordinator-0"], cluster.servers["gateway-0"]
        leader.stop()
        if cluster.postgres:
            for dsn, backup in backups.items():
                cluster.postgres.restore(dsn, backup)
            return leader
        gateway.stop()
        for each in cluster.data.glob("ledger.db*"):
            each.unlink()
        shutil.copy(file, cluster.data / "ledger.db")
        gateway.start()
        return leader

    return restore


def test_a_token_finds_its_own_write_or_hears_that_it_is_gone(cluster, client):
    season = new_season(client)
    kept = readable(client, season, client.submit(season, "kept", 5)).write_token
    restore = take_backup(cluster)
    no_entry = client.ban(season, ["cheat"], **AUDIT).write_token
    lost = client.submit(season, "lost", 9).write_token
    play(client, season, MANY)
    leader = restore()

    # The board that is published has passed this write's position, in the history that is gone.
    new = client.submit(season, "new", 1, timeout=PATIENCE).write_token
    with pytest.raises(DeadlineExceeded):
        client.top(season, after=new, timeout=2)
    leader.start()
    assert ranked(client.top(season, after=new, timeout=PATIENCE).entries) == "kept#1 new#2"

    for then in (lambda: play(client, season, MANY), lambda: client.close_season(season), None):
        for token in (lost, no_entry):
            with pytest.raises(WriteLost, match="is gone"):
                client.top(season, after=token, timeout=PATIENCE)
        assert client.rank(season, "kept", after=kept, timeout=PATIENCE).entry.rank == 1
        assert not then or then()


def test_a_revision_that_was_undone_is_not_taken_for_the_next_of_its_number(cluster, client):
    season = new_season(client, {"a": 3, "b": 2, "c": 1})
    client.close_season(season)
    restore = take_backup(cluster)
    lost = readable(client, season, client.ban(season, ["a"], **AUDIT)).write_token
    leader = restore()

    assert client.get_season(season, timeout=PATIENCE).revision == 1
    with pytest.raises((Unavailable, DeadlineExceeded)):
        client.top(season, revision=1, timeout=2)
    new = client.ban(season, ["b"], **AUDIT)
    assert new.revision == 2
    leader.start()
    assert ranked(client.top(season, after=new.write_token, timeout=PATIENCE).entries) == "a#1 c#2"
    with pytest.raises(WriteLost):
        client.top(season, after=lost, timeout=PATIENCE)
    wait_until(lambda: client.top(season, revision=1).total == 3, "revision 1")
