"""Chooses the one version that a read is answered from: serve, wait, refresh or refuse. No I/O."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from rankshard import errors
from rankshard.limits import STALE_AFTER_SECONDS
from rankshard.model.manifest import Manifest, board_name
from rankshard.model.season import SECOND, Season
from rankshard_gateway import tuning
from rankshard_gateway.reads.versions.groups import Group
from rankshard_gateway.reads.versions.own_writes import has_reached, history_of, is_same_history
from rankshard_gateway.tokens import WriteToken

STALE_AFTER = STALE_AFTER_SECONDS * SECOND


@dataclass(slots=True)
class Wanted:
    """What a read asks for. 0 and None ask for nothing."""

    season: Season
    view: int = 0
    version: int = 0
    revision: int = 0
    after: WriteToken | None = None
    max_staleness: int | None = None
    # For a read that goes on from an earlier one.
    rewrites: int | None = None
    # In place of a view. It has no part in the choice.
    group: Group | None = None


class Topic(Enum):
    """What a read can have refreshed."""

    CATALOG = auto()
    MANIFESTS = auto()
    # The manifest of the version asked for, which sets `older`.
    OLDER = auto()
    # Whether the ledger still has a manifest's last commits, and the write in `after`.
    HISTORY = auto()
    # The write alone, if the ledger answers soon. It is asked again after each wait.
    WRITE = auto()


@dataclass(slots=True)
class Known:
    """What the gateway knows. The first four are brought up to date before each choice."""

    season: Season
    now: int
    heartbeat_at: int
    seconds_left: float
    # Given a board's name: its newest manifest, and the time up to which that is complete.
    newest: Callable[[str], tuple[Manifest, int] | None]
    refreshed: set[Topic] = field(default_factory=set)
    older: Manifest | None = None
    is_write_kept: bool | None = None
    # The histories that the ledger has, and the versions whose commits it has lost.
    kept: set[tuple[int, ...]] = field(default_factory=set)
    lost: set[int] = field(default_factory=set)
    # None before the first wait.
    waited_seconds: float | None = None
    # The leader's word on why the board does not load.
    load_problem: str = ""


class Serve(NamedTuple):
    earlier_revision: int
    manifest: Manifest
    as_of: int
    is_stale: bool


class Wait(NamedTuple):
    """Until the board has a new manifest, at most."""

    earlier_revision: int
    seconds: float


class Refresh(NamedTuple):
    topic: Topic
    # For HISTORY.
    manifest: Manifest | None = None


class Refuse(NamedTuple):
    error: errors.RankshardError


Verdict = Serve | Wait | Refresh | Refuse


def choose(wanted: Wanted, known: Known) -> Verdict:
    season = known.season
    for topic in _outdated(wanted, known):
        if topic not in known.refreshed:
            return Refresh(topic)
    revision = wanted.revision or _revision_with(season, wanted.version)
    if error := _fault_in(wanted, known):
        return Refuse(error)

    earlier = revision if revision < season.revision else 0
    if not (found := known.newest(board_name(season.uid, earlier))):
        return _wait(wanted, known, earlier, is_for_write=False)
    newest, as_of = found
    if not earlier and _is_in_doubt(newest, wanted, known):
        return Refresh(Topic.HISTORY, newest)
    if not earlier and _lacks_write(newest, wanted, known):
        return _wait(wanted, known, earlier, is_for_write=True)
    if 0 < revision < newest.revision and Topic.CATALOG not in known.refreshed:
        # A later revision has just been made, or else a restore has undone it.
        return Refresh(Topic.CATALOG)
    if revision not in (0, newest.revision) or _is_about_to_be_replaced(newest, wanted, known):
        return _wait(wanted, known, earlier, is_for_write=False)

    lag = 0 if newest.is_final else known.now - as_of
    if wanted.max_staleness is not None and lag > wanted.max_staleness:
        return Refuse(errors.TooStale(f"season {season.season_id} is {lag / SECOND:.1f} s behind"))
    chosen = newest
    if wanted.version not in (0, newest.leaderboard_version):
        is_served = newest.oldest_version <= wanted.version < newest.version
        if is_served and Topic.OLDER not in known.refreshed:
            return Refresh(Topic.OLDER)
        older = known.older
        if not is_served or not older or older.is_final or older.rewrites != newest.rewrites:
            return Refuse(expired(wanted.version))
        chosen = older
    if wanted.rewrites not in (None, chosen.rewrites):
        return Refuse(
            errors.VersionExpired("a player has been erased since the last page; start again")
        )
    if chosen is newest and not earlier:
        return Serve(0, chosen, as_of, lag > STALE_AFTER)

    # No wait can bring a write into a board of the past.
    if _is_in_doubt(chosen, wanted, known):
        return Refresh(Topic.HISTORY, chosen)
    if not _lacks_write(chosen, wanted, known):
        return Serve(earlier, chosen, chosen.as_of, lag > STALE_AFTER)
    if Topic.WRITE not in known.refreshed:
        return Refresh(Topic.WRITE)
    return Refuse(
        errors.FailedPrecondition("the version asked for is older than the write in `after`")
    )


def expired(version: int) -> errors.VersionExpired:
    return errors.VersionExpired(f"version {version} is no longer kept, or was never published")


def no_such_revision(season: Season) -> errors.RankshardError:
    name = f"season {season.season_id}"
    if not season.is_final:
        return errors.SeasonNotFinal(f"{name} is not FINAL, so it has no revision yet")
    return errors.RevisionNotFound(f"{name} has revisions 1 to {season.revision}")


def _outdated(wanted: Wanted, known: Known) -> tuple[Topic, ...]:
    """A read may name what another gateway has heard of first."""
    season, found = known.season, known.newest(board_name(known.season.uid))
    newest_revision, newest_version = 0, 0
    if found:
        newest_revision, newest_version = found[0].revision, found[0].leaderboard_version
    if wanted.revision > season.revision or (wanted.version and newest_revision > season.revision):
        return (Topic.CATALOG,)
    if wanted.version > (season.version_of(season.revision) if season.is_final else newest_version):
        return Topic.MANIFESTS, Topic.CATALOG
    return ()


def _revision_with(season: Season, version: int) -> int:
    """The one that has this version, or 0."""
    number = version - season.final_version + 1
    return number if 1 <= number <= season.revision else 0


def _fault_in(wanted: Wanted, known: Known) -> errors.RankshardError | None:
    season, revision = known.season, wanted.revision
    if revision > season.revision:
        return no_such_revision(season)
    if revision and wanted.version and revision != _revision_with(season, wanted.version):
        return errors.InvalidArgument("version and revision name different boards")
    if wanted.after and max(wanted.after.positions, default=0) >= len(season.databases):
        return errors.InvalidArgument("after is not a token that was issued for this season")
    if known.is_write_kept is False:
        return errors.WriteLost(
            "the write in `after` is gone: the ledger has been restored from before it; "
            "send it again"
        )
    return None


def _is_in_doubt(manifest: Manifest, wanted: Wanted, known: Known) -> bool:
    """It has passed the write's position, but perhaps in a history that a restore has undone."""
    if not (write := wanted.after) or manifest.version in known.lost:
        return False
    is_sure = is_same_history(manifest, write) or history_of(manifest) in known.kept
    return has_reached(manifest, write) and not is_sure


def _lacks_write(manifest: Manifest, wanted: Wanted, known: Known) -> bool:
    is_kept = manifest.version not in known.lost
    return bool(wanted.after and not (has_reached(manifest, wanted.after) and is_kept))


def _is_about_to_be_replaced(newest: Manifest, wanted: Wanted, known: Known) -> bool:
    """The ledger has a revision that the leader, if there is one, is about to publish."""
    is_due = newest.revision < known.season.revision and not (wanted.version or wanted.revision)
    return is_due and known.now - known.heartbeat_at < STALE_AFTER


def _wait(wanted: Wanted, known: Known, earlier_revision: int, *, is_for_write: bool) -> Verdict:
    waited, left = known.waited_seconds, known.seconds_left
    if not is_for_write:
        left = min(left, tuning.LOAD_WAIT_SECONDS - (waited or 0))
    # A write is most often in the next version, so the ledger is spared until after one wait.
    if wanted.after and waited is not None and Topic.WRITE not in known.refreshed:
        return Refresh(Topic.WRITE)
    if left > 0 or waited is None:
        return Wait(earlier_revision, min(max(left, 0), tuning.LOOK_AGAIN_SECONDS))
    if is_for_write:
        safe = "is safe, but " if known.is_write_kept else ""
        return Refuse(errors.DeadlineExceeded(f"the write in `after` {safe}is not yet published"))
    cause = f"season {known.season.season_id} is not loaded yet. {known.load_problem}"
    return Refuse(errors.Unavailable(cause.strip()))
