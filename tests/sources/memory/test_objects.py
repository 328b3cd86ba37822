"""Sources in Python."""

import datetime
import sqlite3
import uuid
from collections import namedtuple

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimdist.errors import InputError
from fimdist.sources.batch import MAX_BASKET
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets, batches, dropped

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
duckdb = pytest.importorskip("duckdb")
sparse = pytest.importorskip("scipy.sparse")

SHOP = [["a", "b"], [], ["b"], ["c", "a", "b"]]
MATRIX = np.array([[1, 1, 0], [0, 0, 0], [0, 1, 0], [1, 1, 1]])
ORDERS = {"order": [1, 2, 1, 3], "sku": ["a", "a", "b", None]}
LINES = {"transaction": "order", "item": "sku"}
Line = namedtuple("Line", ORDERS)


def reusing():
    basket = []
    for items in SHOP:
        basket[:] = items
        yield basket


@pytest.mark.parametrize(
    "make",
    [
        lambda: SHOP,
        lambda: tuple(map(frozenset, SHOP)),
        lambda: [np.array(basket, str) for basket in SHOP],
        lambda: dict(enumerate(SHOP)).values(),
        lambda: (iter(basket) for basket in SHOP),
        reusing,
        lambda: [{"id": n, "items": basket} for n, basket in enumerate(SHOP)],
        lambda: pa.array([["x"], *SHOP])[1:],
        lambda: pa.array([["x"], *SHOP], pa.list_view(pa.string()))[1:],
        lambda: pa.chunked_array([SHOP[:1], SHOP[1:]]),
        lambda: pa.array(SHOP, pa.list_(pa.dictionary(pa.int8(), pa.string()))),
        lambda: pa.table({"items": SHOP}).to_reader(1),
        lambda: pd.Series(SHOP),
        lambda: pd.DataFrame({"note": [1, "x", None, 2.5], "items": list(map(set, SHOP))}),
        lambda: pd.DataFrame(MATRIX.astype(bool), columns=list("abc")),
        lambda: pd.DataFrame(MATRIX, columns=list("abc")).astype(pd.SparseDtype(int, 0)),
        lambda: pl.Series(SHOP),
        lambda: pl.DataFrame({"items": SHOP}).lazy(),
        lambda: pl.DataFrame({"items": SHOP}).cast(pl.List(pl.Categorical)),
        lambda: pl.DataFrame(MATRIX.astype(float), list("abc"), orient="row"),
        lambda: duckdb.from_arrow(pa.table({"items": SHOP})),
    ],
)
def test_baskets(tiny_partitions, make):
    assert baskets(make()) == bag(SHOP)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame(ORDERS),
        lambda: pd.DataFrame(ORDERS).astype(object),
        lambda: pd.DataFrame(ORDERS).astype("category"),
        lambda: pd.DataFrame(ORDERS).set_index("order"),
        lambda: pl.DataFrame(ORDERS),
        lambda: pa.record_batch(ORDERS),
        lambda: duckdb.from_arrow(pa.table(ORDERS)),
        lambda: pa.table(ORDERS).to_pylist(),
        lambda: map(Line, *ORDERS.values()),
    ],
)
def test_order_lines(tiny_partitions, make):
    assert baskets(make(), **LINES) == bag(["ab", "a", ""])
    assert dropped(make(), **LINES) == 1


def test_a_column_that_is_not_used_may_hold_anything():
    rows = [{"order": 1, "sku": "a", "note": 7}, {"order": 1, "sku": "b", "note": "x"}]
    assert baskets(rows, **LINES) == bag(["ab"])


@pytest.mark.parametrize("convert", [list, iter])
def test_baskets_after_an_id_may_grow_longer_late(convert):
    rows = [(7, "a")] * 50_000 + [(8, "a", "b", "c")]
    found = baskets(convert(rows), layout="baskets", transaction=1)
    assert found == {frozenset("a"): 50_000, frozenset("abc"): 1}


@pytest.mark.parametrize("rows", [SHOP, [[1, 2**40], [], [2]], [[0.5], [1.5, 0.5]]])
def test_a_list_column_that_pandas_holds_as_arrays(rows):
    assert baskets(pa.table({"items": rows}).to_pandas()) == bag(rows)


def test_a_database_cursor_is_read_on_its_own_thread():
    cursor = sqlite3.connect(":memory:").execute("values (1, 'a'), (2, 'a'), (1, 'b')")
    assert baskets(cursor, transaction=1, item=2) == bag(["ab", "a"])


@pytest.mark.parametrize(
    "convert",
    [
        np.array,
        np.asfortranarray,
        pd.DataFrame,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
    ],
)
def test_matrices(tiny_partitions, convert):
    assert baskets(convert(MATRIX)) == bag([[0, 1], [], [1], [0, 1, 2]])


def test_a_matrix_of_larger_numbers_needs_its_layout():
    with pytest.raises(InputError, match='layout="onehot"'):
        baskets(MATRIX * 3)
    assert baskets(MATRIX * 3, layout="onehot") == baskets(MATRIX)
    assert baskets(np.array([[5, 7], [7, 9]]), layout="baskets") == bag([[5, 7], [7, 9]])


def test_a_vast_sparse_matrix_stays_sparse_and_its_stored_zeros_are_absent():
    matrix = sparse.coo_array(([1, 0, 2], ([0, 0, 9], [349_999, 4, 7])), (3_000_000, 350_000))
    found = batches(matrix, max_items=1 << 20)
    assert sum(len(batch.weights) for batch in found) == 3_000_000
    assert [b.labels[i].as_py() for b in found for i in b.items.codes] == [349_999, 7]


def test_padded_frame_and_categories():
    assert baskets(
        pd.DataFrame([[*b, None, None, None][:3] for b in SHOP]).assign(x=np.nan), layout="baskets"
    ) == bag(SHOP)
    people = pd.DataFrame({"age": [3, 4], "pet": pd.Categorical(["cat", None]), "n": [2, 1]})
    expected = bag([["age=3", "pet=cat"]] * 2 + [["age=4"]])
    assert baskets(people, layout="table", weight="n") == expected


@given(st.sampled_from(["i1", "i2", "i4", "i8", "u1", "u4", "u8"]), st.data())
def test_integers_of_any_type_and_range(dtype, data):
    limits = np.iinfo(dtype)
    low = data.draw(st.sampled_from([limits.min, 0, limits.max - 100]))
    values = st.integers(low, data.draw(st.sampled_from([low + 100, limits.max])))
    rows = data.draw(st.lists(st.lists(values | st.none(), max_size=5), min_size=1, max_size=9))
    array = pa.array(rows, pa.list_(pa.from_numpy_dtype(np.dtype(dtype))))
    assert baskets(array, max_items=9) == bag(set(row) - {None} for row in rows)


def test_labels_keep_their_types():
    for label in (2**64 - 1, -(2**63), 1.5, datetime.date(2024, 1, 31), " padded "):
        assert baskets([[label]]) == bag([[label]])


def test_null_items_are_dropped_and_counted():
    rows = [["a", None], ["a", "b"], [float("nan")]]
    assert baskets(rows) == bag(["a", "ab", ""])
    assert dropped(rows) == 2


def test_the_type_may_show_only_late():
    assert baskets([[]] * 300_000 + [["a"]]) == {frozenset(): 300_000, frozenset("a"): 1}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, "1"]], "mixed types, int and str"),
        ([[1]] * 300_000 + [["1"]], "mixed types"),
        (["bread milk", "tea"], "a basket is a list"),
        (iter(["bread milk"]), "plain strings"),
        (pd.Series(["bread milk"]), "cannot tell the layout"),
        ([["a"], "bc"], "a basket must be a list"),
        ([1, 2], "a basket must be a list"),
        ([[["a"]]], "single value"),
        ([[2**70]], "64-bit"),
        ([[2.0**60]], "too large"),
        ([[object()]], "items must be"),
        ([], "empty"),
        ([{"a": True}] * 200 + [{"b": True}], "column 'b' is not in the first rows"),
        ({"a": 1}, "dict"),
        (7, "cannot read transactions from int"),
        (pd.DataFrame(ORDERS), "columns are 'order', 'sku'"),
        (pa.table({"a": SHOP, "b": SHOP}), "item="),
        (sparse.csr_array(-MATRIX), "row 1 .* negative"),
        ([[1], [0] * (MAX_BASKET + 1)], "row 2: a transaction may have at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses(source, message):
    with pytest.raises(InputError, match=message):
        baskets(source)


def test_an_iterator_that_is_used_up_is_an_error_but_a_query_runs_again():
    once, query = read(iter(SHOP)), read(duckdb.sql("select [1, 2] as items"))
    assert once.layout == "baskets" and baskets(once) == bag(SHOP)
    with pytest.raises(InputError, match="read before"):
        baskets(once)
    assert baskets(query) == baskets(query) == bag([[1, 2]])


@pytest.mark.parametrize("convert", [list, pa.array, pd.Series])
def test_fingerprints_follow_the_content(convert):
    first, same, other = (read(convert(rows)).fingerprint() for rows in (SHOP, SHOP, SHOP[1:]))
    assert first == same != other


def test_an_iterator_that_was_half_read_does_not_give_its_other_half():
    transactions = read(iter([["a"]] * 100_000 + [["a", 1]] + [["b"]] * 100_000))
    for message in ("mixed types", "read before"):
        with pytest.raises(InputError, match=message):
            baskets(transactions)


def test_a_frame_that_grows_is_read_anew():
    transactions = read(frame := pd.DataFrame({"a": [True]}))
    assert baskets(transactions) == bag("a")
    frame["b"] = True
    assert baskets(transactions) == bag(["ab"])


def test_a_list_that_grows_is_read_anew():
    transactions = read(rows := [["a"]])
    before = transactions.fingerprint()
    rows.append(["b"])
    assert transactions.fingerprint() != before
    assert baskets(transactions) == bag("ab")


def test_uuids_are_keys_and_items():
    one, two = uuid.UUID(int=1), uuid.UUID(int=2**127)
    ids = pa.array([one.bytes, two.bytes, None], pa.uuid())
    lines = pa.table({"order": ids.take([0, 0, 1, 1]), "sku": ids.take([0, 1, 1, 2])})
    assert baskets(lines, **LINES) == bag([[str(one), str(two)], [str(two)]])
    assert baskets([[one, None], []]) == bag([[str(one)], []])


def test_polars_bytes_are_keys_and_items():
    lines = pl.DataFrame({"order": [b"\xff", b"\xff", b"2"], "sku": [b"a", b"\xfe", b"a"]})
    assert baskets(lines, **LINES) == bag([[b"a", b"\xfe"], [b"a"]])


def test_intervals_and_periods_are_known_by_their_text():
    ages = pd.cut([5, 30, np.nan], [0, 18, 99])
    frame = pd.DataFrame(
        {"age": ages, "in": pd.PeriodIndex(["2024-01", None, "2024-02"], freq="M")}
    )
    expected = [["age=(0, 18]", "in=2024-01"], ["age=(18, 99]"], ["in=2024-02"]]
    assert baskets(frame, layout="table") == bag(expected)
