"""What an import would send, with no cluster."""

from contextlib import closing

from rankshard.cli.transfer.events import encode_events
from rankshard.cli.transfer.rows import GoodRows
from rankshard.cli.transfer.spool import Spool
from rankshard.v1.scores_pb2 import ApplyScoresRequest


def one_by_one(found):
    for each in found:
        yield from zip(*each, strict=True) if isinstance(each, GoodRows) else [each]


def events_of(found, label="", began_at=0):
    """Each good row's line and event, in the order of sending."""
    with closing(Spool(label)) as spool:
        for each in found:
            if isinstance(each, GoodRows):
                spool.extend(each)
            else:
                spool.add(*each)
        digest, parts = spool.finish()
        return [
            pair
            for part in parts
            for pair in zip(
                part["line"].tolist(),
                ApplyScoresRequest.FromString(encode_events(part, digest, began_at)).events,
                strict=True,
            )
        ]
