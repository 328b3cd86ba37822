"""Large buffers that a process's tasks pass on to each other, since fresh pages are slow.

They go when a task of another kind starts, or when the run ends.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

_LINGER_SECONDS = 1.0  # far more than lies between two tasks

_idle: list[tuple[tuple, Any]] = []
_latest: Callable | None = None
_timer: threading.Timer | None = None


@contextmanager
def reused(make: Callable[..., T], *args: Any) -> Iterator[T]:
    """What an earlier `make(*args)` gave, as its task left it, or else a new one."""
    key, buffer = _take()
    if key != (make, args):
        del buffer  # before its successor is made
        buffer = make(*args)
    yield buffer
    _idle.append(((make, args), buffer))


def before_task(function: Callable) -> None:
    global _latest
    if function is not _latest:
        _latest = function
        release()


def release() -> None:
    _idle.clear()


def release_later() -> None:
    """For a cluster's worker, which is not told that a run has ended."""
    global _timer
    if _timer:
        _timer.cancel()
    if _idle:
        _timer = timer = threading.Timer(_LINGER_SECONDS, release)
        timer.daemon = True
        timer.start()


def _take() -> tuple[tuple, Any]:
    with suppress(IndexError):
        return _idle.pop()
    return (), None
