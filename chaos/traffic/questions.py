"""Draws questions, and turns them into a request's fields, and replies into answers. No I/O."""

from collections.abc import Sequence
from itertools import count
from random import Random
from typing import Any

from chaos.checker.answers import LONGEST_PAGE
from chaos.checker.findings import require
from chaos.checker.history import Answer, Question, ReadKind
from chaos.checker.model import Entry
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
        "score": {"score": question.score},
        "friends": {"player_ids": players},
        "export": {"live": True},
    }
    shared = {name: getattr(question, name) for name in ("region", "revision", "as_windows")}
    shared["version"] = question.kind != "page" and question.version
    return own[question.kind] | {name: value for name, value in shared.items() if value}


def answer_of(question: Question, replies: Sequence[Any]) -> Answer:
    """Only an export has several replies."""
    reply, listed = replies[0], list[Any]()
    version, as_of = reply.leaderboard_version, reply.as_of.ToMicroseconds() / 1e6
    answer = Answer(version, reply.total, as_of, [], reply.revision, reply.state == STATE_FINAL)
    answer.is_stale, answer.has_next_page = reply.stale, bool(getattr(reply, "next_page_token", ""))
    match question.kind:
        case "export":
            for run in replies:
                require(run.leaderboard_version == version, "pages", "an export changed version")
                columns = run.player_ids, run.scores, run.ranks, count(run.first_position)
                answer.entries += map(Entry, *columns)
        case "ranks":
            columns = question.players, reply.scores, reply.ranks, reply.positions
            answer.entries += map(Entry, *columns)
        case "screens" if not question.as_windows:
            columns = reply.player_ids, reply.scores, reply.ranks, reply.positions
            answer.entries, answer.counts = list(map(Entry, *columns)), list(reply.counts)
        case "screens":
            listed = [entry for window in reply.windows for entry in window.entries]
            answer.counts = [len(window.entries) for window in reply.windows]
        case "score":
            answer.entries.append(Entry("", question.score, reply.rank, 0))
        case _:
            listed = [reply.entry] if question.kind == "rank" else reply.entries
    answer.entries += entries_of(listed)
    answer.top = entries_of(getattr(reply, "top_entries", ()))
    answer.top_percents = [each.top_percent for each in listed if each.HasField("top_percent")]
    answer.global_ranks = [each.global_rank for each in listed if each.global_rank]
    return answer


def entries_of(messages: Sequence[pb.Entry]) -> list[Entry]:
    return [Entry(each.player_id, each.score, each.rank, each.position) for each in messages]
