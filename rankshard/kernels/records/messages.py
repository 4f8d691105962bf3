"""Turns flat protobuf messages into columns. Their fields are integers or strings.

What is read here was written by protobuf or by a kernel, never by a client.
"""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.rankshard.kernels.buffers import bytes_of, ints_of
from cython.cimports.rankshard.kernels.records.blobs import Spans

_VARINT = cython.declare(cython.int, 0)
_DELIMITED = cython.declare(cython.int, 2)

# For a string, the value is its length and `end` is its end.
Read = cython.struct(number=uint64_t, is_string=cython.bint, value=uint64_t, end=p_const_uchar)


def split_repeated(message: bytes, number: uint64_t) -> tuple:
    """The start and the length of each item of one repeated field of messages."""
    data: p_const_uchar = message
    end: p_const_uchar = data + len(message)
    count: Py_ssize_t = 0
    field: Read = Read(0, False, 0, data)
    with cython.nogil:
        while field.end < end:
            _next_field(cython.address(field), end)
            count += field.number == number and field.is_string
    starts, lengths = np.empty(count, np.int64), np.empty(count, np.int64)
    own_starts: cython.pointer[int64_t] = ints_of(starts)
    own_lengths: cython.pointer[int64_t] = ints_of(lengths)
    count, field.end = 0, data
    with cython.nogil:
        while field.end < end:
            _next_field(cython.address(field), end)
            if field.number == number and field.is_string:
                own_starts[count], own_lengths[count] = field.end - field.value - data, field.value
                count += 1
    return starts, lengths


def split_each(messages: object, number: uint64_t) -> tuple:
    """As `split_repeated`, for a column of messages. The third column says whose each item is."""
    spans: Spans = Spans(messages)
    count: Py_ssize_t = 0
    with cython.nogil:
        count = _list_items(spans, number, cython.NULL, 0)
    items = np.empty((3, count), np.int64)
    target: cython.pointer[int64_t] = ints_of(items.reshape(-1))
    with cython.nogil:
        _list_items(spans, number, target, count)
    return items[0], items[1], items[2]


def split_named(rows: bytes) -> tuple:
    """Takes rows with a NUL between them: a name, and then a message whose first tag is below 32.

    Only a name's first byte may be that low. Returns the start and the length of each of the two.
    """
    data: p_const_uchar = rows
    end: p_const_uchar = data + len(rows)
    starts, lengths = np.empty((2, len(rows) + 2), np.int64)
    own_starts: cython.pointer[int64_t] = ints_of(starts)
    own_lengths: cython.pointer[int64_t] = ints_of(lengths)
    count: Py_ssize_t = 0
    field: Read = Read(0, False, 0, data)
    with cython.nogil:
        while field.end < end:
            name: p_const_uchar = field.end
            message: p_const_uchar = name + 1
            while message < end and message[0] >= 32:
                message += 1
            field.end = message
            while field.end < end and field.end[0]:
                _next_field(cython.address(field), end)
            own_starts[count], own_lengths[count] = name - data, message - name
            own_starts[count + 1], own_lengths[count + 1] = message - data, field.end - message
            field.end, count = field.end + 1, count + 2
    return starts[:count].copy(), lengths[:count].copy()


def read_fields(messages: object, kinds: bytes) -> tuple:
    """Three tables, by field number and then by message: values, lengths, and whether it is set.

    `kinds` has, for each number, "i" for an integer or "s" for a string. Any other is refused.
    A string's value is its start in the buffer. Whatever is unset or does not apply is 0.
    """
    spans: Spans = Spans(messages)
    own_kinds: p_const_uchar = kinds
    numbers: uint64_t = len(kinds)
    values, lengths = np.zeros((2, numbers, spans.count), np.int64)
    are_set = np.zeros(values.shape, np.bool_)
    own_values: cython.pointer[int64_t] = ints_of(values.reshape(-1))
    own_lengths: cython.pointer[int64_t] = ints_of(lengths.reshape(-1))
    own_are_set: p_uchar = bytes_of(are_set.reshape(-1))
    field: Read = Read(0, False, 0, cython.NULL)
    row: Py_ssize_t
    with cython.nogil:
        for row in range(spans.count):
            field.end = spans.data + spans.starts[row]
            end: p_const_uchar = field.end + spans.lengths[row]
            while field.end < end:
                _next_field(cython.address(field), end)
                kind: cython.uchar = ord("s") if field.is_string else ord("i")
                if field.number >= numbers or own_kinds[field.number] != kind:
                    raise ValueError("a message has an unknown field")
                at: Py_ssize_t = field.number * spans.count + row
                own_values[at], own_are_set[at] = field.value, True
                if field.is_string:
                    own_values[at] = field.end - field.value - spans.data
                    own_lengths[at] = field.value
    return values, lengths, are_set


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _list_items(
    spans: Spans, number: uint64_t, target: cython.pointer[int64_t], room: Py_ssize_t
) -> Py_ssize_t:
    """Counts them. The target has three columns, each with room for so many."""
    field: Read = Read(0, False, 0, cython.NULL)
    count: Py_ssize_t = 0
    row: Py_ssize_t
    for row in range(spans.count):
        field.end = spans.data + spans.starts[row]
        end: p_const_uchar = field.end + spans.lengths[row]
        while field.end < end:
            _next_field(cython.address(field), end)
            if field.number == number and field.is_string:
                if count < room:
                    target[count] = field.end - field.value - spans.data
                    target[room + count], target[2 * room + count] = field.value, row
                count += 1
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _next_field(field: cython.pointer[Read], end: p_const_uchar) -> cython.int:
    tag: uint64_t = 0
    at: p_const_uchar = _varint(field.end, end, cython.address(tag))
    at = _varint(at, end, cython.address(field.value)) if at else at
    field.number, field.is_string = tag >> 3, tag & 7 == _DELIMITED
    if not at or (tag & 7 != _VARINT and not field.is_string):
        raise ValueError("a message is cut short, or has a field of another type")
    if field.is_string and field.value > cython.cast(uint64_t, end - at):
        raise ValueError("a message is cut short")
    field.end = at + field.value if field.is_string else at
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _varint(
    at: p_const_uchar, end: p_const_uchar, value: cython.pointer[uint64_t]
) -> p_const_uchar:
    """Returns what follows it, or null."""
    shift: cython.int = 0
    value[0] = 0
    while at < end and shift < 64:
        value[0] |= cython.cast(uint64_t, at[0] & 0x7F) << shift
        if at[0] < 0x80:
            return at + 1
        at, shift = at + 1, shift + 7
    return cython.NULL
