"""Turns what the servers and the ledger do into the checker's records."""

from rankshard.v1.scores_pb2 import Outcome


def outcome_name(outcome: Outcome.ValueType) -> str:
    return Outcome.Name(outcome).removeprefix("OUTCOME_")
