"""plan."""

from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from rankshard.cli import capacity
from rankshard.cli.options import Json
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show_fields, show_json, warn
from rankshard.errors import InvalidArgument
from rankshard.limits import (
    MAX_GROUPINGS,
    MAX_ID_BYTES,
    MAX_METADATA_BYTES,
    MAX_PERIODS,
    MAX_TIEBREAKS,
)

commands = Commands()

_MOST = 10**12


def _share(of_what: str) -> Any:
    return typer.Option(min=0, max=100, metavar="PERCENT", help=f"Of the reads: {of_what}.")


@commands.command(rich_help_panel="Manage")
def plan(
    players: Annotated[int, typer.Option(min=1, max=_MOST, help="In all open seasons together.")],
    writes: Annotated[
        int, typer.Option(min=0, max=_MOST, help="Score events a second, in batches.")
    ],
    screens: Annotated[
        int, typer.Option(min=0, max=_MOST, help="Players' screens a second, in batches.")
    ] = 0,
    reads: Annotated[int, typer.Option(min=0, max=_MOST, help="Other reads a second.")] = 0,
    single: Annotated[float, _share("ranks asked for one a call")] = 0,
    top: Annotated[float, _share("the top 100")] = 0,
    neighbors: Annotated[float, _share("screens asked for one a call, unlike --screens")] = 0,
    replicas: Annotated[int, typer.Option(min=1, max=9, help="Copies of each piece.")] = 2,
    regions: Annotated[bool, typer.Option("--regions", help="Players are in regions.")] = False,
    id_bytes: Annotated[
        int, typer.Option(min=1, max=MAX_ID_BYTES, help="A player id's length.")
    ] = 12,
    tiebreaks: Annotated[
        int, typer.Option(min=0, max=MAX_TIEBREAKS, help="How many the seasons have.")
    ] = 0,
    dense: Annotated[bool, typer.Option("--dense", help="Ranks are dense.")] = False,
    metadata_bytes: Annotated[
        int | None,
        typer.Option(
            min=0, max=MAX_METADATA_BYTES, help="With details: the metadata's usual length."
        ),
    ] = None,
    groupings: Annotated[
        int, typer.Option(min=0, max=MAX_GROUPINGS + 1, help="How many, with leagues as one.")
    ] = 0,
    periods: Annotated[
        int,
        typer.Option(
            min=1, max=MAX_PERIODS, help="Of each series. --players is then for one period."
        ),
    ] = 1,
    json: Json = False,
) -> None:
    """Project the servers that a workload needs. --reads are ranks in batches by default."""
    shares = {"grpc_rank": single, "http_top": top, "grpc_screen": neighbors}
    if (batched := 100 - sum(shares.values())) < 0:
        raise InvalidArgument("--single, --top and --neighbors add up to over 100 percent")
    rates = {
        name: reads * share / 100 for name, share in (shares | {"batch_ranks": batched}).items()
    }
    rates["batch_screens"] = screens
    rules = regions, id_bytes, tiebreaks, dense, metadata_bytes, groupings, periods
    result = capacity.plan(capacity.Workload(players, writes, rates, replicas, *rules))
    if result.leader_core_share > capacity.BUSY_SHARE:
        warn("One leader cannot publish this many changes: spread the seasons over clusters.")
    if json:
        show_json(asdict(result))
        return
    per_shard, a_day = decimal(result.memory_per_shard_bytes), decimal(result.ledger_bytes_per_day)
    assumed = ["screens are read in batches"] if screens else []
    assumed += [f"{batched:g}% of reads are ranks in batches"] if reads else []
    show_fields(
        {
            "assumed": "; ".join([*assumed, f"ids of {id_bytes} bytes"]),
            "gateways": f"{result.gateways} of 1 core, one of them spare",
            "shards": f"{result.shards} of 1 core, one of them spare",
            "coordinators": f"{result.coordinators}, one standing by",
            "the leader's load": f"{result.leader_core_share:.0%} of a core",
            "ledger databases": f"{result.ledger_databases}, each with a synchronous standby",
            "memory of a shard": f"{per_shard} under load, with one down",
            "memory of all, at rest": decimal(result.memory_at_rest_bytes),
            "ledger growth a day": f"{a_day}, until seasons are pruned",
        }
    )
    say("This is a projection from a 2-core benchmark. Confirm it with a load test.")
