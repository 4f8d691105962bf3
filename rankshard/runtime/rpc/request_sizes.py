"""Refuses a request that has too many parts, before any is built. No I/O.

A part can be two bytes long, and take a hundred once it is parsed.
"""

import re
from itertools import islice

from google.protobuf.descriptor import Descriptor

from rankshard.errors import LimitExceeded
from rankshard.limits import MAX_BATCH, MAX_JSON_VALUES, MAX_PLAIN_BYTES, check_at_most

# This many are cheap to build, and the handler then refuses them by its own limit.
_HARMLESS_PARTS = 10 * MAX_BATCH
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
# All up to the next mark that begins a value and is not in a string.
_UP_TO_A_VALUE = re.compile(rb'(?:[^"\[{,]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:[\[{,]|\Z)', re.DOTALL)


def check_protobuf(kind: Descriptor, data: bytes) -> None:
    if len(data) <= MAX_PLAIN_BYTES:
        return
    lists = [field for field in kind.fields if field.is_repeated]
    if not lists:
        check_at_most("bytes of this request", len(data), MAX_PLAIN_BYTES)
    # Each item has one of these bytes first, so nearly every request is cleared by a quick count.
    tags = [(field.number << 3 | _DELIMITED) & 0x7F for field in lists]
    at_most = sum(data.count(tag) + data.count(tag | 0x80) for tag in tags)
    if at_most > _HARMLESS_PARTS and _has_more_fields(data, 2 * MAX_BATCH):
        raise LimitExceeded(
            f"{lists[0].name} a call: over the limit of {MAX_BATCH:,}", limit=str(MAX_BATCH)
        )


def check_json(body: bytes) -> None:
    if sum(map(body.count, b"[{,")) <= MAX_JSON_VALUES:
        return
    if next(islice(_UP_TO_A_VALUE.finditer(body), MAX_JSON_VALUES, None), None):
        raise LimitExceeded(
            f"values in the body: over the limit of {MAX_JSON_VALUES:,}", limit=str(MAX_JSON_VALUES)
        )


def _has_more_fields(data: bytes, most: int) -> bool:
    """Steps over them, and leaves it to the parser to refuse what is malformed."""
    at = 0
    for _ in range(most):
        tag, at = _varint(data, at)
        if tag & 7 in (_VARINT, _DELIMITED):
            number, at = _varint(data, at)
            at += number if tag & 7 == _DELIMITED else 0
        at += _FIXED_BYTES.get(tag & 7, 0)
        if at >= len(data):
            return False
    return True


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = length = 0
    for length, byte in enumerate(data[at : at + 10], 1):
        number |= (byte & 0x7F) << 7 * (length - 1)
        if byte < 0x80:
            break
    return number, at + length
