"""The etcd store on three members, some of which die or fall silent."""

import secrets

import pytest

from harness.servers import Etcd, EtcdCluster
from rankshard.control.store import Cursor, Member
from rankshard.errors import ControlUnavailable
from tests.control.steps import eventually, lead, step, versions


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with EtcdCluster(tmp_path_factory.mktemp("etcd")) as cluster:
        yield cluster


@pytest.fixture
def members(shared_cluster):
    """All three, healthy, with etcd's own leader last."""
    shared_cluster.start()
    leader = shared_cluster.leader()
    return sorted(shared_cluster.members, key=lambda member: member is leader)


async def connect_in_order(connect, members):
    urls = ",".join(member.url for member in members)
    return await connect(etcd=urls, etcd_prefix=f"/{secrets.token_hex(4)}")


@pytest.mark.parametrize("fail", [Etcd.kill, Etcd.pause])
@pytest.mark.parametrize("role", ["follower", "leader"])
async def test_losing_the_member_in_use_costs_no_claim_or_cursor(
    connect, members, monkeypatch, role, fail
):
    # A split vote can make an election outlast the usual deadline.
    monkeypatch.setattr("rankshard.control.tuning.CALL_SECONDS", 20)
    if role == "leader":
        members.reverse()
    store = await connect_in_order(connect, members)
    claim = await lead(store)
    await store.publish(claim, [step("a", 0, 1), step("b", 0, 1)])
    cursor = (await store.changes(Cursor())).cursor

    fail(members[0])
    try:
        assert await store.renew_lease(claim.lease)
        assert await store.publish(claim, [step("a", 1, 2)]) == [True]
        assert versions(await store.changes(cursor)) == {"a": 2}
    finally:
        members[0].kill()


async def test_a_silent_member_costs_no_short_lease(connect, members):
    store = await connect_in_order(connect, members)
    shard = Member("renewed", 1, "127.0.0.1:3")
    renewed, neglected = await store.grant_lease(3), await store.grant_lease(3)
    await store.register(renewed, shard)
    await store.register(neglected, Member("neglected", 1, "127.0.0.1:4"))

    async def renew_until_alone():
        assert await store.renew_lease(renewed)
        return await store.members() == [shard]

    members[0].pause()
    try:
        await eventually(renew_until_alone)
    finally:
        members[0].resume()


async def test_a_publish_cut_off_from_the_quorum_is_decided_by_repeating_it(
    connect, members, monkeypatch
):
    *followers, leader = members
    store = await connect_in_order(connect, [leader, *followers])
    claim = await lead(store)
    await store.publish(claim, [step("a", 0, 1)])
    for follower in followers:
        follower.pause()
    try:
        monkeypatch.setattr("rankshard.control.tuning.CALL_SECONDS", 0.3)
        with pytest.raises(ControlUnavailable, match="did not answer"):
            await store.publish(claim, [step("a", 1, 2)])
    finally:
        for follower in followers:
            follower.resume()

    monkeypatch.setattr("rankshard.control.tuning.CALL_SECONDS", 20)
    assert await store.publish(claim, [step("a", 1, 2)]) == [True]
    assert versions(await store.changes(Cursor())) == {"a": 2}
