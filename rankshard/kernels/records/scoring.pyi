from rankshard.keys.columns import Ints, Records

def advance_all(
    terms: Records, events: Records, owners: Ints, players: Records
) -> tuple[Ints, Ints]: ...
