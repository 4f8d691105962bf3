import asyncio
from random import Random

from chaos.simulator.world.loop import VirtualLoop


def ticks_of_a_process(interfere):
    """When a process that ticks each hour has ticked, in hours."""
    loop, ticks = VirtualLoop(Random(0)), []

    async def tick():
        while True:
            await asyncio.sleep(3_600)
            ticks.append(round(loop.elapsed() / 3_600, 1))

    async def main():
        process = loop.new_process("ticker")
        loop.spawn(process, tick())
        await asyncio.sleep(1.5 * 3_600)
        interfere(loop, process)
        await asyncio.sleep(3.2 * 3_600)

    loop.run(main())
    assert loop.failure is None
    return ticks


def test_a_paused_process_does_nothing_until_it_resumes():
    def pause(loop, process):
        process.is_paused = True
        loop.later(2 * 3_600, loop.resume, process)

    assert ticks_of_a_process(pause) == [1, 3.5, 4.5]


def test_a_killed_process_does_nothing_more():
    assert ticks_of_a_process(VirtualLoop.kill) == [1]


def test_a_busy_loop_fails_the_run():
    async def spin():
        while True:
            await asyncio.sleep(0)

    loop = VirtualLoop(Random(0))
    loop.run(spin())
    assert "busy loop" in str(loop.failure)
