from rankshard_gateway.access.kept_boards import KeptBoards


def test_callers_with_no_key_keep_only_so_many_players_loaded():
    now = [0.0]
    kept = KeptBoards(lambda: now[0])
    assert [kept.add(day, 2_000_000) for day in range(3)] == [True, True, False]
    now[0] = 200
    assert [kept.renew(day) for day in (0, 2)] == [True, False]
    now[0] = 400
    assert [kept.add(day, 2_000_000) for day in (2, 3)] == [True, False]
    now[0] = 800
    assert [kept.add(4, 50_000_000), kept.add(5, 1)] == [True, False]
