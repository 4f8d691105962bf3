"""Compares one answer with the true board of its version."""

from collections.abc import Mapping
from itertools import zip_longest

from chaos.checker.findings import Broken, Check, require
from chaos.checker.history import Answer, Extras, Question
from chaos.checker.model import Board, Details, Entry
from chaos.checker.rules import Rules, Tiers

LONGEST_PAGE = 1_000


def check_answer(
    question: Question, answer: Answer, truth: Board, tiers: Tiers | None = None
) -> None:
    """The tiers are by default those that the season was created with."""
    kind, total = question.kind, len(truth.entries)
    if kind not in ("ranks", "screens", "score"):
        listed = [entry.player_id for entry in answer.entries]
        require(len(set(listed)) == len(listed), "once", "a player is listed twice")
    require(answer.total == total, "once", f"the total is {answer.total}, and should be {total}")
    entries = zip_longest(answer.entries, _expected(question, truth))
    for given, right in (*entries, *zip_longest(answer.top, truth.entries[: question.top])):
        if given != right:
            raise Broken(_blame(question, given, truth), f"it has {given} in place of {right}")
    for extras in answer.extras:
        _check_extras(extras, truth, truth.rules.tiers if tiers is None else tiers)
    if kind in ("top", "page"):
        has_next = bool(answer.entries) and answer.entries[-1].position < total
        require(answer.has_next_page == has_next, "pages", "the next page's token is wrong")
    if kind == "screens":
        counts = [len(truth.near(each, question.size)) for each in question.players]
        require(answer.counts == counts, "rank", "the screens are not divided as they should be")
    if kind == "friends":
        ranks = [truth.by_player[entry.player_id].rank for entry in answer.entries]
        require(answer.global_ranks == ranks, "rank", "a friend's global rank is wrong")


def has_tiers(answer: Answer, rules: Rules, entries: Mapping[str, Entry], tiers: Tiers) -> bool:
    """Whether all the tiers that it shows for these entries are of this one set."""
    return all(
        extras.tier == rules.tier_of(tiers, entry.score, entry.rank, answer.total)
        for extras in answer.extras
        if (entry := entries.get(extras.player_id))
    )


def _check_extras(given: Extras, truth: Board, tiers: Tiers) -> None:
    def compare(check: Check, **fields: object) -> None:
        for name, right in fields.items():
            if (own := getattr(given, name)) != right:
                raise Broken(check, f"{given.player_id} has the {name} {own!r}, and not {right!r}")

    if not (entry := truth.by_player.get(given.player_id)):
        # A batch of ranks has a place for each id that was asked.
        is_blank = not any((*given.tiebreaks, *given.details, given.tier, given.is_erased))
        require(is_blank, "once", f"a player who is not on the board has {given}")
        return
    rules, player, total = truth.rules, truth.players[entry.player_id], len(truth.entries)
    compare("score", tiebreaks=player.tiebreaks)
    compare("text", score_text=rules.score_text(entry.score))
    compare("text", tiebreak_texts=rules.tiebreak_texts(player.tiebreaks))
    compare("details", details=Details() if given.is_alias else player.details)
    compare("details", is_erased=given.is_alias)
    compare("tier", tier=rules.tier_of(tiers, entry.score, entry.rank, total))
    if given.top_percent is not None:
        compare("rank", top_percent=100 * entry.rank / total)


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
            rank = truth.rank_of_newcomer(question.score, *question.tiebreaks)
            return [Entry("", question.score, rank, 0)]


def _blame(question: Question, given: Entry | None, truth: Board) -> Check:
    if given and given.player_id:
        own = truth.by_player.get(given.player_id)
        if given.score != (own.score if own else None):
            return "score"
    return "pages" if question.kind == "page" else "rank"
