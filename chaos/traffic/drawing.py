"""Draws a season's rules, and the parts of a write that depend on them. No I/O."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

from chaos.checker.model import GROUP_BYTES, HIGHEST, LOWEST, METADATA_BYTES, Write
from chaos.checker.rules import (
    LEAGUE,
    Groups,
    Rules,
    Tiebreak,
    Tier,
    Tiers,
    Values,
    decimals_of,
    spell,
)
from chaos.checker.series.schedule import ALL_TIME, Schedule

FORMATS = (
    "time",
    *(f"time{decimals}" for decimals in range(1, 7)),
    *(f"decimal{decimals}" for decimals in range(1, 10)),
)
ORDERS = ("desc", "asc")
# With some totals, 7, 16.1 and 28 give another rank if they are worked out in doubles.
_PERCENTS = (0.1, 7.0, 12.5, 16.1, 25.0, 28.0, 50.0, 100.0)
# The edges of a minute, of an hour and of 64 bits, and values with zero bytes.
_RARE_VALUES = (59_999, 60_000, 3_599, 3_600, -256, 2**32, LOWEST, HIGHEST)
_LETTERS = 'ab {}",\\\n\r\t\x01\x02\x7fé玩🏆'
# For a run that needs the whole board cut into several buckets. A season's keys are spread over
# the shards, so with those of groups the whole board may fit into one.
NO_GROUPS: dict[str, Any] = {"group_by": (), "league_size": 0}
GROUPINGS = ("country", "platform", "clan", "age")
# One begins with another, and some have the marks that join a group's name, or all the bytes.
_GROUPS = ("jp", "jp", "j", "日本", "a:b/1", "g" * GROUP_BYTES)
_DIVISIONS = ("main", "gold", "gold", "é")


def rules(random: Random, regions: tuple[str, ...], highest: int, /, **fixed: Any) -> Rules:
    """With no bounds. `highest` is about the highest score of an event."""

    def any_format() -> str:
        return random.choice(("whole", random.choice(FORMATS)))

    tiebreaks = tuple(
        Tiebreak(f"t{number}", random.choice(ORDERS), any_format())
        for number in range(random.choice((0, 0, 0, 1, 1, 2, 3, 4)))
    )
    drawn = Rules(
        order=random.choice(ORDERS),
        operator=random.choice(("best", "latest", "sum")),
        ties=random.choice(("shared", "dense", "first")),
        regions=random.choice(((), regions)),
        score_format=any_format(),
        tiebreaks=tiebreaks,
        details=random.random() < 0.5,
        tiers=random.choice(((), tiers(random, highest))),
        group_by=GROUPINGS[: random.choice((0, 0, 0, 0, 1, 1, 2, 4))],
        league_size=random.choice((0, 0, 0, random.randint(2, max(highest // 10, 5)))),
    )
    return replace(drawn, **fixed)


def tiers(random: Random, highest: int) -> Tiers:
    """Their names tell one set from the next."""
    mark = random.randrange(10**6)

    def tier(name: str) -> Tier:
        by_rank = Tier(name, rank=random.choice((1, 3, random.randint(1, highest))))
        by_percent = Tier(name, percent=random.choice(_PERCENTS))
        return random.choice((by_rank, by_percent, Tier(name, score=random.randint(-3, highest))))

    return tuple(tier(f"étage {number}.{mark}") for number in range(random.choice((1, 2, 3, 16))))


def tiebreaks(random: Random, rules: Rules) -> Values:
    """Often all zeros, so that whole tuples tie too."""
    if random.random() < 0.4:
        return (0,) * len(rules.tiebreaks)
    return tuple(
        random.choice(_RARE_VALUES) if random.random() < 0.1 else random.randint(-1, 1)
        for _ in rules.tiebreaks
    )


def metadata(random: Random, rules: Rules) -> str:
    if not rules.details:
        return ""
    size = random.choice((0, 0, 1, 1, 8, 30, 100, random.randrange(METADATA_BYTES), METADATA_BYTES))
    cut = "".join(random.choices(_LETTERS, k=size)).encode()[:size].decode(errors="ignore")
    return cut + "." * (size - len(cut.encode()))


def groups(random: Random, groupings: Sequence[str], share: float = 0.7) -> Groups:
    named = sorted(name for name in groupings if random.random() < share)
    return tuple((name, random.choice(_DIVISIONS if name == LEAGUE else _GROUPS)) for name in named)


def view(random: Random, rules: Rules) -> str:
    """A group's name. It may be one that nobody is in."""
    [(grouping, value)] = groups(random, [random.choice(rules.groupings)], 1)
    return f"{grouping}:{value}" + f"/{random.randint(1, 4)}" * (grouping == LEAGUE)


def move(random: Random, rules: Rules, write: Write) -> Write:
    """To a region, to groups, or to both. The season has one or the other."""
    named = groups(random, rules.group_by, random.choice((0.5, 1)) if rules.regions else 1)
    region = random.choice((*rules.regions, *[""] * bool(named)))
    return write._replace(version=random.randint(1, 5), region=region, groups=named)


def voids(random: Random, write: Write, sent: Sequence[Write]) -> list[Write]:
    """Of a few of the events among these, each of another player."""
    events = [each for each in sent if each.action == "score"]
    chosen = {each.player_id: each.write_id for each in random.sample(events, min(len(events), 3))}
    return [write._replace(player_id=name, voided=own) for name, own in chosen.items()]


def alias(random: Random, schedule: Schedule) -> str:
    period = random.choice(schedule.periods)
    is_previous = period != ALL_TIME and random.random() < 0.3
    return f"{schedule.series_id}.{period}" + ".previous" * is_previous


def filled(random: Random, rules: Rules, write: Write) -> Write:
    """With the tie-breaks, the metadata and the groups that its action takes."""
    if write.action in ("score", "correct"):
        write = write._replace(tiebreaks=tiebreaks(random, rules))
    if write.action in ("score", "correct", "set_metadata"):
        write = write._replace(metadata=metadata(random, rules))
    if write.action in ("score", "correct"):
        write = write._replace(groups=groups(random, rules.groupings))
    if write.action == "score" and (rules.group_by or rules.regions) and random.random() < 0.25:
        write = write._replace(profile_version=random.randint(1, 4))
    return write


def spoiled(random: Random, rules: Rules, write: Write) -> Write:
    """An event or a correction, made malformed in one way."""
    text = spell(write.score or 0, rules.score_format)
    flaws: list[dict[str, Any]] = [
        {"tiebreaks": (*write.tiebreaks, 0)},
        {"tiebreaks": write.tiebreaks[1:] if write.tiebreaks else (1,)},
        {"bad_text": text},
        {"score": None, "bad_text": text + ("1" if "." in text else ".1")},
        {"score": None, "bad_text": random.choice(("DNF", "-", "1.2.3", "1:2:3:4"))},
        {"score": None, "bad_text": spell(HIGHEST + 1, rules.score_format)},
        {"metadata": random.choice(("a\0b", "é" * (METADATA_BYTES // 2) + "."))},
    ]
    if not rules.details:
        flaws.append({"metadata": "red"})
    if rules.group_by and write.action == "score":
        flaws += [{"groups": ((rules.group_by[0], "g" * size),)} for size in (0, GROUP_BYTES + 1)]
    flaws.append({"groups": (("planet", "mars"),)})
    return write._replace(**random.choice(flaws))


def forms(random: Random, rules: Rules, values: Values) -> list[str]:
    """For each value a text to send in its place, or an empty one to send the number."""
    share = random.choice((0, 0, 0.5, 1))
    formats = rules.score_format, *(each.format for each in rules.tiebreaks)
    return [
        text_of(random, value, its_format) if random.random() < share else ""
        for value, its_format in zip(values, formats, strict=True)
    ]


def text_of(random: Random, value: int, score_format: str) -> str:
    """As people write it: a time may be in plain seconds, and the last zeros may be left out."""
    decimals = decimals_of(score_format)
    text = spell(value, random.choice((score_format, f"decimal{decimals}")))
    return text.rstrip("0").rstrip(".") if decimals and random.random() < 0.5 else text
