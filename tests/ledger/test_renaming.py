from random import Random

import pytest

from rankshard.keys.columns import from_texts, to_texts
from rankshard.keys.delta import Delta
from rankshard.ledger.erasure.entries import EntryRenaming
from rankshard.ledger.erasure.renaming import Renaming
from rankshard.model.season import Note, PlayWindow, Rules, Season

SEASON = Season(1, "s", Rules(first_wins=True), PlayWindow(), (0, 0, 0), 0)
FORMAT = SEASON.rules.key_format


def test_the_alias_stays_in_the_partition_and_a_short_id_is_taken_only_as_a_word():
    renaming = Renaming.within(SEASON, "bob", "seed")
    assert SEASON.partition_of(renaming.alias) == SEASON.partition_of("bob")
    assert renaming.in_own_text("bob_1 bobby") == f"{renaming.alias}_1 bobby"
    assert renaming.in_note(Note("a bob or two")) == Note("a bob or two")


def test_a_longer_id_leaves_its_own_notes_wholly_and_spoils_no_other_id_elsewhere():
    renaming, note = Renaming("user77", "X"), Note("match9user77, user77 and user770")
    assert renaming.in_note(note, is_own=True).reason == "match9X, X and X0"
    assert renaming.in_note(note).reason == "match9user77, X and user770"


def test_a_second_pass_changes_nothing_even_if_the_alias_holds_the_id():
    renaming = Renaming.within(SEASON, "erased", "seed")
    once = renaming.in_note(Note("erased did it"), is_own=True)
    assert renaming.in_note(renaming.in_note(once), is_own=True) == once


def renamed(renaming, chunks):
    entries = EntryRenaming(FORMAT, renaming)
    for find in (entries.find_own, entries.find_rivals):
        for chunk in chunks:
            find(chunk.keys)
    return entries, [entries.rename(chunk) or chunk for chunk in chunks]


@pytest.mark.parametrize("seed", range(40))
def test_an_alias_keeps_its_place_in_a_tie_and_moves_nobody(seed):
    random, names = Random(seed), list("abcdefghijklmnopqrstuvwxyz")
    scores, times = (random.choices(own, k=26) for own in ([1, 5], [7, 7, 7, 8, 9, 20]))
    whole = Delta.adding(FORMAT.entries(from_texts(names), score=scores, time=times))
    renaming = Renaming.within(SEASON, leaver := random.choice(names), "seed")
    _, chunks = renamed(renaming, [whole[::2], whole[1::2]])
    before, after = (FORMAT.player_ids(each.folded().keys) for each in (whole, Delta.join(chunks)))
    assert to_texts(after) == [renaming.alias if one == leaver else one for one in to_texts(before)]


def test_no_time_moves_for_a_player_who_ties_with_nobody():
    keys = FORMAT.entries(from_texts(["a", "b", "c"]), score=5, time=[7, 8, 9])
    entries, [chunk] = renamed(Renaming("b", "alias"), [Delta.adding(keys)])
    assert (entries.shifted_scores, sorted(FORMAT.times(chunk.keys))) == ([], [7, 8, 9])
