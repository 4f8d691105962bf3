"""Series whose seasons last seconds. The crowd writes to the series, and reads every period."""

import asyncio
import secrets
import time

from chaos.checker.findings import require
from chaos.checker.history import Question
from chaos.checker.series.schedule import SECOND
from chaos.scenario import UNBOUNDED, scenario
from chaos.stage import Stage
from chaos.traffic.runners import PLAYERS, RULES, Runners


@scenario(periods=("5s", "15s", "all-time"), grace=2 * SECOND, **RULES)
async def series_reset(stage: Stage) -> None:
    """The leader dies just before a reset, and each event is sent again after it."""
    runners = Runners(stage.random, stage.writer, stage.series)
    leader, since = await stage.leader(), int(time.time() * SECOND)
    resets_at = runners.season_in(2).ends_at or 0
    async with stage.fault("leader killed across a reset"):
        sending = asyncio.create_task(runners.run_across(resets_at))
        # The checker can keep the loop for a few tenths of a second.
        await runners.sleep_until(resets_at - stage.random.uniform(0.9, 1.4) * SECOND)
        require(time.time() * SECOND < resets_at, "fault", "the leader outlived the reset")
        leader.kill()
        await sending
    await runners.count(since)


@scenario(periods=("2s", "all-time"), grace=SECOND // 2, **RULES)
async def series_outage(stage: Stage) -> None:
    """Every server is down for two whole seasons, which must become FINAL and empty."""
    runners, since = Runners(stage.random, stage.writer, stage.series), int(time.time() * SECOND)
    await runners.send_twice([None] * len(PLAYERS), 0)
    async with stage.fault("every server killed"):
        for node in stage.cluster.nodes:
            node.kill()
        missed = runners.season_in(2.2), runners.season_in(4.2)
        await runners.sleep_until(missed[-1].ends_at or 0)
    await runners.send_twice([None] * len(PLAYERS), 0)
    totals = await runners.count(since)
    require(not any(totals[each.season_id] for each in missed), "promise", f"players: {totals}")


@scenario(periods=("5s", "all-time"), grace=SECOND, **UNBOUNDED)
async def ban_everywhere(stage: Stage) -> None:
    """The leader dies in a ban everywhere, which must then hold in the next season too."""
    cheat = f"cheat {secrets.token_hex(4)}"

    async def play() -> set[str]:
        attempt = await stage.writer.see_through([stage.crowd.event(stage.random, cheat)])
        await stage.new_version()
        await stage.answer(Question("ranks", players=[cheat]))
        return {each.result.outcome for each in attempt.seasons[0]}

    await play()
    async with stage.fault("leader killed in a ban"):
        crash = asyncio.create_task(stage.reach("ban-recorded", await stage.leader()))
        await stage.hold(0.1, 0.2)
        await stage.writer.everywhere(cheat, "ban")
        await crash
    runners = Runners(stage.random, stage.writer, stage.series)
    await runners.sleep_until(runners.season_in(0).ends_at or 0)
    require(await play() == {"BANNED"}, "ban", "the ban does not hold after the reset")
    await stage.writer.everywhere(cheat, "unban")
    require("BANNED" not in await play(), "ban", "the ban outlasts the unban")
