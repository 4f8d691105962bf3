import pytest

from rankshard_coordinator.epochs.life import TRANSITIONS, Happening, Life, after


def ways_into(life):
    return {pair for pair, new in TRANSITIONS.items() if new is life and pair[0] is not life}


def test_only_a_load_makes_an_empty_or_damaged_board_run_epochs():
    for (life, happening), new in TRANSITIONS.items():
        assert not new.runs_epochs or life.runs_epochs or happening is Happening.LOADED


def test_a_board_is_current_only_by_catching_up_and_never_straight_from_a_load():
    assert ways_into(Life.CURRENT) == {(Life.BEHIND, Happening.CAUGHT_UP)}
    assert after(Life.CURRENT, Happening.LOADED) is Life.BEHIND


def test_a_board_is_never_empty_again_and_can_always_be_unloaded():
    assert not ways_into(Life.EMPTY)
    assert ways_into(Life.RETIRED) == {
        (one, Happening.UNLOADED) for one in set(Life) - {Life.RETIRED}
    }


@pytest.mark.parametrize("happening", Happening)
def test_nothing_happens_to_a_retired_board(happening):
    with pytest.raises(RuntimeError, match="RETIRED"):
        after(Life.RETIRED, happening)
