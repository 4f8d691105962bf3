"""Reports finished matches, and tells each player their new rank.

    python examples/match_service.py SEASON < matches.jsonl

Standard input stands in for a queue, with one match a line. It needs a write key.
"""

import json
import sys
from decimal import Decimal
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from rankshard import Client, Outcome, ScoreEvent

ACCEPTED = (Outcome.OUTCOME_APPLIED, Outcome.OUTCOME_UNCHANGED)


def report(client: Client, season: str, match: dict[str, Any]) -> None:
    scores, completed_at = match["scores"], Timestamp()
    completed_at.FromJsonString(match["completed_at"])
    events = [
        ScoreEvent(
            # With the match's own id and time, a match that is delivered twice counts once.
            event_id=match["match_id"],
            match_id=match["match_id"],
            completed_at=completed_at,
            player_id=player_id,
            # An int would count the format's smallest unit, and make 7 into 0.007.
            score=score if isinstance(score, str) else Decimal(score),
        )
        for player_id, score in scores.items()
    ]
    # The client retries. Once this returns, the scores are safe and the queue may drop the match.
    reply = client.apply_scores(season, events)
    accepted = []
    for player_id, result in zip(scores, reply.results, strict=True):
        if result.outcome in ACCEPTED:
            accepted.append(player_id)
        else:
            print(f"{match['match_id']}: {player_id!r} was refused: {result.message}")
    # `after` waits for the next version. A busy service reports many matches in one call.
    board = client.ranks(season, accepted, after=reply.write_token)
    totals = board.score_texts or board.scores
    for player_id, rank, score in zip(accepted, board.ranks, totals, strict=True):
        print(f"{match['match_id']}: {player_id!r} is rank {rank} of {board.total} with {score}")


def main(season: str) -> None:
    with Client() as client:
        for line in filter(str.strip, sys.stdin):
            report(client, season, json.loads(line, parse_float=Decimal))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
