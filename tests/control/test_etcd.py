"""The etcd store when etcd is down, restarted, wiped, restored, full, or behind TLS."""

import asyncio
import shutil
import subprocess
from contextlib import asynccontextmanager

import pytest

from harness.certificates import make_certificates
from harness.servers import Etcd, find_program
from rankshard.control import tuning
from rankshard.control.etcd.endpoints import Endpoints
from rankshard.control.store import Cursor, LeadershipLost, Member, Publication, Stored
from rankshard.errors import ControlUnavailable, InvalidArgument
from tests.control.steps import ADA, BEN, eventually, is_waiting, lead, step, versions


async def with_a_board(connect, etcd):
    claim = await lead(store := await connect(etcd=etcd.url))
    await store.publish(claim, [step("a", 0, 1)])
    return store, claim


async def test_the_store_opens_before_etcd_is_up(connect, tmp_path, monkeypatch):
    server = Etcd(tmp_path)
    store = await connect(etcd=server.url)
    with monkeypatch.context() as patch:
        patch.setattr("rankshard.control.tuning.CALL_SECONDS", 0.2)
        with pytest.raises(ControlUnavailable, match=str(server.port)):
            await store.grant_lease(3)
        with pytest.raises(ControlUnavailable):
            await store.renew_lease(1)
        await store.wait_for_change(Cursor(), 0.3)
    with server:
        assert (await lead(store)).leader == ADA


async def test_prefixes_keep_clusters_apart(connect, etcd):
    for prefix in ("/game", "/game2", "/game/test/"):
        store = await connect(etcd=etcd.url, etcd_prefix=prefix)
        await store.publish(await lead(store), [step(prefix, 0, 1)])
    store = await connect(etcd=etcd.url, etcd_prefix="/game/")
    assert versions(await store.changes(Cursor())) == {"/game": 1}


async def is_compacted_by(store):
    claim = await lead(store)
    for version in (1, 2):
        await store.publish(claim, [step("a", version - 1, version)])
    await store.compact(claim, (await store.changes(Cursor())).cursor.serial)
    return await store.manifest_at("a", 1) is None


def etcdctl(etcd, line):
    command = [find_program("etcdctl"), f"--endpoints={etcd.url}"]
    if tls := etcd.tls:
        command += [f"--cacert={tls.authority}", f"--cert={tls.client_certificate}"]
        command += [f"--key={tls.client_key}"]
    subprocess.run([*command, *line.split()], check=True, capture_output=True)


@pytest.mark.parametrize("other_key", ["/a", "/rankshard", "/rankshard2/leader", "z"])
async def test_the_history_of_another_programs_keys_is_not_compacted(connect, etcd, other_key):
    etcdctl(etcd, f"put {other_key} theirs")
    assert not await is_compacted_by(await connect(etcd=etcd.url))


async def test_with_a_role_for_its_prefix_it_works_and_leaves_compaction_to_etcd(connect, tmp_path):
    tls = make_certificates(tmp_path, mutual=True)
    options = ["--auto-compaction-mode=periodic", "--auto-compaction-retention=3s"]
    with Etcd(tmp_path, tls, options) as server:
        for line in (
            *("user add root:secret", "role add root", "user grant-role root root"),
            *("user add rankshard:secret", "role add own", "user grant-role rankshard own"),
            *("role grant-permission own --prefix readwrite /rankshard/", "auth enable"),
        ):
            etcdctl(server, line)
        store = await connect(
            etcd=server.url,
            etcd_ca=str(tls.authority),
            etcd_cert=str(tls.client_certificate),
            etcd_key=str(tls.client_key),
        )
        cursor = (await store.changes(Cursor())).cursor
        assert not await is_compacted_by(store)

        async def has_etcd_compacted():
            return await store.manifest_at("a", 1) is None

        await eventually(has_etcd_compacted)
        assert versions(await store.changes(cursor)) == {"a": 2}


async def test_a_restart_loses_no_claim_cursor_or_wake_up(connect, etcd):
    store = await connect(etcd=etcd.url)
    claim = await lead(store)
    await store.publish(claim, [step("a", 0, 1), step("b", 0, 1)])
    cursor = (await store.changes(Cursor())).cursor
    waiting = asyncio.create_task(store.wait_for_change(cursor, 60))
    assert await is_waiting(waiting)
    etcd.kill()
    await asyncio.to_thread(etcd.start)

    assert await store.renew_lease(claim.lease)
    assert not waiting.done()
    assert await store.publish(claim, [step("a", 1, 2)]) == [True]
    await asyncio.wait_for(waiting, 5)
    assert versions(await store.changes(cursor)) == {"a": 2}


async def test_the_watch_wakes_a_reader_even_past_compaction(connect, etcd, monkeypatch):
    monkeypatch.setattr("rankshard.control.tuning.ETCD_POLL_SECONDS", 60)
    store, claim = await with_a_board(connect, etcd)
    cursor = (await store.changes(Cursor())).cursor
    for term in (1, 2, 3):
        await store.record_term(claim, term)
    await store.compact(claim, cursor.serial + 3)

    waiting = asyncio.create_task(store.wait_for_change(cursor, 60))
    assert await is_waiting(waiting)
    await store.publish(claim, [step("a", 1, 2)])
    await asyncio.wait_for(waiting, 5)
    assert versions(await store.changes(cursor)) == {"a": 2}


async def test_a_stalled_watch_hides_no_change(connect, etcd, monkeypatch):
    @asynccontextmanager
    async def stalled(*_):
        yield asyncio.Event()

    monkeypatch.setattr(Endpoints, "watch", stalled)
    store = await connect(etcd=etcd.url)
    claim = await lead(store)
    waiting = asyncio.create_task(store.wait_for_change((await store.changes(Cursor())).cursor, 60))
    assert await is_waiting(waiting)
    await store.beat(claim, b"")
    assert not await is_waiting(waiting, 15)


async def test_a_reader_far_behind_misses_nothing(connect, etcd, monkeypatch):
    monkeypatch.setattr("rankshard.control.tuning.JOURNAL_CALLS", 2)
    store = await connect(etcd=etcd.url)
    claim = await lead(store)
    cursor = (await store.changes(Cursor())).cursor
    await store.publish(claim, [step("a", 0, 1)])
    for _ in range(2 * tuning.JOURNAL_ENTRIES_PER_CALL):
        await store.beat(claim, b"")
    assert versions(await store.changes(cursor)) == {"a": 1}


async def test_a_cursor_that_was_compacted_away_misses_nothing(connect, etcd):
    store = await connect(etcd=etcd.url)
    claim = await lead(store)
    await store.publish(claim, [step(board, 0, 1) for board in "abc"])
    cursor = (await store.changes(Cursor())).cursor
    await store.publish(claim, [step("a", 1, 2)])
    await store.withdraw(claim, ["b"])
    await store.compact(claim, (await store.changes(cursor)).cursor.serial)

    await asyncio.wait_for(store.wait_for_change(cursor, 60), 5)
    changes = await store.changes(cursor)
    assert (versions(changes), changes.cursor.boards) == ({"a": 2, "c": 1}, {"a", "c"})


async def test_a_reader_fetches_no_board_that_did_not_change(connect, etcd, monkeypatch):
    store = await connect(etcd=etcd.url)
    claim = await lead(store)
    await store.publish(claim, [step(str(number), 0, 1) for number in range(1_000)])
    cursor = (await store.changes(Cursor())).cursor
    await store.publish(claim, [step("7", 1, 2)])
    answers = []
    transact = Endpoints.transact

    async def record(endpoints, request):
        answers.append(await transact(endpoints, request))
        return answers[-1]

    monkeypatch.setattr(Endpoints, "transact", record)
    assert versions(await store.changes(cursor)) == {"7": 2}
    assert len(answers) <= 3
    assert sum(read.response_range.count for each in answers for read in each.responses) < 10


async def test_a_wipe_voids_claims_and_cursors(connect, etcd):
    store, claim = await with_a_board(connect, etcd)
    cursor = (await store.changes(Cursor())).cursor
    await asyncio.to_thread(etcd.wipe)

    assert not await store.renew_lease(claim.lease)
    assert (await store.changes(cursor)).cursor.boards == set()
    await asyncio.wait_for(store.wait_for_change(cursor, 60), 5)
    with pytest.raises(LeadershipLost):
        await store.publish(claim, [step("a", 0, 2)])
    await store.publish(await lead(store), [step("b", 0, 1)])
    with pytest.raises(LeadershipLost):
        await store.publish(claim, [step("a", 0, 2)])
    changes = await store.changes(cursor)
    assert (versions(changes), changes.cursor.boards) == ({"b": 1}, {"b"})
    assert changes.cursor.generation != cursor.generation


async def test_a_restored_etcd_is_read_anew(connect, etcd, tmp_path):
    store, claim = await with_a_board(connect, etcd)
    etcd.kill()
    shutil.copytree(etcd.data, tmp_path / "backup")
    await asyncio.to_thread(etcd.start)
    await store.publish(claim, [step("a", 1, 2), step("b", 0, 1)])
    cursor = (await store.changes(Cursor())).cursor
    etcd.kill()
    etcd.data = tmp_path / "backup"
    await asyncio.to_thread(etcd.start)

    for revisions_past_cursor in (-1, 0, 1):
        changes = await store.changes(cursor)
        assert changes.cursor.serial - cursor.serial == revisions_past_cursor
        assert (versions(changes), changes.cursor.boards) == ({"a": 1}, {"a"})
        await store.beat(claim, b"")


async def test_late_copies_of_writes_do_nothing(connect, etcd, monkeypatch):
    sent = []
    transact = Endpoints.transact

    async def record(endpoints, request):
        sent.append((endpoints, request))
        return await transact(endpoints, request)

    monkeypatch.setattr(Endpoints, "transact", record)
    store = await connect(etcd=etcd.url)
    claim = await lead(store)
    await store.register(claim.lease, Member("shard", 1, "127.0.0.1:3"))
    await store.publish(claim, [step("unloaded", 0, 1), step("reloaded", 0, 1)])
    await store.beat(claim, b"old")
    await store.withdraw(claim, ["unloaded", "reloaded"])
    copies = list(sent)
    await store.register(claim.lease, Member("shard", 1, "127.0.0.1:3", draining=True))
    await store.publish(claim, [step("reloaded", 0, 2)])
    await store.record_term(claim, 4)
    await store.beat(claim, b"new")

    before = await store.changes(Cursor())
    for endpoints, request in copies:
        await transact(endpoints, request)
    assert await store.changes(Cursor()) == before


async def test_a_full_etcd_can_be_read_and_compacted(connect, tmp_path):
    with Etcd(tmp_path, options=["--quota-backend-bytes=1000000"]) as server:
        store = await connect(etcd=server.url)
        claim = await lead(store)
        before = (await store.changes(Cursor())).cursor
        await store.publish(claim, [step("a", 0, 1)])
        await store.publish(claim, [step("a", 1, 2)])

        async def fill():
            await store.beat(claim, bytes(200_000))
            return False

        with pytest.raises(ControlUnavailable, match="out of space"):
            await eventually(fill)
        changes = await store.changes(before)
        assert versions(changes) == {"a": 2}
        assert changes == await store.changes(Cursor())
        assert await store.manifest_at("a", 1)
        await store.compact(claim, changes.cursor.serial)
        assert await store.manifest_at("a", 1) is None


@pytest.mark.parametrize("size_bytes", [1_700_000, 3_000_000])
async def test_an_oversized_manifest_is_refused(connect, etcd, size_bytes):
    store = await connect(etcd=etcd.url)
    with pytest.raises(ControlUnavailable, match=r"refused.*large"):
        await store.publish(await lead(store), [Publication(Stored("a", 1, bytes(size_bytes)), 0)])


@pytest.mark.parametrize("mutual", [False, True])
async def test_tls_admits_only_the_right_certificates(connect, tmp_path, monkeypatch, mutual):
    ours = make_certificates(tmp_path / "ours", mutual=mutual)
    theirs = make_certificates(tmp_path / "theirs")
    anonymous = {"etcd_ca": str(ours.authority)}
    known, unknown = (
        anonymous | {"etcd_cert": str(each.client_certificate), "etcd_key": str(each.client_key)}
        for each in (ours, theirs)
    )
    with Etcd(tmp_path, tls=ours) as server:
        await lead(await connect(etcd=server.url, **(known if mutual else anonymous)), BEN)

        monkeypatch.setattr("rankshard.control.tuning.CALL_SECONDS", 0.3)
        distrustful = known | {"etcd_ca": str(theirs.authority)}
        for settings in [distrustful, anonymous, unknown] if mutual else [distrustful]:
            with pytest.raises(ControlUnavailable):
                await (await connect(etcd=server.url, **settings)).members()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"etcd": " , "}, "no URL"),
        ({"etcd": "ftp://127.0.0.1"}, "is not like"),
        ({"etcd": "http://127.0.0.1:port"}, "malformed"),
        ({"etcd": "http://user:secret@127.0.0.1"}, "no password"),
        ({"etcd": "http://127.0.0.1", "etcd_ca": "ca.pem"}, "must start with https"),
        ({"etcd": "https://127.0.0.1", "etcd_cert": "client.pem"}, "both"),
        ({"etcd": "https://127.0.0.1", "etcd_ca": "missing.pem"}, "cannot read missing.pem"),
    ],
)
async def test_bad_settings_are_explained(connect, settings, complaint):
    with pytest.raises(InvalidArgument, match=complaint):
        await connect(**settings)
