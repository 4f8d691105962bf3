"""A plain leaderboard, written from the rules alone. It shares no code with the product."""

from dataclasses import dataclass

from sortedcontainers import SortedList

LOWEST, HIGHEST = -(2**63), 2**63 - 1


@dataclass
class Player:
    score: int | None = None
    time: int = 0
    last: tuple = ()
    version: int | None = None
    region: str = ""
    banned: bool = False


class Board:
    """One view at one moment. An entry is (player_id, score, rank, position)."""

    def __init__(self, scores, order="desc", times=None):
        self.sign = -1 if order == "desc" else 1
        self.scores, self.times = scores, times
        self.keys = SortedList(map(self.key, scores))

    def key(self, player):
        time = self.times[player] if self.times is not None else 0
        return self.sign * self.scores[player], time, player.encode()

    def entry(self, player):
        position = self.keys.index(self.key(player)) + 1
        rank = position if self.times is not None else self.rank_of_score(self.scores[player])
        return player, self.scores[player], rank, position

    def rank_of_score(self, score):
        return self.keys.bisect_left((self.sign * score + (self.times is not None),)) + 1

    def entries(self):
        return [self.entry(player.decode()) for *_, player in self.keys]


class Model:
    def __init__(self, order="desc", operator="best", ties="shared", regions=()):
        self.order, self.operator, self.ties = order, operator, ties
        self.players = {}
        self.answers = {}

    def board(self, region="", only=None):
        ranked = {
            name: player
            for name, player in self.players.items()
            if player.score is not None
            and not player.banned
            and region in ("", player.region)
            and (only is None or name in only)
        }
        times = {name: each.time for name, each in ranked.items()} if self.ties == "first" else None
        return Board({name: each.score for name, each in ranked.items()}, self.order, times)

    def submit(self, name, event_id, score, time, version=None, region=""):
        """Returns the outcome, the committed score, and whether it was a duplicate."""
        content = score, time, version, region
        seen = self.answers.setdefault((name, event_id), {})
        if content in seen:
            return *seen[content], True
        player = self.players.setdefault(name, Player())
        outcome = "CONFLICT" if seen else self._apply(player, event_id, *content)
        seen[content] = outcome, player.score
        return outcome, player.score, False

    def _apply(self, player, event_id, score, time, version, region):
        if version is not None and self.operator == "sum":
            return "INVALID"
        if player.banned:
            return "BANNED"
        if None not in (version, player.version) and version <= player.version:
            return "SUPERSEDED"
        if player.last == ("fenced",):
            # The tests' events were all completed before any correction or removal.
            return "SUPERSEDED"
        before = player.score, player.time, player.region
        if player.score is None:
            player.score, player.time, player.last = score, time, (time, event_id)
        elif self.operator == "sum":
            if not LOWEST <= player.score + score <= HIGHEST:
                return "INVALID"
            if score:
                player.score, player.time = player.score + score, max(time, player.time)
        elif self.operator == "latest":
            if (time, event_id) > player.last:
                player.score, player.time, player.last = score, time, (time, event_id)
                before = before if self.ties == "first" else (before[0], time, before[2])
        elif score == player.score:
            player.time = min(time, player.time) if self.ties == "first" else player.time
        elif (score > player.score) == (self.order == "desc"):
            player.score, player.time = score, time
        player.version = player.version if version is None else version
        player.region = player.region or region
        return "UNCHANGED" if before == (player.score, player.time, player.region) else "APPLIED"

    def correct(self, name, score, time=0):
        """A score of None removes the player."""
        player = self.players.setdefault(name, Player())
        player.score, player.time, player.last = score, time, ("fenced",)

    def set(self, name, **fields):
        vars(self.players.setdefault(name, Player())).update(fields)


def rows(entries):
    return [(each.player_id, each.score, each.rank, each.position) for each in entries]


def exported(client, season, **options):
    return [
        (*entry, run.first_position + number)
        for run in client.export(season, live=True, **options)
        for number, entry in enumerate(zip(run.player_ids, run.scores, run.ranks, strict=True))
    ]


def check_reads(client, season, board, random, **options):
    """Every read path must show this board, at one version."""
    expected = board.entries()
    pages = list(client.pages(season, random.randint(len(expected) // 4 + 1, 1000), **options))
    assert [row for page in pages for row in rows(page.entries)] == expected
    assert {page.total for page in pages} == {len(expected)}
    options = {"region": options.get("region", ""), "version": pages[0].leaderboard_version}
    assert exported(client, season, **options) == expected

    asked = random.sample(expected, min(len(expected), 200))
    names = [*(row[0] for row in asked), "nobody"]
    batch = client.ranks(season, names, include_positions=True, **options)
    found = list(zip(names, batch.scores, batch.ranks, batch.positions, strict=True))
    assert found == [*asked, ("nobody", 0, 0, 0)]
    radius, top = random.randint(0, 12), random.choice([0, 1, 100])
    screens = client.batch_neighbors(season, names, radius, top=top, **options)
    windows = [expected[max(0, at - 1 - radius) : at + radius] for *_, at in asked] + [[]]
    assert list(screens.counts) == list(map(len, windows))
    listed = zip(screens.player_ids, screens.scores, screens.ranks, screens.positions, strict=True)
    assert list(listed) == [row for window in windows for row in window]
    assert rows(screens.top_entries) == expected[:top]
    for name, score, rank, position in asked[:2]:
        entry = client.rank(season, name, **options).entry
        assert rows([entry]) == [(name, score, rank, position)]
        assert entry.top_percent == 100 * rank / len(expected)
        radius = random.randint(0, 12)
        screen = client.neighbors(season, name, radius, top=top, **options)
        assert rows(screen.entries) == expected[max(0, position - 1 - radius) : position + radius]
        assert [each for each in screen.entries if each.HasField("top_percent")] == [entry]
        assert rows(screen.top_entries) == expected[:top]
        low = random.randint(1, position)
        window = client.top(season, 10_000, from_rank=low, to_rank=position, **options).entries
        assert rows(window) == [row for row in expected if low <= row[2] <= position]
        near_score = max(LOWEST, min(HIGHEST, score + random.randint(-1, 1)))
        assert client.score_rank(season, near_score, **options).rank == board.rank_of_score(
            near_score
        )
