"""Lists consecutive keys of a set, by walking all of its runs side by side."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcmp, memcpy, memmove
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, ints_of, strided
from cython.cimports.rankshard.kernels.packing import decode
from cython.cimports.rankshard.kernels.search import Runs
from cython.cimports.rankshard.kernels.structs import BLOCK, Run
from cython.cimports.rankshard.kernels.words import compare, copy_key, prefetch


def between(runs: Runs, start: Py_ssize_t, stop: Py_ssize_t) -> object:
    """The keys from one place of the set up to another. O(log² n) for each run, and then O(1)."""
    if not 0 <= start <= stop:
        raise ValueError("the places are not in order")
    keys = np.empty(stop - start, f"S{runs.width}")
    target: p_uchar = bytes_of(keys)
    scratch = np.zeros(4 * runs.count, np.int64)
    cut = ints_of(scratch)
    walk: _Walk = _Walk(runs)
    with cython.nogil:
        is_there: cython.bint = _cut_at(runs, walk.heads, start, cut) == start
        count: Py_ssize_t = walk.take(cut, 1, (stop - start) * is_there, target, target, 0)
    return walk.narrowed(keys[:count])


def windows(
    runs: Runs,
    centres: object,
    radius: Py_ssize_t,
    view_bytes: Py_ssize_t,
    is_ragged: cython.bint = False,
) -> object:
    """Each centre and up to `radius` keys on each side, of those with its first `view_bytes`.

    Returns the windows' keys, one window after another, and for each a row: the place of its
    first key, how many of its keys come before the centre, and how many it has.

    Ragged keys are bytes and their lengths. Each is padded only to the width of its own run.
    """
    source: Buffer = strided(centres)
    if radius < 0 or not 0 <= view_bytes <= min(source.width, runs.width):
        raise ValueError("the radius is negative, or the view is wider than the keys")
    keys = np.empty(len(centres) * (2 * int(radius) + 1), f"S{runs.width}")
    spans, scratch = np.empty(3 * source.count, np.int64), np.empty(BLOCK * runs.count, np.int64)
    target: p_uchar = bytes_of(keys)
    span = ints_of(spans)
    places = ints_of(scratch)
    walk: _Walk = _Walk(runs)
    widths = np.empty(len(keys) * is_ragged, np.int64)
    own_widths: cython.pointer[int64_t] = ints_of(widths)
    width: Py_ssize_t = runs.width
    count: Py_ssize_t = 0
    size: Py_ssize_t = 0
    row: Py_ssize_t
    with cython.nogil:
        for row in range(source.count):
            centre: p_const_uchar = source.data + row * source.stride
            if row % BLOCK == 0:
                runs.locate(centre, source.count - row, source.stride, source.width, places)
            cut: cython.pointer[int64_t] = places + row % BLOCK * runs.count
            if (row + 1) % BLOCK and row + 1 < source.count:
                _fetch_around(runs, cut + runs.count, radius)
            first: p_uchar = target + size
            walk.widths = own_widths + count if is_ragged else cython.NULL
            before: Py_ssize_t = walk.take(cut, -1, radius, first, centre, view_bytes)
            if before < radius:
                memmove(first, first + (radius - before) * width, before * width)
            if is_ragged:
                memmove(walk.widths, walk.widths + radius - before, 8 * before)
                walk.widths += before
            rest: p_uchar = first + before * width
            after: Py_ssize_t = walk.take(cut, 1, radius + 1, rest, centre, view_bytes)
            if is_ragged:
                size += _close_up(first, width, own_widths + count, before + after)
            else:
                size += (before + after) * width
            span[3 * row] = runs.total_before(cut) - before
            span[3 * row + 1], span[3 * row + 2] = before, before + after
            count += before + after
    listed = (
        (keys.view(np.uint8)[:size], widths[:count]) if is_ragged else walk.narrowed(keys[:count])
    )
    return listed, spans.reshape(source.count, 3)


@cython.final
@cython.cclass
class _Walk:
    runs: Runs
    # For each run: its next place, and the key there, unpacked. A run that has ended has place -1.
    places: cython.pointer[int64_t]
    heads: p_uchar
    # Of the keys that were taken.
    widest: Py_ssize_t
    # If set, it gets the width of each key's run, laid out as the keys are.
    widths: cython.pointer[int64_t]
    kept: object

    def __cinit__(self, runs: Runs):
        self.runs, self.widest = runs, 8
        self.kept = np.empty(runs.count, np.int64), np.zeros(runs.count + 1, f"S{runs.width}")
        self.places = ints_of(self.kept[0])
        self.heads = bytes_of(self.kept[1])

    @cython.cfunc
    def narrowed(self, keys: object) -> object:
        """So that a long id elsewhere in the set does not pad every answer."""
        return keys.astype(f"S{self.widest}") if len(keys) and self.widest < keys.itemsize else keys

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def take(
        self,
        cut: cython.pointer[int64_t],
        step: cython.int,
        most: Py_ssize_t,
        target: p_uchar,
        view: p_const_uchar,
        view_bytes: Py_ssize_t,
    ) -> Py_ssize_t:
        """The keys after a cut if `step` is 1. If it is -1, those before, from the target's end."""
        run_count: Py_ssize_t = self.runs.count
        width: Py_ssize_t = self.runs.width
        if run_count == 1 and not self.runs.runs.signs and self.runs.runs.code.width == width:
            return self._take_alone(cut[0] - (step < 0), step, most, target, view, view_bytes)
        number: Py_ssize_t
        for number in range(run_count if most else 0):
            self._move(number, cut[number] - (step < 0))
        count: Py_ssize_t = 0
        while count < most:
            nearest: Py_ssize_t = -1
            equals: Py_ssize_t = 0
            for number in range(run_count):
                if self.places[number] >= 0:
                    order: cython.int = -1
                    if nearest >= 0:
                        head: p_const_uchar = self.heads + number * width
                        order = step * compare(head, self.heads + nearest * width, width)
                    if order < 0:
                        nearest, equals = number, 0
                    equals += order <= 0
            if nearest < 0:
                break
            slot: Py_ssize_t = count if step > 0 else most - 1 - count
            key: p_uchar = target + slot * width
            if self.widths:
                self.widths[slot] = self.runs.runs[nearest].code.width
            copy_key(key, self.heads + nearest * width, width)
            if view_bytes and memcmp(key, view, view_bytes):
                break
            if self._pass(key, nearest, equals, step) > 0:
                self.widest = max(self.widest, self.runs.runs[nearest].code.width)
                count += 1
        return count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _take_alone(
        self,
        place: Py_ssize_t,
        step: cython.int,
        most: Py_ssize_t,
        target: p_uchar,
        view: p_const_uchar,
        view_bytes: Py_ssize_t,
    ) -> Py_ssize_t:
        """A piece at rest is one run, whose keys can be unpacked straight into their places."""
        run: cython.pointer[Run] = self.runs.runs
        width: Py_ssize_t = self.runs.width
        count: Py_ssize_t = 0
        self.widest = width
        while count < most and 0 <= place < run.count:
            slot: Py_ssize_t = count if step > 0 else most - 1 - count
            key: p_uchar = target + slot * width
            if self.widths:
                self.widths[slot] = width
            decode(run.code, run.keys + place * run.code.packed_width, key, width)
            if view_bytes and memcmp(key, view, view_bytes):
                break
            place, count = place + step, count + 1
        return count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _pass(
        self, key: p_const_uchar, first: Py_ssize_t, equals: Py_ssize_t, step: cython.int
    ) -> Py_ssize_t:
        """Moves on each run that is at this key, and returns the sum of their signs."""
        width: Py_ssize_t = self.runs.width
        total: Py_ssize_t = 0
        number: Py_ssize_t = first
        while equals:
            place: Py_ssize_t = self.places[number]
            if number == first or (
                place >= 0 and compare(self.heads + number * width, key, width) == 0
            ):
                run: cython.pointer[Run] = self.runs.runs + number
                total += run.signs[place] if run.signs else 1
                self._move(number, place + step)
                equals -= 1
            number += 1
        return total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _move(self, number: Py_ssize_t, place: Py_ssize_t) -> cython.void:
        run: cython.pointer[Run] = self.runs.runs + number
        if 0 <= place < run.count:
            self.places[number] = place
            packed: p_const_uchar = run.keys + place * run.code.packed_width
            decode(run.code, packed, self.heads + number * self.runs.width, run.code.width)
        else:
            self.places[number] = -1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _close_up(
    keys: p_uchar, width: Py_ssize_t, widths: cython.pointer[int64_t], count: Py_ssize_t
) -> Py_ssize_t:
    """Leaves each key only its own width, and returns the bytes that they then take."""
    size: Py_ssize_t = 0
    row: Py_ssize_t
    for row in range(count):
        if size < row * width:
            memmove(keys + size, keys + row * width, widths[row])
        size += widths[row]
    return size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fetch_around(runs: Runs, cut: cython.pointer[int64_t], radius: Py_ssize_t) -> cython.void:
    """Asks for the memory of the next window while this one is walked."""
    number: Py_ssize_t
    at: Py_ssize_t
    for number in range(runs.count):
        run: cython.pointer[Run] = runs.runs + number
        # A run with signs holds changes, of which a window has few.
        reach: Py_ssize_t = 2 if run.signs else min(radius, 16) + 2
        low: Py_ssize_t = max(cut[number] - reach, 0) * run.code.packed_width
        for at in range(low, min(cut[number] + reach, run.count) * run.code.packed_width, 64):
            prefetch(run.keys + at)
        if run.signs:
            prefetch(run.signs + cut[number])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _cut_at(runs: Runs, heads: p_uchar, place: int64_t, cut: cython.pointer[int64_t]) -> int64_t:
    """Finds the last key of any run with at most `place` keys of the set before it.

    Returns that number. `cut` is zeroed, and has room for three more like it.
    """
    lows: cython.pointer[int64_t] = cut + runs.count
    highs: cython.pointer[int64_t] = lows + runs.count
    tried: cython.pointer[int64_t] = highs + runs.count
    key: p_uchar = heads + runs.count * runs.width
    number: Py_ssize_t
    other: Py_ssize_t
    for number in range(runs.count):
        highs[number] = runs.runs[number].count
    for number in range(runs.count):
        run: cython.pointer[Run] = runs.runs + number
        while lows[number] < highs[number]:
            middle: int64_t = (lows[number] + highs[number]) >> 1
            decode(run.code, run.keys + middle * run.code.packed_width, key, run.code.width)
            runs.locate(key, 1, 0, run.code.width, tried)
            if runs.total_before(tried) <= place:
                memcpy(cut, tried, 8 * runs.count)
                for other in range(number + 1, runs.count):
                    lows[other] = tried[other]
                lows[number] = middle + 1
            else:
                for other in range(number + 1, runs.count):
                    highs[other] = tried[other]
                highs[number] = middle
    return runs.total_before(cut)
