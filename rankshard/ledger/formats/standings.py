"""A standing as its row holds it: one at a time, and in columns."""

import numpy as np

from rankshard.internal.v2 import ledger_pb2 as pb
from rankshard.keys.blobs import Blobs, FieldColumn, Fields, set_fields, to_messages
from rankshard.keys.columns import Ints, Keys
from rankshard.keys.details import Details
from rankshard.keys.groups import with_groups
from rankshard.ledger.formats.rows import PlayerRow, Standings
from rankshard.limits import MAX_TIEBREAKS
from rankshard.model.column_decision import PLAYER, StandingColumns
from rankshard.model.season import Rules
from rankshard.model.standing import Standing

_KIND = pb.Standing.DESCRIPTOR
_OPTIONAL = ("score", "score_version", "profile_version")
_TEXTS = ("event_id", "metadata")
_PLAIN = ("view", "banned", "completed_at", "moderated_at", "achieved_at")


def encode(standing: Standing) -> bytes:
    fields = {name: getattr(standing, name) for name in Standing.__struct_fields__[1:]}
    return pb.Standing(**fields).SerializeToString()


def decode(row: PlayerRow) -> Standing | None:
    if not row.standing:
        return None
    return Standing(row.player_id, **set_fields(pb.Standing.FromString(row.standing)))


def encode_columns(standings: StandingColumns, tiebreak_counts: Ints) -> Blobs:
    numbers = standings.numbers
    columns: dict[str, FieldColumn] = {
        "reached_at": (numbers["reached_at"], None),
        "event_id": (standings.event_ids, None),
        **{name: (numbers[name], numbers[f"has_{name}"] != 0) for name in _OPTIONAL},
        **{name: (numbers[name], numbers[name] != 0) for name in _PLAIN},
        "metadata": (standings.metadata, None),
    }
    if standings.groups is not None:
        columns["groups"] = standings.groups, None
    if tiebreak_counts.any():
        columns["tiebreaks"] = Blobs.of_numbers(numbers["tiebreaks"], tiebreak_counts), None
    return to_messages(_KIND, columns)


def decode_columns(standings: Blobs) -> StandingColumns:
    fields, numbers = Fields(_KIND, standings), np.zeros(len(standings), PLAYER)
    for name in ("reached_at", *_OPTIONAL, *_PLAIN):
        numbers[name] = fields.integers(name)
    for name in _OPTIONAL:
        numbers[f"has_{name}"] = fields.has(name)
    if fields.has("tiebreaks").any():
        numbers["tiebreaks"] = fields.strings("tiebreaks").numbers(MAX_TIEBREAKS)
    event_ids, metadata = (fields.strings(name).padded() for name in _TEXTS)
    groups = fields.strings("groups").padded() if fields.has("groups").any() else None
    return StandingColumns(numbers, event_ids, metadata, groups)


def entry_keys(rules: Rules, page: Standings) -> Keys:
    """Of those who are on the board."""
    fields = Fields(_KIND, page.standings)
    is_listed = fields.has("score") & ~fields.has("banned")
    rows = slice(None) if is_listed.all() else is_listed
    score, time, view = (fields.integers(name)[rows] for name in ("score", "reached_at", "view"))
    tails = page.player_ids[rows]
    if rules.groupings:
        tails = with_groups(tails, fields.strings("groups")[rows].padded())
    if rules.details:
        texts = (fields.strings(name)[is_listed].padded() for name in _TEXTS)
        tails = Details(fields.integers("achieved_at")[rows], *texts).after(tails)
    tiebreaks = fields.strings("tiebreaks").numbers(len(rules.tiebreaks))[rows]
    return rules.key_format.entries(tails, tiebreaks.T, score=score, time=time, view=view)
