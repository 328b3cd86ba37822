"""One-hot cells against NumPy's own search for them."""

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fimdist.sources.prepare.onehot import from_onehot, true_cells

matrices = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70))


def assert_same(offsets, columns, present):
    assert np.diff(offsets).tolist() == present.sum(axis=1).tolist()
    assert columns.tolist() == np.nonzero(present)[1].tolist()


@given(matrices)
def test_true_cells_in_any_memory_order(present):
    for view in (present, np.asfortranarray(present), present.T[1:], present[::-1, ::2]):
        assert_same(*true_cells(view), view)


@given(matrices, st.lists(st.sampled_from(["bool", "int8", "double", "string"]), min_size=1))
def test_columns_of_mixed_types_that_start_within_a_byte(present, kinds):
    columns = [pa.array([True, *cells.tolist()])[1:] for cells in present.T]
    typed = [column.cast(kinds[at % len(kinds)]) for at, column in enumerate(columns)]
    batch = from_onehot(typed, [f"item {at}" for at in range(len(typed))], str)
    assert_same(*batch.items, present)
