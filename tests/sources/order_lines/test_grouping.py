"""Order lines, grouped out of core."""

import datetime
import decimal
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimdist.errors import InputError
from fimdist.options import Resources
from fimdist.runtime import shuffle
from fimdist.runtime.run import open_run
from fimdist.sources.batch import MAX_BASKET
from fimdist.sources.order_lines import partitioning
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets, batches

LINES = {"transaction": "order", "item": "sku"}
KEYS = [
    st.integers(-3, 3),
    st.sampled_from([-(2**63), 2**63 - 1, 2**32, 0, 70_000]),
    st.sampled_from(["1", "01", "a", "ab", "a long key, number 1", "a long key, number 2"]),
    st.sampled_from([0.0, -0.0, 1.5]),
    st.sampled_from([b"\xff", b"\xfe"]),
    st.sampled_from([decimal.Decimal("1.5"), decimal.Decimal("2.5")]),
    st.dates(datetime.date(2024, 1, 1), datetime.date(2024, 1, 3)),
    st.booleans(),
]


def naive(keys, items):
    orders = defaultdict(set)
    for key, item in zip(keys, items, strict=True):
        orders[key] |= {item} - {None}
    return bag(orders.values())


@settings(max_examples=60)
@given(st.lists(st.sampled_from(KEYS), min_size=1, max_size=3), st.data())
def test_agrees_with_a_dict(tiny_partitions, kinds, data):
    line = st.tuples(st.tuples(*kinds), st.sampled_from(["a", "b", "c", None]))
    keys, items = zip(*data.draw(st.lists(line, min_size=1, max_size=40)), strict=True)
    columns = {f"k{at}": column for at, column in enumerate(zip(*keys, strict=True))}
    table = pa.table(columns | {"sku": items})
    task_bytes = data.draw(st.sampled_from([300, None]))
    found = baskets(table, transaction=list(columns), item="sku", task_bytes=task_bytes)
    assert found == naive(keys, items)


@pytest.mark.parametrize("task_bytes", [200_000, None])
def test_long_names_with_a_dictionary_beside_files_without(tmp_path, task_bytes):
    keys, codes = np.random.default_rng(1).integers(0, [[3000], [20]], (2, 20_000)).tolist()
    items = [f"a product with a long name, number {code}" for code in codes]
    items[-1] = None
    table = pa.table({"order": keys, "sku": items})
    pq.write_table(table[:9000], tmp_path / "a.parquet", row_group_size=4000)
    pq.write_table(table[9000:12_000], tmp_path / "b.parquet", use_dictionary=False)
    pq.write_table(table[12_000:], tmp_path / "c.parquet", row_group_size=4000)
    assert baskets(tmp_path, **LINES, task_bytes=task_bytes) == naive(keys, items)


def test_keys_are_compared_whole(monkeypatch):
    monkeypatch.setattr(shuffle, "hash_rows", lambda keys, _: np.zeros(len(keys[0]), np.uint64))
    table = pa.table({"a": ["1", "12", "1"], "b": ["23", "3", "23"], "sku": ["x", "y", "z"]})
    assert baskets(table, transaction=["a", "b"], item="sku") == bag(["xz", "y"])


def test_buckets_that_are_too_large_are_split_again(monkeypatch):
    monkeypatch.setattr(partitioning, "MAX_BUCKETS", 4)
    monkeypatch.setattr(shuffle, "MAX_BUCKETS", 4)
    monkeypatch.setattr("fimdist.sources.batch._SMALL_BATCH", 0)  # so that a batch is a bucket
    keys, items = np.random.default_rng(0).integers(0, [[5000], [30]], (2, 40_000))
    table = pa.table({"order": keys, "sku": items})
    assert baskets(table, task_bytes=60_000, **LINES) == naive(keys.tolist(), items.tolist())
    assert (
        max(len(batch.items.codes) for batch in batches(table, task_bytes=60_000, **LINES)) < 2000
    )


def test_an_order_spread_over_files_with_other_integer_types(tmp_path, tiny_partitions):
    for name, kind in {"a": pa.int8(), "b": pa.uint64()}.items():
        table = pa.table({"order": pa.array([1, 2], kind), "sku": [name, name]})
        pq.write_table(table, tmp_path / f"{name}.parquet")
    assert baskets(tmp_path, **LINES) == bag(["ab", "ab"])
    pq.write_table(pa.table({"order": ["1"], "sku": ["c"]}), tmp_path / "c.parquet")
    with pytest.raises(InputError, match="keys have mixed types"):
        baskets(tmp_path, **LINES)


@pytest.mark.parametrize("keys", [[1, None, None], [1.0, np.nan, np.nan], ["1", "", ""]])
def test_a_null_key_names_its_row(keys):
    with pytest.raises(InputError, match="row 2: the transaction key is empty"):
        baskets(pa.table({"order": keys, "sku": list("abc")}), **LINES)


def test_a_weight_belongs_to_the_whole_order():
    lines = {"order": [1, 2, 1, 3], "sku": list("abcd")}
    assert baskets(pa.table(lines | {"n": [2, 1, 2, 0]}), weight="n", **LINES) == bag(
        ["ac", "ac", "b"]
    )
    with pytest.raises(InputError, match="transaction '1' has lines of different weights"):
        baskets(pa.table(lines | {"n": [2, 1, 3, 0]}), weight="n", **LINES)


@pytest.mark.parametrize("task_bytes", [10**7, None])
def test_an_order_past_the_limit_is_named(task_bytes):
    keys = np.concatenate([np.arange(50), np.full(MAX_BASKET, 7)])
    with pytest.raises(InputError, match="transaction '7': a transaction may have at most"):
        baskets(pa.table({"order": keys, "sku": keys}), task_bytes=task_bytes, **LINES)


@pytest.mark.parametrize("column", ["sku", "order"])
def test_long_labels_with_a_dictionary_are_never_spelled_out(column):
    codes = np.random.default_rng(2).integers(0, [[300], [300]], (2, 50_000))
    names = pa.array([f"{number}".ljust(2000, "x") for number in range(300)])
    missing = (codes[0] == 7) & (column == "sku")
    coded = pa.DictionaryArray.from_arrays(codes[0].astype(np.int32), names, mask=missing)
    table = pa.table({"order": codes[1], "sku": codes[1]} | {column: coded})
    transactions = read(table, **LINES)
    with open_run(Resources(workers=2)) as run:
        run.storage._held.hold = lambda *_: False
        run.task_bytes = 8_000_000
        transactions.partitions(run)
        assert run.report().bytes_spilled < 50_000 * 2000 / 20
    assert baskets(table, **LINES) == naive(table["order"].to_pylist(), table["sku"].to_pylist())
