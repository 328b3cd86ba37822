"""Columns of unusual types."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import fimdist
from fimdist.errors import InputError
from tests.sources.reading import bag, baskets

pd = pytest.importorskip("pandas")


@pytest.mark.parametrize(
    "make",
    [
        lambda x, y: pa.table({"x": pa.array(map(Decimal, x), pa.decimal32(3)), "y": y}),
        lambda x, y: pa.table({"x": pa.array(map(Decimal, x), pa.decimal64(3)), "y": y}),
        lambda x, y: pa.table({"x": np.array(x, "f2"), "y": y}),
        lambda x, y: pd.DataFrame({"x": np.array(x, ">i4"), "y": y}),
        lambda x, y: pd.DataFrame({"x": np.array(x, ">f8"), "y": y}),
    ],
    ids=["decimal32", "decimal64", "float16", "big-endian int", "big-endian float"],
)
def test_numbers_of_any_type_play_any_part(make):
    table = make([1, 2, 1], [7, 7, 8])
    assert baskets(table, transaction="x", item="y") == bag([[7, 8], [7]])
    assert baskets(table, layout="table", transaction="y") == bag([["x=1"], ["x=2"], ["x=1"]])
    found = fimdist.mine(fimdist.read(table, transaction="y", item="x"), min_count=2)
    assert found.to_arrow()["items"].to_pylist() == [[1]]


@pytest.mark.parametrize("options", [{"transaction": "x", "item": "y"}, {"layout": "onehot"}])
def test_an_interval_is_refused(options):
    table = pa.table({"x": pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "y": [1]})
    with pytest.raises(InputError, match=r"interval|not quantities"):
        baskets(table, **options)


def test_integers_that_padding_made_floats_are_integers():
    frame = pd.DataFrame([[1, 2, None], [1, 2, 3], [1, None, None]])
    found = fimdist.mine(fimdist.read(frame, layout="baskets"), min_count=2).head().to_pydict()
    assert (found["items"], found["count"]) == ([[1], [2], [1, 2]], [3, 2, 2])
    assert type(found["items"][0][0]) is int
    with pytest.raises(InputError, match="mixed types"):
        baskets(pd.DataFrame([[1, 2.5], [1, None]]), layout="baskets")


def test_a_big_endian_matrix():
    assert baskets(np.array([[1, 2], [2, 3]], ">i4"), layout="baskets") == bag([[1, 2], [2, 3]])


def test_masked_cells_are_empty():
    matrix = np.ma.masked_array([[1, 1], [-9, 1], [1, 99]], [[0, 1], [1, 0], [0, 1]])
    assert baskets(matrix) == baskets(matrix > 0) == bag([[0], [1], [0]])
    assert baskets(matrix, layout="baskets") == bag([[1]] * 3)
    assert baskets(matrix, layout="table") == bag([["1=1"], ["2=1"], ["1=1"]])
    assert baskets(list(matrix)) == bag([[1]] * 3)
    assert baskets(np.ma.masked_equal([["a", "-"], ["-", "-"]], "-")) == bag(["a", ""])


def test_a_name_that_is_not_unicode_is_refused(write):
    frame = pd.DataFrame([[True]], columns=pd.Index(["\ud800"], dtype=object))
    for source in (frame, [{"\ud800": True}], write('{"\\ud800": true}', "a.jsonl")):
        with pytest.raises(InputError, match="not valid Unicode"):
            baskets(source)
