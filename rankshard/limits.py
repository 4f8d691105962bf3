"""The public limits, and the checks of ids against them."""

import re

from rankshard.errors import InvalidArgument, LimitExceeded

MIN_SCORE = -(2**63)
MAX_SCORE = 2**63 - 1

MAX_ID_BYTES = 128
MAX_NOTE_BYTES = 2_000
MAX_BATCH = 10_000
MAX_PAGE = 1_000
MAX_RADIUS = 100
MAX_SCREENS = 2_000
MAX_FRIENDS = 5_000
MAX_WRITE_TOKENS = 100
MAX_REGIONS = 256
MAX_TIEBREAKS = 4
MAX_TIERS = 16
# Besides regions and leagues.
MAX_GROUPINGS = 4
MAX_GROUP_BYTES = 64
MAX_LEAGUE_SIZE = 10_000
MAX_PERIODS = 8
MAX_SERIES_ID = 40
# Of one period.
MAX_SEASONS_IN_GRACE = 100
# A void decides all of its player's events again. This is for a call's players in one partition.
MAX_REPLAYED_EVENTS = 50_000
# Of a tie-break, a tier or a grouping.
MAX_LABEL_BYTES = 64
MAX_METADATA_BYTES = 1_024
# In the windows of one call, where each entry may have that much metadata.
MAX_DETAILED_ENTRIES = 50_000
# In the tops of one call, where each player's own group has one.
MAX_GROUP_TOP_ENTRIES = 200_000
# Room for a full batch of events in which every id is as long as it may be, as JSON too.
MAX_MESSAGE_BYTES = 16 * 2**20
# Of a gRPC request that has no list of events, adjustments or players.
MAX_PLAIN_BYTES = 64 * 2**10
# Room for every field of each event in a full batch.
MAX_JSON_VALUES = 32 * MAX_BATCH

DEFAULT_PAGE = 100
DEFAULT_RADIUS = 10
DEFAULT_GRACE_SECONDS = 300
STALE_AFTER_SECONDS = 5
MAX_AHEAD_SECONDS = 300
# A series knows an event for at least this long, whatever becomes of its seasons.
SERIES_RETRY_SECONDS = 7 * 86_400
# The least time between two messages of a watch.
WATCH_GAP_SECONDS = 0.1

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_at_most(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        raise LimitExceeded(f"{what}: {amount:,} is over the limit of {limit:,}", limit=str(limit))


def check_name(what: str, name: str) -> None:
    """Season ids and key names."""
    if not _NAME.fullmatch(name):
        raise InvalidArgument(
            f"{what} {name[:80]!r} must be 1 to 64 of a-z 0-9 _ - . "
            "and start with a letter or digit"
        )


def id_fault(what: str, text: str) -> str:
    """Why `text` cannot be an id of any kind, or "" if it can."""
    if not text:
        return f"{what} is missing"
    if not text.isprintable():
        if _CONTROL.search(text):
            return f"{what} has a control character"
        if _SURROGATE.search(text):
            return f"{what} is not valid UTF-8"
    if len(text) > MAX_ID_BYTES // 4 and len(text.encode()) > MAX_ID_BYTES:
        return f"{what} is over the limit of {MAX_ID_BYTES} bytes"
    return ""


def metadata_fault(metadata: str) -> str:
    if "\0" in metadata:
        return "metadata has a NUL character"
    if not metadata.isascii() and _SURROGATE.search(metadata):
        return "metadata is not valid UTF-8"
    if len(metadata.encode()) > MAX_METADATA_BYTES:
        return f"metadata is over the limit of {MAX_METADATA_BYTES:,} bytes"
    return ""


def player_id_fault(player_id: str) -> str:
    if player_id in (".", ".."):
        return "player_id cannot be '.' or '..'"
    return id_fault("player_id", player_id)


def check_player_id(player_id: str) -> None:
    if fault := player_id_fault(player_id):
        raise InvalidArgument(fault)
