"""Mining many small groups in one search, since a job costs a few milliseconds however small it is.

An item of one group and the same item of another become two items. No transaction then links two
groups, so the itemsets of all the transactions together are exactly those of the groups, closed and
maximal ones too. A search has one threshold, so only groups with the same least count share it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import (
    BATCH_CODES,
    Lists,
    concatenate,
    from_block,
    rows_in,
    runs,
    take,
    to_block,
)
from fimdist.core.jit.arrays import Int64s
from fimdist.engines.families import Families, count_members
from fimdist.engines.search.state import NO_LIMIT
from fimdist.engines.tally import shapes_of
from fimdist.errors import RunError
from fimdist.jobs.encode.count import encode_partitions
from fimdist.jobs.groups.joint import GroupedRows, Joint, SortedLabels
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.options import Query
from fimdist.runtime.parallelism import Parallelism
from fimdist.runtime.run import Run
from fimdist.runtime.shuffle import sorted_by
from fimdist.sources.batch import Batch, HeldBatch
from fimdist.store.catalog import Catalog
from fimdist.store.contents import Contents
from fimdist.store.parts import Mined

NewRun = Callable[[], AbstractContextManager[Run]]

# The items of one search. With more, its labels and counts outgrow the processor's cache.
_MOST_ITEMS = 1 << 19
# Families with so few members save little room, and are spelled out far quicker all at once.
_ITEMSETS_PER_FAMILY = 4
# A search's itemsets must fit in memory, to be sorted by group.
_BYTES_PER_ITEMSET = 200
# If they do not, it is split into 4 searches; or, with under 4 groups for each, into single groups.
_SPLIT = 4


class _OneTask(Parallelism):
    def tasks(self, seconds: float, per_worker: int = 1) -> int:
        return 1


class UndividedRun(Run):
    """Each further task of a shared search would only read the rows of all its groups again."""

    @property
    def parallelism(self) -> Parallelism:
        return _OneTask(1, True)


def mine_together(
    query: Query,
    tally_only: bool,
    batch: Batch,
    about: dict[str, Any],
    new_run: NewRun,
) -> Iterator[tuple[int, Contents]]:
    """The itemsets of those of the batch's groups for which that works."""
    if query.top_k or query.include:  # Each group has its own k best, and its own included itemset.
        return
    numbers = to_numpy(batch.groups[0])
    numbers = numbers - (first := numbers.min())
    transactions = np.bincount(numbers, batch.weights).astype(np.int64)
    sizes, size_of = np.unique(transactions, return_inverse=True)
    thresholds = np.array(list(map(query.threshold, sizes.tolist())))[size_of]
    # From here on the groups, and their rows in `order`, stand in the order of their thresholds.
    groups = np.argsort(thresholds, kind="stable")
    starts, order = sorted_by(np.argsort(groups)[numbers], len(groups))
    items = np.bincount(numbers, batch.items.lengths(), len(groups))[groups].astype(np.int64)
    labels = SortedLabels.of(batch.labels, query.exclude)
    firsts = np.unique(thresholds[groups], return_index=True)[1].tolist()
    waiting = [
        range(start, stop)[run]
        for start, stop in pairwise([*firsts, len(groups)])
        for run in runs(items[start:stop], _MOST_ITEMS)
    ]
    while waiting:
        if len(run := waiting.pop()) == 1:
            continue
        some, min_count = groups[run], int(thresholds[groups[run.start]])
        rows = GroupedRows(order, starts[run.start : run.stop + 1])
        joint = Joint.of(batch, rows, int(items[run].sum()), labels, min_count)
        try:
            with new_run() as inner:
                mined = _mine(joint.batch, min_count, query, about, inner)
                found = _by_group(mined, joint, labels, transactions[some], query, inner)
        except RunError:  # In the end each is mined alone, and an error names its group.
            step = -(-len(run) // _SPLIT)
            waiting += [run[at : at + step] for at in range(0, len(run), step)] * (step >= _SPLIT)
            continue
        for group, contents in zip((first + some).tolist(), found, strict=True):
            yield group, contents._replace(parts=[]) if tally_only else contents


def _mine(batch: Batch, min_count: int, query: Query, about: dict[str, Any], run: Run) -> Mined:
    most = min(query.max_itemsets or np.inf, run.task_bytes // _BYTES_PER_ITEMSET)
    limits: Any = {"min_support": None, "min_count": min_count, "max_itemsets": most}
    encoded = encode_partitions([HeldBatch(batch)], about, run)
    return mine_encoded(encoded, replace(query, exclude=(), **limits), run)


def _by_group(
    mined: Mined, joint: Joint, labels: SortedLabels, transactions: Int64s, query: Query, run: Run
) -> list[Contents]:
    groups, places = np.divmod(to_numpy(mined.catalog.labels), max(len(labels.places), 1))
    firsts = np.searchsorted(groups, np.arange(len(transactions) + 1))
    families, offsets = _sorted_families(mined, groups, firsts, run)
    table = _tallies(families, offsets, query)
    codes = np.arange(np.diff(firsts).max(), dtype=np.uint32)
    decoder = mined.catalog.decoder._replace(codes=codes)
    rows: tuple = families
    if 0 < table.sum() <= _ITEMSETS_PER_FAMILY * len(families.counts):
        rows = concatenate(list(decoder.expand(families, BATCH_CODES)))
        offsets = np.append(0, table.sum(axis=1).cumsum())
    options, found = query.as_record(), []
    frequent = labels.labels.take(from_numpy(places))
    figures = np.transpose([transactions, joint.distinct_items, joint.largest_counts]).tolist()
    for group, (start, stop) in enumerate(pairwise(firsts.tolist())):
        tally = {length: n for length, n in enumerate(table[group].tolist()) if n}
        weight, distinct, largest = figures[group]
        summary = mined.summary._replace(
            transactions=weight,
            distinct_items=distinct,
            frequent_items=stop - start,
            largest_item_count=largest,
            by_length=tally,
        )
        catalog = Catalog(
            pa.concat_arrays([frequent[start:stop]]),  # A view would be pickled whole.
            mined.catalog.item_counts[start:stop],
            weight,
            decoder._replace(codes=codes[: stop - start]),
        )
        block = tuple(to_block(rows_in(rows, slice(offsets[group], offsets[group + 1]))))
        parts: list = [[block]] if tally else []
        found.append(Contents("itemsets", options, summary, catalog, tally, parts))
    return found


def _sorted_families(
    mined: Mined, groups: Int64s, firsts: Int64s, run: Run
) -> tuple[Families, Int64s]:
    """The families by group, each item as its code there; and the groups' offsets.

    Code c of `mined` is of the group groups[c], and group g's codes start at firsts[g].
    """
    nothing = Families.plain(Lists.allocate(firsts[:0]), firsts[:0])
    blocks = run.storage.read(mined.parts)  # type: ignore[arg-type]
    families = concatenate([nothing, *(from_block(Families, block) for block in blocks)])
    (offsets, items), codes = families.items, mined.catalog.decoder.codes
    own_codes = (codes - firsts[groups[codes]]).astype(np.uint32)
    bounds, order = sorted_by(groups[codes].take(items[offsets[:-1]]), len(firsts) - 1)
    return take(families._replace(items=Lists(offsets, own_codes.take(items))), order), bounds


def _tallies(families: Families, offsets: Int64s, query: Query) -> np.ndarray:
    """For each group, how many itemsets of each length its families hold."""
    shapes, shape_of = shapes_of(families)
    n = len(offsets) - 1
    members = np.zeros((len(shapes), max(map(sum, shapes), default=0) + 1), np.int64)
    for row, shape in zip(members, shapes, strict=True):
        for length, count in count_members(*shape, query.min_length, query.max_length or NO_LIMIT):
            row[length] = count
    cells = np.repeat(np.arange(n) * len(shapes), np.diff(offsets)) + shape_of
    return np.bincount(cells, minlength=n * len(shapes)).reshape(n, len(shapes)) @ members
