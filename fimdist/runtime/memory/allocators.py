"""When memory that tasks have freed goes back to the system."""

import ctypes
import platform
from functools import cache, lru_cache

import pyarrow as pa

from fimdist.runtime.memory.budget import MB

# The largest allocation that malloc keeps for reuse: a block of spill, or as far as glibc goes.
_REUSED_IF_TIGHT_BYTES, _REUSED_BYTES = 4 * MB, 32 * MB
# glibc's mallopt parameters, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@lru_cache(maxsize=1)
def tune_malloc(tight: bool) -> None:
    """Have glibc reuse freed memory, since fresh pages are dear, but not hoard it if `tight`.

    Left alone, it raises its thresholds as it goes, until each thread keeps up to 64 MB. Under
    Dask's nanny, which sets MALLOC_TRIM_THRESHOLD_, it maps fresh pages for every array of 128 kB.
    """
    largest = _REUSED_IF_TIGHT_BYTES if tight else _REUSED_BYTES
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, largest)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * largest)


def release_freed_memory() -> None:
    """Return to the system what Arrow's pool and malloc keep for reuse."""
    pa.default_memory_pool().release_unused()
    if libc := _glibc():
        libc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
