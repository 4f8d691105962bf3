"""up."""

import shlex
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from rankshard.cli.interruption import until_interrupted
from rankshard.cli.local.cluster import LocalCluster
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say
from rankshard.client.target import CLIENT_FILE, default_data_folder
from rankshard.settings import GatewaySettings, variable_name

commands = Commands()


def _port(name: str, description: str) -> Any:
    return typer.Option(min=0, max=65535, metavar="N", envvar=variable_name(name), help=description)


@commands.command(rich_help_panel="Run")
def up(
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where the cluster keeps its files.",
            show_default="$RANKSHARD_DATA, or ~/.local/share/rankshard",
        ),
    ] = None,
    port: Annotated[int, _port("port", "For gRPC. 0 picks a free one.")] = GatewaySettings.port,
    http_port: Annotated[
        int, _port("http_port", "For HTTP. 0 picks a free one.")
    ] = GatewaySettings.http_port,
    shards: Annotated[int, typer.Option(metavar="N", help="Shard processes.")] = 2,
    replicas: Annotated[
        int,
        typer.Option(
            metavar="N", envvar=variable_name("replicas"), help="Shards that hold each piece."
        ),
    ] = 1,
    coordinators: Annotated[
        int, typer.Option(metavar="N", help="One leads, and the others stand by.")
    ] = 1,
    etcd: Annotated[
        str,
        typer.Option(
            metavar="URL,URL", envvar=variable_name("etcd"), help="etcd, in place of SQLite."
        ),
    ] = "",
    ledger: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DSN",
            envvar=variable_name("ledger"),
            help="A PostgreSQL database, in place of SQLite. Repeat it for several.",
        ),
    ] = None,
) -> None:
    """Run a cluster on this machine until Ctrl-C. It keeps its scores from run to run.

    The servers listen on loopback only, and one that dies is restarted.
    """
    cluster = LocalCluster(
        data or default_data_folder(),
        port=port,
        http_port=http_port,
        shards=shards,
        replicas=replicas,
        coordinators=coordinators,
        etcd=etcd,
        ledger=ledger or (),
    )
    with until_interrupted(), cluster:
        _announce(cluster)
        while True:
            time.sleep(1)


def _announce(cluster: LocalCluster) -> None:
    say("rankshard is ready. Ctrl-C stops it.")
    say(f"  gRPC  {cluster.variables['RANKSHARD_ADDRESS']}")
    say(f"  HTTP  {cluster.variables['RANKSHARD_HTTP']}")
    say(f"  web   {cluster.variables['RANKSHARD_HTTP']}/console (sign in with RANKSHARD_KEY)")
    say(f"  keys  {cluster.data / CLIENT_FILE}")
    say(f"  logs  {cluster.data / 'logs'}")
    say("In another terminal:")
    if cluster.data != default_data_folder().absolute():
        say(f"  export RANKSHARD_DATA={shlex.quote(str(cluster.data))}")
    say("  rankshard season create weekly")
    say("  rankshard submit weekly player-0042 1200")
    say("  rankshard top weekly")
