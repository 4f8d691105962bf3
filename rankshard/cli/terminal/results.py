"""Reports what became of writes."""

from collections.abc import Sequence

import typer

from rankshard.cli.terminal.output import say, show_json, warn
from rankshard.cli.terminal.scores import score_of
from rankshard.cli.terminal.wording import short_name
from rankshard.v1 import scores_pb2 as pb

ACCEPTED = (pb.OUTCOME_APPLIED, pb.OUTCOME_UNCHANGED)


def describe_refusal(result: pb.Result | pb.SeasonResult) -> str:
    return f"{short_name(pb.Outcome, result.outcome)}: {result.message}"


def _describe(result: pb.Result | pb.SeasonResult) -> str:
    if result.outcome not in ACCEPTED:
        return describe_refusal(result)
    score = f"score {score_of(result)}" if result.HasField("score") else "no score"
    repeat = " (a duplicate: nothing changed)" if result.duplicate else ""
    note = f"; {result.message}" if result.message else ""
    return f"{short_name(pb.Outcome, result.outcome)}, {score}{repeat}{note}"


def report(
    player_ids: Sequence[str],
    response: pb.ApplyScoresResponse | pb.AdjustPlayersResponse,
    json: bool,
) -> None:
    """Prints each player's outcome, and ends with status 1 if any was refused."""
    if json:
        show_json(response)
    for player_id, result in zip(player_ids, response.results, strict=True):
        if result.outcome not in ACCEPTED:
            warn(f"{player_id}: {describe_refusal(result)}")
        elif not json:
            whole = short_name(pb.Outcome, result.outcome) if result.seasons else _describe(result)
            say(f"{player_id}: {whole}")
        for each in () if json else result.seasons:
            tell = say if result.outcome in ACCEPTED else warn
            tell(f"  {each.season_id}: {_describe(each)}")
    if any(result.outcome not in ACCEPTED for result in response.results):
        raise typer.Exit(1)
