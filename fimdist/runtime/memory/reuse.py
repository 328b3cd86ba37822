"""Large buffers that a process's tasks pass on to each other, since fresh pages are slow.

They go when a task of another kind starts, or when no task has wanted them for a while: a cluster's
worker is not told that a job has ended.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

_LINGER_SECONDS = 1.0  # far more than lies between two tasks

_idle: dict[threading.Timer, tuple[tuple, Any]] = {}
_latest: Callable | None = None


@contextmanager
def reused(make: Callable[..., T], *args: Any) -> Iterator[T]:
    """What an earlier `make(*args)` gave, as its task left it, or else a new one."""
    key, buffer = _take()
    if key != (make, args):
        del buffer  # before its successor is made
        buffer = make(*args)
    yield buffer
    timer = threading.Timer(_LINGER_SECONDS, lambda: _idle.pop(timer, None))
    timer.daemon, _idle[timer] = True, ((make, args), buffer)
    timer.start()


def before_task(function: Callable) -> None:
    global _latest
    if function is not _latest:
        _latest = function
        release()


def release() -> None:
    while _idle:
        _take()


def _take() -> tuple[tuple, Any]:
    with suppress(KeyError):
        timer, entry = _idle.popitem()
        timer.cancel()
        return entry
    return (), None
