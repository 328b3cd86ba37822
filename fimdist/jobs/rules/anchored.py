"""The itemsets for rules that must hold one of a few items, the *anchors*.

Only the transactions with an anchor are mined. The join also needs each itemset without its anchor,
and the counter takes those counts from all the transactions.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import CodedItemsets, Lists, take
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.jobs.encode.encoded import EncodedTransactions, codes_among
from fimdist.jobs.evaluate.recount import recount
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.jobs.rules.join import StoredItemsets, join, spills_among
from fimdist.jobs.rules.narrowing import holding_some
from fimdist.jobs.rules.request import Request
from fimdist.options import Query
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.batches import read_batches, spill_batches
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.parts import WrittenPart

# Each anchor is a job of its own. Past this share of the transactions, mining all is no slower.
_MOST_ANCHORS, _MOST_SHARE = 8, 0.6
# Where a transaction has on average at most so many of the subsets' items, under a quarter have
# two. Picking those out first then takes less than counting on all.
_RARE_ITEMS = 0.9

ReadItemsets = Callable[[], Iterable[CodedItemsets]]


def choose_anchors(request: Request) -> Int64s | None:
    """The rarest set of items of which every wanted rule holds one; None if none is rare."""
    masks = [request.consequent, request.antecedent, request.antecedent_from, *request.include]
    choices = [np.flatnonzero(m) for m in masks if m is not None and m.sum() <= _MOST_ANCHORS]
    if not choices:
        return None
    anchors = min(choices, key=lambda items: request.item_counts[items].sum())
    share = request.item_counts[anchors].sum() / max(request.criteria.transactions, 1)
    return anchors if share <= _MOST_SHARE else None


def join_anchored(
    request: Request, anchors: Int64s, encoded: EncodedTransactions, query: Query, run: Run
) -> list[WrittenPart]:
    labels = request.form.catalog.labels
    is_anchor = np.isin(np.arange(len(labels)), anchors)
    parts: list[ReadItemsets] = []
    subsets: list[ReadItemsets] = []
    spills: list[Spill] = []
    by_length = Counter({1: len(labels)})
    rows = holding_some(encoded, labels.take(from_numpy(anchors)), 1, run.scoped("anchors"))
    for anchor in anchors.tolist():
        label = labels[anchor].as_py()
        mined = mine_encoded(rows, replace(query, include=(label,)), run.scoped(str(anchor)))
        query = replace(query, exclude=(*query.exclude, label))  # so that no itemset comes twice
        stored, codes = StoredItemsets.of(mined, run), codes_among(mined.catalog.labels, labels)
        own = [partial(_recoded, stored.read, part, codes) for part in stored.parts]
        parts += own
        spills += spills_among(mined.parts)
        subsets += [partial(_less_anchor, read, is_anchor) for read in own]
        for length, n in stored.by_length.items():
            by_length += Counter({length: n, length - 1: n * (length > 2)})
    if max(by_length, default=0) > 2:
        counted, items = _count_subsets(request, subsets, encoded, run)
        read = partial(read_batches, run.storage, CodedItemsets)
        parts += [partial(_recoded, read, [spill], items) for spill in counted]
        spills += counted
    parts.append(partial(_single_items, request.item_counts, ~is_anchor))
    written = join(request, StoredItemsets(operator.call, parts, by_length), run)
    run.storage.delete(spills)
    rows.delete(run.storage)
    return written


def _count_subsets(
    request: Request, subsets: list[ReadItemsets], encoded: EncodedTransactions, run: Run
) -> tuple[list[Spill], UInt32s]:
    """The counted subsets, coded by the few items that they hold; and those items."""
    tasks = [Task(f"{n:05}", _items_in, (read,)) for n, read in enumerate(subsets)]
    items = np.unique(np.concatenate([*run.stage("collect", tasks).values()]))
    labels = request.form.catalog.labels.take(from_numpy(items))
    codes = np.searchsorted(items, np.arange(len(request.item_counts))).astype(np.uint32)
    is_rare = request.item_counts[items].sum() <= _RARE_ITEMS * request.criteria.transactions
    rows = holding_some(encoded, labels, 2, run.scoped("pairs")) if is_rare else encoded
    read = partial(_recoded, operator.call, codes=codes)
    counted = recount(subsets, read, labels, rows, spill_batches, run, "subsets")
    if is_rare:
        rows.delete(run.storage)
    return counted, items


def _items_in(read: ReadItemsets) -> UInt32s:
    each = (np.unique(batch.items.codes) for batch in read())
    return reduce(np.union1d, each, np.empty(0, np.uint32))


def _single_items(counts: Int64s, wanted: np.ndarray) -> Iterator[CodedItemsets]:
    codes = np.flatnonzero(wanted).astype(np.uint32)
    yield CodedItemsets(Lists(np.arange(len(codes) + 1, dtype=np.int32), codes), counts[codes])


def _recoded(read: Callable, part: Any, codes: UInt32s) -> Iterator[CodedItemsets]:
    for items, counts, _ in read(part):
        yield CodedItemsets(Lists(items.offsets, codes[items.codes]), counts)


def _less_anchor(read: ReadItemsets, is_anchor: np.ndarray) -> Iterator[CodedItemsets]:
    """What is left of an itemset with two anchors has been mined, under the second. The counts of
    single items are known.
    """
    for items, counts, _ in read():
        rest = items.keep(~is_anchor[items.codes])
        is_new = (rest.lengths() > 1) & (rest.lengths() == items.lengths() - 1)
        yield take(CodedItemsets(rest, counts), is_new)
