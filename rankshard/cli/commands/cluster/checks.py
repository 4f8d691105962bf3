"""verify, rebuild."""

from collections.abc import Iterable
from typing import Annotated

import typer

from rankshard.cli.options import Json, SeasonId, connect
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import progress_bar, say, show, show_json, table, warn
from rankshard.cli.terminal.wording import safe
from rankshard.v1 import operations_pb2 as pb

commands = Commands()

Replay = Annotated[
    bool, typer.Option("--replay", help="Replay the events instead of reading the standings.")
]


@commands.command(rich_help_panel="Manage")
def verify(
    context: typer.Context, season: SeasonId, replay: Replay = False, json: Json = False
) -> None:
    """Compare what the shards hold with the ledger. Changes nothing."""
    _report(
        pb.VerifyResponse(progress=_follow(connect(context).verify(season, replay=replay))),
        json,
        success=f"Season {season} agrees with the ledger.",
        failure=f"Season {season} differs from the ledger. `rankshard rebuild {season}` mends it.",
    )


@commands.command(rich_help_panel="Manage")
def rebuild(
    context: typer.Context, season: SeasonId, replay: Replay = False, json: Json = False
) -> None:
    """Build a season again beside the live one, and switch if every check passes."""
    _report(
        pb.RebuildResponse(progress=_follow(connect(context).rebuild(season, replay=replay))),
        json,
        success=f"Season {season} is rebuilt.",
        failure=f"The new build of season {season} failed its checks, and was not put to use.",
    )


def _follow(steps: Iterable[pb.Progress]) -> pb.Progress:
    """Shows each phase, and returns the last step."""
    latest = pb.Progress()
    with progress_bar() as bar:
        task = bar.add_task("Starting", total=None)
        for step in steps:
            if step.phase != latest.phase and not step.finished:
                bar.remove_task(task)
                task = bar.add_task(safe(step.phase), total=None)
                if bar.disable:
                    warn(f"{step.phase}...")
            bar.update(task, completed=step.done, total=step.total or None)
            latest = step
    return latest


def _report(
    response: pb.VerifyResponse | pb.RebuildResponse, json: bool, *, success: str, failure: str
) -> None:
    checks = response.progress.checks
    if json:
        show_json(response)
    else:
        rows = [(each.name, "passed" if each.passed else "FAILED", each.detail) for each in checks]
        show(table(["check", "result", "detail"], rows))
    if not response.progress.passed:
        warn(f"Failed: {', '.join(each.name for each in checks if not each.passed)}. {failure}")
        raise typer.Exit(1)
    if not json:
        say(success)
