"""Compares one answer with the true board of its version."""

from itertools import cycle, zip_longest

from chaos.checker.findings import Broken, Check, require
from chaos.checker.history import Answer, Extras, Question
from chaos.checker.model import Board, Details, Entry
from chaos.checker.rules import Tiers

LONGEST_PAGE = 1_000


def check_answer(
    question: Question, answer: Answer, truth: Board, tiers: Tiers | None = None
) -> None:
    """`truth` is the whole board, or the region's. The tiers are by default the season's first."""
    kind, views = question.kind, _views(question, answer, truth)
    total = _total(question, views, truth)
    if kind not in ("ranks", "screens", "score"):
        listed = [entry.player_id for entry in answer.entries]
        require(len(set(listed)) == len(listed), "once", "a player is listed twice")
    require(answer.total == total, "once", f"the total is {answer.total}, and should be {total}")
    entries = zip_longest(answer.entries, _expected(question, views))
    tops = [entry for view in views for entry in view.entries[: question.top]]
    for given, right in (*entries, *zip_longest(answer.top, tops)):
        if given != right:
            raise Broken(_blame(question, given, truth), f"it has {given} in place of {right}")
    for extras in answer.extras:
        view = view_of(question, truth, extras.player_id)
        _check_extras(extras, view, truth.rules.tiers if tiers is None else tiers)
    _check_groups(question, answer, views, truth)
    if kind in ("top", "page"):
        has_next = bool(answer.entries) and answer.entries[-1].position < total
        require(answer.has_next_page == has_next, "pages", "the next page's token is wrong")
    if kind == "screens":
        players = question.players
        counts = [len(view_of(question, truth, one).near(one, question.size)) for one in players]
        require(answer.counts == counts, "rank", "the screens are not divided as they should be")
    if kind == "friends":
        ranks = [truth.by_player[entry.player_id].rank for entry in answer.entries]
        require(answer.global_ranks == ranks, "rank", "a friend's global rank is wrong")


def has_tiers(question: Question, answer: Answer, truth: Board, tiers: Tiers) -> bool:
    """Whether all the tiers that it shows are of this one set."""
    return all(
        extras.tier == truth.rules.tier_of(tiers, entry.score, entry.rank, len(view.entries))
        for extras in answer.extras
        for view in [view_of(question, truth, extras.player_id)]
        if (entry := view.by_player.get(extras.player_id))
    )


def view_of(question: Question, truth: Board, player_id: str) -> Board:
    """The one in which the question ranks this player."""
    if question.grouping:
        return truth.within(truth.group_of(player_id, question.grouping))
    return truth.within(question.group) if question.group else truth


def _views(question: Question, answer: Answer, truth: Board) -> list[Board]:
    """One, or else one for each player who is asked about, or for each group of an export."""
    if not question.grouping:
        return [view_of(question, truth, "")]
    if question.kind != "export":
        return [view_of(question, truth, each) for each in question.players]
    # The groups may come in any order.
    listed = [entry.player_id for entry in (*answer.entries, *truth.entries)]
    groups = dict.fromkeys(truth.group_of(each, question.grouping) for each in listed)
    return [truth.within(group) for group in groups]


def _total(question: Question, views: list[Board], truth: Board) -> int:
    if question.grouping and question.kind in ("ranks", "screens"):
        return len(truth.entries)
    return sum(len(view.entries) for view in views)


def _check_groups(question: Question, answer: Answer, views: list[Board], truth: Board) -> None:
    named = [question.group] * bool(question.group)
    if question.grouping:
        is_batch = question.kind in ("ranks", "screens")
        totals = [len(view.entries) for view in views] * is_batch
        require(answer.totals == totals, "once", f"the totals are {answer.totals}, not {totals}")
        is_named = question.as_windows or question.kind in ("rank", "neighbors")
        named = [view.group for view in views if view.group and is_named]
    require(answer.views == named, "group", f"it names {answer.views}, and not {named}")
    for player_id, given in answer.groups:
        right = truth.players[player_id].groups if player_id in truth.by_player else ()
        is_blank = not given and player_id not in view_of(question, truth, player_id).by_player
        require(given == right or is_blank, "group", f"{player_id} is in {given}, not in {right}")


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


def _expected(question: Question, views: list[Board]) -> list[Entry]:
    if question.kind == "export":
        return [entry for view in views for entry in view.entries]
    wanted, truth = range(question.start, question.start + question.size), views[0]
    asked = zip(question.players, cycle(views))
    match question.kind:
        case "top" | "page":
            return truth.entries[wanted.start - 1 : wanted.stop - 1]
        case "by rank":
            return [entry for entry in truth.entries if entry.rank in wanted][:LONGEST_PAGE]
        case "rank" | "ranks":
            return [view.by_player.get(each, Entry(each, 0, 0, 0)) for each, view in asked]
        case "neighbors" | "screens":
            return [one for each, view in asked for one in view.near(each, question.size)]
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
