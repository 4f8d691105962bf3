"""Columns to protobuf and JSON, and from protobuf, with no Python object for a row."""

import cython
import numpy as np
from cython import Py_ssize_t, p_char, p_const_uchar, p_uchar
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.conversion import PyOS_double_to_string
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memmove, strlen
from cython.cimports.rankshard.kernels.buffers import Buffer, dense, ints_of, strided

# Protobuf's wire types, which also tell a column's kind: int64, double or text.
_VARINT = cython.declare(cython.int, 0)
_DOUBLE = cython.declare(cython.int, 1)
_DELIMITED = cython.declare(cython.int, 2)
# A wire type that no column has.
_FIXED32 = cython.declare(cython.int, 5)
# Two more kinds, which are their wire types plus 8.
_FLAG = cython.declare(cython.int, 8)
_MESSAGE = cython.declare(cython.int, 10)
# Enough for any tag and length together, for a tag and a number, or for a number as JSON.
_ROOM = cython.declare(Py_ssize_t, 32)
# Py_DTSF_ADD_DOT_0.
_WITH_POINT = cython.declare(cython.int, 2)

Field = cython.struct(
    tag=uint64_t,
    kind=cython.int,
    data=p_const_uchar,
    stride=Py_ssize_t,
    width=Py_ssize_t,
    label=p_const_uchar,
    label_bytes=Py_ssize_t,
    # A byte for each row, or NULL if every row has the field.
    present=p_const_uchar,
)
# A field as it is read. If it is delimited, its bytes are from `body` to `end`.
Found = cython.struct(tag=uint64_t, value=uint64_t, body=p_const_uchar, end=p_const_uchar)


def packed_integers(number: cython.uint, values: object, zigzag: cython.bint = False) -> bytes:
    """A repeated field of int64, or with `zigzag` of sint64."""
    source: Buffer = dense(values, 8, -1)
    room: Buffer = _room(_ROOM + 10 * source.count)
    own = cython.cast(cython.pointer[int64_t], source.data)
    row: Py_ssize_t
    with cython.nogil:
        body: p_uchar = _open(room.data, number)
        end: p_uchar = body
        for row in range(source.count):
            value: uint64_t = own[row]
            end = _varint(end, (value << 1) ^ (own[row] >> 63) if zigzag else value)
        end = _close(body, end) if source.count else room.data
    return _written(room, end)


def repeated_texts(number: cython.uint, texts: object) -> bytes:
    """A repeated field of strings, without their padding."""
    source: Buffer = strided(texts)
    room: Buffer = _room(source.count * (_ROOM + source.width))
    end: p_uchar = room.data
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            end = _varint(end, cython.cast(uint64_t, number) << 3 | _DELIMITED)
            end = _text(end, source.data + row * source.stride, source.width)
    return _written(room, end)


def integers_in(message: bytes, outer: cython.uint, number: cython.uint) -> object:
    """One varint field of each message in the repeated field `outer`, or 0 where it is unset."""
    start: p_const_uchar = message
    end: p_const_uchar = start + len(message)
    # Even an empty message takes a tag and a length.
    values = np.zeros(len(message) // 2, np.int64)
    target: cython.pointer[int64_t] = ints_of(values)
    count: Py_ssize_t = 0
    with cython.nogil:
        while start and start < end:
            row: Found = _next_field(start, end)
            start = row.end
            if start and row.tag == cython.cast(uint64_t, outer) << 3 | _DELIMITED:
                while start and row.body < row.end:
                    field: Found = _next_field(row.body, row.end)
                    row.body = field.end
                    if not field.end:
                        start = cython.NULL
                    elif field.tag == cython.cast(uint64_t, number) << 3 | _VARINT:
                        target[count] = field.value
                count += 1
    if not start:
        raise ValueError("the message is malformed")
    return values[:count]


@cython.final
@cython.cclass
class Table:
    """Rows that become messages. A field is a number, a name, and a column of text, int64,
    double or bool, or a Table of messages. It may end with a column of bool that says which rows
    have it. A double that is not finite is left out, and so is False."""

    fields: cython.pointer[Field]
    field_count: Py_ssize_t
    count: Py_ssize_t
    # The most bytes that a row can take, in either form.
    row_bytes: Py_ssize_t
    kept: list

    def __cinit__(self, fields: list):
        self.fields = cython.cast(cython.pointer[Field], calloc(len(fields), cython.sizeof(Field)))
        self.count, self.row_bytes, self.kept = len(fields[0][2]), _ROOM, []
        if not self.fields:
            raise MemoryError
        for number, name, column, *present in fields:
            if len(column) != self.count:
                raise ValueError(f"the column {name} has another length")
            label: bytes = b'"%b":' % name.encode()
            field: cython.pointer[Field] = self.fields + self.field_count
            if isinstance(column, Table):
                self._hold_table(field, column)
            else:
                self._hold_column(field, column)
            if present:
                flags: Buffer = dense(present[0], 1, self.count)
                field.present = flags.data
                self.kept.append(flags)
            field.tag = number << 3 | field.kind % _FLAG
            field.label, field.label_bytes = label, len(label)
            self.kept.append(label)
            self.field_count += 1
            self.row_bytes += _ROOM + len(label)

    @cython.cfunc
    def _hold_column(self, field: cython.pointer[Field], column: object) -> cython.void:
        source: Buffer = strided(column)
        field.kind = {"i": _VARINT, "f": _DOUBLE, "S": _DELIMITED, "b": _FLAG}[column.dtype.kind]
        if field.kind < _DELIMITED and source.width != 8:
            raise ValueError("a column of numbers is not of 64 bits")
        field.data, field.stride, field.width = source.data, source.stride, source.width
        self.kept.append(source)
        # An escape takes six bytes.
        self.row_bytes += 6 * source.width * (field.kind == _DELIMITED)

    @cython.cfunc
    def _hold_table(self, field: cython.pointer[Field], table: "Table") -> cython.void:
        """The field's data are the table's fields, and its width is how many those are."""
        field.kind = _MESSAGE
        field.data, field.width = cython.cast(p_const_uchar, table.fields), table.field_count
        self.kept.append(table)
        self.row_bytes += table.row_bytes

    def __len__(self) -> Py_ssize_t:
        return self.count

    def __dealloc__(self):
        free(self.fields)

    def messages(self, number: cython.uint, start: Py_ssize_t, stop: Py_ssize_t) -> bytes:
        """These rows, as a repeated field."""
        room: Buffer = self._room_for(start, stop, 0)
        with cython.nogil:
            end: p_uchar = self._messages(room.data, number, start, stop)
        return _written(room, end)

    def nested(
        self, outer: cython.uint, number: cython.uint, start: Py_ssize_t, counts: object
    ) -> bytes:
        """A repeated field of messages, each of which has the next so many rows in one field."""
        source: Buffer = dense(counts, 8, -1)
        own = cython.cast(cython.pointer[int64_t], source.data)
        if source.count and not 0 <= counts.min() <= counts.max() <= self.count:
            raise ValueError("a count is out of range")
        room: Buffer = self._room_for(start, start + counts.sum(), source.count)
        end: p_uchar = room.data
        group: Py_ssize_t
        with cython.nogil:
            for group in range(source.count):
                body: p_uchar = _open(end, outer)
                end = _close(body, self._messages(body, number, start, start + own[group]))
                start += own[group]
        return _written(room, end)

    def json(self, start: Py_ssize_t, stop: Py_ssize_t) -> bytes:
        """These rows, as an array of objects. Integers are strings, as in protobuf's JSON."""
        room: Buffer = self._room_for(start, stop, 1)
        end: p_uchar = _byte(room.data, ord("["))
        row: Py_ssize_t
        for row in range(start, stop):
            end = _byte(end, ord(",")) if row > start else end
            end = _object(end, self.fields, self.field_count, row)
        return _written(room, _byte(end, ord("]")))

    @cython.cfunc
    def _room_for(self, start: Py_ssize_t, stop: Py_ssize_t, wrappers: Py_ssize_t) -> Buffer:
        if not 0 <= start <= stop <= self.count:
            raise ValueError("the rows are outside the table")
        return _room((stop - start) * self.row_bytes + wrappers * _ROOM)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _messages(
        self, end: p_uchar, number: cython.uint, start: Py_ssize_t, stop: Py_ssize_t
    ) -> p_uchar:
        row: Py_ssize_t
        for row in range(start, stop):
            body: p_uchar = _open(end, number)
            end = _close(body, _message(body, self.fields, self.field_count, row))
        return end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _message(
    end: p_uchar, fields: cython.pointer[Field], count: Py_ssize_t, row: Py_ssize_t
) -> p_uchar:
    at: Py_ssize_t
    for at in range(count):
        field: cython.pointer[Field] = fields + at
        value: p_const_uchar = field.data + row * field.stride
        if field.present and not field.present[row]:
            continue
        if field.kind == _VARINT:
            end = _varint(_varint(end, field.tag), _integer(value))
        elif field.kind == _DELIMITED:
            end = _text(_varint(end, field.tag), value, field.width)
        elif field.kind == _FLAG:
            end = _byte(_varint(end, field.tag), 1) if value[0] else end
        elif field.kind == _MESSAGE:
            body: p_uchar = _open(end, field.tag >> 3)
            inner = cython.cast(cython.pointer[Field], field.data)
            end = _close(body, _message(body, inner, field.width, row))
        elif isfinite(_double(value)):
            end = _bytes(_varint(end, field.tag), value, 8)
    return end


@cython.cfunc
def _object(
    start: p_uchar, fields: cython.pointer[Field], count: Py_ssize_t, row: Py_ssize_t
) -> p_uchar:
    end: p_uchar = _byte(start, ord("{"))
    at: Py_ssize_t
    for at in range(count):
        field: cython.pointer[Field] = fields + at
        value: p_const_uchar = field.data + row * field.stride
        if field.present and not field.present[row]:
            continue
        if field.kind == _DOUBLE and not isfinite(_double(value)):
            continue
        if field.kind == _FLAG and not value[0]:
            continue
        end = _byte(end, ord(",")) if end > start + 1 else end
        end = _bytes(end, field.label, field.label_bytes)
        if field.kind == _DOUBLE:
            text: p_char = PyOS_double_to_string(
                _double(value), ord("r"), 0, _WITH_POINT, cython.NULL
            )
            end = _bytes(end, cython.cast(p_uchar, text), strlen(text))
            PyMem_Free(text)
        elif field.kind == _VARINT:
            end = _byte(_digits(_byte(end, ord('"')), _integer(value)), ord('"'))
        elif field.kind == _FLAG:
            end = _bytes(end, b"true", 4)
        elif field.kind == _MESSAGE:
            end = _object(end, cython.cast(cython.pointer[Field], field.data), field.width, row)
        else:
            end = _byte(_escaped(_byte(end, ord('"')), value, field.width), ord('"'))
    return _byte(end, ord("}"))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _next_field(start: p_const_uchar, end: p_const_uchar) -> Found:
    """Its `end` is NULL if it is malformed."""
    found: Found = Found(0, 0, start, cython.NULL)
    found.body = _read_varint(start, end, cython.address(found.tag))
    wire_type: cython.int = found.tag & 7
    length: uint64_t = 8 if wire_type == _DOUBLE else 4 if wire_type == _FIXED32 else 0
    if found.body and not length:
        found.body = _read_varint(found.body, end, cython.address(found.value))
        length = found.value if wire_type == _DELIMITED else 0
    is_known: cython.bint = wire_type <= _DELIMITED or wire_type == _FIXED32
    if is_known and found.body and length <= cython.cast(uint64_t, end - found.body):
        found.end = found.body + length
    return found


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read_varint(
    start: p_const_uchar, end: p_const_uchar, value: cython.pointer[uint64_t]
) -> p_const_uchar:
    """Adds to `value`. Returns where it ends, or NULL if it does not."""
    at: Py_ssize_t
    for at in range(min(end - start, 10)):
        value[0] |= cython.cast(uint64_t, start[at] & 0x7F) << 7 * at
        if start[at] < 0x80:
            return start + at + 1
    return cython.NULL


@cython.cfunc
def _room(size: Py_ssize_t) -> Buffer:
    return strided(np.empty(size, np.uint8))


@cython.cfunc
def _written(room: Buffer, end: p_uchar) -> bytes:
    return PyBytes_FromStringAndSize(cython.cast(p_char, room.data), end - room.data)


# Each of the rest that writes is given the end of the output, and returns the new end.


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _integer(value: p_const_uchar) -> int64_t:
    number: int64_t = 0
    memcpy(cython.address(number), value, 8)
    return number


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _double(value: p_const_uchar) -> cython.double:
    number: cython.double = 0
    memcpy(cython.address(number), value, 8)
    return number


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _length(text: p_const_uchar, width: Py_ssize_t) -> Py_ssize_t:
    while width and not text[width - 1]:
        width -= 1
    return width


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _byte(end: p_uchar, byte: uint8_t) -> p_uchar:
    end[0] = byte
    return end + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bytes(end: p_uchar, source: p_const_uchar, length: Py_ssize_t) -> p_uchar:
    memcpy(end, source, length)
    return end + length


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _varint(end: p_uchar, value: uint64_t) -> p_uchar:
    while value > 0x7F:
        end = _byte(end, value & 0x7F | 0x80)
        value >>= 7
    return _byte(end, value)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _text(end: p_uchar, text: p_const_uchar, width: Py_ssize_t) -> p_uchar:
    length: Py_ssize_t = _length(text, width)
    return _bytes(_varint(end, length), text, length)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _open(end: p_uchar, number: uint64_t) -> p_uchar:
    """Begins a field whose length is not yet known, and leaves one byte for it."""
    return _varint(end, number << 3 | _DELIMITED) + 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _close(body: p_uchar, end: p_uchar) -> p_uchar:
    """Writes the length before the body, which moves up if that takes more than the one byte."""
    length: Py_ssize_t = end - body
    extra: Py_ssize_t = 0
    while length >> 7 * (extra + 1):
        extra += 1
    if extra:
        memmove(body + extra, body, length)
    _varint(body - 1, length)
    return end + extra


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _digits(end: p_uchar, value: int64_t) -> p_uchar:
    digits = cython.declare(uint8_t[20])
    rest: uint64_t = value
    if value < 0:
        end, rest = _byte(end, ord("-")), 0 - rest
    start: Py_ssize_t = 20
    while rest or start == 20:
        start -= 1
        digits[start] = ord("0") + rest % 10
        rest //= 10
    return _bytes(end, digits + start, 20 - start)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _escaped(end: p_uchar, text: p_const_uchar, width: Py_ssize_t) -> p_uchar:
    hexadecimal: p_const_uchar = b"0123456789abcdef"
    at: Py_ssize_t
    for at in range(_length(text, width)):
        byte: uint8_t = text[at]
        if byte < 0x20:
            end = _byte(_bytes(end, b"\\u00", 4), hexadecimal[byte >> 4])
            byte = hexadecimal[byte & 15]
        elif byte == ord('"') or byte == ord("\\"):
            end = _byte(end, ord("\\"))
        end = _byte(end, byte)
    return end
