"""Refuses a request that has too many parts, before any is built. No I/O.

A part can be two bytes long, and take a hundred once it is parsed.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from rankshard.errors import LimitExceeded
from rankshard.limits import (
    MAX_BATCH,
    MAX_GROUPINGS,
    MAX_JSON_VALUES,
    MAX_PLAIN_BYTES,
    MAX_TIEBREAKS,
    check_at_most,
)

# This many are cheap to build, and the handler then refuses them by its own limit.
_HARMLESS_PARTS = 10 * MAX_BATCH
_LONG_LISTS = ("events", "adjustments", "player_ids")
_HARMLESS_TEXTS = 100 * MAX_BATCH
_BUILT_TYPES = FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE
_FIELDS_AN_ITEM = 32
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
# All up to the next mark that begins a value and is not in a string.
_UP_TO_A_VALUE = re.compile(rb'(?:[^"\[{,]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:[\[{,]|\Z)', re.DOTALL)


def check_protobuf(kind: Descriptor, data: bytes) -> None:
    if len(data) <= MAX_PLAIN_BYTES:
        return
    lists = [field for field in kind.fields if field.name in _LONG_LISTS]
    if not lists:
        check_at_most("bytes of this request", len(data), MAX_PLAIN_BYTES)
    # An item's list of numbers takes as much room here as in memory, but a map or a list of
    # texts does not.
    inner = [one for each in lists if each.message_type for one in each.message_type.fields]
    texts = [field for field in inner if field.is_repeated and field.type in _BUILT_TYPES]
    may_have_texts = len(data) > 2 * _HARMLESS_TEXTS and _most_items(texts, data) > _HARMLESS_TEXTS
    may_have_items = may_have_texts or _most_items(lists, data) > _HARMLESS_PARTS
    if may_have_items and _has_more_fields(memoryview(data), 2 * MAX_BATCH):
        raise LimitExceeded(
            f"{lists[0].name} a call: over the limit of {MAX_BATCH:,}", limit=str(MAX_BATCH)
        )
    for tag, item in _fields(memoryview(data)) if may_have_texts else ():
        if tag >> 3 == lists[0].number and _has_more_fields(item, _FIELDS_AN_ITEM):
            numbers = [own >> 3 for own, _ in islice(_fields(item), _FIELDS_AN_ITEM)]
            longest = max(texts, key=lambda field: numbers.count(field.number))
            # The league may be named too.
            most = MAX_GROUPINGS + 1 if longest.message_type else MAX_TIEBREAKS
            raise LimitExceeded(f"{longest.name}: over the limit of {most}", limit=str(most))


def check_json(body: bytes) -> None:
    if sum(map(body.count, b"[{,")) <= MAX_JSON_VALUES:
        return
    if next(islice(_UP_TO_A_VALUE.finditer(body), MAX_JSON_VALUES, None), None):
        raise LimitExceeded(
            f"values in the body: over the limit of {MAX_JSON_VALUES:,}", limit=str(MAX_JSON_VALUES)
        )


def _most_items(lists: Sequence[FieldDescriptor], data: bytes) -> int:
    """Each item has one of these bytes first, so a quick count clears nearly every request."""
    tags = [(field.number << 3 | _DELIMITED) & 0x7F for field in lists]
    return sum(data.count(tag) + data.count(tag | 0x80) for tag in tags)


def _has_more_fields(data: memoryview, most: int) -> bool:
    return next(islice(_fields(data), most, None), None) is not None


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each one's tag and bytes. It is left to the parser to refuse what is malformed."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        length = _FIXED_BYTES.get(tag & 7, 0)
        if tag & 7 in (_VARINT, _DELIMITED):
            number, at = _varint(data, at)
            length = number if tag & 7 == _DELIMITED else 0
        yield tag, data[at : at + length]
        at += length


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    number = length = 0
    for length, byte in enumerate(data[at : at + 10], 1):
        number |= (byte & 0x7F) << 7 * (length - 1)
        if byte < 0x80:
            break
    return number, at + length
