import datetime
import os
import pickle
import subprocess
import sys
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.errors import OptionError, RunError
from fimdist.store.rows.forms import ItemsetForm
from tests.rules.naive import databases

BASKETS = [["b", "a"], ["a", "b"], ["a"], ["c"]]
ROWS = [
    {"items": ["a"], "count": 3, "support": 0.75},
    {"items": ["b"], "count": 2, "support": 0.5},
    {"items": ["a", "b"], "count": 2, "support": 0.5},
]


def ranked(rows):
    rows = [row | {"items": list(row["items"])} for row in rows]
    return sorted(rows, key=lambda row: (-row["count"], len(row["items"]), row["items"]))


@pytest.fixture(params=["held", "stored"])
def mine(request, tmp_path):
    out = tmp_path / "out" if request.param == "stored" else None
    return lambda *args, **options: fimdist.mine(*args, **options, out=out)


@pytest.mark.parametrize(("min_count", "rows"), [(2, ROWS), (4, [])])
def test_conversions(mine, min_count, rows):
    itemsets = mine(BASKETS, min_count=min_count)
    assert (len(itemsets), itemsets.n_transactions, itemsets.min_count) == (len(rows), 4, min_count)
    columns = {"items": pa.list_(pa.string()), "count": pa.int64(), "support": pa.float64()}
    assert itemsets.to_arrow().schema == itemsets.head().schema == pa.schema(columns)
    assert itemsets.head().to_pylist() == rows
    assert ranked(itemsets.to_arrow().to_pylist()) == rows
    assert ranked(row for batch in itemsets.batches() for row in batch.to_pylist()) == rows
    assert ranked(itemsets.to_pandas().to_dict("records")) == rows
    assert ranked(itemsets.to_polars().to_dicts()) == rows
    assert ranked(itemsets.to_dask().compute().to_dict("records")) == rows
    assert dict(itemsets.to_mlxtend()[["itemsets", "support"]].values) == {
        frozenset(row["items"]): row["support"] for row in rows
    }


@pytest.mark.parametrize(
    "labels",
    [
        pa.array([-(2**63), 2**63 - 1]),
        pa.array([0, 2**64 - 1], pa.uint64()),
        pa.array([7, 10], pa.int16()),
        pa.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        pa.array(["x" * 16, "é" * 5000]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_labels_come_back_as_they_were(mine, labels):
    itemsets = mine(pa.table({"items": pa.ListArray.from_arrays([0, 2], labels)}), min_count=1)
    low, high = labels.to_pylist()
    assert itemsets.head()["items"].to_pylist() == [[low], [high], [low, high]]
    itemsets.to_arrow().validate(full=True)


def test_many_labels_in_many_batches(mine, monkeypatch):
    monkeypatch.setattr(ItemsetForm, "batch_codes", 100)
    baskets = [[f"item {n}", f"item {n}+"] for n in range(2000)]
    itemsets = mine(baskets, min_count=1)
    right = sorted(baskets + [[item] for basket in baskets for item in basket])
    assert sorted(itemsets.to_arrow()["items"].to_pylist()) == right
    frame = itemsets.to_dask()
    assert frame.npartitions > 1
    assert [list(x) for x in frame["items"].compute()] == itemsets.to_arrow()["items"].to_pylist()


@settings(max_examples=40)
@given(databases, st.integers(0, 40))
def test_head_gives_the_most_frequent_rows(baskets, n):
    with mock.patch.object(ItemsetForm, "batch_codes", 40):
        itemsets = fimdist.mine(baskets, min_count=1)
    assert itemsets.head(n).to_pylist() == ranked(itemsets.to_arrow().to_pylist())[:n]


def test_head_refuses_a_negative_number():
    with pytest.raises(OptionError, match="n must be"):
        fimdist.mine(BASKETS, min_count=1).head(-1)


@pytest.fixture(scope="module")
def trillion():
    return fimdist.mine([list(range(40))], min_count=1, max_itemsets=None)


@pytest.mark.parametrize("method", ["to_pandas", "to_polars", "to_arrow", "to_mlxtend"])
def test_a_result_that_cannot_fit_is_refused(trillion, method):
    with pytest.raises(RunError, match=rf"GB in {method}\(\).*batches\(\) or to_dask\(\)"):
        getattr(trillion, method)()


def test_a_huge_result_still_streams_and_shows(trillion):
    assert len(trillion) == 2**40 - 1
    assert 0 < next(trillion.batches()).nbytes < 10**7
    assert repr(trillion).startswith("1,099,511,627,775 itemsets")


def test_repr_keeps_labels_as_text():
    itemsets = fimdist.mine([["\x1b[2J", "<script>"]], min_count=1)
    assert repr(itemsets).splitlines()[:3] == [
        "3 itemsets from 1 transaction (min_count=1)",
        "items                count  support",
        r"{\x1b[2J}                1        1",
    ]
    assert "&lt;script&gt;" in itemsets._repr_html_()
    assert "<script>" not in itemsets._repr_html_()


def test_an_empty_result_hints_at_the_largest_count():
    assert "largest item count is 1" in repr(fimdist.mine([["a"], ["b"]], min_support=1.0))


def test_results_and_rules_need_no_pandas(tmp_path):
    (tmp_path / "in.dat").write_text("1 2\n1 2\n")
    script = """if True:
        import sys, fimdist
        for out in ("a", "a.csv", "a.jsonl", "a.txt", "a.parquet"):
            fimdist.mine("in.dat", min_count=1, out=out)
        print(fimdist.load("a").rules().recommend(["1"]).num_rows, "pandas" in sys.modules)"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.stdout.split() == [b"1", b"False"], done.stderr


@pytest.mark.parametrize("method", ["to_pandas", "to_mlxtend", "to_dask", "to_polars"])
def test_without_its_package_a_conversion_names_the_extra(method, monkeypatch):
    itemsets = fimdist.mine(BASKETS, min_count=1)
    extra = "polars" if method == "to_polars" else "pandas"
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(fimdist.FimdistError, match=f'{method}.*extra "{extra}"') as caught:
        getattr(itemsets, method)()
    assert isinstance(caught.value, ImportError)


def test_a_pickle_outlives_its_table(mine):
    itemsets = mine(BASKETS, min_count=1)
    rules = itemsets.rules()
    rules.recommend(["b"])
    right, pickled = (itemsets.to_arrow(), rules.to_arrow()), pickle.dumps((itemsets, rules))
    del itemsets, rules
    itemsets, rules = pickle.loads(pickled)
    assert (itemsets.to_arrow(), rules.to_arrow()) == right
    assert itemsets.rules().to_arrow() == right[1]
    assert len(itemsets.to_dask().compute()) == len(itemsets)


def test_a_dask_frame_of_a_local_result_computes_on_a_cluster(mine, client):
    frame = client.compute(mine(BASKETS, min_count=2).to_dask()).result()
    assert ranked(frame.to_dict("records")) == ROWS


def test_lists_can_be_tuples_to_join_on_or_text_to_read():
    itemsets = fimdist.mine([["tea", "jam"], ["tea", "jam", "fish + chips"]], min_count=1)
    tuples = itemsets.to_pandas(lists="tuple")
    assert list(tuples["items"]) == [tuple(items) for items in itemsets.to_pandas()["items"]]
    assert len(tuples.merge(tuples, on="items")) == 7
    texts = itemsets.to_pandas(lists="text").set_index("items")["count"]
    assert (texts["jam + tea"], texts['"fish + chips" + jam']) == (2, 1)
    rules = fimdist.mine([[1, 20], [1, 20]], min_count=1).rules().to_pandas(lists="text")
    assert sorted(rules["antecedent"]) == ["1", "20"]
    assert fimdist.mine([["a"]], min_count=2).to_pandas(lists="text").empty
    with pytest.raises(OptionError, match="lists must be one of"):
        itemsets.to_pandas(lists="set")
