"""status."""

import typer
from rich.filesize import decimal

from rankshard.cli.options import Json, connect
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import show, show_fields, show_json, table, warn
from rankshard.cli.terminal.wording import moment
from rankshard.v1 import operations_pb2 as pb

commands = Commands()


@commands.command(rich_help_panel="Manage")
def status(context: typer.Context, json: Json = False) -> None:
    """Show the cluster's health. Exits with status 1 if there is a problem."""
    answer = connect(context).status()
    if json:
        show_json(answer)
    else:
        show_fields(_summary(answer))
        if answer.leader:
            headers = ["shard", "address", "state", "pieces", "keys", "memory"]
            print()
            show(table(headers, map(_shard_row, answer.shards)))
    for problem in answer.problems:
        warn(f"problem: {problem}")
    if not answer.healthy:
        raise typer.Exit(1)


def _summary(answer: pb.GetStatusResponse) -> dict[str, object]:
    if not answer.leader:
        # Only a leader knows the rest.
        return {"cluster": "NOT HEALTHY", "leader": "none"}
    return {
        "cluster": "healthy" if answer.healthy else "NOT HEALTHY",
        "leader": answer.leader,
        "as of": moment(answer.as_of),
        "seasons": f"{answer.open_seasons:,} open, {answer.closing_seasons:,} closing, "
        f"{answer.final_seasons:,} final",
        "loaded boards": answer.loaded_boards,
        "builds": "; ".join(answer.builds),
        "jobs": "; ".join(answer.jobs),
    }


def _shard_row(shard: pb.ShardStatus) -> list[object]:
    state = "draining" if shard.draining else "serving"
    return [shard.name, shard.address, state, shard.pieces, shard.keys, decimal(shard.memory_bytes)]
