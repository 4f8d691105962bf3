"""Columns to protobuf and JSON, with no Python object for a row."""

import cython
import msgspec
import numpy as np
from cython import Py_ssize_t, p_char, p_const_uchar, p_uchar
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memchr, memcpy, memmove
from cython.cimports.libc.time import gmtime_r, strftime, time_t, tm
from cython.cimports.rankshard.kernels.buffers import Buffer, dense, ints_of, strided
from cython.cimports.rankshard.kernels.records.blobs import Spans
from cython.cimports.rankshard.kernels.words import leading_zeros, prefetch

# Protobuf's wire types, which also tell a column's kind: int64, double or text.
_VARINT = cython.declare(cython.int, 0)
_DOUBLE = cython.declare(cython.int, 1)
_DELIMITED = cython.declare(cython.int, 2)
# More kinds, which are their wire types plus a multiple of 8.
_FLAG = cython.declare(cython.int, 8)
_MESSAGE = cython.declare(cython.int, 10)
_TIME = cython.declare(cython.int, 18)
_BLOB = cython.declare(cython.int, 26)
_MAP = cython.declare(cython.int, 34)
# Enough for any tag and length together, or for a number or a time with its tag or as JSON.
_ROOM = cython.declare(Py_ssize_t, 40)

# Several times quicker than Python's own way to write a double.
_to_json = cython.declare(object, msgspec.json.Encoder().encode)

Field = cython.struct(
    tag=uint64_t,
    kind=cython.int,
    data=p_const_uchar,
    stride=Py_ssize_t,
    width=Py_ssize_t,
    # For blobs, which lie anywhere in `data`.
    starts=cython.pointer[cython.const[int64_t]],
    lengths=cython.pointer[cython.const[int64_t]],
    # What comes before the value in JSON, and whether a bracket comes after it.
    label=p_const_uchar,
    label_bytes=Py_ssize_t,
    ends_list=cython.bint,
    # A byte for each row, or NULL if every row has the field.
    present=p_const_uchar,
)


def repeated_fields(before: bytes, fields: list) -> bytes:
    """A field is a number, a column, and whether that is of sint64. They follow what is before.

    A column is of int64, or Blobs. Each byte is written once, into its place.
    """
    columns = [_Repeated(*field) for field in fields]
    size: Py_ssize_t = len(before)
    column: _Repeated
    for column in columns:
        size += column.size
    whole: bytes = PyBytes_FromStringAndSize(cython.NULL, size)
    end: p_uchar = _bytes(whole, before, len(before))
    for column in columns:
        with cython.nogil:
            end = column.write(end)
    return whole


@cython.final
@cython.cclass
class _Repeated:
    tag: uint64_t
    # Either the numbers, or the strings.
    values: cython.pointer[int64_t]
    spans: Spans
    count: Py_ssize_t
    body_size: Py_ssize_t
    size: Py_ssize_t
    kept: object

    def __cinit__(self, number: uint64_t, column: object, zigzag: cython.bint):
        self.tag, self.count = number << 3 | _DELIMITED, len(column)
        if isinstance(column, np.ndarray):
            self.kept = (column << 1) ^ (column >> 63) if zigzag else column
            self.values = ints_of(self.kept)
            self.body_size = _varint_sizes(self.values, self.count)
            if self.count:
                self.size = _varint_size(self.tag) + _varint_size(self.body_size) + self.body_size
        else:
            self.spans = Spans(column)
            self.count = self.spans.count
            prefixes: Py_ssize_t = self.count
            if self.spans.longest > 0x7F:
                prefixes = _varint_sizes(self.spans.lengths, self.count)
            self.size = self.count * _varint_size(self.tag) + prefixes + self.spans.total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def write(self, end: p_uchar) -> p_uchar:
        row: Py_ssize_t
        if not self.count:
            return end
        if self.body_size:
            end = _varint(_varint(end, self.tag), self.body_size)
            values: cython.pointer[int64_t] = self.values
            for row in range(self.count):
                end = _varint(end, values[row])
            return end
        # In locals, since a write of bytes might change any field, for all that C can tell.
        tag: uint64_t = self.tag
        data: p_const_uchar = self.spans.data
        starts: cython.pointer[cython.const[int64_t]] = self.spans.starts
        lengths: cython.pointer[cython.const[int64_t]] = self.spans.lengths
        last: Py_ssize_t = self.count - 1
        for row in range(self.count):
            prefetch(data + starts[min(row + 8, last)])
            end = _bytes(_varint(_varint(end, tag), lengths[row]), data + starts[row], lengths[row])
        return end


@cython.final
@cython.cclass
class Table:
    """Rows that become messages. A field is a number, a name, and a column: of text, int64,
    double, bool or datetime64[us], or a Table of messages, or Blobs, which JSON takes as text.
    A list of columns is a repeated field. A field may end with a column of bool that says which
    rows have it. An empty string is left out, and so are False and the time 0.

    In a table that `is_map`, the columns are of text and their names are a map's keys. No name
    is escaped."""

    fields: cython.pointer[Field]
    field_count: Py_ssize_t
    count: Py_ssize_t
    # The most bytes that a row can take, but for JSON's escapes.
    row_bytes: Py_ssize_t
    is_map: cython.bint
    kept: list

    def __cinit__(self, fields: list, is_map: cython.bint = False):
        if is_map and any(each[2].dtype.kind != "S" for each in fields):
            raise ValueError("a map's values are not text")
        self.is_map = is_map
        lists = [each[2] if isinstance(each[2], list) else [each[2]] for each in fields]
        room = calloc(sum(map(len, lists)), cython.sizeof(Field))
        self.fields = cython.cast(cython.pointer[Field], room)
        self.count, self.row_bytes, self.kept = len(lists[0][0]), _ROOM, []
        if not self.fields:
            raise MemoryError
        for (number, name, given, *present), columns in zip(fields, lists, strict=True):
            label: bytes = (b'"%b":[' if given is columns else b'"%b":') % name.encode()
            for column in columns:
                self._add(number, label, column, present[0] if present else None)
                label = b""
            if given is columns and columns:
                self.fields[self.field_count - 1].ends_list = True

    @cython.cfunc
    def _add(self, number: uint64_t, label: bytes, column: object, present: object) -> cython.void:
        field: cython.pointer[Field] = self.fields + self.field_count
        if len(column) != self.count:
            raise ValueError(f"the column of field {number} has another length")
        if isinstance(column, np.ndarray):
            self._hold_column(field, column)
        elif isinstance(column, Table):
            self._hold_table(field, column)
        else:
            self._hold_blobs(field, Spans(column))
        if present is not None:
            flags: Buffer = dense(present, 1, self.count)
            field.present = flags.data
            self.kept.append(flags)
        field.tag = number << 3 | field.kind % _FLAG
        field.label, field.label_bytes = label, len(label)
        self.kept.append(label)
        self.field_count += 1
        self.row_bytes += _ROOM + len(label)

    @cython.cfunc
    def _hold_column(self, field: cython.pointer[Field], column: object) -> cython.void:
        kinds = {"i": _VARINT, "f": _DOUBLE, "S": _DELIMITED, "b": _FLAG, "M": _TIME}
        field.kind = kinds[column.dtype.kind]
        source: Buffer = strided(column.view(np.int64) if field.kind == _TIME else column)
        if field.kind < _DELIMITED and source.width != 8:
            raise ValueError("a column of numbers is not of 64 bits")
        field.data, field.stride, field.width = source.data, source.stride, source.width
        self.kept.append(source)
        self.row_bytes += source.width

    @cython.cfunc
    def _hold_blobs(self, field: cython.pointer[Field], spans: Spans) -> cython.void:
        if spans.count != self.count:
            raise ValueError("the blobs have another length")
        field.kind, field.data = _BLOB, spans.data
        field.starts, field.lengths = spans.starts, spans.lengths
        self.kept.append(spans)
        self.row_bytes += spans.longest

    @cython.cfunc
    def _hold_table(self, field: cython.pointer[Field], table: "Table") -> cython.void:
        """The field's data are the table's fields, and its width is how many those are."""
        field.kind = _MAP if table.is_map else _MESSAGE
        field.data, field.width = cython.cast(p_const_uchar, table.fields), table.field_count
        self.kept.append(table)
        self.row_bytes += table.row_bytes

    def __len__(self) -> Py_ssize_t:
        return self.count

    def __dealloc__(self):
        free(self.fields)

    def messages(self, number: cython.uint, start: Py_ssize_t, stop: Py_ssize_t) -> bytes:
        """These rows, as a repeated field."""
        room: Buffer = self._room_for(start, stop, 0, 1)
        with cython.nogil:
            end: p_uchar = self._messages(room.data, number, start, stop)
        return _written(room, end)

    def each(self, number: cython.uint) -> tuple:
        """Every row's bytes run together, and their lengths. With a number, each is that field."""
        room: Buffer = self._room_for(0, self.count, 0, 1)
        lengths = np.empty(self.count, np.int64)
        own: cython.pointer[int64_t] = ints_of(lengths)
        end: p_uchar = room.data
        row: Py_ssize_t
        with cython.nogil:
            for row in range(self.count):
                start: p_uchar = end
                if number:
                    end = self._messages(end, number, row, row + 1)
                else:
                    end = _message(end, self.fields, self.field_count, row)
                own[row] = end - start
        return _written(room, end), lengths

    def nested(
        self, outer: cython.uint, number: cython.uint, start: Py_ssize_t, counts: object
    ) -> bytes:
        """A repeated field of messages, each of which has the next so many rows in one field."""
        source: Buffer = dense(counts, 8, -1)
        own = cython.cast(cython.pointer[int64_t], source.data)
        if source.count and not 0 <= counts.min() <= counts.max() <= self.count:
            raise ValueError("a count is out of range")
        room: Buffer = self._room_for(start, start + counts.sum(), source.count, 1)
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
        # An escape takes six bytes.
        room: Buffer = self._room_for(start, stop, 1, 6)
        end: p_uchar = _byte(room.data, ord("["))
        row: Py_ssize_t
        for row in range(start, stop):
            end = _byte(end, ord(",")) if row > start else end
            end = _object(end, self.fields, self.field_count, row)
        return _written(room, _byte(end, ord("]")))

    @cython.cfunc
    def _room_for(
        self, start: Py_ssize_t, stop: Py_ssize_t, wrappers: Py_ssize_t, factor: Py_ssize_t
    ) -> Buffer:
        if not 0 <= start <= stop <= self.count:
            raise ValueError("the rows are outside the table")
        return _room((stop - start) * factor * self.row_bytes + wrappers * _ROOM)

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
        if not _is_set(field, row):
            continue
        if field.kind == _VARINT:
            end = _varint(_varint(end, field.tag), _integer(value))
        elif field.kind == _DELIMITED:
            end = _text(_varint(end, field.tag), value, field.width)
        elif field.kind == _DOUBLE:
            end = _bytes(_varint(end, field.tag), value, 8)
        elif field.kind == _FLAG:
            end = _byte(_varint(end, field.tag), 1)
        elif field.kind == _BLOB:
            end = _varint(_varint(end, field.tag), field.lengths[row])
            end = _bytes(end, field.data + field.starts[row], field.lengths[row])
        elif field.kind == _MAP:
            end = _map(end, field, row)
        else:
            body: p_uchar = _open(end, field.tag >> 3)
            if field.kind == _TIME:
                end = _close(body, _timestamp(body, _integer(value)))
            else:
                inner = cython.cast(cython.pointer[Field], field.data)
                end = _close(body, _message(body, inner, field.width, row))
    return end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _map(end: p_uchar, field: cython.pointer[Field], row: Py_ssize_t) -> p_uchar:
    at: Py_ssize_t
    for at in range(field.width):
        item: cython.pointer[Field] = cython.cast(cython.pointer[Field], field.data) + at
        if _is_set(item, row):
            body: p_uchar = _open(end, field.tag >> 3)
            # The key is the label, less its quotes and its colon.
            end = _text(_byte(body, 1 << 3 | _DELIMITED), item.label + 1, item.label_bytes - 3)
            end = _text(_byte(end, 2 << 3 | _DELIMITED), item.data + row * item.stride, item.width)
            end = _close(body, end)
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
        if not _is_set(field, row):
            continue
        end = _byte(end, ord(",")) if end > start + 1 else end
        end = _bytes(end, field.label, field.label_bytes)
        if field.kind == _DOUBLE:
            text: bytes = _to_json(_double(value))
            end = _bytes(end, text, len(text))
        elif field.kind == _VARINT:
            end = _byte(_digits(_byte(end, ord('"')), _integer(value), 1), ord('"'))
        elif field.kind == _DELIMITED:
            end = _byte(
                _escaped(_byte(end, ord('"')), value, _length(value, field.width)), ord('"')
            )
        elif field.kind == _FLAG:
            end = _bytes(end, b"true", 4)
        elif field.kind == _TIME:
            end = _byte(_moment(_byte(end, ord('"')), _integer(value)), ord('"'))
        elif field.kind in (_MESSAGE, _MAP):
            end = _object(end, cython.cast(cython.pointer[Field], field.data), field.width, row)
        else:
            value = field.data + field.starts[row]
            end = _byte(_escaped(_byte(end, ord('"')), value, field.lengths[row]), ord('"'))
        end = _byte(end, ord("]")) if field.ends_list else end
    return _byte(end, ord("}"))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_set(field: cython.pointer[Field], row: Py_ssize_t) -> cython.bint:
    if field.present and not field.present[row]:
        return False
    if field.kind < _DELIMITED or field.kind in (_MESSAGE, _MAP):
        return True
    if field.kind == _BLOB:
        return field.lengths[row] > 0
    value: p_const_uchar = field.data + row * field.stride
    return _integer(value) > 0 if field.kind == _TIME else field.width and value[0]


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
    if not width or text[width - 1]:
        return width
    return cython.cast(p_const_uchar, memchr(text, 0, width)) - text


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
def _varint_size(value: uint64_t) -> Py_ssize_t:
    # The bits divided by 7 and rounded up, with no division.
    return (640 - 9 * leading_zeros(value | 1)) >> 6


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _varint_sizes(values: cython.pointer[cython.const[int64_t]], count: Py_ssize_t) -> Py_ssize_t:
    size: Py_ssize_t = 0
    row: Py_ssize_t
    for row in range(count):
        size += _varint_size(values[row])
    return size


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
def _digits(end: p_uchar, value: int64_t, fewest: Py_ssize_t) -> p_uchar:
    digits = cython.declare(uint8_t[20])
    rest: uint64_t = value
    if value < 0:
        end, rest = _byte(end, ord("-")), 0 - rest
    start: Py_ssize_t = 20
    while rest or start > 20 - fewest:
        start -= 1
        digits[start] = ord("0") + rest % 10
        rest //= 10
    return _bytes(end, digits + start, 20 - start)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _escaped(end: p_uchar, text: p_const_uchar, length: Py_ssize_t) -> p_uchar:
    hexadecimal: p_const_uchar = b"0123456789abcdef"
    at: Py_ssize_t
    for at in range(length):
        byte: uint8_t = text[at]
        if byte < 0x20:
            end = _byte(_bytes(end, b"\\u00", 4), hexadecimal[byte >> 4])
            byte = hexadecimal[byte & 15]
        elif byte == ord('"') or byte == ord("\\"):
            end = _byte(end, ord("\\"))
        end = _byte(end, byte)
    return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _timestamp(end: p_uchar, microseconds: int64_t) -> p_uchar:
    """The fields of a google.protobuf.Timestamp."""
    if microseconds >= 1_000_000:
        end = _varint(_byte(end, 1 << 3), microseconds // 1_000_000)
    if microseconds % 1_000_000:
        end = _varint(_byte(end, 2 << 3), microseconds % 1_000_000 * 1_000)
    return end


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _moment(end: p_uchar, microseconds: int64_t) -> p_uchar:
    """As protobuf's JSON has it: with 0, 3 or 6 decimals."""
    seconds: time_t = microseconds // 1_000_000
    rest: int64_t = microseconds % 1_000_000
    parts = cython.declare(tm)
    gmtime_r(cython.address(seconds), cython.address(parts))
    end += strftime(cython.cast(p_char, end), 24, b"%Y-%m-%dT%H:%M:%S", cython.address(parts))
    if rest % 1_000:
        end = _digits(_byte(end, ord(".")), rest, 6)
    elif rest:
        end = _digits(_byte(end, ord(".")), rest // 1_000, 3)
    return _byte(end, ord("Z"))
