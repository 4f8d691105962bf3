"""What both ledgers must do, on SQLite and on two PostgreSQL databases."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import astuple

from harness.servers import free_port
from rankshard import FailedPrecondition, LedgerUnavailable, Operator, Outcome, SeasonExists
from rankshard.control.store import LeadershipLost
from rankshard.keys.columns import to_texts
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import open_ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.drivers import schema, sqlite
from rankshard.ledger.drivers.statements import Statement, statements
from rankshard.ledger.outbox import Diverged
from rankshard.model.events import WriteRequest
from rankshard.model.manifest import total_checksum
from rankshard.model.season import SECOND, PlayWindow, Rules, Watermark
from rankshard.model.standing import Standing

FAR = 10**9


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path), []
    server = request.getfixturevalue("postgres")
    return "", [server.create_database(), server.create_database()]


@pytest.fixture
async def ledger(place):
    opened = await open_ledger(*place)
    yield opened
    await opened.close()


async def create(ledger, window=None, **rules):
    return await ledger.seasons.create("s", Rules(**rules), window or PlayWindow(), 2)


async def send(ledger, season, *events):
    """Each event is a player, an event id, a score and other fields."""
    made = [WriteRequest(*each[:2], score=each[2], **dict(*each[3:])) for each in events]
    answers = (await ledger.writes.apply(season, made)).answers
    return [(Outcome.Name(one.outcome)[8:], one.score_after) for one in answers]


async def scanned(ledger, season, **options):
    async with ledger.scans.standings(season, **options) as scan:
        return scan.watermarks, Delta.join(
            [Delta.adding(chunk) async for chunk in scan.chunks]
        ).folded()


async def tail(ledger, season, watermarks=None, room=FAR):
    watermarks = watermarks or [Watermark()] * len(season.databases)
    return await ledger.outbox.read(
        season, watermarks, [watermark.position + room for watermark in watermarks]
    )


async def test_the_window_and_earlier_commits_decide_and_refused_events_are_kept(ledger):
    now = (await ledger.seasons.news(0)).now
    season = await create(ledger, PlayWindow(now - 9 * SECOND, now + 200 * SECOND))
    times = season.window.starts_at - 1, season.window.ends_at, season.window.starts_at
    events = [("a", str(at), 5, {"completed_at": at, "score_version": 2}) for at in times]
    events += [("a", "old", 9, {"score_version": 2}), ("a", "old", 7)]
    expected = [*[("OUT_OF_SEASON", None)] * 2, ("APPLIED", 5), ("SUPERSEDED", 5), ("CONFLICT", 5)]
    assert [(await send(ledger, season, event))[0] for event in 2 * events] == 2 * expected
    assert len(await ledger.writes.history(season, "a", (0, 0), 99)) == 5


async def test_a_purged_season_leaves_the_catalog_and_every_copy_of_it(ledger):
    season, copy = await create(ledger), Catalog(ledger.seasons)
    await copy.refresh()
    await ledger.seasons.delete(season.uid)
    await copy.refresh()
    await ledger.seasons.purge(copy.unpurged[season.uid])
    successor = await create(ledger)
    assert (await ledger.seasons.news(-1)).seasons == [successor]
    await copy.refresh()
    assert (copy.by_uid, copy.unpurged) == ({successor.uid: successor}, {})


async def test_a_ledger_of_format_1_keeps_its_rows_and_names_its_aliases(place, monkeypatch):
    alias, every = "erased-0123456789abcdef", schema.migrations
    with monkeypatch.context() as patch:
        patch.setattr(schema, "migrations", lambda dialect: every(dialect)[:1])
        patch.setitem(statements("sqlite"), "begin_era", Statement("SELECT $1", ()))
        patch.setattr(sqlite, "_text", sqlite._text.__wrapped__)
        old = await open_ledger(*place)
        async with old.databases[0].write() as transaction:
            rows = [(-7, *astuple(Standing(name, 1))) for name in (alias, "erased-bob")]
            await transaction.execute_for("store_standings", rows)
        await old.close()
    new = await open_ledger(*place)
    assert to_texts(await new.revisions.aliases(7)) == [alias]
    assert await send(new, await create(new), ("a", "1", 1)) == [("APPLIED", 1)]
    await new.close()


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
    between = (await ledger.seasons.news(0)).now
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
    [deleted] = (await ledger.seasons.news(0)).seasons
    await ledger.seasons.purge(deleted)
    assert await ledger.writes.history(season, "a", (0, 0), 9) == []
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


async def test_a_later_migration_is_applied_once(ledger, place, monkeypatch):
    season = await create(ledger)

    released = schema.migrations
    monkeypatch.setattr(
        schema, "migrations", lambda dialect: [*released(dialect), "CREATE TABLE t (n int)"]
    )
    for _ in range(2):
        await (await open_ledger(*place)).close()
    assert (await ledger.databases[-1].fetch("read_meta"))[0][0] == len(released("sqlite")) + 1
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
