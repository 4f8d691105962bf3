"""Makes glibc's allocator reuse memory. Other allocators are left as they are.

By default it hands each large block back to the system at once. A server frees and allocates such
blocks all the time, and a page fault costs ten times the copy that the page is wanted for.
"""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# From malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
# Blocks this large are still mapped on their own. It is the most that glibc allows.
_MAPPED_BYTES = 32 * 2**20


def keep_freed_memory() -> None:
    """Until `release_freed_memory`. Call it before any thread starts."""
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_THRESHOLD, _MAPPED_BYTES)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        # What a worker thread allocates is mostly freed on the loop, and wanted by another.
        _GLIBC.mallopt(_ARENA_MAX, 1)


def release_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
