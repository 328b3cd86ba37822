"""Lists of codes as Python's frozensets of labels, which is how mlxtend holds itemsets."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, repeat

import numpy as np
import pyarrow as pa

from fimdist.core.coded import Lists


class Frozensets:
    """All sets share their labels' objects, and a set of one item is made once."""

    def __init__(self, labels: pa.Array) -> None:
        self._labels = np.fromiter(labels.to_pylist(), object)
        self._singles = np.fromiter(map(frozenset, zip(self._labels)), object)

    def of(self, lists: Lists) -> np.ndarray:
        sets = self._singles[lists.codes[lists.offsets[:-1]]]
        rows = np.flatnonzero(lists.lengths() > 1)
        longer = lists.take(rows)
        labels = iter(self._labels[longer.codes].tolist())
        members = map(islice, repeat(labels), longer.lengths().tolist())
        sets[rows] = np.fromiter(map(frozenset, members), object, len(rows))
        return sets


@contextmanager
def collector_paused() -> Iterator[None]:
    """The sets form no cycle, and searching them for one takes longer than making them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
