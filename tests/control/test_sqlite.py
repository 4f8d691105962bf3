import asyncio
import multiprocessing
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import pytest

from rankshard.control import open_control
from rankshard.control.store import Cursor, LeadershipLost
from rankshard.errors import ControlUnavailable
from rankshard.settings import ServerSettings
from tests.control.steps import ADA, BEN, lead, step, versions


def open_and_campaign(folder, start):
    async def run():
        store = await open_control(ServerSettings(data=str(folder)))
        claim = await store.campaign(await store.grant_lease(60), ADA)
        generation = (await store.changes(Cursor())).cursor.generation
        await store.close()
        return generation, claim is not None

    start.wait(30)
    return asyncio.run(run())


def test_processes_that_start_together_share_one_store(tmp_path):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(4, context) as pool:
        start = manager.Barrier(4)
        for attempt in range(10):
            results = pool.map(open_and_campaign, [tmp_path / str(attempt)] * 4, [start] * 4)
            generations, wins = zip(*results, strict=True)
            assert (len(set(generations)), sum(wins)) == (1, 1)


async def test_renewals_do_not_wait_for_a_large_publish(connect, tmp_path):
    store, other = await connect(data=str(tmp_path)), await connect(data=str(tmp_path))
    claim = await lead(store)
    cursor = (await other.changes(Cursor())).cursor
    boards = [step(str(number), 0, 1) for number in range(50_000)]
    publishing = asyncio.create_task(store.publish(claim, boards))
    await other.wait_for_change(cursor, 30)
    assert await store.renew_lease(claim.lease)
    assert await other.renew_lease(claim.lease)
    assert not publishing.done()
    assert all(await publishing)


async def test_a_held_lock_fails_writes_but_not_reads(connect, tmp_path, monkeypatch):
    store = await connect(data=str(tmp_path))
    monkeypatch.setattr("rankshard.control.tuning.LOCK_WAIT_SECONDS", 0.1)
    with closing(sqlite3.connect(tmp_path / "control.db")) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert await store.members() == []
        with pytest.raises(ControlUnavailable, match="locked"):
            await store.grant_lease(1)
    await lead(store)


async def test_a_damaged_file_is_named(connect, tmp_path):
    (tmp_path / "control.db").write_text("not a database" * 100)
    with pytest.raises(ControlUnavailable, match=r"control\.db"):
        await connect(data=str(tmp_path))


async def test_a_new_file_voids_claims_and_cursors(connect, tmp_path):
    old, new = await connect(data=str(tmp_path / "old")), await connect(data=str(tmp_path / "new"))
    claim = await lead(old)
    await old.publish(claim, [step("a", 0, 1)])
    cursor = (await old.changes(Cursor())).cursor
    await new.publish(await lead(new), [step("b", 0, 1)])

    changes = await new.changes(cursor)
    assert (versions(changes), changes.cursor.boards) == ({"b": 1}, {"b"})
    assert changes.cursor.generation != cursor.generation
    with pytest.raises(LeadershipLost):
        await new.beat(claim, b"")


@pytest.mark.parametrize("later_beats", [0, 5])
async def test_a_restored_file_is_read_anew(connect, tmp_path, later_beats):
    store = await connect(data=str(tmp_path / "live"))
    claim = await lead(store)
    await store.publish(claim, [step("a", 0, 1)])
    shutil.copytree(tmp_path / "live", tmp_path / "backup")
    await store.publish(claim, [step("a", 1, 2), step("b", 0, 1)])
    cursor = (await store.changes(Cursor())).cursor

    restored = await connect(data=str(tmp_path / "backup"))
    for _ in range(later_beats):
        await restored.beat(claim, b"")
    changes = await restored.changes(cursor)
    assert (versions(changes), changes.cursor.boards) == ({"a": 1}, {"a"})


async def test_no_lease_survives_a_reboot(connect, tmp_path):
    store = await connect(data=str(tmp_path))
    await lead(store)
    with closing(sqlite3.connect(tmp_path / "control.db")) as file, file:
        file.execute("UPDATE leases SET renewed_at = renewed_at + 86400")
    assert (await lead(store, BEN)).leader == BEN
