import pytest

from rankshard_coordinator.epochs.states import TRANSITIONS, BoardState, Trigger, next_state


def ways_into(state):
    return {pair for pair, new in TRANSITIONS.items() if new is state and pair[0] is not state}


def test_only_a_load_makes_an_empty_or_damaged_board_run_epochs():
    for (state, trigger), new in TRANSITIONS.items():
        assert not new.runs_epochs or state.runs_epochs or trigger is Trigger.LOADED


def test_a_board_is_current_only_by_catching_up_and_never_straight_from_a_load():
    assert ways_into(BoardState.CURRENT) == {(BoardState.BEHIND, Trigger.CAUGHT_UP)}
    assert next_state(BoardState.CURRENT, Trigger.LOADED) is BoardState.BEHIND


def test_a_board_is_never_empty_again_and_can_always_be_unloaded():
    assert not ways_into(BoardState.EMPTY)
    assert ways_into(BoardState.RETIRED) == {
        (one, Trigger.UNLOADED) for one in set(BoardState) - {BoardState.RETIRED}
    }


@pytest.mark.parametrize("trigger", Trigger)
def test_nothing_happens_to_a_retired_board(trigger):
    with pytest.raises(RuntimeError, match="RETIRED"):
        next_state(BoardState.RETIRED, trigger)
