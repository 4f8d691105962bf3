"""What both ledgers must do, on SQLite and on two PostgreSQL databases."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from harness.servers import free_port
from rankshard import FailedPrecondition, LedgerUnavailable, Operator, SeasonExists
from rankshard.control.store import LeadershipLost
from rankshard.keys.columns import to_texts
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import open_ledger
from rankshard.ledger.drivers import database, schema
from rankshard.ledger.outbox import Diverged
from rankshard.model.manifest import total_checksum
from rankshard.model.season import SECOND, PlayWindow, Rules, Watermark
from tests.ledger.steps import TERM, create, dump, scanned, send, stored_seasons, tables, time_of

FAR = 10**9


async def tail(ledger, season, watermarks=None, room=FAR):
    watermarks = watermarks or [Watermark()] * len(season.databases)
    return await ledger.outbox.read(
        season, watermarks, [watermark.position + room for watermark in watermarks]
    )


async def test_the_window_and_earlier_commits_decide_and_refused_events_are_kept(ledger):
    now = await time_of(ledger)
    season = await create(ledger, PlayWindow(now - 9 * SECOND, now + 200 * SECOND))
    times = season.window.starts_at - 1, season.window.ends_at, season.window.starts_at
    events = [("a", str(at), 5, {"completed_at": at, "score_version": 2}) for at in times]
    events += [("a", "old", 9, {"score_version": 2}), ("a", "old", 7)]
    expected = [*[("OUT_OF_SEASON", None)] * 2, ("APPLIED", 5), ("SUPERSEDED", 5), ("CONFLICT", 5)]
    assert [(await send(ledger, season, event))[0] for event in 2 * events] == 2 * expected
    assert len((await ledger.history.page(season, "a", 99)).events) == 5


async def test_a_purged_season_leaves_the_catalog_and_every_copy_of_it(ledger):
    season, copy = await create(ledger), ledger.new_catalog()
    await copy.refresh()
    await ledger.seasons.delete(season.uid)
    await copy.refresh()
    await ledger.removal.purge(copy.unpurged[season.uid], TERM, print)
    successor = await create(ledger)
    assert await stored_seasons(ledger) == [successor]
    await copy.refresh()
    assert (copy.by_uid, copy.unpurged) == ({successor.uid: successor}, {})


async def test_racing_gateways_count_each_event_once(ledger, place):
    season = await create(ledger, operator=Operator.OPERATOR_SUM)
    other = await open_ledger(*place)
    batches = [[(f"p{player}", str(number), 1) for player in range(20)] for number in range(15)]
    await asyncio.gather(
        *(send(one, season, *batch) for batch in batches for one in (ledger, other))
    )
    await other.close()
    _, entries = await scanned(ledger, season)
    assert season.rules.key_format.scores(entries.keys).tolist() == [15] * 20


async def test_the_outbox_the_table_the_events_and_the_heads_agree(ledger, monkeypatch):
    monkeypatch.setattr("rankshard.ledger.tuning.SCAN_ROWS", 50)
    monkeypatch.setattr("rankshard.ledger.tuning.REPLAY_ROWS", 31)
    monkeypatch.setattr("rankshard.ledger.tuning.SCAN_BYTES", 500)
    season = await create(
        ledger, first_wins=True, regions=("eu",), operator=Operator.OPERATOR_LATEST
    )
    names = ["back\\slash\\n", "it's; --", '"玩家"', "007", " ", *map(str, range(900))]
    for round_, score in enumerate([2**63 - 1, -(2**63), 0]):
        events = [(name, str(round_), score, {"region": "eu"}) for name in names[:: round_ + 1]]
        await send(ledger, season, *events)

    watermarks, table = await scanned(ledger, season)
    assert sorted(to_texts(season.rules.key_format.player_ids(table.keys))) == sorted(names)
    assert (sum(watermark.count for watermark in watermarks), total_checksum(watermarks)) == (
        len(names),
        entry_checksum(table),
    )
    assert (await scanned(ledger, season, replay=True))[1].keys.tolist() == table.keys.tolist()
    whole = await tail(ledger, season)
    assert (whole.watermarks, whole.cut_at) == (watermarks, None)
    assert whole.delta.folded().keys.tolist() == table.keys.tolist()


async def test_a_scan_sees_one_moment(ledger):
    season = await create(ledger)
    await send(ledger, season, ("a", "1", 1))
    async with ledger.scans.standings(season) as scan:
        await send(ledger, season, *((name, "2", 2) for name in "abcdef"))
        assert sum([len(chunk) async for chunk in scan.chunks]) == 1


async def test_a_backlog_is_read_in_steps_with_an_honest_time(ledger):
    season = await create(ledger)
    await send(ledger, season, ("a", "1", 1))
    between = await time_of(ledger)
    await send(ledger, season, ("a", "2", 2))
    first = await tail(ledger, season, room=1)
    assert (len(first.delta), first.cut_at < between) == (1, True)
    second = await tail(ledger, season, first.watermarks, room=1)
    assert (len(second.delta), second.cut_at) == (2, None)


async def test_watermarks_from_another_history_or_a_trimmed_outbox_are_noticed(ledger):
    season = await create(ledger)
    await send(ledger, season, ("a", "1", 1))
    watermarks, partition = list((await tail(ledger, season)).watermarks), season.partition_of("a")
    true = watermarks[partition]
    for false in (
        Watermark(true.position, true.nonce ^ 1, true.count, true.checksum),
        Watermark(9, true.nonce),
    ):
        watermarks[partition] = false
        with pytest.raises(Diverged):
            await tail(ledger, season, watermarks)
    await ledger.outbox.trim(season.databases[partition], [(season.uid, partition, true.position)])
    with pytest.raises(Diverged):
        await tail(ledger, season)


async def test_a_seal_stops_a_writer_that_has_not_heard_of_the_close(ledger):
    season = await create(ledger)
    await send(ledger, season, ("a", "1", 1))
    await ledger.seasons.seal(season)
    assert await send(ledger, season, ("a", "2", 2), ("a", "1", 1)) == [
        ("OUT_OF_SEASON", 1),
        ("APPLIED", 1),
    ]


@pytest.mark.parametrize("everything", [False, True])
async def test_a_seal_does_not_hide_unpublished_writes_from_the_leader(ledger, everything):
    season = await create(ledger)
    await send(ledger, season, ("a", "1", 1))
    await ledger.seasons.seal(season)
    partition = season.partition_of("a")
    heads = await ledger.outbox.watermarks(season.databases[partition], everything=everything)
    assert heads[season.uid].get(partition) == (await ledger.outbox.heads(season))[partition]


async def test_terms_rise_and_fence_out_older_leaders(ledger):
    season = await create(ledger)
    old = await ledger.seasons.draw_term(0)
    assert await ledger.seasons.draw_term(0) > old
    assert await ledger.seasons.draw_term(old + FAR) == old + FAR + 1
    with pytest.raises(LeadershipLost):
        await ledger.seasons.seal(season, old)


async def test_a_deleted_season_frees_its_id_and_leaves_no_rows(ledger):
    season = await create(ledger)
    assert await create(ledger) == season
    with pytest.raises(SeasonExists):
        await create(ledger, descending=False)
    await send(ledger, season, ("a", "1", 1))
    await ledger.seasons.delete(season.uid)
    [deleted] = await stored_seasons(ledger)
    await ledger.removal.purge(deleted, TERM, print)
    assert (await ledger.history.page(season, "a", 9)).events == []
    assert (await create(ledger, descending=False)).uid != season.uid


async def test_a_key_is_valid_until_revoked_and_the_last_admin_stays(ledger):
    _, first = await ledger.api_keys.create("first", 3)
    with pytest.raises(FailedPrecondition, match="last admin"):
        await ledger.api_keys.revoke("first")
    _, second = await ledger.api_keys.create("second", 3)
    await ledger.api_keys.revoke("first")
    assert [await ledger.api_keys.is_valid(secret) for secret in (first, second)] == [False, True]


async def test_a_ledger_from_a_later_release_is_refused(tmp_path):
    await (await open_ledger(str(tmp_path), [])).close()
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as file, file:
        file.execute("UPDATE meta SET format_version = format_version + 1")
    with pytest.raises(FailedPrecondition, match="upgrade rankshard"):
        await open_ledger(str(tmp_path), [])


async def test_a_later_migration_is_applied_once_and_stops_the_older_writers(
    ledger, place, monkeypatch
):
    season, released = await create(ledger), schema.migrations
    await send(ledger, season, ("a", "1", 1))
    later = ";\n".join(f"ALTER TABLE {table} ADD COLUMN n int" for table in await tables(ledger))
    with monkeypatch.context() as patch:
        for module in (schema, database):
            patch.setattr(module, "migrations", lambda dialect: [*released(dialect), later])
        for number in range(2):
            newer = await open_ledger(*place)
            # Its statements name their columns, so it does not mind the new ones.
            assert await send(newer, season, ("a", "2", 2)) == [("APPLIED", 2)]
            await newer.seasons.create(f"other-{number}", Rules(), PlayWindow(), 1)
            await newer.api_keys.create(f"key-{number}", 1)
            await newer.close()
    before = await dump(ledger)
    for write in (send(ledger, season, ("a", "3", 3)), ledger.seasons.delete(season.uid)):
        with pytest.raises(LedgerUnavailable, match=r"now has format 3.*upgrade it"):
            await write
    assert await dump(ledger) == before
    assert await ledger.seasons.get(season.uid) == season


async def test_databases_in_another_order_or_from_another_ledger_are_refused(postgres):
    ours, theirs = ([postgres.create_database() for _ in range(2)] for _ in range(2))
    for dsns in (ours, theirs):
        await (await open_ledger("", dsns)).close()
    for dsns, cause in ((ours[::-1], "first order"), ([ours[0], theirs[1]], "another cluster")):
        with pytest.raises(FailedPrecondition, match=cause):
            await open_ledger("", dsns)


async def test_commits_are_durable_whatever_the_server_defaults_to(postgres):
    ledger = await open_ledger("", [postgres.create_database()])
    async with ledger.databases[0].write() as transaction:
        assert await transaction._connection.fetchval("SHOW synchronous_commit") == "on"
    await ledger.close()


async def test_an_unreachable_database_is_named_without_its_password():
    with pytest.raises(LedgerUnavailable, match="ledger database 1") as raised:
        await open_ledger("", [f"postgresql://user:hunter2@127.0.0.1:{free_port()}/db"])
    assert "hunter2" not in str(raised.value)
