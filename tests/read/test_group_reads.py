"""Reads of groups against sorted lists, on boards whose buckets cut through groups and ties."""

from collections import defaultdict
from random import Random

import numpy as np
import pytest

from rankshard.keys.columns import from_texts, to_texts
from rankshard.keys.groups import MARK
from rankshard.model.decision import entry_delta
from rankshard.model.groups import by_grouping
from rankshard.model.manifest import encode_manifest
from rankshard.model.season import Rules, Tiebreak
from rankshard.model.standing import Standing
from rankshard.read.views import REGIONS_VIEW
from tests.read.test_reader import load_entries

# Some begin alike, and some are just too long to be their own labels.
VALUES = ["a", "ab", "é", "x" * 14, "x" * 15, "x" * 64, "x" * 63 + "y"]


async def load(rules, players, buckets):
    changes = [(Standing(each.player_id), each) for each in players]
    return await load_entries(rules, entry_delta(rules, changes), buckets)


def draw_players(chance, rules):
    stems, most = chance.choice([[""], ["p", "é", "x" * 125]]), chance.choice([0, 3, 1_000])
    pools = {"clan": VALUES, "league": [f"gold/{number}" for number in range(1, 21)]}
    return [
        Standing(
            f"{chance.choice(stems)}{number}",
            chance.randint(-most, most),
            reached_at=number % 3,
            view=chance.randint(0, 2) * bool(rules.regions),
            tiebreaks=(chance.randrange(2),) * len(rules.tiebreaks),
            metadata=chance.choice(["", f"\1\2{number}"]) * rules.details,
            groups=MARK.decode()
            .join(
                chance.choice(pools[name]) if chance.random() < 0.8 else ""
                for name in rules.groupings
            )
            .rstrip(MARK.decode()),
        )
        for number in range(chance.choice([1, 30, 200]))
    ]


def board_of(rules, players):
    """The id, rank, position, total and metadata of each."""

    def tie(player):
        score = -player.score if rules.descending else player.score
        when = (player.reached_at, player.player_id.encode()) if rules.first_wins else ()
        return score, *(-each for each in player.tiebreaks), *when

    ordered = sorted(players, key=lambda player: (tie(player), player.player_id.encode()))
    ties = [tie(each) for each in ordered]
    ties = sorted(set(ties)) if rules.dense else ties
    return [
        (each.player_id, ties.index(tie(each)) + 1, position, len(ordered), each.metadata)
        for position, each in enumerate(ordered, 1)
    ]


def boards_of(rules, players, grouping):
    members = defaultdict(list)
    for each in players:
        own = by_grouping(rules, each.groups) | {"region": rules.region_of(each.view), "all": "all"}
        members[own.get(grouping, "")].append(each)
    return {value: board_of(rules, own) for value, own in members.items() if value}


def listed(reader, rows, total=0):
    count = len(rows.keys)
    columns = (
        to_texts(reader.format.player_ids(rows.keys)),
        rows.ranks.tolist(),
        rows.positions.tolist(),
        [total] * count if rows.totals is None else rows.totals.tolist(),
        map(bytes.decode, rows.details.metadata.tolist()) if rows.details else [""] * count,
    )
    return list(zip(*columns, strict=True))


async def assert_windows(reader, view, boards, players, chance):
    rules, groups = reader.manifest.rules, {each.player_id: each.groups for each in players}
    own = {row[0]: (board, place) for board in boards for place, row in enumerate(board)}
    asked = chance.choices([*groups, "nobody"], k=chance.choice([0, 1, 99]))
    radius, total = chance.choice([0, 1, 3, 100]), reader.span(view).total
    found = [own.get(name, ([], 0)) for name in asked]
    expected = [board[max(place - radius, 0) : place + radius + 1] for board, place in found]
    windows = await reader.windows(view, from_texts(asked), radius)
    assert listed(reader, windows.rows, total) == [row for window in expected for row in window]
    assert windows.counts.tolist() == list(map(len, expected))
    if rules.groupings:
        assert to_texts(windows.with_groups().groups) == [
            groups[name] * (row[0] == name)
            for name, window in zip(asked, expected, strict=True)
            for row in window
        ]
    at, rows = await reader.players(view, from_texts(asked), with_positions=True)
    assert sorted(zip(at.tolist(), listed(reader, rows, total), strict=True)) == [
        (number, board[place]) for number, (board, place) in enumerate(found) if board
    ]


@pytest.mark.parametrize("seed", range(48))
async def test_every_group_is_an_exact_view(seed):
    chance = Random(seed)
    rules = Rules(
        descending=chance.random() < 0.5,
        first_wins=seed % 3 == 1,
        dense=seed % 3 == 2,
        regions=chance.choice([(), ("a", "b", "empty")]),
        tiebreaks=(Tiebreak("t"),) * chance.randrange(2),
        details=seed % 4 == 0,
        group_by=("clan",) * (seed % 5 > 1),
        league_size=30 * (seed % 5 not in (0, 2)),
    )
    players = draw_players(chance, rules)
    reader, _ = await load(rules, players, chance.choice([1, 2, 7, 150]))
    await assert_windows(reader, 0, boards_of(rules, players, "all").values(), players, chance)
    views = dict(zip(rules.groupings, rules.key_format.group_views, strict=True))
    for grouping, view in (views | ({"region": REGIONS_VIEW} if rules.regions else {})).items():
        boards = boards_of(rules, players, grouping)
        await assert_windows(reader, view, boards.values(), players, chance)

        size, everyone = chance.choice([3, 50]), []
        for start in range(0, reader.span(view).total + 1, size):
            everyone += listed(reader, await reader.page(view, start, start + size))
        starts = [at for at, row in enumerate(everyone) if row[2] == 1]
        assert sorted(everyone[at : at + everyone[at][3]] for at in starts) == sorted(
            boards.values()
        )
        assert len(everyone) == sum(map(len, boards.values()))

        if boards:
            firsts = from_texts([board[0][0] for board in boards.values()])
            own, count = (
                (await reader.windows(view, firsts, 0)).own,
                chance.choice([1, 9]),
            )
            tops = await reader.tops(view, own, count)
            assert listed(reader, tops.rows) == [row for b in boards.values() for row in b[:count]]

        for value in [*list(boards)[:3], "none"] * (grouping != "region"):
            span, board = await reader.group(view, value), boards.get(value, [])
            start, rank = chance.randrange(len(board) + 1), chance.randrange(1, 9)
            page = await reader.page(span, start, start + 9)
            assert (span.total, listed(reader, page, span.total)) == (len(board), board[start:][:9])
            assert await reader.count_ranked_up_to(span, rank) == sum(r[1] <= rank for r in board)
            newcomer = Standing("new", 0, reached_at=9, tiebreaks=(1,) * len(rules.tiebreaks))
            members = [each for each in players if each.player_id in {row[0] for row in board}]
            [own] = [row for row in board_of(rules, [*members, newcomer]) if row[0] == "new"]
            assert await reader.rank_of_newcomer(span, 0, newcomer.tiebreaks) == own[1]
            await assert_windows(reader, span, [board], players, chance)


def in_leagues(count, size):
    return [Standing(f"{n:05}", n % 7, groups=f"main/{n // size + 1}") for n in range(count)]


async def test_screens_in_a_thousand_leagues_take_as_few_queries_as_in_one():
    reader, rounds = await load(Rules(league_size=3), in_leagues(3_000, 3), 1)
    windows = await reader.windows(1, from_texts([f"{n:05}" for n in range(0, 3_000, 3)]), 10)
    assert (len(np.unique(windows.own.prefixes)), set(windows.own.totals.tolist())) == (1_000, {3})
    assert sum(map(len, rounds)) == len(reader.manifest.directory) + 2


async def test_a_manifest_does_not_grow_with_the_groups():
    sizes = []
    for league_size in (10_000, 1):
        reader, _ = await load(Rules(league_size=10_000), in_leagues(20_000, league_size), 4)
        sizes.append(len(encode_manifest(reader.manifest)))
    # Bounds between buckets differ by a few bytes.
    assert max(sizes) < 600
    assert sizes[1] < sizes[0] + 32
