"""The transactions of several groups as one database, in which no two groups share an item."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import Lists, ListsBuffer, list_at
from fimdist.core.jit.arrays import ConstInt64s, ConstUInt32s, Int64s, UInt32s, signed, unsigned
from fimdist.core.jit.compiler import inline, kernel
from fimdist.engines.database.rows import DROPPED
from fimdist.jobs.encode.vocabulary import as_text
from fimdist.sources.batch import Batch
from fimdist.store.catalog import positions


class SortedLabels(NamedTuple):
    labels: pa.Array
    places: Int64s  # by the batch's code: its place in `labels`, or -1 if it is excluded

    @classmethod
    def of(cls, labels: pa.Array, exclude: tuple) -> "SortedLabels":
        order = pc.array_sort_indices(labels)
        places = np.full(len(labels) + 1, -1)  # The last is for labels that are not there.
        places[to_numpy(order)] = np.arange(len(labels))
        if exclude:
            places[positions(as_text(exclude), labels)] = -1
        return cls(labels.take(order), places[:-1])


class GroupedRows(NamedTuple):
    """Group g has the rows order[starts[g]:starts[g + 1]]."""

    order: ConstUInt32s
    starts: ConstInt64s


class _JointBuffer(NamedTuple):
    items: ListsBuffer
    pairs: Int64s  # by new item: its group times the number of labels, plus its label's place
    distinct_items: Int64s  # by group, frequent or not
    largest_counts: Int64s  # by group
    counts: Int64s  # by the batch's code, in the group at hand
    seen: UInt32s  # the codes whose count is not 0
    new_codes: UInt32s  # by the batch's code


class Joint(NamedTuple):
    """Its items are the pairs of a group and a frequent label."""

    batch: Batch  # Its labels are `_JointBuffer.pairs`, which sort by group and then by label.
    distinct_items: Int64s
    largest_counts: Int64s

    @classmethod
    def of(
        cls, batch: Batch, rows: GroupedRows, items: int, labels: SortedLabels, min_count: int
    ) -> "Joint":
        own, width = rows.order[rows.starts[0] : rows.starts[-1]], len(labels.places)
        out = _JointBuffer(
            ListsBuffer.allocate(len(own), items + 1),
            np.empty(items, np.int64),
            np.empty(len(rows.starts) - 1, np.int64),
            np.zeros(len(rows.starts) - 1, np.int64),
            np.zeros(width, np.int64),
            np.empty(width + 1, np.uint32),
            np.empty(width, np.uint32),
        )
        n_pairs = _join(batch.items, batch.weights, rows, labels.places, min_count, out)
        joint = Batch(
            out.items.filled(len(own)), batch.weights[own], from_numpy(out.pairs[:n_pairs])
        )
        return cls(joint, out.distinct_items, out.largest_counts)


@kernel
def _join(
    items: Lists,
    weights: ConstInt64s,
    rows: GroupedRows,
    places: ConstInt64s,
    min_count: int,
    out: _JointBuffer,
) -> int:
    """Copy each group's rows with new codes for its frequent items, and return how many are new."""
    n_pairs = n_rows = 0
    end = unsigned(0)
    for group in range(len(rows.starts) - 1):
        own = rows.order[rows.starts[group] : rows.starts[group + 1]]
        out.distinct_items[group] = distinct = _count(items, weights, own, out)
        for code in out.seen[:distinct]:
            count = out.counts[code] * (places[code] >= 0)
            out.counts[code], out.new_codes[code] = 0, DROPPED
            out.largest_counts[group] = max(out.largest_counts[group], count)
            if count >= min_count:
                out.new_codes[code] = n_pairs
                out.pairs[n_pairs] = group * len(places) + places[code]
                n_pairs += 1
        for row in own:
            for code in list_at(items, row):
                out.items.codes[end] = new = out.new_codes[code]
                end += unsigned(new != DROPPED)
            n_rows += 1
            out.items.offsets[n_rows] = end
    return n_pairs


@inline
def _count(items: Lists, weights: ConstInt64s, rows: ConstUInt32s, out: _JointBuffer) -> int:
    distinct = unsigned(0)
    for row in rows:
        weight = weights[row]
        for code in list_at(items, row):
            count = out.counts[code]
            out.counts[code], out.seen[distinct] = count + weight, code
            distinct += unsigned(count == 0)
    return signed(distinct)
