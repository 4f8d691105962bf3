"""Erasures, prunes, purges and closes: cut short after every step, and begun again."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import pairwise

import pytest

from rankshard import Action, ScoreEvent
from rankshard.failpoints import Failpoint
from rankshard.keys.columns import to_texts
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import open_ledger
from rankshard.ledger.catalog.records import to_json
from rankshard.model.events import WriteRequest
from rankshard.model.season import Note, Watermark
from tests.ledger.steps import TERM, create, dump, history, scanned, send, send_columns, small_lists

GONE = "user77"
NOTE = to_json(Note(f"played with {GONE}", "replay", "referee"))


class Cut(Exception):
    pass


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    small_lists(monkeypatch)
    for name, size in {"STEP_ROWS": 12, "STEP_BLOCKS": 3, "SCAN_ROWS": 10}.items():
        monkeypatch.setattr(f"rankshard.ledger.tuning.{name}", size)


def step_or_cut(left):
    if not left.pop():
        raise Cut


async def with_cuts(work, between=None, are_longer=True):
    """Each try gets one more step than the one before, or else two. Returns how many there were."""
    for tries in range(1, 999):
        step = partial(step_or_cut, list(range(tries if are_longer else 2)))
        with Failpoint.STEP_TAKEN.armed(step), suppress(Cut):
            await work()
            return tries
        if between:
            await between()
    raise AssertionError("it never ends")


async def fill(ledger, **rules):
    """GONE has many events, and 40 others tie with them."""
    season, time = await create(ledger, **rules), {"seconds": 10**9}
    names = [GONE] * 150 + [f"user{number}" for number in range(50, 91) if number != 77]
    events = [
        ScoreEvent(
            player_id=id, event_id=f"{id}:{n}", match_id=f"match9{id}", score=5, completed_at=time
        )
        for n, id in enumerate(names)
    ]
    await send_columns(ledger, season, events)
    # These share a block with an action.
    mixed = [WriteRequest("user60", "r", Action.ACTION_UNBAN, note=NOTE)]
    await ledger.writes.apply(season, [*mixed, WriteRequest("user60", "s", score=1)])
    return season


async def close(ledger, season):
    season = await ledger.seasons.begin_close(season.uid)
    await ledger.seasons.seal(season)
    chunks = 0
    # Each chunk is made by a leader who knows only those that are stored.
    while (entries := await anext(ledger.closing.entries_after(season, chunks), None)) is not None:
        await ledger.closing.store_chunk(season.uid, chunks, entries, TERM)
        chunks += 1
    whole = (await scanned(ledger, season))[1]
    total = Watermark(0, 0, len(whole), entry_checksum(whole))
    assert await ledger.closing.finalize(season.uid, chunks, total, 1, TERM)
    assert chunks > 2
    return await ledger.seasons.get(season.uid)


async def listed(ledger, season, number):
    """A revision's ids in order, once it is seen to agree with its own checksum."""
    async with ledger.scans.revision(season.uid, number) as scan:
        parts = [Delta.adding(chunk) async for chunk in scan.chunks]
    whole = Delta.join([*parts, scan.amendments]).folded()
    assert set(whole.signs) == {1}
    assert scan.watermarks == (Watermark(0, 0, len(whole), entry_checksum(whole)),)
    return to_texts(season.rules.key_format.player_ids(whole.keys))


async def erase(ledger, season, player_id=GONE):
    erasure = await ledger.requests.request(player_id, player_id, "admin", f"{player_id} asked")
    await ledger.erasing.exclude(erasure, TERM)
    await ledger.erasing.erase(erasure, await ledger.seasons.get(season.uid), TERM, lambda _: None)
    await ledger.requests.finish(erasure, TERM)


async def holds(ledger, text):
    rows = await dump(ledger)
    # The leader trims it.
    del rows["outbox"]
    return text in repr(rows)


async def amend(ledger, season, player_id, action, request_id):
    request = WriteRequest(player_id, request_id, Action.Value(f"ACTION_{action}"), note=NOTE)
    return (await ledger.amendments.amend(await ledger.seasons.get(season.uid), [request]))[
        1
    ].number


async def test_an_erasure_takes_short_steps_and_keeps_the_events_under_the_alias(ledger):
    season = await fill(ledger)

    async def others_write():
        assert await send(ledger, season, ("user50", "more", 5), (GONE, "late", 9)) == [
            ("UNCHANGED", 5),
            ("SUPERSEDED", None),
        ]

    assert await with_cuts(lambda: erase(ledger, season), others_write) > 5
    assert not await holds(ledger, GONE)
    [alias] = {
        cell for row in (await dump(ledger))["players"] for cell in row if "erased-" in str(cell)
    }
    events = await history(ledger, season, alias)
    assert [each.request.score for each in events] == [5] * 150 + [None]
    assert {(each.request.event_id, each.request.match_id) for each in events} == {("", "")}
    table, replayed = [(await scanned(ledger, season, replay=flag))[1] for flag in (False, True)]
    assert (len(table), table.keys.tolist()) == (40, replayed.keys.tolist())


async def test_a_final_tie_is_rewritten_all_at_once_and_can_still_be_amended(ledger):
    season = await fill(ledger, first_wins=True)
    await ledger.writes.apply(season, [WriteRequest("user80", "same", Action.ACTION_CORRECT, 5)])
    season = await close(ledger, season)
    await amend(ledger, season, "user80", "BAN", "1")
    before = [await listed(ledger, season, number) for number in (1, 2)]

    async def places_stay():
        after = [await listed(ledger, season, number) for number in (1, 2)]
        for old, new in zip(before, after, strict=True):
            assert all(a == b or b.startswith("erased-") for a, b in zip(old, new, strict=True))
        return after

    for player_id in (GONE, "user55"):
        assert await with_cuts(lambda own=player_id: erase(ledger, season, own), places_stay) > 2
        assert not await holds(ledger, player_id)
    first, _ = await places_stay()
    assert (
        await listed(ledger, season, await amend(ledger, season, "user80", "UNBAN", "2")) == first
    )
    for name in (first[5], "user90", first[27], "user50"):
        first.remove(name)
        assert (
            await listed(ledger, season, await amend(ledger, season, name, "REMOVE", "3")) == first
        )


async def test_a_prune_goes_on_from_any_step_and_keeps_every_action(ledger):
    season = await fill(ledger)
    actions = [WriteRequest(GONE, f"r{number}", Action.ACTION_UNBAN) for number in range(9)]
    for number, action in enumerate(actions):
        await ledger.writes.apply(season, [action])
        await send(ledger, season, (GONE, f"between{number}", 1))
    season = await close(ledger, season)
    await send(ledger, season, ("only-refused", "e", 1))
    season = await ledger.seasons.begin_prune(season.uid)

    async def history_can_be_read():
        return [each.request for each in await history(ledger, season, GONE)]

    def prune():
        return ledger.removal.prune(season, TERM, lambda _: None)

    assert await with_cuts(prune, history_can_be_read, are_longer=False) > 3
    pruned = await ledger.seasons.get(season.uid)
    assert (pruned.is_pruning, pruned.events_pruned) == (False, 190 + 1 + 9 + 1)
    assert await history_can_be_read() == actions
    await send(ledger, season, ("after", "e", 1))
    assert [each.request.event_id for each in await history(ledger, season, "user60")] == ["r"]
    assert all(one.is_duplicate for one in (await ledger.writes.apply(season, actions)).answers)
    assert not any([await holds(ledger, text) for text in ("match9", "only-refused", "'after'")])


@pytest.mark.parametrize("steps", [3, 6, 12])
async def test_an_erasure_in_the_middle_of_a_prune_leaves_no_entry_without_its_event(ledger, steps):
    season = await ledger.seasons.begin_prune((await close(ledger, await fill(ledger))).uid)
    with Failpoint.STEP_TAKEN.armed(partial(step_or_cut, list(range(steps)))), suppress(Cut):
        await ledger.removal.prune(season, TERM, lambda _: None)
    await erase(ledger, season)
    await ledger.removal.prune(season, TERM, lambda _: None)
    [alias] = to_texts(await ledger.revisions.aliases(season.uid))
    events = await history(ledger, season, alias)
    assert [each.request.action for each in events] == [Action.ACTION_ERASE]
    assert not await holds(ledger, GONE)


async def test_an_id_leaves_the_note_of_its_own_revision_and_a_lifted_ban_stays_lifted(ledger):
    season = await fill(ledger)
    await ledger.writes.apply(season, [WriteRequest(GONE, "ban", Action.ACTION_BAN)])
    season = await close(ledger, season)
    note = to_json(Note("pardoned", f"match9{GONE}", "referee"))
    await ledger.amendments.amend(season, [WriteRequest(GONE, "1", Action.ACTION_UNBAN, note=note)])
    await erase(ledger, season)
    assert not await holds(ledger, GONE)
    await ledger.erasing.readmit(GONE, [season], TERM)
    back = WriteRequest(GONE, "2", Action.ACTION_CORRECT, 1, note=note)
    _, revision = await ledger.amendments.amend(season, [back])
    assert GONE in await listed(ledger, season, revision.number)


async def test_a_late_result_of_a_readmitted_id_moves_no_sealed_head(ledger):
    season = await fill(ledger)
    await erase(ledger, season)
    await ledger.erasing.readmit(GONE, [season], TERM)
    await ledger.seasons.seal(season)
    sealed = await ledger.outbox.heads(season)
    assert await send(ledger, season, (GONE, "late", 1)) == [("OUT_OF_SEASON", None)]
    assert await ledger.outbox.heads(season) == sealed


async def test_a_purge_goes_on_from_any_step_and_takes_nothing_else(ledger):
    await send(ledger, await create(ledger, name="other"), ("a", "1", 1))
    before = await dump(ledger)
    season = await close(ledger, await fill(ledger, first_wins=True))
    await erase(ledger, season)
    await ledger.seasons.delete(season.uid)
    assert await with_cuts(lambda: ledger.removal.purge(season, TERM, lambda _: None)) > 3
    after = await dump(ledger)
    assert {name for name in after if after[name] != before[name]} == {
        "meta",
        "erasures",
        "exclusions",
    }


async def test_a_write_that_overlaps_the_exclusion_is_found(postgres):
    ledger = await open_ledger("", [postgres.create_database()])
    season, decided, may_commit = await create(ledger), asyncio.Event(), asyncio.Event()

    async def pause():
        decided.set()
        await may_commit.wait()

    with Failpoint.BEFORE_COMMIT.armed(pause):
        writing = asyncio.ensure_future(send(ledger, season, (GONE, "1", 1)))
        await decided.wait()
    await ledger.erasing.exclude(await ledger.requests.request("r", GONE, "admin", "asked"), TERM)
    locating = asyncio.ensure_future(ledger.erasing.locate(GONE, [season]))
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    while not locating.done() and postgres.execute(postgres.dsn(), waiting) == "0":
        await asyncio.sleep(0.01)
    may_commit.set()
    assert (await writing, await locating) == ([("APPLIED", 1)], (season.uid,))
    await ledger.close()


async def test_a_database_that_is_added_later_refuses_the_ids_erased_before(postgres):
    dsns = [postgres.create_database() for _ in range(2)]
    ledger, names = await open_ledger("", dsns[:1]), [f"gone-{number}" for number in range(30)]
    season = await create(ledger)
    for name in names:
        await erase(ledger, season, name)
    assert await ledger.erasing.readmit(names[0], [season], TERM)
    wider = await open_ledger("", dsns)
    answers = await send(
        wider, await create(wider, name="wide"), *((name, "e", 1) for name in names)
    )
    assert answers == [("APPLIED", 1)] + [("SUPERSEDED", None)] * 29
    for each in (ledger, wider):
        await each.close()


async def test_a_sqlite_file_keeps_no_erased_or_deleted_id_in_its_free_pages(tmp_path):
    ledger = await open_ledger(str(tmp_path), [])
    season, deleted = await fill(ledger), await fill(ledger, name="deleted")
    await ledger.removal.purge(deleted, TERM, print)
    await erase(ledger, season)
    await ledger.outbox.trim(0, [(season.uid, 0, 10**9)])
    await ledger.close()
    assert GONE.encode() not in (tmp_path / "ledger.db").read_bytes()


async def test_a_step_of_a_purge_on_sqlite_does_no_more_work_on_a_larger_season(tmp_path):
    ledger, most = await open_ledger(str(tmp_path), []), {}
    ticks = []
    async with ledger.databases[0].write() as writer:
        await writer.run(
            lambda: writer.connected().set_progress_handler(lambda: ticks.append(0), 100)
        )
    for size in (100, 2_000):
        season, steps = await create(ledger, name=str(size)), []
        await send(ledger, season, *((f"p{number}", "e", 1) for number in range(size)))
        await ledger.removal.purge(season, TERM, lambda _, steps=steps: steps.append(len(ticks)))
        most[size] = max(after - before for before, after in pairwise(steps))
    await ledger.close()
    assert most[2_000] < 2 * most[100]


async def test_on_sqlite_steps_leave_room_for_another_process(tmp_path):
    ledger, other = await open_ledger(str(tmp_path), []), await open_ledger(str(tmp_path), [])
    season, kept = await fill(ledger), await create(ledger, name="kept")
    await ledger.seasons.delete(season.uid)
    purging, writes = asyncio.ensure_future(ledger.removal.purge(season, TERM, print)), 0
    while not purging.done():
        await send(other, kept, ("a", str(writes := writes + 1), 1))
    assert (purging.result(), writes > 5) == (None, True)
    for each in (ledger, other):
        await each.close()
