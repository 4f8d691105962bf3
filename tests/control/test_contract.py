"""What both control stores promise. `store` and `other` are two clients of the same one."""

import asyncio
import random
import secrets
from dataclasses import replace

import pytest

from harness.servers import Etcd
from rankshard.control import store as contract
from rankshard.errors import ControlUnavailable
from tests.control.steps import ADA, BEN, eventually, is_waiting, lead, manifest, step, versions

SHARD = contract.Member("shard-1", 2**63 + 5, "127.0.0.1:3")


@pytest.fixture(scope="module")
def shared_etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as server:
        yield server


@pytest.fixture(params=["sqlite", "etcd"])
def settings(request, tmp_path):
    if request.param == "sqlite":
        return {"data": str(tmp_path / "data")}
    # One that is shared is never compacted.
    url = request.getfixturevalue("etcd" if "compact" in request.node.name else "shared_etcd").url
    return {"etcd": url, "etcd_prefix": f"/{secrets.token_hex(4)}"}


@pytest.fixture
async def store(connect, settings):
    return await connect(**settings)


@pytest.fixture
async def other(connect, settings):
    return await connect(**settings)


async def assert_fenced(store, claim):
    before = await store.changes(contract.Cursor())
    for write in (
        lambda: store.publish(claim, [step("new", 0, 1)]),
        lambda: store.publish(claim, [step("a", 1, 2)]),
        lambda: store.withdraw(claim, ["a"]),
        lambda: store.beat(claim, b"late"),
        lambda: store.record_term(claim, 99),
        lambda: store.compact(claim, before.cursor.serial),
    ):
        with pytest.raises(contract.LeadershipLost):
            await write()
    assert await store.changes(contract.Cursor()) == before


async def test_a_new_store_is_empty(store):
    changes = await store.changes(contract.Cursor())
    assert (changes.manifests, changes.members, changes.cursor.boards) == ([], [], frozenset())
    assert (changes.heartbeat, changes.leader) == (None, None)


async def test_one_of_many_candidates_wins(connect, settings):
    async def stand(name):
        store = await connect(**settings)
        return await store.campaign(
            await store.grant_lease(60), contract.LeaderRecord(name, "127.0.0.1:1")
        )

    (winner,) = filter(None, await asyncio.gather(*map(stand, "abcdef")))
    assert (await (await connect(**settings)).changes(contract.Cursor())).leader == winner.leader


async def test_a_repeated_campaign_keeps_the_term(store, other):
    claim = await lead(store)
    await store.record_term(claim, 7)
    assert await store.campaign(claim.lease, ADA) == contract.Claim(
        claim.lease, replace(ADA, term=7)
    )
    assert (await other.changes(contract.Cursor())).leader == replace(ADA, term=7)


async def test_a_revoked_leader_writes_nothing(store, other):
    claim = await lead(store)
    await store.publish(claim, [step("a", 0, 1)])
    await store.revoke_lease(claim.lease)
    await store.revoke_lease(claim.lease)
    await assert_fenced(store, claim)
    await assert_fenced(store, contract.Claim(0, ADA))
    successor = await lead(other, ADA)
    await assert_fenced(store, claim)
    assert await other.publish(successor, [step("a", 1, 2)]) == [True]


async def test_an_expired_lease_holds_nothing(store, other):
    claim = await lead(store, ttl=1)
    await store.register(claim.lease, SHARD)
    await store.publish(claim, [step("a", 0, 1)])

    async def has_no_leader():
        return (await other.changes(contract.Cursor())).leader is None

    await eventually(has_no_leader)
    assert await other.members() == []
    await assert_fenced(store, claim)
    assert not await store.renew_lease(claim.lease)
    assert await store.campaign(claim.lease, ADA) is None
    with pytest.raises(ControlUnavailable, match="expired"):
        await store.register(claim.lease, SHARD)
    await lead(other, BEN)
    await assert_fenced(store, claim)


@pytest.mark.parametrize("lease", [0, 12345])
async def test_an_unknown_lease_holds_nothing(store, lease):
    assert not await store.renew_lease(lease)
    assert await store.campaign(lease, ADA) is None
    with pytest.raises(ControlUnavailable, match="expired"):
        await store.register(lease, SHARD)


async def test_a_renewed_lease_outlives_a_younger_one(store):
    renewed, neglected = await store.grant_lease(2), await store.grant_lease(2)
    await store.register(renewed, SHARD)
    await store.register(neglected, replace(SHARD, name="neglected"))

    async def renew_until_alone():
        assert await store.renew_lease(renewed)
        return await store.members() == [SHARD]

    await eventually(renew_until_alone)


async def test_a_restarted_shard_outlives_its_old_lease(store):
    old, new = await store.grant_lease(60), await store.grant_lease(60)
    first = replace(SHARD, name="a")
    restarted = replace(SHARD, incarnation=2, draining=True)
    await store.register(old, SHARD)
    await store.register(new, restarted)
    await store.register(old, first)
    assert (
        await store.members()
        == (await store.changes(contract.Cursor())).members
        == [first, restarted]
    )
    await store.revoke_lease(old)
    assert await store.members() == [restarted]


async def test_each_board_of_a_publish_has_its_own_result(store):
    claim = await lead(store)
    await store.publish(claim, [step(board, 0, 5) for board in "abcde"])
    attempts = {
        step("a", 5, 6): True,
        step("b", 4, 6): False,
        step("c", 6, 7): False,
        step("d", 0, 6): False,
        step("e", 0, 5): True,
        step("f", 5, 6): False,
        step("g", 0, 1): True,
    }
    assert await store.publish(claim, list(attempts)) == list(attempts.values())
    expected = {"a": 6, "b": 5, "c": 5, "d": 5, "e": 5, "g": 1}
    assert versions(await store.changes(contract.Cursor())) == expected


async def test_a_repeated_publish_is_decided_and_changes_nothing(store):
    claim = await lead(store)
    assert await store.publish(claim, [step("a", 0, 1), step("a", 1, 2)]) == [True, True]
    cursor = (await store.changes(contract.Cursor())).cursor
    assert await store.publish(claim, [step("a", 1, 2)]) == [True]
    assert await store.publish(claim, [step("a", 0, 1)]) == [False]
    assert (await store.changes(cursor)).manifests == []


@pytest.mark.parametrize("body", [b"", b"\0", b"\xff" * 9])
async def test_any_version_and_body_can_be_replaced(store, body):
    claim = await lead(store)
    previous = 0
    for version in (255, 256, 2**63, 2**64 - 1):
        stored = contract.Stored("bo/ärd", version, body)
        assert await store.publish(claim, [contract.Publication(stored, previous)] * 2) == [
            True,
            True,
        ]
        assert (await store.changes(contract.Cursor())).manifests == [stored]
        previous = version


async def test_a_publish_may_have_any_number_of_boards(store):
    claim = await lead(store)
    boards = [f"board-{number}" for number in range(1_100)]
    assert await store.publish(claim, []) == []
    assert all(await store.publish(claim, [step(board, 0, 1) for board in boards]))
    first = await store.changes(contract.Cursor())
    assert versions(first) == dict.fromkeys(boards, 1)

    mixed = [step(board, 1 if number % 3 else 2, 3) for number, board in enumerate(boards)]
    assert await store.publish(claim, mixed) == [number % 3 > 0 for number in range(len(boards))]
    assert versions(await store.changes(first.cursor)).keys() == set(boards) - set(boards[::3])

    await store.withdraw(claim, boards[1:])
    assert (await store.changes(first.cursor)).cursor.boards == {boards[0]}


async def test_a_publish_may_outweigh_any_one_message(store):
    claim = await lead(store)
    heavy = [
        contract.Stored(f"board-{number}", 1, bytes([number]) * 600_000) for number in range(8)
    ]
    assert all(await store.publish(claim, [contract.Publication(stored, 0) for stored in heavy]))
    assert set((await store.changes(contract.Cursor())).manifests) == set(heavy)


async def test_changes_hold_only_what_is_new(store, other):
    claim = await lead(store)
    await store.publish(claim, [step(board, 0, 1) for board in "abcd"])
    cursor = (await other.changes(contract.Cursor())).cursor
    for version in range(1, 50):
        await store.publish(claim, [step("a", version, version + 1)])
    await store.withdraw(claim, ["b", "c", "c", "never-published"])
    await store.publish(claim, [step("c", 0, 9), step("e", 0, 1)])
    await store.beat(claim, b"beat")

    changes = await other.changes(cursor)
    assert set(changes.manifests) == {manifest("a", 50), manifest("c", 9), manifest("e", 1)}
    assert changes.cursor.boards == set("acde")
    assert await other.changes(changes.cursor) == replace(changes, manifests=[])
    assert changes.heartbeat == b"beat"


async def test_no_reader_sees_a_beat_ahead_of_its_manifests_across_compactions(store, other):
    claim = await lead(store)
    chance = random.Random(1)
    history: list[dict[str, int]] = [{}]

    async def write():
        for version in range(1, 120):
            boards = dict(history[-1])
            chosen = chance.sample("abcdefgh", 3)
            if withdrawing := version % 4 == 0:
                history.append({name: boards[name] for name in boards if name not in chosen})
            else:
                history.append(boards | dict.fromkeys(chosen, version))
            if withdrawing:
                await store.withdraw(claim, chosen)
            else:
                await store.publish(claim, [step(b, boards.get(b, 0), version) for b in chosen])
            await store.beat(claim, b"%d" % version)
            if version % 10 == 0:
                await store.compact(claim, (await store.changes(contract.Cursor())).cursor.serial)

    writer = asyncio.create_task(write())
    cursor, beat = contract.Cursor(), 0
    seen: dict[str, int] = {}
    while beat < 119:
        changes = await other.changes(cursor)
        cursor, beat = changes.cursor, int(changes.heartbeat or 0)
        seen = {board: (seen | versions(changes))[board] for board in cursor.boards}
        assert seen in history[beat : beat + 2]
        if writer.done():
            writer.result()
    await writer


async def test_a_waiting_reader_wakes_for_each_kind_of_write(store, other):
    claim = await lead(store)
    for write in (
        lambda: store.publish(claim, [step("a", 0, 1)]),
        lambda: store.beat(claim, b""),
        lambda: store.withdraw(claim, ["a"]),
    ):
        cursor = (await other.changes(contract.Cursor())).cursor
        waiting = asyncio.create_task(other.wait_for_change(cursor, 60))
        assert await is_waiting(waiting)
        await write()
        await asyncio.wait_for(waiting, 5)
        await asyncio.wait_for(other.wait_for_change(cursor, 60), 5)


async def test_a_wait_ends_at_its_timeout(store):
    cursor = (await store.changes(contract.Cursor())).cursor
    assert not await is_waiting(asyncio.create_task(store.wait_for_change(cursor, 0.05)), 15)


async def test_old_manifests_are_readable_until_compacted(store):
    claim = await lead(store)
    await store.publish(claim, [step("idle", 0, 1)])
    cursors = {}
    for version in range(2, 32, 2):
        await store.publish(claim, [step("a", version - 2, version)])
        for _ in range(version % 3):
            await store.beat(claim, b"")
        cursors[version] = (await store.changes(contract.Cursor())).cursor

    async def readable():
        return [stored for n in range(34) if (stored := await store.manifest_at("a", n))]

    await store.compact(claim, 0)
    assert await readable() == [manifest("a", version) for version in cursors]
    for version in (20, 20, 10):
        await store.compact(claim, cursors[version].serial)
        assert await readable() == [manifest("a", kept) for kept in range(20, 32, 2)]
    assert await store.manifest_at("idle", 1) == manifest("idle", 1)
    assert await store.manifest_at("unknown", 1) is None
    assert versions(await store.changes(cursors[20])) == {"a": 30}
    assert versions(await store.changes(cursors[2]))["a"] == 30

    await store.withdraw(claim, ["a"])
    assert await readable() == []
    await store.compact(claim, 2**40)
    assert (await store.changes(cursors[2])).cursor.boards == {"idle"}


async def test_a_closed_store_is_unavailable(store):
    await store.close()
    with pytest.raises(ControlUnavailable):
        await store.members()
    await store.wait_for_change(contract.Cursor(), 0.01)
