"""Draws questions, and turns them into a request's fields, and replies into answers. No I/O."""

from collections.abc import Sequence
from itertools import count
from random import Random
from typing import Any

from chaos.checker.answers import LONGEST_PAGE
from chaos.checker.findings import require
from chaos.checker.history import Answer, Extras, Question, ReadKind
from chaos.checker.model import Details, Entry
from chaos.checker.rules import Groups, Rules
from chaos.traffic import drawing
from chaos.traffic.gateway import value_fields
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard.v1.seasons_pb2 import STATE_FINAL

REQUESTS: dict[ReadKind, Any] = {
    "top": pb.GetTopRequest,
    "page": pb.GetTopRequest,
    "by rank": pb.GetTopRequest,
    "rank": pb.GetRankRequest,
    "ranks": pb.BatchGetRanksRequest,
    "neighbors": pb.GetNeighborsRequest,
    "screens": pb.BatchGetNeighborsRequest,
    "score": pb.GetScoreRankRequest,
    "friends": pb.GetFriendsRequest,
    "export": pb.ExportRequest,
}
# Of the reads in a season with groupings.
GROUP_SHARE = 0.6


def draw(
    random: Random, kind: ReadKind, players: Sequence[str], regions: Sequence[str], score: int
) -> Question:
    question = Question(kind, random.choice(("", "", *regions)) * (kind != "friends"))
    many = [*random.sample(players, min(len(players) // 2, 40)), "nobody"]
    if kind in ("top", "page", "by rank"):
        question.start = random.choice((1, random.randint(1, len(players))))
        question.size = random.choice((2, 5, 25, 100))
    elif kind == "score":
        question.score = score
    elif kind != "export":
        question.players = [random.choice(players)] if kind in ("rank", "neighbors") else many
    if kind in ("neighbors", "screens"):
        question.size, question.top = random.randint(0, 12), random.choice((0, 3, 100))
    if kind == "screens":
        question.players, question.as_windows = many[-8:], random.random() < 0.5
    return question


def draw_for(
    random: Random, kind: ReadKind, players: Sequence[str], rules: Rules, score: int
) -> Question:
    """As `draw`, in a season with any rules."""
    question = draw(random, kind, players, rules.regions, score)
    if kind == "score":
        question.tiebreaks = drawing.tiebreaks(random, rules)
        question.texts = drawing.forms(random, rules, (score, *question.tiebreaks))
    elif kind == "by rank" and rules.ties == "dense":
        # There may be far fewer ranks than players.
        question.start = random.randint(1, question.start)
    if rules.groupings and kind != "friends" and random.random() < GROUP_SHARE:
        question.region, question.group = "", drawing.view(random, rules)
        question.start = random.choice((1, random.randint(1, question.start)))
        if (question.players or kind == "export") and random.random() < 0.6:
            question.group = question.group.partition(":")[0]
            # Each window has its own top, for which columns have no place.
            question.top *= kind != "screens" or question.as_windows
    return question


def sweep(random: Random, players: Sequence[str], rules: Rules, score: int) -> list[Question]:
    """One of each kind that needs no token, and the ranks of the scores at and beside a tie."""
    kinds = [kind for kind in REQUESTS if kind != "page"]
    zeros = (0,) * len(rules.tiebreaks)
    return [
        *(draw_for(random, kind, players, rules, score) for kind in kinds),
        *(Question("score", score=score + step, tiebreaks=zeros) for step in (-1, 0, 1)),
        Question("by rank", start=random.randint(1, 20), size=2),
        Question("export"),
    ]


def fields_of(question: Question) -> dict[str, Any]:
    """But for the season and any token. The Python client's arguments have the same names."""
    start, size, players = question.start, question.size, question.players
    screen = {"radius": size, "top": question.top}
    own: dict[ReadKind, dict[str, Any]] = {
        "top": {"start": start, "limit": size},
        "page": {},
        "by rank": {"from_rank": start, "to_rank": start + size - 1, "limit": LONGEST_PAGE},
        "rank": {"player_id": "".join(players)},
        "ranks": {"player_ids": players, "include_positions": True},
        "neighbors": {"player_id": "".join(players), **screen},
        "screens": {"player_ids": players, **screen},
        "score": value_fields((question.score, *question.tiebreaks), question.texts),
        "friends": {"player_ids": players},
        "export": {"live": True},
    }
    shared = {name: getattr(question, name) for name in ("region", "revision", "as_windows")}
    shared["group_by" if question.grouping and question.kind == "export" else "group"] = (
        question.group
    )
    shared["version"] = question.kind != "page" and question.version
    return own[question.kind] | {name: value for name, value in shared.items() if value}


def answer_of(question: Question, replies: Sequence[Any]) -> Answer:
    """Only an export has several replies."""
    reply, listed = replies[0], list[Any]()
    version, as_of = reply.leaderboard_version, reply.as_of.ToMicroseconds() / 1e6
    answer = Answer(version, reply.total, as_of, [], reply.revision, reply.state == STATE_FINAL)
    answer.is_stale, answer.has_next_page = reply.stale, bool(getattr(reply, "next_page_token", ""))
    answer.season_id, answer.totals = reply.season_id, list(getattr(reply, "totals", ()))
    windows, top = getattr(reply, "windows", ()), list(getattr(reply, "top_entries", ()))
    named = windows if question.grouping and windows else [reply]
    answer.views = [each.group for each in named if getattr(each, "group", "")]
    match question.kind:
        case "export":
            for run in replies:
                require(run.leaderboard_version == version, "pages", "an export changed version")
                positions = run.positions if question.grouping else count(run.first_position)
                columns = run.player_ids, run.scores, run.ranks, positions
                answer.groups += _groups_in_columns(run, run.player_ids)
                answer.entries += map(Entry, *columns)
                answer.extras += _extras_in_columns(run, run.player_ids)
        case "ranks":
            columns = question.players, reply.scores, reply.ranks, reply.positions
            answer.entries += map(Entry, *columns)
            answer.extras += _extras_in_columns(reply, question.players)
            answer.groups += _groups_in_columns(reply, question.players)
        case "screens" if not question.as_windows:
            columns = reply.player_ids, reply.scores, reply.ranks, reply.positions
            answer.entries, answer.counts = list(map(Entry, *columns)), list(reply.counts)
            answer.extras += _extras_in_columns(reply, reply.player_ids)
            answer.groups += _groups_in_columns(reply, question.players)
        case "screens":
            listed = [entry for window in windows for entry in window.entries]
            answer.counts = [len(window.entries) for window in windows]
            top += [entry for window in windows for entry in window.top_entries]
            if question.grouping:
                answer.totals = [window.total for window in windows]
            for player_id, window in zip(question.players, windows, strict=False):
                answer.groups += _groups_of(window.entries, player_id)
        case "score":
            answer.entries.append(Entry("", question.score, reply.rank, 0))
        case _:
            listed = [reply.entry] if question.kind == "rank" else reply.entries
            is_about_one = question.kind in ("rank", "neighbors")
            answer.groups += _groups_of(listed, question.players[0] if is_about_one else "")
    answer.entries += entries_of(listed)
    answer.top = entries_of(top)
    answer.extras += map(_extras_of, (*listed, *top))
    answer.global_ranks = [each.global_rank for each in listed if each.global_rank]
    return answer


def entries_of(messages: Sequence[pb.Entry]) -> list[Entry]:
    return [Entry(each.player_id, each.score, each.rank, each.position) for each in messages]


def _groups_of(entries: Sequence[pb.Entry], asked: str) -> list[tuple[str, Groups]]:
    return [
        (each.player_id, tuple(sorted(each.groups.items())))
        for each in entries
        if each.groups or each.player_id == asked
    ]


def _groups_in_columns(reply: Any, player_ids: Sequence[str]) -> list[tuple[str, Groups]]:
    names, values = list(reply.groupings), iter(reply.groups)
    is_whole = len(reply.groups) == len(names) * len(player_ids)
    require(is_whole, "group", f"{len(player_ids)} players have {len(reply.groups)} of {names}")
    return [
        (each, tuple(sorted((name, value) for name in names if (value := next(values)))))
        for each in player_ids
    ]


def _extras_of(entry: pb.Entry) -> Extras:
    details = Details(entry.metadata, entry.event_id, entry.achieved_at.ToMicroseconds())
    is_timed = entry.HasField("achieved_at") == bool(details.achieved_at)
    require(is_timed, "details", f"{entry.player_id} has an achieved_at of 0, which is not none")
    scores = entry.score_text, tuple(entry.tiebreaks), tuple(entry.tiebreak_texts)
    return Extras(entry.player_id, *scores, details, entry.tier, entry.top_percent, entry.erased)


def _extras_in_columns(reply: Any, player_ids: Sequence[str]) -> list[Extras]:
    size = len(player_ids)

    def column(name: str, blank: object) -> list[Any]:
        values = list(getattr(reply, name)) or [blank] * size
        require(len(values) == size, "once", f"{size} entries have {len(values)} {name}")
        return values

    def tuples(name: str) -> list[Any]:
        values = list(getattr(reply, name))
        width = len(values) // max(size, 1)
        require(len(values) == width * size, "once", f"{size} entries have {len(values)} {name}")
        return [tuple(values[at * width : (at + 1) * width]) for at in range(size)]

    scores = column("score_texts", ""), tuples("tiebreaks"), tuples("tiebreak_texts")
    parts = column("metadata", ""), column("event_ids", ""), column("achieved_microseconds", 0)
    rest = map(Details, *parts), column("tiers", ""), [None] * size, column("erased", False)
    return list(map(Extras, player_ids, *scores, *rest))
