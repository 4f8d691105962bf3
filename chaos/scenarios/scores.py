"""Awkward writes, on a cluster that is otherwise sound."""

import asyncio
import time
from dataclasses import replace

from chaos.checker.findings import require
from chaos.checker.history import Question
from chaos.checker.model import Write
from chaos.checker.series.schedule import SECOND
from chaos.scenario import UNBOUNDED, scenario
from chaos.stage import Stage
from chaos.waiting import until
from rankshard.v1 import seasons_pb2


@scenario(operator="sum")
async def duplicates(stage: Stage) -> None:
    """Each event is sent three times at once, in different orders and through both gateways."""
    async with stage.fault("duplicates"):
        for _ in range(10):
            events = [stage.crowd.event(stage.random) for _ in range(50)]
            copies = [stage.random.sample(events, len(events)) for _ in range(3)]
            replies = await asyncio.gather(*map(stage.writer.apply, copies))
            new = sum(not result.is_duplicate for reply in replies for result in reply)
            require(new <= len(events), "doubled", f"{new} of {len(events)} events were new")


@scenario(operator="latest")
async def reordering(stage: Stage) -> None:
    """Events arrive out of order, by their times and by their score versions."""
    async with stage.fault("reordering"):
        now, events = int(time.time() * SECOND), []
        for number, player in enumerate(stage.random.sample(stage.crowd.players, 100)):
            for step in range(6):
                event, version = stage.crowd.event(stage.random, player), number % 2 * (now + step)
                events.append(event._replace(completed_at=now + step, version=version or None))
        stage.random.shuffle(events)
        replies = await asyncio.gather(*(stage.writer.apply(events[n::12]) for n in range(12)))
        outcomes = {result.outcome for reply in replies for result in reply}
        require({"SUPERSEDED", "UNCHANGED"} <= outcomes, "fault", "no event came too late")


@scenario(**UNBOUNDED)
async def corrections(stage: Stage) -> None:
    """Players rise from the last bucket to the first, and are corrected down again."""

    async def has_buckets() -> bool:
        return len((await stage.layout()).buckets) > 2

    await until(has_buckets, "several buckets", "fault")
    async with stage.fault("corrections"):
        players = stage.random.sample(stage.crowd.players, 150)
        for sign in (1, -1, 1, -1):
            await stage.writer.correct(
                {player: sign * stage.random.randint(5_000, 5_050) for player in players}
            )
            await stage.new_version()


@scenario(repeats=False, **UNBOUNDED)
async def late_results(stage: Stage) -> None:
    """Results straddle the cut-off and the grace, and the leader dies as it closes the season."""
    await stage.crowd.stop("moderator")
    ends_at, grace = int((time.time() + 3) * SECOND), SECOND
    update = seasons_pb2.UpdateSeasonRequest(season_id=stage.season_id)
    update.ends_at.FromMicroseconds(ends_at)
    update.grace.FromMicroseconds(grace)
    await stage.call(update)
    require(time.time() * SECOND < ends_at, "fault", "the end was set too late")
    model = stage.checker.replay.season
    model.rules = replace(model.rules, ends_at=ends_at, grace=grace)

    async with stage.fault("cut-off, and a crash in the close"):
        crash = asyncio.create_task(stage.reach("season-sealed", await stage.leader()))
        outcomes = set()
        while not crash.done():
            times = ends_at - 1, ends_at, ends_at + 1
            events = [stage.crowd.event(stage.random)._replace(completed_at=at) for at in times]
            just_in_time, *_ = await stage.writer.apply(events)
            if time.time() * SECOND > ends_at:
                outcomes.add(just_in_time.is_counted)
            await asyncio.sleep(0.03)
        await crash
        require(len(outcomes) == 2, "fault", "results did not arrive on both sides of the close")
        await stage.final()

    async with stage.fault("revision 2, and every shard lost"):
        stage.reader.revision = 1
        await stage.crowd.stop()
        best = (await stage.answer(Question("top", size=1))).entries[0]
        await stage.writer.apply([Write(best.player_id, stage.writer.new_id(), "remove")])
        revised = await stage.answer(Question("export", revision=2))
        require(revised.revision == 2, "fault", "no second revision was made")
        await stage.answer(Question("export"))
        for shard in stage.cluster.shards:
            shard.kill()
