"""What to do next about each kind of error."""

from rankshard import errors
from rankshard.client.link.transport import is_unanswered

_ADVICE: dict[type[errors.RankshardError], str] = {
    errors.Unauthenticated: "Set RANKSHARD_KEY to a key of this cluster. "
    "`rankshard up` writes its keys to client.env in its data folder.",
    errors.PermissionDenied: "Set RANKSHARD_KEY to a key with a higher role, "
    "or one that is not limited to other seasons.",
    errors.SeasonNotFound: "`rankshard season list` and `rankshard series list` show the ids, "
    "and `rankshard season create ID` makes a season. A series makes its own.",
    errors.PlayerNotFound: "Ids are exact, letter case included. "
    "`rankshard history SEASON PLAYER` shows what became of a player's scores.",
    errors.RevisionNotFound: "`rankshard season revisions ID` shows the revisions.",
    errors.SeasonExists: "`rankshard season show ID`, or `series show ID`, shows its rules. "
    "Choose another id.",
    errors.SeasonNotOpen: "`rankshard season show ID` shows its state.",
    errors.SeasonNotFinal: "`rankshard season close ID` makes it FINAL. "
    "In a series, read ID.PERIOD.previous instead, which closes by itself.",
    errors.ReconciliationFailed: "The season stays CLOSING. `rankshard verify SEASON` shows "
    "what differs, and `rankshard rebuild SEASON` mends it.",
    errors.VersionExpired: "Run the command again on the current version.",
    errors.WriteLost: "Send the write again.",
    errors.Overloaded: "Run the command again after a pause.",
    errors.DeadlineExceeded: "A write may still land. `rankshard status` shows what is slow, "
    "and `rankshard --timeout SECONDS ...` waits longer.",
    errors.LedgerUnavailable: "Check the ledger's database, then run the command again.",
    errors.ControlUnavailable: "Check the control store, then run the command again.",
    errors.TooStale: "`rankshard status` shows why the board is behind.",
}


def advice_for(error: errors.RankshardError) -> str:
    if isinstance(error, errors.Unavailable) and is_unanswered(error):
        return "Start a cluster with `rankshard up`, or check RANKSHARD_ADDRESS."
    return _ADVICE.get(type(error), "")
