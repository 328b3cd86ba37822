"""Finding the few very long transactions, which make the itemsets explode at low thresholds."""

from typing import NamedTuple

import numpy as np

from fimdist.core.arrow import from_numpy
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch

_LONG = 30  # items that occur together make a billion itemsets
_NAMED, _LABELS_SHOWN = 3, 3


class _Basket(NamedTuple):
    length: int
    number: int
    labels: list
    key: str  # of an order; empty for a basket that is known by its number


def describe_long_baskets(encoded: EncodedTransactions, target: str, run: Run) -> str:
    """A note on the longest transactions, if any is long."""
    if encoded.totals.longest < _LONG:
        return ""
    tasks = [Task(f"{n:05}", _find_longest, (s, run.storage)) for n, s in enumerate(encoded.blocks)]
    longest: list[_Basket] = []
    before = n_long = 0
    for baskets, long, rows in run.stage("forecast 0", tasks).values():
        longest += [basket._replace(number=before + basket.number) for basket in baskets]
        before, n_long = before + rows, n_long + long
    named = "; ".join(
        f"{key or f'number {number:,}'} has {length:,} ({', '.join(map(str, labels))}, ...)"
        for length, number, labels, key in _best(longest)
    )
    remedy = "max_length avoids that" + (', and target="closed" may' if target == "all" else "")
    return (
        f"{n_long:,} of the transactions hold {_LONG} items or more: {named}. Any {_LONG} items "
        f"that are frequent together make a billion itemsets; {remedy}."
    )


def _find_longest(encoded: Spill, storage: Storage) -> tuple[list[_Basket], int, int]:
    """The longest baskets, the number of long ones, and the number of all."""
    longest: list[_Basket] = []
    rows = long = 0
    for batch in map(Batch.from_block, storage.read([encoded])):
        (offsets, items), labels = batch.items, batch.labels
        lengths = np.diff(offsets).astype(np.int64)
        chosen = np.flatnonzero(lengths >= _LONG)
        for row in chosen[np.argsort(-lengths[chosen], kind="stable")[:_NAMED]].tolist():
            shown = labels.take(from_numpy(items[offsets[row] :][:_LABELS_SHOWN])).to_pylist()
            key = ", ".join(repr(str(column[row])) for column in batch.keys)
            longest = _best([*longest, _Basket(int(lengths[row]), rows + row + 1, shown, key)])
        rows, long = rows + len(lengths), long + len(chosen)
    return longest, long, rows


def _best(baskets: list[_Basket]) -> list[_Basket]:
    return sorted(baskets, key=lambda basket: (-basket.length, basket.number))[:_NAMED]
