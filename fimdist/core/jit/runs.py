"""Vectorised steps on short runs of non-negative integers, such as the items of one row.

A run is given as an array, a start and a length, since vectors reach past its end: every array
here needs `SLACK` spare elements. Most runs fit one vector, so these take no unpredictable branch.
"""

import numpy as np

from fimdist.core.jit.arrays import unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import below, lanes, load, load_for, popcount, store

# Ranking takes n / 16 vector steps an element; past this, Shell's sort takes fewer.
_LONGEST_RANKED = 1024


@inline
def copy_run(source: np.ndarray, start: int, n: int, target: np.ndarray, to: int) -> None:
    """Copy n elements to a target as wide or wider, overwriting up to a vector after them."""
    done = 0
    while True:
        store(target, to + done, load_for(source, start + done, target))
        done += lanes(target)
        if done >= n:
            break


@inline
def count_below(values: np.ndarray, start: int, n: int, bound: int) -> int:
    """How many of the n elements are less than `bound`."""
    found = 0
    while n > lanes(values):
        found += popcount(below(load(values, start), bound))
        start += lanes(values)
        n -= lanes(values)
    return found + popcount(below(load(values, start), bound) & ((1 << n) - 1))


@inline
def sort_run(source: np.ndarray, start: int, n: int, target: np.ndarray, to: int) -> None:
    """Write n distinct elements to another array in ascending order, each straight to its rank."""
    if n <= lanes(source):
        run, used = load(source, start), (1 << n) - 1
        for value in source[start : start + n]:
            target[unsigned(to + popcount(below(run, value) & used))] = value
    else:
        _sort_long_run(source, start, n, target[to : to + n])


@step
def _sort_long_run(source: np.ndarray, start: int, n: int, target: np.ndarray) -> None:
    if n <= _LONGEST_RANKED:
        for value in source[start : start + n]:
            target[unsigned(count_below(source, start, n, value))] = value
        return
    for at in range(n):
        target[at] = source[start + at]
    gap = n
    while gap > 1:
        gap = max(1, gap * 5 // 11 - 1) | 1
        for end in range(gap, n):
            value, at = target[end], end
            while at >= gap and target[at - gap] > value:
                target[at] = target[at - gap]
                at -= gap
            target[at] = value
