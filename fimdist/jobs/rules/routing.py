"""Sends rows to the buckets of a join, through a spill."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fimdist.core.coded import (
    Batcher,
    CodedItemsets,
    CodedRules,
    Rows,
    distinct,
    from_block,
    take,
    to_block,
)
from fimdist.rules.candidates import buckets_of, child_antecedents, whole
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import SpillWriter, Storage

Route = Callable[[Rows], Iterable[tuple[int, Rows]]]
"""Divides a batch into the blocks of a spill, each with its key."""


def shuffle(writer: SpillWriter, route: Route[Rows], max_codes: int) -> Batcher[Rows]:
    """Takes rows, and routes many at a time, so that each bucket's block is not tiny."""

    def emit(rows: Rows) -> None:
        for key, block in route(rows):
            writer.add(key, *to_block(block))

    return Batcher(emit, max_codes)


def read(storage: Storage, spill: Spill, kind: type[Rows]) -> Iterator[Rows]:
    """The rows of the blocks, by ascending key."""
    for key in distinct(spill.keys).tolist():
        for block in storage.read([spill], range(key, key + 1)):
            yield from_block(kind, block)


def to_all(rows: Rows) -> Iterator[tuple[int, Rows]]:
    """One copy, under key 0, for every bucket to read."""
    yield 0, rows


def by_itemset(buckets: int, itemsets: CodedItemsets) -> Iterator[tuple[int, CodedItemsets]]:
    return _group(itemsets, buckets_of(whole(itemsets.items), buckets))


def by_children(buckets: int, parents: CodedRules) -> Iterator[tuple[int, CodedRules]]:
    """A copy of each parent for each bucket that holds an antecedent of its children."""
    subsets, n = child_antecedents(parents), len(parents.counts)
    keys, rows = np.divmod(distinct(buckets_of(subsets, buckets) * n + subsets.rows), n)
    return _blocks(parents, rows, keys)


def by_consequent(buckets: int, levels: int, rules: CodedRules) -> Iterator[tuple[int, CodedRules]]:
    """Each bucket has `levels` keys, which sort its rules by the length of their antecedents."""
    level = np.minimum(rules.antecedents.lengths(), levels) - 1
    return _group(rules, buckets_of(whole(rules.consequents), buckets) * levels + level)


def _group(rows: Rows, keys: np.ndarray) -> Iterator[tuple[int, Rows]]:
    # NumPy sorts integers of up to 16 bits by radix.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    return _blocks(rows, order, keys[order])


def _blocks(rows: Rows, order: np.ndarray, keys: np.ndarray) -> Iterator[tuple[int, Rows]]:
    """Row order[i] goes to keys[i]; the keys ascend."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    for start, chosen in zip(starts, np.split(order, starts)[1:], strict=True):
        yield int(keys[start]), take(rows, chosen)
