"""The etcd store on three members, some of which die or fall silent."""

import secrets
from collections.abc import Callable, Iterator

import pytest

from rankshard.control import etcd_endpoints
from rankshard.control.store import ControlStore, Cursor, Member
from rankshard.errors import ControlUnavailable
from tests.control.steps import Connect, eventually, lead, step, versions
from tests.support.servers import Etcd, EtcdCluster


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[EtcdCluster]:
    with EtcdCluster(tmp_path_factory.mktemp("etcd")) as cluster:
        yield cluster


@pytest.fixture
def members(shared_cluster: EtcdCluster) -> list[Etcd]:
    """All three, healthy, with etcd's own leader last."""
    shared_cluster.start()
    leader = shared_cluster.leader()
    return sorted(shared_cluster.members, key=lambda member: member is leader)


async def connect_in_order(connect: Connect, members: list[Etcd]) -> ControlStore:
    urls = ",".join(member.url for member in members)
    return await connect(etcd=urls, etcd_prefix=f"/{secrets.token_hex(4)}")


@pytest.mark.parametrize("fail", [Etcd.kill, Etcd.pause])
@pytest.mark.parametrize("role", ["follower", "leader"])
async def test_losing_the_member_in_use_costs_no_claim_or_cursor(
    connect: Connect,
    members: list[Etcd],
    monkeypatch: pytest.MonkeyPatch,
    role: str,
    fail: Callable[[Etcd], None],
) -> None:
    # A split vote can make an election outlast the usual deadline.
    monkeypatch.setattr(etcd_endpoints, "CALL_SECONDS", 20)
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


async def test_a_silent_member_costs_no_short_lease(connect: Connect, members: list[Etcd]) -> None:
    store = await connect_in_order(connect, members)
    shard = Member("renewed", 1, "127.0.0.1:3")
    renewed, neglected = await store.grant_lease(3), await store.grant_lease(3)
    await store.register(renewed, shard)
    await store.register(neglected, Member("neglected", 1, "127.0.0.1:4"))

    async def renew_until_alone() -> bool:
        assert await store.renew_lease(renewed)
        return await store.members() == [shard]

    members[0].pause()
    try:
        await eventually(renew_until_alone)
    finally:
        members[0].resume()


async def test_a_publish_cut_off_from_the_quorum_is_settled_by_repeating_it(
    connect: Connect, members: list[Etcd], monkeypatch: pytest.MonkeyPatch
) -> None:
    *followers, leader = members
    store = await connect_in_order(connect, [leader, *followers])
    claim = await lead(store)
    await store.publish(claim, [step("a", 0, 1)])
    for follower in followers:
        follower.pause()
    try:
        monkeypatch.setattr(etcd_endpoints, "CALL_SECONDS", 0.3)
        with pytest.raises(ControlUnavailable, match="did not answer"):
            await store.publish(claim, [step("a", 1, 2)])
    finally:
        for follower in followers:
            follower.resume()

    monkeypatch.setattr(etcd_endpoints, "CALL_SECONDS", 20)
    assert await store.publish(claim, [step("a", 1, 2)]) == [True]
    assert versions(await store.changes(Cursor())) == {"a": 2}
