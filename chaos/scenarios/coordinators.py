"""A leader that dies or freezes at the commit point."""

from chaos.scenario import scenario
from chaos.stage import Stage


@scenario()
async def leader_before_publish(stage: Stage) -> None:
    """The leader dies when every piece has prepared, just before it publishes."""
    async with stage.fault("leader killed before publishing") as calls:
        await stage.reach("before-publish", await stage.leader())
        await stage.new_version()
    calls.expect_no_read_failed()


@scenario()
async def leader_after_publish(stage: Stage) -> None:
    """The leader dies just after it publishes, before any shard has heard of it."""
    async with stage.fault("leader killed after publishing") as calls:
        await stage.reach("after-publish", await stage.leader())
        await stage.new_version()
    calls.expect_no_read_failed()


@scenario()
async def paused_leader(stage: Stage) -> None:
    """The leader freezes with a manifest in hand, and wakes when another has published."""
    async with stage.fault("leader paused") as calls:
        old = await stage.reach("before-publish", await stage.leader(), pause=True)
        await stage.leader(other_than=old)
        await stage.new_version()
        old.resume()
        await stage.hold()
    calls.expect_no_read_failed()
