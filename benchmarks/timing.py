"""The stopwatch. A peer's process imports it, so it imports nothing that takes time."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float
    value: Any


class Stopwatch(NamedTuple):
    repeats: int
    long_seconds: float = 20  # A call this long is timed once: noise is a small part of it.

    def laps(
        self, call: Callable[[], Any], before: Callable = lambda: None
    ) -> tuple[list[float], Any]:
        """The times of several calls, and the last one's value."""
        times: list[float] = []
        while len(times) < self.repeats and min(times, default=0) < self.long_seconds:
            value = None  # Free the last result before the clock starts.
            before()
            start = time.perf_counter()
            value = call()
            times.append(time.perf_counter() - start)
        return times, value

    def best(self, call: Callable[[], Any], before: Callable = lambda: None) -> Timed:
        times, value = self.laps(call, before)
        return Timed(min(times), value)
