"""The ledger on PostgreSQL as operators really run it: URLs, standbys, poolers and publications."""

import asyncio
import os
import shutil
import socket
from contextlib import suppress
from functools import partial
from urllib.parse import quote

import pytest

from chaos.rig.proxy import Network
from harness.certificates import make_certificates
from harness.servers import HOST, PgBouncer, Postgres, free_port, wait_until
from rankshard import FailedPrecondition, InvalidArgument, LedgerUnavailable, RankshardError
from rankshard.ledger import open_ledger
from rankshard.ledger.drivers import postgres as driver
from rankshard.ledger.drivers import postgres_url, statements
from rankshard.ledger.heads import lock_heads
from rankshard.model.events import WriteRequest
from rankshard.model.season import PlayWindow, Rules


@pytest.fixture
async def connect():
    opened = []

    async def connect(*urls):
        opened.append(await open_ledger("", urls))
        return opened[-1]

    yield connect
    for ledger in opened:
        await ledger.close()


async def play(ledger, player_id="玩家"):
    season = await ledger.seasons.create("s", Rules(), PlayWindow(), 1)
    written = await ledger.writes.apply(season, [WriteRequest(player_id, "e", score=5)])
    assert written.answers[0].score_after == 5
    return season


async def setting(ledger, name):
    async with ledger.databases[0].read() as transaction:
        return await transaction._connection.fetchval(f"SHOW {name}")


@pytest.mark.parametrize(
    "query",
    [
        "connect_timeout=10",
        "keepalives=1&keepalives_idle=30&tcp_user_timeout=9000",
        "channel_binding=prefer&gssencmode=disable&client_encoding=utf8",
        "target_session_attrs=any&application_name=game&options=-c%20work_mem%3D8MB",
    ],
)
async def test_usual_parameters_work(postgres, connect, query):
    await play(await connect(f"{postgres.create_database()}?{query}"))


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("channel_binding=require", "channel_binding"),
        ("target_session_attrs=standby", "target_session_attrs"),
        ("connect_timeout=soon", "connect_timeout"),
        ("sslmode=verify-full", "sslrootcert"),
        ("sslmode=verify-full&sslrootcert=/absent", "sslrootcert"),
        ("sslmode=sometimes", "sslmode"),
        ("pgbouncer=true", "pgbouncer"),
    ],
)
async def test_a_parameter_that_cannot_work_is_named_and_not_waited_out(
    postgres, connect, monkeypatch, tmp_path, query, named
):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InvalidArgument, match=named):
        await connect(f"{postgres.dsn()}?{query}")


@pytest.mark.parametrize(
    "password", ["hun/ter2", "123/ter2", "hun?ter2", "1#ter2", "a@ter2", "[ter2"]
)
async def test_no_part_of_a_password_is_quoted(connect, password):
    with pytest.raises(InvalidArgument, match="percent-encode") as raised:
        await connect(f"postgresql://user:{password}@{HOST}:{free_port()}/db")
    assert "ter2" not in str(raised.value)


async def test_the_systems_authorities_can_vouch_for_the_server(connect, tmp_path, monkeypatch):
    ours, others = make_certificates(tmp_path / "ours"), make_certificates(tmp_path / "others")
    with Postgres(tmp_path / "postgres") as server:
        owner = server.data.stat()
        for source, name in (
            (ours.server_certificate, "server.crt"),
            (ours.server_key, "server.key"),
        ):
            os.chown(shutil.copy(source, server.data / name), owner.st_uid, owner.st_gid)
            (server.data / name).chmod(0o600)
        server.stop()
        server.settings["ssl"] = "on"
        server.start()
        monkeypatch.setenv("SSL_CERT_FILE", str(others.authority))
        with pytest.raises(LedgerUnavailable, match="certificate verify failed"):
            await connect(f"{server.dsn()}?sslrootcert=system")
        monkeypatch.setenv("SSL_CERT_FILE", str(ours.authority))
        await play(await connect(f"{server.dsn()}?sslrootcert=system"))


async def test_the_primary_is_found_behind_a_silent_host_and_a_standby(
    postgres, connect, tmp_path, monkeypatch
):
    monkeypatch.setattr("rankshard.ledger.tuning.CONNECT_SECONDS", 2.0)
    name = postgres.create_database().rpartition("/")[2]
    standby = Postgres(tmp_path)
    standby.follow(postgres.port)
    with standby, socket.create_server((HOST, 0)) as silent:
        ports = silent.getsockname()[1], standby.port, postgres.port
        hosts = ",".join(f"{HOST}:{port}" for port in ports)
        await play(await connect(f"postgresql://postgres@{hosts}/{name}"))
        listed = f"host={HOST},{HOST}&port={standby.port},{postgres.port}&user=postgres"
        await play(await connect(f"postgresql:///{name}?{listed}"))
        with pytest.raises(LedgerUnavailable, match="standby"):
            await connect(standby.dsn(name))


async def test_a_cancelled_wait_for_the_standby_is_not_acknowledged_nor_is_its_retry(
    connect, tmp_path
):
    with Postgres(tmp_path, client_min_messages="error", synchronous_commit="local") as server:
        ledger = await connect(server.dsn())
        await play(ledger)
        server.execute(server.dsn(), "ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        await ledger.close()
        server.stop()
        server.start()
        season = (await ledger.seasons.listed())[0]
        for _ in range(2):
            event = WriteRequest("late", "e", score=1)
            writing = asyncio.ensure_future(ledger.writes.apply(season, [event]))
            await asyncio.to_thread(wait_until, server.cancel_waits, "the commit to wait")
            with pytest.raises(LedgerUnavailable, match="did not confirm"):
                await writing


async def test_a_pooler_in_session_mode_works_and_keeps_our_settings(postgres, connect, tmp_path):
    dsn = postgres.create_database()
    with PgBouncer(tmp_path, postgres) as pooler:
        ledger = await connect(dsn.replace(str(postgres.port), str(pooler.port), 1))
        season = await play(ledger)
        assert await setting(ledger, "lock_timeout") == "8s"
        async with ledger.scans.standings(season) as scan:
            assert [len(chunk) async for chunk in scan.chunks] == [1]


async def test_every_table_can_be_published(postgres, connect):
    dsn = postgres.create_database()
    postgres.execute(dsn, "CREATE PUBLICATION everything FOR ALL TABLES")
    await play(await connect(dsn))
    keyless = """SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
        AND relkind = 'r' AND oid NOT IN (SELECT indrelid FROM pg_index WHERE indisprimary)"""
    assert postgres.execute(dsn, keyless) == ""


async def test_a_database_that_cannot_hold_every_id_is_refused_at_start(postgres, connect):
    postgres.execute(postgres.dsn(), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(FailedPrecondition, match=r"LATIN1.*UTF8"):
        await connect(postgres.dsn("latin"))


async def test_a_bug_in_a_statement_is_no_outage_and_costs_no_other_connection(
    postgres, connect, monkeypatch
):
    wrong = statements.Statement("SELECT no_such_column FROM meta", ())
    monkeypatch.setitem(statements.statements("postgres"), "wrong", wrong)
    [database] = (await connect(postgres.create_database())).databases

    async def backend():
        async with database.read() as transaction:
            await asyncio.sleep(0)
            return (await transaction.fetch("backend"))[0][0]

    before = set(await asyncio.gather(*(backend() for _ in range(3))))
    with pytest.raises(RankshardError, match="no_such_column") as raised:
        await database.fetch("wrong")
    assert raised.value.code == "INTERNAL"
    assert await backend() in before


async def test_a_scan_notices_a_silent_link_and_outlasts_a_slow_server(
    postgres, connect, monkeypatch
):
    monkeypatch.setattr("rankshard.ledger.tuning.SCAN_SILENCE_SECONDS", 0.3)
    slow = f"{driver._text('all_standings')} AND pg_sleep(2) IS NOT NULL"
    texts = driver._text
    monkeypatch.setattr(driver, "_text", lambda of: slow if of == "all_standings" else texts(of))
    dsn, network = postgres.create_database(), Network()
    port = network.link("server", "ledger", postgres.port)
    ledger = await connect(dsn.replace(str(postgres.port), str(port), 1))
    season = await play(ledger)
    await ledger.close()

    async def scan():
        async with ledger.scans.standings(season) as scan:
            return [len(chunk) async for chunk in scan.chunks]

    def is_scanning():
        return postgres.execute(dsn, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    try:
        # A connection that went silent in the pool does not take a whole statement's time.
        monkeypatch.setattr("rankshard.ledger.tuning.STATEMENT_SECONDS", 600)
        assert await scan() == [1]
        network.silence(["server"], ["ledger"])
        with pytest.raises(LedgerUnavailable):
            await asyncio.wait_for(scan(), 8)
        assert await scan() == [1]
        monkeypatch.setattr("rankshard.ledger.tuning.STATEMENT_SECONDS", 1.0)
        await ledger.close()
        scanning = asyncio.ensure_future(scan())
        await asyncio.to_thread(wait_until, is_scanning, "the scan")
        network.silence(["server"], ["ledger"])
        with pytest.raises(LedgerUnavailable):
            await asyncio.wait_for(scanning, 60)
    finally:
        await ledger.close()
        network.close()


async def test_a_socket_folder_may_be_the_host(connect, tmp_path):
    [url] = postgres_url.parse_url(f"postgresql:///db?host={quote(str(tmp_path))}", "it").each_host
    with pytest.raises(LedgerUnavailable, match="No such file"):
        await connect(url)


async def test_a_writer_that_falls_silent_within_a_statement_loses_its_locks(postgres, connect):
    frozen, ledger = await connect(url := postgres.create_database()), await connect(url)
    season = await play(ledger)
    write = partial(ledger.writes.apply, season, [WriteRequest("a", "e", score=7)])
    scores = []
    # The frozen writer's own commit fails, once it has been ended.
    with suppress(LedgerUnavailable):
        async with frozen.databases[0].write() as transaction:
            await lock_heads(transaction, [(season.uid, 0)])
            # The server now waits for the rest, and does not count that as being idle.
            await transaction._connection.prepare("SELECT 1")
            with pytest.raises(LedgerUnavailable):
                await write()
            scores.append((await write()).answers[0].score_after)
    assert scores == [7]
