"""Sorts and merges keys that carry signs. Equal keys add up, and those that cancel are left out."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_schar, p_uchar
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy, memmove, memset
from cython.cimports.rankshard.kernels.buffers import Buffer, dense, wide
from cython.cimports.rankshard.kernels.words import compare, copy_key, word_at

# No signs means that every key is added.
Signed = cython.struct(keys=p_uchar, signs=p_schar, count=Py_ssize_t, width=Py_ssize_t)

# So few keys are sorted by insertion.
_FEW = cython.declare(Py_ssize_t, 20)


def fold(keys: object, signs: object) -> Py_ssize_t:
    """Sorts both columns in place, and returns how many keys are left. O(n) for random keys."""
    own: Buffer = wide(keys)
    if not (keys.flags.writeable and signs.flags.writeable):
        raise ValueError("the columns are read-only")
    rows: Signed = _signed(own, dense(signs, 1, own.count))
    spare_keys, spare_signs = np.empty(own.count, keys.dtype), np.empty(own.count, np.int8)
    spare: Signed = _signed(wide(spare_keys), dense(spare_signs, 1, -1))
    with cython.nogil:
        if not _is_sorted(rows):
            _sort(rows, spare, 0)
        count: Py_ssize_t = _add_up(rows)
    return count


def merge(
    old_keys: object, old_signs: object, new_keys: object, new_signs: object, as_set: cython.bint
) -> object:
    """Two folded runs as one, in O(n): its keys and signs.

    With `as_set` it has no signs, and the answer is None unless each would have been 1.
    """
    first: Buffer = wide(old_keys)
    second: Buffer = dense(new_keys, first.width, -1)
    old: Signed = _signed(first, None if old_signs is None else dense(old_signs, 1, first.count))
    new: Signed = _signed(second, dense(new_signs, 1, second.count))
    keys = np.empty(old.count + new.count, old_keys.dtype)
    signs = None if as_set else np.empty(len(keys), np.int8)
    merged: Signed = _signed(wide(keys), None if as_set else dense(signs, 1, -1))
    with cython.nogil:
        count: Py_ssize_t = _merge(old, new, merged)
    if count < 0:
        return None
    # In place, since a slice would hold on to the room of all that has cancelled.
    for column in (keys,) if as_set else (keys, signs):
        column.resize(count, refcheck=False)
    return keys, signs


@cython.cfunc
def _signed(keys: Buffer, signs: Buffer | None) -> Signed:
    rows: Signed = Signed(keys.data, cython.NULL, keys.count, keys.width)
    if signs is not None:
        rows.signs = cython.cast(p_schar, signs.data)
    return rows


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_sorted(rows: Signed) -> cython.bint:
    row: Py_ssize_t
    for row in range(1, rows.count):
        key: p_const_uchar = rows.keys + row * rows.width
        if compare(key - rows.width, key, rows.width) > 0:
            return False
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort(rows: Signed, spare: Signed, at: Py_ssize_t) -> cython.void:
    """Spreads the keys over 256 even ranges of their first word that differs, and sorts each."""
    width: Py_ssize_t = rows.width
    row: Py_ssize_t
    if rows.count <= _FEW:
        _sort_few(rows, spare.keys)
        return
    lowest: uint64_t = 0
    highest: uint64_t = 0
    while True:
        if at >= width:
            return
        lowest = highest = word_at(rows.keys, width, at)
        for row in range(rows.count):
            word: uint64_t = word_at(rows.keys + row * width, width, at)
            lowest, highest = min(lowest, word), max(highest, word)
        if lowest != highest:
            break
        at += 8
    shift: cython.int = 0
    while (highest - lowest) >> shift > 255:
        shift += 1

    ends = cython.declare(Py_ssize_t[257])
    memset(ends, 0, cython.sizeof(ends))
    for row in range(rows.count):
        ends[1 + ((word_at(rows.keys + row * width, width, at) - lowest) >> shift)] += 1
    part: Py_ssize_t
    for part in range(256):
        ends[part + 1] += ends[part]
    for row in range(rows.count):
        part = (word_at(rows.keys + row * width, width, at) - lowest) >> shift
        copy_key(spare.keys + ends[part] * width, rows.keys + row * width, width)
        spare.signs[ends[part]] = rows.signs[row]
        ends[part] += 1
    memcpy(rows.keys, spare.keys, rows.count * width)
    memcpy(rows.signs, spare.signs, rows.count)

    start: Py_ssize_t = 0
    for part in range(256):
        if ends[part] - start > 1:
            own: Signed = rows
            own.keys, own.signs = rows.keys + start * width, rows.signs + start
            own.count = ends[part] - start
            _sort(own, spare, at)
        start = ends[part]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort_few(rows: Signed, held: p_uchar) -> cython.void:
    width: Py_ssize_t = rows.width
    row: Py_ssize_t
    for row in range(1, rows.count):
        copy_key(held, rows.keys + row * width, width)
        sign: cython.schar = rows.signs[row]
        gap: Py_ssize_t = row
        while gap and compare(rows.keys + (gap - 1) * width, held, width) > 0:
            copy_key(rows.keys + gap * width, rows.keys + (gap - 1) * width, width)
            rows.signs[gap] = rows.signs[gap - 1]
            gap -= 1
        copy_key(rows.keys + gap * width, held, width)
        rows.signs[gap] = sign


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _add_up(rows: Signed) -> Py_ssize_t:
    width: Py_ssize_t = rows.width
    kept: Py_ssize_t = 0
    row: Py_ssize_t = 0
    while row < rows.count:
        key: p_const_uchar = rows.keys + row * width
        total: Py_ssize_t = 0
        while row < rows.count and compare(rows.keys + row * width, key, width) == 0:
            total += rows.signs[row]
            row += 1
        if total:
            copy_key(rows.keys + kept * width, key, width)
            rows.signs[kept] = _as_sign(total)
            kept += 1
    return kept


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _as_sign(total: Py_ssize_t) -> cython.schar:
    """Capped, since a sum that wrapped round could pass for 1."""
    return max(-127, min(total, 127))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _merge(old: Signed, new: Signed, merged: Signed) -> Py_ssize_t:
    """The old run is the long one, and is copied in stretches. Returns the count, or -1."""
    width: Py_ssize_t = old.width
    count: Py_ssize_t = 0
    start: Py_ssize_t = 0
    row: Py_ssize_t
    for row in range(new.count):
        key: p_const_uchar = new.keys + row * width
        stop: Py_ssize_t = start
        order: cython.int = -1
        while stop < old.count:
            order = compare(old.keys + stop * width, key, width)
            if order >= 0:
                break
            stop += 1
        if not _copy_stretch(old, start, stop, merged, count):
            return -1
        count += stop - start
        total: Py_ssize_t = new.signs[row]
        start = stop
        if order == 0:
            total += old.signs[start] if old.signs else 1
            start += 1
        if total:
            if merged.signs:
                merged.signs[count] = _as_sign(total)
            elif total != 1:
                return -1
            copy_key(merged.keys + count * width, key, width)
            count += 1
    return count + old.count - start if _copy_stretch(old, start, old.count, merged, count) else -1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_stretch(
    old: Signed, start: Py_ssize_t, stop: Py_ssize_t, merged: Signed, to: Py_ssize_t
) -> cython.bint:
    """False if a sign other than 1 would be lost."""
    row: Py_ssize_t
    memmove(merged.keys + to * old.width, old.keys + start * old.width, (stop - start) * old.width)
    if merged.signs:
        for row in range(start, stop):
            merged.signs[to + row - start] = old.signs[row] if old.signs else 1
    elif old.signs:
        for row in range(start, stop):
            if old.signs[row] != 1:
                return False
    return True
