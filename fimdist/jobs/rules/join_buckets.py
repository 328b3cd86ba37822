"""Which buckets of the join need which itemsets and rules."""

from collections.abc import Callable, Iterator

import numpy as np

from fimdist.core.coded import (
    CodedItemsets,
    CodedRules,
    Rows,
    distinct,
    from_block,
)
from fimdist.rules.candidate_rules import child_antecedents, hash_buckets, whole
from fimdist.runtime.shuffle import Routes
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage

Route = Callable[[Rows], Routes]


def read(storage: Storage, spill: Spill, kind: type[Rows]) -> Iterator[Rows]:
    """The rows of the blocks, by ascending key."""
    for key in distinct(spill.keys).tolist():
        for block in storage.read([spill], range(key, key + 1)):
            yield from_block(kind, block)


def to_all(rows: Rows) -> Routes:
    """One copy, under key 0, for every bucket to read."""
    return Routes(np.zeros(len(rows.counts), np.uint32))


def by_itemset(buckets: int, itemsets: CodedItemsets) -> Routes:
    return Routes(hash_buckets(whole(itemsets.items), buckets))


def by_children(buckets: int, parents: CodedRules) -> Routes:
    """A copy of each parent for each bucket that holds an antecedent of its children."""
    subsets, n = child_antecedents(parents), len(parents.counts)
    return Routes(*np.divmod(distinct(hash_buckets(subsets, buckets) * n + subsets.rows), n))


def by_consequent(buckets: int, levels: int, rules: CodedRules) -> Routes:
    """Each bucket has `levels` keys, which sort its rules by the length of their antecedents."""
    level = np.minimum(rules.antecedents.lengths(), levels) - 1
    return Routes(hash_buckets(whole(rules.consequents), buckets) * levels + level)
