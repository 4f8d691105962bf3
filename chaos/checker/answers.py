"""Compares one answer with the true board of its version."""

from itertools import zip_longest

from chaos.checker.findings import Broken, require
from chaos.checker.ranking import Ranking
from chaos.history import Answer, Check, Entry, Question


def check_answer(question: Question, answer: Answer, truth: Ranking) -> None:
    if question.kind not in ("ranks", "screens", "score"):
        listed = [entry.player_id for entry in answer.entries]
        require(len(set(listed)) == len(listed), "once", "a player is listed twice")
    total = len(truth.entries)
    require(answer.total == total, "once", f"the total is {answer.total}, and should be {total}")
    entries = zip_longest(answer.entries, expected_entries(question, truth))
    for given, right in (*entries, *zip_longest(answer.top, truth.entries[: question.top])):
        if given != right:
            raise Broken(_blame(question, given, truth), f"it has {given} in place of {right}")
    if question.kind == "screens":
        counts = [len(_near(each, question.size, truth)) for each in question.players]
        require(answer.counts == counts, "rank", "the screens are not divided as they should be")
    if question.kind == "friends":
        ranks = [truth.by_player[entry.player_id].rank for entry in answer.entries]
        require(answer.global_ranks == ranks, "rank", "a friend's global rank is wrong")


def expected_entries(question: Question, truth: Ranking) -> list[Entry]:
    match question.kind:
        case "top" | "page":
            return truth.entries[question.start - 1 : question.start - 1 + question.size]
        case "export":
            return truth.entries
        case "rank" | "ranks":
            return [truth.by_player.get(each, Entry(each, 0, 0, 0)) for each in question.players]
        case "neighbors" | "screens":
            return [one for each in question.players for one in _near(each, question.size, truth)]
        case "friends":
            return truth.among(question.players)
        case "score":
            return [Entry("", question.score, truth.rank_of_newcomer(question.score), 0)]


def _near(player_id: str, radius: int, truth: Ranking) -> list[Entry]:
    own = truth.by_player.get(player_id)
    return truth.entries[max(0, own.position - 1 - radius) : own.position + radius] if own else []


def _blame(question: Question, given: Entry | None, truth: Ranking) -> Check:
    if given and given.player_id:
        own = truth.by_player.get(given.player_id)
        if given.score != (own.score if own else None):
            return "score"
    return "pages" if question.kind == "page" else "rank"
