"""The itemsets for rules that must hold one of a few items, the *anchors*.

Only the transactions with an anchor are mined. The join also needs each itemset without its anchor,
and the counter takes those counts from all the transactions.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fimdist.core.coded import CodedItemsets, Lists, take
from fimdist.core.jit.arrays import Int64s, UInt32s
from fimdist.jobs.encode.encoded import EncodedTransactions, codes_among
from fimdist.jobs.evaluate.recount import recount
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.jobs.rules.join import StoredItemsets, join, spills_among
from fimdist.jobs.rules.request import Request
from fimdist.options import Query
from fimdist.runtime.run import Run
from fimdist.runtime.spill.batches import read_batches, spill_batches
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.parts import WrittenPart

# Each anchor takes a pass over the encoded copy. Past this share of it, mining all is no slower.
_MOST_ANCHORS, _MOST_SHARE = 8, 0.6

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
    by_length: Counter[int] = Counter()
    for anchor in anchors.tolist():
        label = labels[anchor].as_py()
        mined = mine_encoded(encoded, replace(query, include=(label,)), run.scoped(str(anchor)))
        query = replace(query, exclude=(*query.exclude, label))  # so that no itemset comes twice
        stored, codes = StoredItemsets.of(mined, run), codes_among(mined.catalog.labels, labels)
        own = [partial(_recoded, stored.read, part, codes) for part in stored.parts]
        parts += own
        spills += spills_among(mined.parts)
        subsets += [partial(_less_anchor, read, is_anchor) for read in own]
        for length, n in stored.by_length.items():
            by_length[length] += n
            by_length[max(length - 1, 1)] += n
    if max(by_length, default=0) > 1:
        counted = recount(subsets, operator.call, labels, encoded, spill_batches, run, "subsets")
        parts += [partial(read_batches, run.storage, CodedItemsets, [spill]) for spill in counted]
        spills += counted
    written = join(request, StoredItemsets(operator.call, parts, by_length), run)
    run.storage.delete(spills)
    return written


def _recoded(read: Callable, part: Any, codes: UInt32s) -> Iterator[CodedItemsets]:
    for items, counts, _ in read(part):
        yield CodedItemsets(Lists(items.offsets, codes[items.codes]), counts)


def _less_anchor(read: ReadItemsets, is_anchor: np.ndarray) -> Iterator[CodedItemsets]:
    """What is left of an itemset with two anchors has been mined, under the second."""
    for items, counts, _ in read():
        rest = items.keep(~is_anchor[items.codes])
        is_new = (rest.lengths() > 0) & (rest.lengths() == items.lengths() - 1)
        yield take(CodedItemsets(rest, counts), is_new)
