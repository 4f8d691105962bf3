from rankshard.keys.columns import Ints, Keys

def numbered(
    parts: list[Keys], spans: Ints, tie_bytes: int, is_dense: bool
) -> tuple[Keys, Ints, Ints]: ...
