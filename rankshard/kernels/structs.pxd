# The C types that several kernels share.

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    # Only so many of a key's first bytes can be packed.
    MAX_WORDS = 32
    MAX_COLUMNS = 8 * MAX_WORDS
    MAX_WIDTH = 1408

ctypedef uint8_t KeyBytes[MAX_WIDTH]
ctypedef uint64_t KeyWords[MAX_WORDS]

# Where a byte string lies, against the packed key that `encode` makes of it.
cdef enum Fit:
    EXACT
    JUST_BEFORE
    JUST_AFTER

cdef struct Code:
    Py_ssize_t width
    Py_ssize_t packed_width
    # How many bytes are packed, and into how many. The rest follow as they are.
    Py_ssize_t columns
    Py_ssize_t raw_at
    Py_ssize_t word_count
    # For each packed word: the column after its last.
    uint16_t ends[MAX_WORDS]
    # For each column: where its bits lie in their word.
    uint8_t shifts[MAX_COLUMNS]
    uint8_t masks[MAX_COLUMNS]
    # For each column and byte: how many of the column's symbols are below it, and any flags.
    uint16_t* numbers
    # For each column and number: the byte.
    uint8_t* symbols

cdef enum:
    # Needles are sought this many at a time, so that their waits for memory overlap.
    BLOCK = 32

ctypedef uint8_t BlockOfKeys[BLOCK * MAX_WIDTH]
ctypedef Py_ssize_t BlockOfNumbers[BLOCK]

cdef struct Run:
    const Code* code
    const uint8_t* keys
    Py_ssize_t count
    # Both are null if every key is added. `totals` has the sum of the signs before each place.
    const int8_t* signs
    int32_t* totals
    # Even ranges of the keys' first word: where each begins, and where the last one ends.
    uint32_t* slots
    Py_ssize_t slot_count
    uint64_t lowest
    int shift
