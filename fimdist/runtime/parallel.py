"""Iterators that work on threads, keep the order, and look only a little ahead."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

In = TypeVar("In")
Out = TypeVar("Out")

_AHEAD_PER_THREAD = 2


def ordered_map(function: Callable[[In], Out], inputs: Iterable[In], threads: int) -> Iterator[Out]:
    rest = iter(inputs)
    first = list(islice(rest, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, rest))
        return
    pending: deque[Future[Out]] = deque()
    with ThreadPoolExecutor(threads, "fimdist") as pool:
        for each in chain(first, rest):
            pending.append(pool.submit(function, each))
            if len(pending) > threads * _AHEAD_PER_THREAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def one_ahead(values: Iterator[Out]) -> Generator[Out]:
    """Each value is made on another thread while the one before is used. None ends them."""
    with ThreadPoolExecutor(1, "fimdist") as pool:
        coming = pool.submit(next, values, None)
        while (value := coming.result()) is not None:
            coming = pool.submit(next, values, None)
            yield value
