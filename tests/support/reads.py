"""Reads through the Python client, held to the reference model."""

from chaos.checker.answers import check_answer
from chaos.checker.history import Question
from chaos.checker.model import HIGHEST, LOWEST
from chaos.traffic.questions import REQUESTS, answer_of, draw, entries_of, fields_of

METHODS = {"by rank": "top", "screens": "batch_neighbors", "score": "score_rank"}


def exported(client, season, **options):
    runs = list(client.export(season, live=True, **options))
    return answer_of(Question("export"), runs).entries


def check_reads(client, season, board, random, region="", **options):
    """Every kind of read must show this board, at one version."""
    total = len(board.entries)
    pages = list(
        client.pages(season, random.randint(total // 4 + 1, 1000), region=region, **options)
    )
    page_entries = [entry for page in pages for entry in entries_of(page.entries)]
    whole = answer_of(Question("top"), pages[-1:])
    whole.entries = page_entries
    check_answer(Question("top", size=total), whole, board)
    for kind in 2 * [each for each in REQUESTS if each != "page"]:
        if total and not (kind == "friends" and region):
            near = random.choice(board.entries).score + random.randint(-1, 1)
            question = draw(
                random, kind, list(board.by_player), (), max(LOWEST, min(HIGHEST, near))
            )
            question.region, question.version, question.as_windows = region, whole.version, False
            reply = getattr(client, METHODS.get(kind, kind))(season, **fields_of(question))
            replies = list(reply) if kind == "export" else [reply]
            check_answer(question, answer_of(question, replies), board)
