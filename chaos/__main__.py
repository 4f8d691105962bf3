"""python -m chaos list | run NAME | prove"""

import asyncio
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from chaos.bugs import BUGS
from chaos.checker.findings import Broken
from chaos.run import Plan, Report
from chaos.runner import Runner
from chaos.scenarios import SCENARIOS, scenario_for

DEFAULT_SECONDS = 10.0
OUTPUT = Path("chaos-runs")
SHOWN_VIOLATIONS = 5
MEMORY_SHOWN_FROM_SECONDS = 60

Seeds = Annotated[
    list[int] | None, typer.Option("--seed", help="1 by default. Repeat it for several runs.")
]
Output = Annotated[Path, typer.Option(help="Where each run leaves its history and its picture.")]

app = typer.Typer(
    help="Breaks a real cluster on loopback, and checks every answer that it gives.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command("list")
def list_scenarios() -> None:
    """Name the scenarios."""
    for name, scenario in SCENARIOS.items():
        print(f"{name:24}{scenario.summary}")


@app.command()
def run(
    names: Annotated[list[str], typer.Argument(help="Scenarios, or 'all'.")],
    seeds: Seeds = None,
    seconds: Annotated[
        float, typer.Option(min=0, help="Repeat the fault for this long. It fires at least once.")
    ] = DEFAULT_SECONDS,
    output: Output = OUTPUT,
) -> None:
    """Run scenarios. The status is 1 if any has a violation."""
    if unknown := [name for name in names if name not in ("all", *SCENARIOS)]:
        raise typer.BadParameter(f"there is no scenario {unknown[0]!r}; see 'python -m chaos list'")
    plans = [
        Plan(SCENARIOS[name], seed, seconds, output / f"{name}-{seed}")
        for name in (SCENARIOS if "all" in names else names)
        for seed in seeds or [1]
    ]
    _play(plans, lambda report: not report.violations, "passed", "FAILED")


@app.command()
def prove(seeds: Seeds = None, output: Output = OUTPUT) -> None:
    """Plant each known bug in turn. The status is 1 if the checker misses any."""
    plans = [
        Plan(scenario_for(bug), seed, 0, output / f"{bug}-{seed}", bug)
        for bug in BUGS
        for seed in seeds or [1]
    ]
    _play(plans, lambda report: report.has_caught_its_bug, "caught", "MISSED")


def _play(plans: Sequence[Plan], is_good: Callable[[Report], bool], good: str, bad: str) -> None:
    async def play_all() -> list[str]:
        # So that the servers are stopped and the small disk is unmounted, as on Ctrl-C.
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        failed = []
        async with Runner() as runner:
            for plan in plans:
                report = await runner.play(plan)
                _show(report, good if is_good(report) else bad)
                if not is_good(report):
                    failed.append(plan.folder.name)
        return failed

    try:
        failed = asyncio.run(play_all())
    except asyncio.CancelledError:
        raise SystemExit("stopped by SIGTERM") from None
    except Broken as error:
        raise SystemExit(f"FAILED between runs: {error}") from None
    print(f"{len(plans) - len(failed)} of {len(plans)} {good}", *failed, sep=f"\n{bad} ")
    raise typer.Exit(bool(failed))


def _show(report: Report, verdict: str) -> None:
    plan, counts, rules = report.plan, report.counts, report.rules
    optional: tuple[str, ...] = "regions", "tiebreaks", "min_total", "max_total", "details", "tiers"
    optional += "group_by", "league_size"
    used = "".join(f", {name}" for name in optional if getattr(rules, name))
    lines = [
        f"{verdict} {plan.bug or plan.scenario.name}, seed {plan.seed}, in {report.seconds:.0f} s "
        f"({rules.order}, {rules.operator}, ties {rules.ties}, {rules.score_format}{used}): "
        f"{plan.folder}",
        f"faults {counts['faults']}, slowest recovery {report.recovery_seconds:.1f} s, "
        f"worst staleness {report.staleness_seconds:.1f} s",
        f"reads: {counts['reads checked']:,} checked at {counts['versions read']:,} versions, "
        f"{counts['reads stale']:,} stale, {counts['reads failed']:,} failed; "
        f"writes: {counts['writes acknowledged']:,} acknowledged, "
        f"{counts['writes refused']:,} refused, {counts['writes unknown']:,} unknown",
    ]
    if report.seconds >= MEMORY_SHOWN_FROM_SECONDS:
        lines += ["memory (MiB)    start middle    end", *map(str, report.memory)]
    shown = report.violations[: 1 if plan.bug else SHOWN_VIOLATIONS]
    lines += [f"violation of {each.check}: {each.detail}" for each in shown]
    print("\n    ".join(lines), flush=True)


if __name__ == "__main__":
    app(prog_name="python -m chaos")
