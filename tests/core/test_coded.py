from itertools import pairwise

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fimdist.core.coded import (
    Batcher,
    CodedItemsets,
    Lists,
    concatenate,
    from_block,
    size,
    take,
    to_block,
)
from fimdist.runtime.spill.blocks import narrow

some_lists = st.lists(st.lists(st.integers(0, 300), max_size=5), max_size=12)


def coded(lists):
    items = Lists.allocate(np.array([len(codes) for codes in lists], int))
    items.codes[:] = [code for codes in lists for code in codes]
    numbers = np.arange(len(lists))
    return CodedItemsets(items, numbers, (numbers / 2, -numbers))


def plain(rows):
    items, counts, extras = rows
    lists = (items.codes[start:end].tolist() for start, end in pairwise(items.offsets))
    return list(zip(lists, counts, *extras, strict=True))


@given(some_lists, st.data())
def test_every_column_follows_its_row(lists, data):
    rows = coded(lists)
    mask = np.array([data.draw(st.booleans()) for _ in lists], bool)
    kept = [row for row, keep in zip(plain(rows), mask, strict=True) if keep]
    assert plain(take(rows, mask)) == kept
    assert plain(concatenate([rows, take(rows, mask), rows])) == plain(rows) + kept + plain(rows)
    stored = from_block(CodedItemsets, map(narrow, to_block(rows)))
    assert plain(stored) == plain(rows)
    assert (stored.items.offsets.dtype, stored.counts.dtype) == (np.int32, np.int64)


@given(st.lists(some_lists, max_size=4), st.integers(1, 20))
def test_a_batcher_keeps_the_order_and_bounds_the_size(batches, max_codes):
    emitted = []
    with Batcher(emitted.append, max_codes) as batcher:
        for lists in batches:
            batcher.add(coded(lists))
    assert [r for rows in emitted for r in plain(rows)] == [
        row for lists in batches for row in plain(coded(lists))
    ]
    assert all(size(rows) <= max_codes or len(rows.counts) == 1 for rows in emitted)


def test_arrow_arrays_are_columns_too():
    rows = (pa.array(["a", None, "c"]), np.arange(3))
    names, numbers = concatenate([take(rows, np.array([2, 1])), rows])
    assert (names.to_pylist(), numbers.tolist()) == (["c", None, "a", None, "c"], [2, 1, 0, 1, 2])
