"""What keeps a commit in a SQLite file, for the ledger and the control store alike."""

import asyncio
import re
import sqlite3
from contextlib import closing, suppress

import pytest

from rankshard import FailedPrecondition, LedgerUnavailable, RankshardError
from rankshard.control import open_control
from rankshard.ledger import open_ledger
from rankshard.ledger.drivers import statements
from rankshard.ledger.drivers.sqlite_connection import KEYED, _text
from rankshard.runtime import sqlite_files
from rankshard.settings import ServerSettings

LOG_BYTES = 100_000


async def write_to_ledger(folder):
    ledger = await open_ledger(str(folder), [])
    for number in range(300):
        await ledger.api_keys.create(f"key-{number}", 1)
        yield
    await ledger.close()


async def write_to_control(folder):
    control = await open_control(ServerSettings(data=str(folder)))
    for _ in range(300):
        await control.grant_lease(60)
        yield
    await control.close()


@pytest.mark.parametrize(
    ("writes", "name"), [(write_to_ledger, "ledger.db"), (write_to_control, "control.db")]
)
async def test_the_log_stays_short_and_nobody_can_write_during_a_checkpoint(
    tmp_path, monkeypatch, writes, name
):
    for module in ("ledger", "control"):
        monkeypatch.setattr(f"rankshard.{module}.tuning.LOG_BYTES", LOG_BYTES)
    checkpoint, could_write = sqlite_files._checkpoint, []

    def watched(path, mode):
        could_write.append(False)
        with closing(sqlite3.connect(path, 0)) as other, suppress(sqlite3.OperationalError):
            other.execute("BEGIN IMMEDIATE")
            could_write[-1] = True
        checkpoint(path, mode)

    monkeypatch.setattr(sqlite_files, "_checkpoint", watched)
    sizes = [(tmp_path / f"{name}-wal").stat().st_size async for _ in writes(tmp_path)]
    assert max(sizes) < 2 * LOG_BYTES
    assert set(could_write) == {False}
    assert len(could_write) < len(sizes) / 3


async def test_a_commit_reaches_the_disk_itself_and_starts_no_checkpoint(tmp_path):
    ledger = await open_ledger(str(tmp_path), [])
    async with ledger.databases[0].write() as writer:
        names = "synchronous", "fullfsync", "wal_autocheckpoint"
        found = await writer.run(
            lambda: [writer._db.execute(f"PRAGMA {n}").fetchone() for n in names]
        )
    await ledger.close()
    assert found == [(2,), (1,), (0,)]


async def lets_others_in(work):
    asyncio.get_running_loop().call_soon((turns := []).append, 1)
    await work
    return bool(turns)


async def test_only_brief_statements_keep_the_loop_and_so_the_lock_waits_for_no_turn(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("rankshard.ledger.tuning.BRIEF_SECONDS", 60)
    ledger = await open_ledger(str(tmp_path), [])
    [database] = ledger.databases
    async with database.write() as writer:
        assert not await lets_others_in(writer.fetch("lock_catalog"))
        assert not await lets_others_in(writer.fetch_columns("seasons_by_uids", [1, 2]))
        assert await lets_others_in(writer.fetch_columns("seasons_by_uids", range(1_000)))
        assert await lets_others_in(writer.execute_for("store_chunks", [(1, 1, 0, bytes(10**6))]))
        assert await lets_others_in(writer.fetch("unsettled_seasons"))
        monkeypatch.setattr("rankshard.ledger.tuning.BRIEF_SECONDS", 1e-9)
        turns = [await lets_others_in(writer.fetch("read_clock")) for _ in range(4)]
        assert turns == [False, True, False, True]
    monkeypatch.setattr("rankshard.ledger.tuning.BRIEF_SECONDS", 60)
    assert [await lets_others_in(database.fetch("read_clock")) for _ in range(3)] == [True] * 3
    await ledger.close()


async def test_a_folder_that_cannot_be_used_is_an_outage(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LedgerUnavailable, match=r"ledger\.db"):
        await open_ledger(str(tmp_path / "file"), [])


async def test_a_sqlite_that_is_too_old_is_told_the_version_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for opening in (
        open_ledger(str(tmp_path), []),
        open_control(ServerSettings(data=str(tmp_path))),
    ):
        with pytest.raises(FailedPrecondition, match=r"needs 3\.37"):
            await opening


async def test_a_bug_in_a_statement_is_no_outage(tmp_path, monkeypatch):
    wrong = statements.Statement("SELECT no_such_column FROM meta", ())
    monkeypatch.setitem(statements.statements("sqlite"), "wrong", wrong)
    ledger = await open_ledger(str(tmp_path), [])
    with pytest.raises(RankshardError, match="no_such_column") as raised:
        await ledger.databases[0].fetch("wrong")
    await ledger.close()
    assert raised.value.code == "INTERNAL"


async def planned_steps(folder):
    """Each with the name of its statement."""
    await (await open_ledger(str(folder), [])).close()
    with closing(sqlite3.connect(folder / "ledger.db")) as file:
        file.create_function("now_us", 0, int)
        steps = []
        for name, statement in statements.statements("sqlite").items():
            if name.islower() and not re.search(r"\w_1\b", statement.text):
                text = _text(name, 4 if statement.columns else 0)
                count = max(map(int, re.findall(r"\?(\d+)", text)), default=text.count("?"))
                plan = file.execute(f"EXPLAIN QUERY PLAN {text}", [1] * count)
                steps += [(name, row[3]) for row in plan]
    return steps


async def test_no_statement_reads_a_whole_partition_to_find_a_few_rows(tmp_path):
    large = re.compile(r"(SCAN|SEARCH) (players|spills|blocks)\b")
    narrow = re.compile("player_id|number|rowid|sampled_players")
    steps = [(name, step) for name, step in await planned_steps(tmp_path) if large.match(step)]
    assert {name for name, step in steps if not narrow.search(step)} == {"last_block"}


async def test_no_statement_that_may_run_on_the_loop_scans_a_table(tmp_path):
    steps = await planned_steps(tmp_path)
    assert {name for name, _ in steps} >= KEYED
    scan = re.compile(r"SCAN (?!meta|batch|\d+ CONSTANT|CONSTANT)")
    # That one only asks whether there is any exclusion.
    assert {name for name, step in steps if name in KEYED and scan.match(step)} == {
        "read_digest_key"
    }
