"""What an import would send, with no cluster, and a server to import from."""

from contextlib import closing

import redis

from harness.servers import Valkey
from rankshard.cli.transfer.outgoing.events import encode_events
from rankshard.cli.transfer.outgoing.spool import Spool
from rankshard.cli.transfer.rows import GoodRows
from rankshard.cli.transfer.sources.text_source import read_text, tell_format
from rankshard.v1.scores_pb2 import ApplyScoresRequest


def serve_valkey(tmp_path_factory):
    """For a fixture: the URL, and a connection."""
    with (
        Valkey(tmp_path_factory.mktemp("valkey")) as server,
        redis.Redis("127.0.0.1", server.port) as connection,
    ):
        yield f"redis://127.0.0.1:{server.port}/0", connection


def read_any_text(lines, columns, *others):
    form, lines = tell_format(lines, columns)
    return read_text(lines, form, columns, *others)


def one_by_one(found):
    for each in found:
        yield from zip(*each, strict=True) if isinstance(each, GoodRows) else [each]


def events_of(found, label="", began_at=0, groupings=()):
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
                ApplyScoresRequest.FromString(
                    encode_events(part, digest, began_at, groupings)
                ).events,
                strict=True,
            )
        ]
