"""Searches a set that is held as sorted runs of packed keys, whose signs add up to 0 or 1."""

import cython
import numpy as np
from cython import Py_ssize_t, p_const_uchar, p_uchar
from cython.cimports.libc.stdint import int8_t, int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memchr, memcmp, memset
from cython.cimports.rankshard.kernels.buffers import Buffer, bytes_of, dense, ints_of, strided
from cython.cimports.rankshard.kernels.packing import Packing, decode, encode
from cython.cimports.rankshard.kernels.structs import (
    BLOCK,
    JUST_AFTER,
    MAX_WIDTH,
    BlockOfKeys,
    BlockOfNumbers,
    KeyBytes,
    Run,
)
from cython.cimports.rankshard.kernels.words import compare, load_word, prefetch

# On average, if the keys are spread evenly, and up to twice as many.
_KEYS_PER_SLOT = cython.declare(Py_ssize_t, 4)


@cython.cclass
class Searchable:
    """One run, with tables that take O(n) to make and find a key's place in a step or two."""

    def __cinit__(self, packing: Packing, keys: object, signs: object):
        held: Buffer = dense(keys, packing.code.packed_width, -1)
        if not 0 < held.count < 2**31:
            raise ValueError("a run has from 1 key to 2,147,483,647")
        run: cython.pointer[Run] = cython.address(self.run)
        run.code, run.keys, run.count = cython.address(packing.code), held.data, held.count
        run.lowest = load_word(run.keys)
        span: uint64_t = load_word(run.keys + (run.count - 1) * held.width) - run.lowest
        most_slots: uint64_t = max(2, run.count // _KEYS_PER_SLOT)
        while span >> run.shift >= most_slots:
            run.shift += 1
        run.slot_count = (span >> run.shift) + 1
        slots: Buffer = dense(np.empty(run.slot_count + 1, np.uint32), 4, -1)
        run.slots = cython.cast(cython.pointer[uint32_t], slots.data)
        self.kept = [packing, held, slots]
        if signs is not None:
            own: Buffer = dense(signs, 1, run.count)
            totals: Buffer = dense(np.empty(run.count + 1, np.int32), 4, -1)
            run.signs = cython.cast(cython.pointer[int8_t], own.data)
            run.totals = cython.cast(cython.pointer[int32_t], totals.data)
            self.kept += [own, totals]
        with cython.nogil:
            _fill_tables(run)


@cython.cclass
class Runs:
    """Safe on any thread. Each search is O(log n) for each run at worst."""

    def __cinit__(self, runs: object):
        self.kept = list(runs)
        self.runs = cython.cast(cython.pointer[Run], calloc(len(self.kept) + 1, cython.sizeof(Run)))
        if not self.runs:
            raise MemoryError
        self.width = 8
        for each in self.kept:
            if not isinstance(each, Searchable):
                raise TypeError("a run must be Searchable")
            self.runs[self.count] = cython.cast(Searchable, each).run
            self.width = max(self.width, self.runs[self.count].code.width)
            self.count += 1

    def __dealloc__(self):
        free(self.runs)

    def count_before(self, needles: object) -> object:
        """For each byte string, how many keys of the set come before it."""
        source: Buffer = strided(needles)
        counts, scratch = np.empty(source.count, np.int64), np.empty(BLOCK * self.count, np.int64)
        target = ints_of(counts)
        places = ints_of(scratch)
        row: Py_ssize_t
        with cython.nogil:
            for row in range(source.count):
                if row % BLOCK == 0:
                    needle: p_const_uchar = source.data + row * source.stride
                    self.locate(needle, source.count - row, source.stride, source.width, places)
                target[row] = self.total_before(places + row % BLOCK * self.count)
        return counts

    def find(
        self, probes: object, head_bytes: Py_ssize_t, gap_bytes: Py_ssize_t, mark: cython.uchar = 0
    ) -> object:
        """A probe is a key without the `gap_bytes` that follow its first `head_bytes`.

        Returns a row for each: 1 and the missing bytes, or zeros. One key at most may match.
        If there is a mark, a key may go on with it, and its row then ends with what follows that.
        """
        source: Buffer = strided(probes)
        if not (0 < head_bytes <= source.width and 0 <= gap_bytes <= MAX_WIDTH):
            raise ValueError("the head or the gap does not fit")
        row_bytes: Py_ssize_t = 1 + gap_bytes
        if mark:
            row_bytes += max(self.width - head_bytes - gap_bytes, 1)
        rows = np.zeros(source.count * row_bytes, np.uint8)
        scratch = np.empty(BLOCK * self.count, np.int64)
        target: p_uchar = bytes_of(rows)
        places = ints_of(scratch)
        row: Py_ssize_t
        number: Py_ssize_t
        with cython.nogil:
            for row in range(source.count):
                probe: p_const_uchar = source.data + row * source.stride
                if row % BLOCK == 0:
                    self.locate(probe, source.count - row, source.stride, head_bytes, places)
                for number in range(self.count):
                    place: Py_ssize_t = places[row % BLOCK * self.count + number]
                    found: p_uchar = target + row * row_bytes
                    run: cython.pointer[Run] = self.runs + number
                    _match(run, place, probe, source.width, head_bytes, gap_bytes, mark, found)
        return rows.reshape(source.count, row_bytes)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def locate(
        self,
        needles: p_const_uchar,
        count: Py_ssize_t,
        stride: Py_ssize_t,
        width: Py_ssize_t,
        places: cython.pointer[int64_t],
    ) -> cython.void:
        """For each of the first BLOCK needles, and then each run: how many keys come before it."""
        packed = cython.declare(BlockOfKeys)
        is_after = cython.declare(BlockOfNumbers)
        lows = cython.declare(BlockOfNumbers)
        highs = cython.declare(BlockOfNumbers)
        count = min(count, BLOCK)
        number: Py_ssize_t
        row: Py_ssize_t
        for number in range(self.count):
            run: cython.pointer[Run] = self.runs + number
            size: Py_ssize_t = run.code.packed_width
            is_encoded: cython.bint = number and run.code == self.runs[number - 1].code
            for row in range(count):
                if not is_encoded:
                    fit = encode(run.code, needles + row * stride, width, packed + row * size)
                    is_after[row] = fit == JUST_AFTER
                lows[row] = _slot_of(run, load_word(packed + row * size))
                prefetch(run.slots + lows[row])
            for row in range(count):
                highs[row], lows[row] = run.slots[lows[row] + 1], run.slots[lows[row]]
                prefetch(run.keys + lows[row] * size)
                prefetch(run.keys + ((lows[row] + highs[row]) >> 1) * size)
                prefetch(run.keys + highs[row] * size)
            _halve_together(run, packed, is_after, count, lows, highs)
            for row in range(count):
                places[row * self.count + number] = lows[row]
                if run.totals:
                    prefetch(run.totals + lows[row])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def total_before(self, places: cython.pointer[cython.const[int64_t]]) -> int64_t:
        """How many keys of the set come before a cut, which is a place in each run."""
        total: int64_t = 0
        number: Py_ssize_t
        for number in range(self.count):
            totals: cython.pointer[int32_t] = self.runs[number].totals
            total += totals[places[number]] if totals else places[number]
        return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _slot_of(run: cython.pointer[Run], word: uint64_t) -> Py_ssize_t:
    slot: uint64_t = (max(word, run.lowest) - run.lowest) >> run.shift
    return min(slot, cython.cast(uint64_t, run.slot_count - 1))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fill_tables(run: cython.pointer[Run]) -> cython.void:
    own: Run = run[0]
    width: Py_ssize_t = own.code.packed_width
    at: Py_ssize_t
    memset(own.slots, 0, 4 * (own.slot_count + 1))
    for at in range(own.count):
        own.slots[1 + _slot_of(cython.address(own), load_word(own.keys + at * width))] = at + 1
    for at in range(own.slot_count):
        own.slots[at + 1] = max(own.slots[at], own.slots[at + 1])
    if own.signs:
        total: int32_t = 0
        for at in range(own.count):
            own.totals[at] = total
            total += own.signs[at]
        own.totals[own.count] = total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _halve_together(
    run: cython.pointer[Run],
    needles: p_const_uchar,
    is_after: cython.pointer[Py_ssize_t],
    count: Py_ssize_t,
    lows: cython.pointer[Py_ssize_t],
    highs: cython.pointer[Py_ssize_t],
) -> cython.void:
    """Binary searches that take a step each in turn, until each low meets its high."""
    keys: p_const_uchar = run.keys
    width: Py_ssize_t = run.code.packed_width
    row: Py_ssize_t
    is_open: cython.bint = True
    while is_open:
        is_open = False
        for row in range(count):
            low: Py_ssize_t = lows[row]
            high: Py_ssize_t = highs[row]
            if low < high:
                middle: Py_ssize_t = (low + high) >> 1
                order: cython.int = compare(keys + middle * width, needles + row * width, width)
                is_before: Py_ssize_t = order < is_after[row]
                low += (middle + 1 - low) * is_before
                high = middle + (high - middle) * is_before
                prefetch(keys + ((low + high) >> 1) * width)
                lows[row], highs[row] = low, high
                is_open |= low < high


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _match(
    run: cython.pointer[Run],
    place: Py_ssize_t,
    probe: p_const_uchar,
    probe_bytes: Py_ssize_t,
    head_bytes: Py_ssize_t,
    gap_bytes: Py_ssize_t,
    mark: cython.uchar,
    found: p_uchar,
) -> cython.void:
    """Adds each match to `found` by exclusive or, so that a key that was removed cancels itself."""
    key = cython.declare(KeyBytes)
    width: Py_ssize_t = run.code.width
    tail_at: Py_ssize_t = head_bytes + gap_bytes
    at: Py_ssize_t
    while place < run.count and tail_at <= width:
        packed: p_const_uchar = run.keys + place * run.code.packed_width
        decode(run.code, packed, key, head_bytes)
        for at in range(head_bytes):
            if key[at] != probe[at]:
                return
        decode(run.code, packed, key, width)
        tail: p_const_uchar = key + tail_at
        end: Py_ssize_t = width
        if mark:
            marked = cython.cast(p_const_uchar, memchr(tail, mark, width - tail_at))
            end = tail_at + (marked - tail) if marked else width
        if _is_same(tail, end - tail_at, probe + head_bytes, probe_bytes - head_bytes):
            found[0] ^= 1
            for at in range(gap_bytes):
                found[1 + at] ^= key[head_bytes + at]
            for at in range(end + 1, width):
                found[gap_bytes + at - end] ^= key[at]
        place += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_same(
    one: p_const_uchar, one_bytes: Py_ssize_t, other: p_const_uchar, other_bytes: Py_ssize_t
) -> cython.bint:
    """But for padding."""
    common: Py_ssize_t = min(one_bytes, other_bytes)
    longer: p_const_uchar = one if one_bytes > common else other
    at: Py_ssize_t
    for at in range(common, max(one_bytes, other_bytes)):
        if longer[at]:
            return False
    return memcmp(one, other, common) == 0
