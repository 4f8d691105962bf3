import pytest

from rankshard.keys.columns import from_texts, to_texts
from rankshard.keys.delta import Delta
from rankshard.ledger.erasure.renaming import Renaming
from rankshard.model.season import Note, PlayWindow, Rules, Season

SEASON = Season(1, "s", Rules(first_wins=True), PlayWindow(), (0, 0, 0), 0)


def test_the_alias_stays_in_the_partition_and_takes_only_whole_words():
    renaming = Renaming(SEASON, "bob", "seed")
    assert SEASON.partition_of(renaming.alias) == SEASON.partition_of("bob")
    assert renaming.in_text("bob_1 bobby") == f"{renaming.alias}_1 bobby"
    assert renaming.in_note(Note("a bob or two")) == Note("a bob or two")


@pytest.mark.parametrize("leaver", ["a", "m", "z"])
def test_an_alias_keeps_its_place_in_a_tie_and_moves_nobody(leaver):
    key_format, names = SEASON.rules.key_format, ["a", "m", "z", "b", "last"]
    keys = key_format.entries(from_texts(names), score=[5, 5, 5, 5, 1], time=[7, 7, 7, 8, 7])
    renaming = Renaming(SEASON, leaver, "seed")
    renaming.keep_order([renaming.rivals(keys, renaming.own(keys))])
    after = to_texts(key_format.player_ids(renaming.in_entries(Delta.adding(keys)).folded().keys))
    assert after == [renaming.alias if name == leaver else name for name in names]
