"""Ties so large that they are cut across buckets."""

from chaos.checker.findings import require
from chaos.checker.history import Question
from chaos.scenario import scenario
from chaos.stage import Stage
from chaos.traffic.dense_tie import DenseTie
from chaos.traffic.drawing import NO_GROUPS
from chaos.waiting import until


@scenario(order="desc", operator="best", ties="shared", regions=(), **NO_GROUPS)
async def mass_tie(stage: Stage) -> None:
    """Most players share the score at position 100, and the tie is split across buckets."""
    players = stage.random.sample(stage.crowd.players, len(stage.crowd.players))
    tie = stage.random.randint(10_000, 20_000)

    async def is_split() -> bool:
        return sum(bucket.first_score == tie for bucket in (await stage.layout()).buckets) >= 2

    async with stage.fault("mass tie"):
        ahead = {player: tie + 1 + place for place, player in enumerate(players[:90])}
        await stage.writer.correct(dict.fromkeys(players, tie) | ahead)
        await until(is_split, "the tie to be split", "fault")
        pages = await stage.reader.turn_pages(
            lambda: stage.random.choice(stage.gateways), Question("top", size=100), [1] * 20 + [-1]
        )
        require(all(page.answer for page in pages), "promise", "a page could not be read")
        hundredth = pages[0].answer.entries[-1] if pages[0].answer else None
        require(hundredth and hundredth.score == tie, "fault", "position 100 is not in the tie")


@scenario(order="desc", operator="best", ties="dense", **NO_GROUPS)
async def dense_tie(stage: Stage) -> None:
    """A tie of most players is split, shrinks, is merged and ends. Old versions stay exact."""
    tie = DenseTie(stage.random, stage.writer, stage.reader, stage.crowd.players)
    async with stage.fault("dense tie"):
        await tie.play()
    require(not tie.failed_reads, "promise", f"a read failed: {tie.failed_reads[:1]}")
