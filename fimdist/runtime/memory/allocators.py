"""When memory that tasks have freed goes back to the system."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

# The largest allocation that malloc keeps for reuse: a block of spill, or as far as glibc goes.
_REUSED_IF_TIGHT_BYTES, _REUSED_BYTES = 4 * 10**6, 32 * 10**6
# glibc's mallopt parameters, from malloc.h; the variables that set them; and their default.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_VARIABLES = {
    b"MALLOC_TRIM_THRESHOLD_": _M_TRIM_THRESHOLD,
    b"MALLOC_MMAP_THRESHOLD_": _M_MMAP_THRESHOLD,
}
_DEFAULT_BYTES = 128 << 10

_lock = threading.Lock()
_running_tasks = 0
_process_is_ours = False


def own_the_process() -> None:
    """Say that this process runs nothing but fimdist, so that malloc may stay tuned."""
    global _process_is_ours
    _process_is_ours = True


@contextmanager
def tuned_malloc(tight: bool) -> Iterator[None]:
    """Have glibc reuse freed memory, since fresh pages are slow, but not hoard it if `tight`.

    Left alone, glibc raises its thresholds as it goes, until each thread keeps up to 64 MB. Setting
    one ends that for good, so a user's process is tuned only if it began with fixed thresholds,
    which can be put back. Dask's workers do: they map fresh pages for every array of 128 kB.
    """
    global _running_tasks
    if not (_process_is_ours or _initial_thresholds()):
        yield
        return
    largest = _REUSED_IF_TIGHT_BYTES if tight else _REUSED_BYTES
    with _lock:
        _running_tasks += 1
        _set({_M_MMAP_THRESHOLD: largest, _M_TRIM_THRESHOLD: 2 * largest})
    try:
        yield
    finally:
        with _lock:
            _running_tasks -= 1
            if not (_running_tasks or _process_is_ours):
                _set(_initial_thresholds())


def release_freed_memory() -> None:
    """Return to the system what Arrow's pool and malloc keep for reuse."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if libc := _glibc():
        libc.malloc_trim(0)


def _set(thresholds: dict[int, int]) -> None:
    if libc := _glibc():
        for parameter, value in thresholds.items():
            libc.mallopt(parameter, value)


@cache
def _initial_thresholds() -> dict[int, int]:
    """Nothing, unless they were fixed at the start. `os.environ` may have changed since then."""
    with suppress(OSError, ValueError):
        pairs = (
            pair.partition(b"=") for pair in Path("/proc/self/environ").read_bytes().split(b"\0")
        )
        if given := {
            _VARIABLES[name]: int(value) for name, _, value in pairs if name in _VARIABLES
        }:
            return dict.fromkeys(_VARIABLES.values(), _DEFAULT_BYTES) | given
    return {}


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
