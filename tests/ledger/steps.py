"""What the tests do to a ledger, with no server in front of it."""

from rankshard import Outcome
from rankshard.keys.delta import Delta
from rankshard.ledger.catalog.records import from_rows
from rankshard.ledger.history import START
from rankshard.model.events import WriteRequest
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import PlayWindow, Rules, Season
from rankshard.v1.scores_pb2 import ApplyScoresRequest
from rankshard_gateway.writes.columns import to_columns

TERM = 1


async def create(ledger, window=None, name="s", **rules):
    return await ledger.seasons.create(name, Rules(**rules), window or PlayWindow(), 2)


async def send(ledger, season, *events):
    """Each event is a player, an event id, a score and other fields."""
    made = [WriteRequest(*each[:2], score=each[2], **dict(*each[3:])) for each in events]
    answers = (await ledger.writes.apply(season, made)).answers
    return [(Outcome.Name(one.outcome)[8:], one.score_after) for one in answers]


async def scanned(ledger, season, **options):
    async with ledger.scans.standings(season, **options) as scan:
        chunks = [Delta.adding(chunk) async for chunk in scan.chunks]
    return scan.watermarks, Delta.join(chunks).folded()


async def sql(database, statement):
    async with database.write_in_any_format() as transaction:
        if database.dialect == "postgres":
            return list(map(tuple, await transaction._connection.fetch(statement)))
        return await transaction.run(lambda: transaction.connected().execute(statement).fetchall())


async def tables(ledger):
    listing = {
        "sqlite": "SELECT name FROM sqlite_schema WHERE type = 'table'",
        "postgres": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
    }
    home = ledger.databases[0]
    return sorted(name for (name,) in await sql(home, listing[home.dialect]))


async def dump(ledger):
    """Every row of every database, by table."""
    found = {table: [] for table in await tables(ledger)}
    for table, rows in found.items():
        for database in ledger.databases:
            rows += sorted(await sql(database, f"SELECT * FROM {table}"), key=repr)
    return found


def small_lists(monkeypatch):
    """So that a few events spill, and split their chunks."""
    monkeypatch.setattr("rankshard.ledger.tuning.RECENT_EVENTS", 4)
    monkeypatch.setattr("rankshard.ledger.tuning.WALK_ROWS", 7)
    monkeypatch.setattr("rankshard.ledger.formats.entries.CHUNK_ENTRIES", 3)


async def send_columns(ledger, season, events):
    _, columns = to_columns(
        season.rules, ApplyScoresRequest(events=events), AnswerColumns.blank(len(events))
    )
    return await ledger.writes.apply_columns(season, columns)


async def history(ledger, season, player_id, limit=50, newest_first=False):
    events, cursor = [], START
    while cursor:
        page, cursor = await ledger.history.page(season, player_id, limit, cursor, newest_first)
        events += page
    return events


async def stored_seasons(ledger):
    """Deleted ones too."""
    return from_rows(Season, await ledger.databases[0].fetch("seasons_since", -1))


async def time_of(ledger):
    [(now, _)] = await ledger.databases[0].fetch("read_clock")
    return now
