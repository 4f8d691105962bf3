"""Compares one answer with the true board of its version."""

from itertools import zip_longest

from chaos.checker.findings import Broken, Check, require
from chaos.checker.history import Answer, Question
from chaos.checker.model import Board, Entry

LONGEST_PAGE = 1_000


def check_answer(question: Question, answer: Answer, truth: Board) -> None:
    kind, total = question.kind, len(truth.entries)
    if kind not in ("ranks", "screens", "score"):
        listed = [entry.player_id for entry in answer.entries]
        require(len(set(listed)) == len(listed), "once", "a player is listed twice")
    require(answer.total == total, "once", f"the total is {answer.total}, and should be {total}")
    entries = zip_longest(answer.entries, _expected(question, truth))
    for given, right in (*entries, *zip_longest(answer.top, truth.entries[: question.top])):
        if given != right:
            raise Broken(_blame(question, given, truth), f"it has {given} in place of {right}")
    found = [truth.by_player[each] for each in question.players if each in truth.by_player]
    if kind in ("top", "page"):
        has_next = bool(answer.entries) and answer.entries[-1].position < total
        require(answer.has_next_page == has_next, "pages", "the next page's token is wrong")
    if kind in ("rank", "neighbors") or question.as_windows:
        percents = [100 * entry.rank / total for entry in found]
        require(answer.top_percents == percents, "rank", "top_percent is wrong")
    if kind == "screens":
        counts = [len(truth.near(each, question.size)) for each in question.players]
        require(answer.counts == counts, "rank", "the screens are not divided as they should be")
    if kind == "friends":
        ranks = [truth.by_player[entry.player_id].rank for entry in answer.entries]
        require(answer.global_ranks == ranks, "rank", "a friend's global rank is wrong")


def _expected(question: Question, truth: Board) -> list[Entry]:
    wanted = range(question.start, question.start + question.size)
    match question.kind:
        case "top" | "page":
            return truth.entries[wanted.start - 1 : wanted.stop - 1]
        case "by rank":
            return [entry for entry in truth.entries if entry.rank in wanted][:LONGEST_PAGE]
        case "export":
            return truth.entries
        case "rank" | "ranks":
            return [truth.by_player.get(each, Entry(each, 0, 0, 0)) for each in question.players]
        case "neighbors" | "screens":
            return [one for each in question.players for one in truth.near(each, question.size)]
        case "friends":
            return truth.among(question.players)
        case "score":
            return [Entry("", question.score, truth.rank_of_newcomer(question.score), 0)]


def _blame(question: Question, given: Entry | None, truth: Board) -> Check:
    if given and given.player_id:
        own = truth.by_player.get(given.player_id)
        if given.score != (own.score if own else None):
            return "score"
    return "pages" if question.kind == "page" else "rank"
