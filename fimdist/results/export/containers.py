"""Lists of codes as Python's tuples of labels, or as the frozensets that mlxtend holds."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, repeat

import numpy as np
import pyarrow as pa

from fimdist.core.coded import Lists


class Containers:
    """All containers share their labels' objects, and one of a single item is made once."""

    def __init__(self, kind: type, labels: pa.Array) -> None:
        self._kind = kind
        self._labels = np.fromiter(labels.to_pylist(), object)
        self._singles = np.fromiter(map(kind, zip(self._labels)), object)

    def of(self, lists: Lists) -> np.ndarray:
        containers = self._singles[lists.codes[lists.offsets[:-1]]]
        rows = np.flatnonzero(lists.lengths() > 1)
        longer = lists.take(rows)
        labels = iter(self._labels[longer.codes].tolist())
        members = map(islice, repeat(labels), longer.lengths().tolist())
        containers[rows] = np.fromiter(map(self._kind, members), object, len(rows))
        return containers


@contextmanager
def collector_paused() -> Iterator[None]:
    """The containers form no cycle, and searching them for one takes longer than making them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
