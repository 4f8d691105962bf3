"""Decides and stores requests one at a time: admins' actions, retries, refusals and small calls."""

from collections.abc import Sequence
from itertools import islice

from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.players.events import EVENT_WEIGHT
from rankshard.ledger.players.looking_up import Dossier, look_up
from rankshard.ledger.players.storing import Additions
from rankshard.ledger.writes.locked import Locked
from rankshard.model.decision import Decision
from rankshard.model.events import WriteAnswer, WriteRequest
from rankshard.runtime.tasks import offload
from rankshard.v1.scores_pb2 import ACTION_SCORE

Calls = Sequence[tuple[Locked, Sequence[WriteRequest]]]


async def write_plainly(transaction: Transaction, calls: Calls) -> list[list[WriteAnswer] | None]:
    """Each call's answers, or None if it is an admin's and comes after the seal."""
    dossiers: dict[Locked, Dossier] = {}
    for at, requests in calls:
        if requests:
            blank = Dossier(at.season, at.head.key, [], bool(at.head.has_tombstones))
            dossiers.setdefault(at, blank).requests += requests
    await look_up(transaction, list(dossiers.values()))
    additions, weight = Additions(), EVENT_WEIGHT * sum(len(own) for _, own in calls)
    answers = await offload(weight, lambda: _decide(calls, dossiers, additions))
    await additions.store(transaction)
    return answers


def _decide(
    calls: Calls, dossiers: dict[Locked, Dossier], additions: Additions
) -> list[list[WriteAnswer] | None]:
    decisions = {at: dossier.decision(at.occasion) for at, dossier in dossiers.items()}
    pending = {at: iter(dossier.requests) for at, dossier in dossiers.items()}
    answers = [
        _answers(decisions[at], list(islice(pending[at], len(sent)))) if sent else []
        for at, sent in calls
    ]
    for at, decision in decisions.items():
        if decision.kept and not at.head.is_pruned:
            head, rows, changed = at.head, dossiers[at].rows, decision.changed_standings()
            at.reach_block(additions.add(head.key, head.last_block, rows, decision.kept, changed))
            at.note_changes(decision.delta(), bool(changed), decision.seats)
    return answers


def _answers(decision: Decision, requests: list[WriteRequest]) -> list[WriteAnswer] | None:
    return None if is_too_late(decision, requests) else list(map(decision.decide, requests))


def is_too_late(decision: Decision, requests: Sequence[WriteRequest]) -> bool:
    is_late = requests[0].action != ACTION_SCORE and decision.occasion.is_sealed
    return is_late and not all(map(decision.original_of, requests))
