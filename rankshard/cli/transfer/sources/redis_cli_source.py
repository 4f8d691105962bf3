"""Rows from what `redis-cli --csv ZRANGE key 0 -1 WITHSCORES` prints: one line of pairs."""

import re
from collections.abc import Iterable, Iterator

from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import Numbered
from rankshard.cli.transfer.sources.redis_source import read_member
from rankshard.errors import InvalidArgument

_QUOTED = r'"((?:[^"\\]|\\x[0-9a-f]{2}|\\[nrtab"\\])*+)"'
# Under RESP3 a score has no quotes.
_PAIR = re.compile(rf'{_QUOTED},"?(-?(?:inf|\d+(?:\.\d+)?(?:e[+-]?\d+)?))"?(?:,|$)', re.ASCII)
_LINE = re.compile(rf"(?:{_PAIR.pattern})++", re.ASCII)


def is_from_redis_cli(line: str) -> bool:
    return bool(_LINE.fullmatch(line.strip()))


def read_redis_cli(lines: Iterable[str], reader: RowReader) -> Iterator[Numbered]:
    number = 0
    for line in filter(None, map(str.strip, lines)):
        if not is_from_redis_cli(line):
            raise InvalidArgument(
                "the input is not members and scores in turn, as from "
                "`redis-cli --csv ZRANGE key 0 -1 WITHSCORES`"
            )
        for pair in _PAIR.finditer(line):
            number += 1
            # The escapes are those of C, and stand for bytes.
            member = pair[1].encode(errors="surrogatepass").decode("unicode_escape")
            yield number, read_member(member.encode("latin-1"), float(pair[2]), reader)
