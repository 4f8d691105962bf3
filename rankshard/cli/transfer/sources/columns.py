"""Finds the fields of an event among a file's column names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from rankshard.cli.transfer.rows import GROUP, TIEBREAK
from rankshard.cli.values import quoted
from rankshard.errors import InvalidArgument

OPTIONS = {
    "player_id": "--player-column",
    "score": "--score-column",
    "region": "--region-column",
    "completed_at": "--time-column",
    "event_id": "--event-id-column",
    "match_id": "--match-id-column",
    "score_version": "--score-version-column",
    "metadata": "--metadata-column",
    "profile_version": "--profile-version-column",
}
# Only a season with details has a use for these.
_DETAILS = ("metadata", "achieved_at")
_SPACING = re.compile(r"[\s_-]+")
_MOST_NAMES_SHOWN = 30
# A name is shown to be typed, so only what cannot be one is cut.
_LONGEST_NAME_SHOWN = 300


@dataclass(frozen=True)
class Columns:
    """The column name of each field. Letter case, spaces, `_` and `-` do not matter."""

    required: Mapping[str, str]
    optional: Mapping[str, str]

    @classmethod
    def choose(
        cls,
        given: Mapping[str, str | None],
        unused: Sequence[str] = (),
        *,
        tiebreaks: Iterable[str] = (),
        has_details: bool = False,
        groupings: Sequence[str] = (),
    ) -> "Columns":
        """A field that is not given is looked for under its own name. "" leaves it out."""
        named = {field: name for field, name in given.items() if name}
        own_names = {TIEBREAK + name: name for name in tiebreaks}
        required = {"player_id": "player_id", "score": "score", **own_names, **named}
        skipped = {*required, *unused, *(() if has_details else _DETAILS)}
        if given.get("completed_at") is not None:
            skipped.add("achieved_at")
        if not groupings:
            skipped.add("profile_version")
        fields = [*OPTIONS, "achieved_at", *(GROUP + name for name in groupings)]
        optional = [field for field in fields if field not in skipped and given.get(field) is None]
        taken = {_plain(name) for field, name in required.items() if field not in own_names}
        return cls(
            required,
            {field: field.removeprefix(GROUP) for field in optional if _plain(field) not in taken},
        )

    def locate(self, names: Sequence[str]) -> dict[str, int]:
        """The index of each field that is among `names`."""
        found = {}
        for field, wanted in {**self.optional, **self.required}.items():
            if (index := find_column(wanted, names)) is not None:
                found[field] = index
        # The column of a tie-break or a grouping has no second meaning unasked.
        taken = {index for field, index in found.items() if field.startswith((TIEBREAK, GROUP))}
        return {
            field: index
            for field, index in found.items()
            if field in self.required or field.startswith(GROUP) or index not in taken
        }

    def describe_missing(self, names: Sequence[str], shown: Sequence[str] = ()) -> str:
        """Says which required columns `names` lacks, or is empty."""
        found = self.locate(names)
        missing = [field for field in self.required if field not in found]
        if not missing:
            return ""
        return (
            f"found no column {' or '.join(repr(self.required[field]) for field in missing)} "
            f"among {listed(shown or names)}; "
            f"give {' and '.join(map(option_for, missing))}"
        )


def find_column(wanted: str, names: Sequence[str]) -> int | None:
    matches = [index for index, name in enumerate(names) if name == wanted] or [
        index for index, name in enumerate(names) if _plain(name) == _plain(wanted)
    ]
    if len(matches) > 1:
        raise InvalidArgument(f"{len(matches)} columns are named {wanted!r}; rename one")
    return matches[0] if matches else None


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(quoted(name, _LONGEST_NAME_SHOWN) for name in names[:_MOST_NAMES_SHOWN])
    return shown + ", ..." * (len(names) > _MOST_NAMES_SHOWN) or "no names"


def option_for(field: str) -> str:
    kind, _, name = field.partition(":")
    return OPTIONS.get(field) or f"--{kind}-column {name}=COLUMN"


def unused_places(names: Sequence[str], used: Collection[int]) -> list[tuple[str, int]]:
    """With their plain names, in an order that does not depend on the file's."""
    return sorted((_plain(name), at) for at, name in enumerate(names) if at not in used)


def join_unused(named_cells: Iterable[tuple[str, str]]) -> str:
    """The same text whatever padding and empty cells there are."""
    return "\0".join([f"{name}={text}" for name, cell in named_cells if (text := cell.strip())])


def _plain(name: str) -> str:
    return _SPACING.sub("", name).casefold()
