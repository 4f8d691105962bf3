"""Each race is played on the simulator with no random fault, and the checker sees every answer."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from chaos.checker.history import LEAVER, Question
from chaos.checker.model import Rules, Write
from chaos.simulator.simulation import play
from chaos.simulator.world.shape import draw_shape
from chaos.traffic.gateway import creation
from rankshard import DeadlineExceeded, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.v1.operations_pb2 import RebuildRequest, VerifyRequest
from rankshard.v1.scores_pb2 import ErasePlayerRequest
from rankshard.v1.seasons_pb2 import CloseSeasonRequest
from rankshard_coordinator import metrics
from rankshard_coordinator.verify.reconcile import Reconciler

DRAWN = draw_shape(Random(0))
SIZES = {"replicas": 1, "piece_members": 10, "min_piece_members": 3}
SMALL = replace(DRAWN.coordinator, idle_seconds=1, **SIZES)
SHAPE = replace(DRAWN, shards=2, coordinators=2, gateways=1, coordinator=SMALL)
ERASURE = ErasePlayerRequest(player_id=LEAVER, request_id="r", reason="r")


class Script:
    def __init__(self, world):
        self.world, self.game = world, world.users.add_game("s", Rules())
        [self.gateway] = world.users.gateways

    async def write(self, players=2):
        write_id = self.game.writer.new_id()
        score = int(write_id[1:])
        await self.game.writer.apply(
            [Write(f"p{n}", write_id, score=score) for n in range(players)]
        )

    async def see_it_all(self):
        """Reads all the while, so that no wrong version goes unseen."""
        async with asyncio.timeout(30):
            while True:
                answer = (await self.game.reader.ask(self.gateway, Question("export"))).answer
                replay = self.game.checker.replay
                is_due = answer and answer.is_final == replay.is_closing
                if is_due and answer.entries == replay.newest_board().entries:
                    return
                await asyncio.sleep(0.01)

    async def grow(self):
        await self.write(30)
        await asyncio.sleep(3)

    async def rebuild_well(self):
        assert (await self.gateway.stream(RebuildRequest(season_id="s")))[-1].progress.passed

    async def close(self):
        await self.close_unread(0)
        await self.see_it_all()

    async def write_and_let_heartbeats_pass(self):
        await self.write()
        await asyncio.sleep(1.5)

    async def restart_shards(self):
        for shard in self.world.servers.shards:
            self.world.servers.kill(shard)
            self.world.servers.start(shard)

    async def depose_leader(self):
        servers, loop = self.world.servers, self.world.wires.loop
        old = servers.running[servers.leader()]
        old.is_paused = True
        await self.write(3)
        await self.see_it_all()
        loop.resume(old)

    async def rebuild_in_vain(self):
        """It may give way, but must neither hang nor report damage."""
        with suppress(Unavailable):
            async with asyncio.timeout(30):
                await self.rebuild_well()

    async def rebuild_final(self):
        await self.close()
        await self.rebuild_in_vain()

    async def erase(self):
        with suppress(DeadlineExceeded):
            await self.gateway.call(ERASURE)

    async def amend_and_let_it_be_unloaded(self):
        await self.game.writer.apply([Write("p0", "fix", "correct", score=-1)])
        await asyncio.sleep(3)
        closing = Question("export", version=max(self.game.checker.versions.proposed))
        assert (await self.game.reader.ask(self.gateway, closing)).answer

    async def close_unread(self, seconds=10):
        self.game.checker.replay.is_closing = True
        await self.gateway.call(CloseSeasonRequest(season_id="s"))
        await asyncio.sleep(seconds)

    async def close_and_erase(self):
        await self.close()
        await self.erase()


@pytest.mark.parametrize(
    ("work", "point", "passes", "meanwhile"),
    [
        (Script.rebuild_well, Failpoint.BOARD_SCANNED, 1, Script.close),
        (Script.rebuild_well, Failpoint.BOARD_SCANNED, 1, Script.close_and_erase),
        (Script.rebuild_well, Failpoint.BEFORE_SHADOW, 0, Script.close),
        (Script.rebuild_well, Failpoint.BEFORE_SHADOW, 0, Script.grow),
        (Script.rebuild_in_vain, Failpoint.BEFORE_SHADOW, 0, Script.restart_shards),
        (Script.see_it_all, Failpoint.BOARD_SCANNED, 0, Script.write_and_let_heartbeats_pass),
        (Script.rebuild_final, Failpoint.BOARD_SCANNED, 1, Script.erase),
        (Script.see_it_all, Failpoint.BOARD_SCANNED, 0, Script.restart_shards),
        (Script.grow, Failpoint.SPLIT_COPIED, 0, Script.write_and_let_heartbeats_pass),
        (Script.grow, Failpoint.SPLIT_COPIED, 0, Script.close),
        (Script.grow, Failpoint.SPLIT_COPIED, 0, Script.restart_shards),
        (Script.grow, Failpoint.BEFORE_PUBLISH, 1, Script.depose_leader),
        (Script.grow, Failpoint.SPLIT_COPIED, 0, Script.erase),
        (Script.close, Failpoint.CHUNK_STORED, 0, Script.restart_shards),
        (Script.close, Failpoint.BEFORE_FINALIZE, 0, Script.restart_shards),
        (Script.close_unread, Failpoint.AFTER_FINALIZE, 0, Script.amend_and_let_it_be_unloaded),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_what_happens_meanwhile_breaks_no_promise(work, point, passes, meanwhile):
    """`meanwhile` runs once, when the failpoint has been passed so many times."""
    reached, wrong_before = [], metrics.WRONG_IN_BUILD.collect()[0].samples[0].value

    async def story(world):
        script, loop = Script(world), world.wires.loop

        async def interfere(*_):
            reached.append(point)
            if len(reached) == passes + 1:
                await asyncio.shield(loop.spawn(loop.world, meanwhile(script)))

        with point.armed(interfere):
            await script.gateway.call(creation("s", Rules()))
            await script.game.writer.apply([Write(LEAVER, "last", score=99)])
            await script.write()
            if work is not Script.see_it_all:
                await script.see_it_all()
            await work(script)
            await script.see_it_all()
            await asyncio.sleep(3)
            await script.see_it_all()

    assert play(0, story, SHAPE).detail == ""
    assert len(reached) > passes
    assert metrics.WRONG_IN_BUILD.collect()[0].samples[0].value == wrong_before


def test_a_verify_that_a_close_overtakes_goes_on_with_the_revision(monkeypatch):
    audit, closed = Reconciler.audit, []

    async def story(world):
        script, loop = Script(world), world.wires.loop

        async def audit_after_a_close(*given):
            if not closed:
                closed.append(loop.spawn(loop.world, script.close()))
                await asyncio.shield(closed[0])
            return await audit(*given)

        await script.gateway.call(creation("s", Rules()))
        await script.write()
        await script.see_it_all()
        monkeypatch.setattr(Reconciler, "audit", audit_after_a_close)
        assert (await script.gateway.stream(VerifyRequest(season_id="s")))[-1].progress.passed

    assert (play(0, story, SHAPE).detail, len(closed)) == ("", 1)
