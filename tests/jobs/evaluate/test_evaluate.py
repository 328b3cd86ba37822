import csv
import json
import math
import pickle
from datetime import date
from functools import partial
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.jobs.evaluate import recount
from fimdist.store.output import OutputFolder
from tests import oracle
from tests.jobs.evaluate.pieces import in_small_pieces
from tests.rules import naive
from tests.strategies import TARGETS, databases

pytestmark = pytest.mark.filterwarnings("ignore:All counts are 0")


@settings(max_examples=40)
@given(databases(), databases(), st.sampled_from(TARGETS), st.booleans(), st.data())
def test_itemsets_get_the_counts_of_other_weighted_data(old, new, target, in_pieces, data):
    weights = [data.draw(st.sampled_from([1, 1, 2, 1000])) for _ in new]
    source = pa.table({"items": pa.array(new, pa.list_(pa.int64())), "times": weights})
    itemsets = fimdist.mine(old, min_count=1, target=target, max_length=4)
    with in_small_pieces(in_pieces):
        evaluated = itemsets.evaluate(fimdist.read(source, item="items", weight="times"))
    counts, rows = oracle.frequent(new, 1, weights), itemsets.to_arrow()["items"].to_pylist()
    right = [counts.get(frozenset(items), 0) for items in rows]
    supports = [count / sum(weights) for count in right]
    assert evaluated.to_arrow().to_pydict() == {"items": rows, "count": right, "support": supports}
    assert evaluated.n_transactions == sum(weights)


@settings(max_examples=30)
@given(naive.databases, naive.databases, st.sampled_from([0, 1, 2]), st.booleans())
def test_rules_get_every_count_and_measure_anew(old, new, n_measures, in_pieces):
    measures = ["productive_p", "improvement"][:n_measures]
    rules = fimdist.mine(old, min_count=1, max_length=4).rules(
        min_confidence=0.6, max_consequent=1 if measures else 2, measures=measures
    )
    with in_small_pieces(in_pieces):
        table = rules.evaluate(new).to_arrow()
    count = naive.counter(new)
    right = [
        naive.Rule(x, y, count(x + y), count(x), count(y))
        for x, y, *_ in naive.rules_of(rules.to_arrow())
    ]
    assert naive.rules_of(table) == right
    assert table.schema == rules.schema
    for rule, row in zip(right, table.to_pylist(), strict=True):
        x, y = rule.antecedent_count, rule.consequent_count
        assert row["confidence"] == (float(rule.confidence) if x else None)
        assert row["lift"] == (float(rule.lift(len(new))) if x and y else None)
        if "productive_p" in measures:
            assert row["productive_p"] == pytest.approx(naive.productive_p(rule, count))
        if "improvement" in measures:
            assert row["improvement"] == (float(naive.gain(rule, count, 0)) if x else None)


@settings(max_examples=25)
@given(naive.databases, naive.databases, naive.selections())
def test_evaluated_itemsets_give_the_rules_of_the_new_data(old, new, options):
    itemsets = fimdist.mine(old + new, min_count=1).evaluate(new)
    right = naive.select(new, 1, **options)
    assert sorted(naive.rules_of(itemsets.rules(**options).to_arrow())) == sorted(right)


def test_rules_are_refused_where_the_new_counts_of_subsets_are_missing():
    baskets = [["a", "b"], ["a", "b"], ["a"]]
    closed = fimdist.mine(baskets, min_count=1, target="closed").evaluate(baskets)
    pairs = fimdist.mine(baskets, min_count=1).evaluate(baskets).filter(min_length=2)
    for itemsets in (closed, pairs):
        with pytest.raises(fimdist.OptionError, match="derive the rules first"):
            itemsets.rules()


@pytest.fixture(scope="module")
def rules():
    """On the new data c never occurs, and b always comes with a."""
    old = fimdist.mine([["a", "b"], ["a", "c"], ["a"]], min_count=1).rules(min_confidence=0)
    return old.evaluate([["a", "b"], ["a"], ["z"]])


def test_a_ratio_over_zero_is_null_in_every_format(rules, tmp_path):
    rows = rules.to_arrow().to_pylist()
    by_sides = {(*row["antecedent"], *row["consequent"]): row for row in rows}
    assert [by_sides["c", "a"][name] for name in ("confidence", "lift", "conviction")] == [None] * 3
    assert (by_sides["a", "c"]["confidence"], by_sides["a", "c"]["lift"]) == (0, None)
    assert by_sides["b", "a"]["conviction"] == math.inf

    for name in ("folder", "x.parquet", "x.csv", "x.jsonl", "x.txt", "x.html", "x.xlsx"):
        rules.write(tmp_path / name)
        rules.write(tmp_path / name, overwrite=True)
    assert fimdist.load(tmp_path / "folder").to_arrow().to_pylist() == rows
    assert pickle.loads(pickle.dumps(rules)).to_arrow().to_pylist() == rows
    assert pq.read_table(tmp_path / "x.parquet").to_pylist() == rows
    with (tmp_path / "x.csv").open() as file:
        cells = [row["conviction"] for row in csv.DictReader(file)]
    assert cells == ["" if row["conviction"] is None else str(row["conviction"]) for row in rows]
    lines = (tmp_path / "x.jsonl").read_text().splitlines()
    assert [json.loads(line)["lift"] for line in lines] == [row["lift"] for row in rows]
    assert "c => a (0, nan, nan)" in (tmp_path / "x.txt").read_text()
    assert rules.to_pandas()["lift"].isna().sum() == rules.to_polars()["lift"].null_count() == 2


def test_a_null_ranks_last_and_passes_no_filter(rules):
    assert rules.head(3)["lift"].to_pylist() == [1.5, 1.5, None]
    assert rules.head(4, by="confidence")["confidence"].to_pylist() == [1, 0.5, 0, None]
    assert len(rules.filter(where="lift < 9")) == len(rules.filter(min_lift=1)) == 2
    assert rules.recommend(["b", "c"])["antecedent"].to_pylist() == [["b"]]
    assert rules.recommend(["a"], by="lift")["item"].to_pylist() == ["b", "c"]


def test_a_stored_evaluation_says_how_it_was_made_and_is_not_redone(tmp_path):
    (tmp_path / "june.txt").write_text("a b\na b\na\n")
    (tmp_path / "july.txt").write_text("a b\nb\n")
    itemsets, out = fimdist.mine(tmp_path / "june.txt", min_count=2), tmp_path / "out"
    assert itemsets.evaluate(tmp_path / "july.txt", out=out).run_report.tasks
    assert itemsets.evaluate(tmp_path / "july.txt", out=out).run_report is None
    with pytest.raises(fimdist.OptionError, match="differs in"):
        itemsets.evaluate(tmp_path / "june.txt", out=out)
    stored = fimdist.load(out)
    assert (stored.n_transactions, stored.summary.file_names) == (2, ["july.txt"])
    step = {"step": "evaluate", "transactions_before": 3, "file_names_before": ["june.txt"]}
    assert list(stored.history) == [step | {"prepared_before": {}}]


def test_no_rows_or_no_transactions(tmp_path):
    nothing = fimdist.mine([["a"]], min_count=2).evaluate([["a"]], out=tmp_path / "out")
    assert nothing.to_arrow().num_rows == 0
    no_baskets = pa.array([], pa.list_(pa.string()))
    evaluated = fimdist.mine([["a"]], min_count=1).evaluate(no_baskets)
    assert evaluated.to_arrow().to_pylist() == [{"items": ["a"], "count": 0, "support": None}]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([7, 10], ["7", "10"]),
        (["7", "10"], [7, 10]),
        ([7, 10], [7.0, 10.0]),
        ([2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]),
        ([date(2020, 1, 2), date(2021, 3, 4)], ["2020-01-02", "2021-03-04"]),
    ],
)
def test_items_of_another_type_are_the_same_items(old, new):
    evaluated = fimdist.mine([old], min_count=1).evaluate([new, new[:1]])
    right = {frozenset(old[:1]): 2, frozenset(old[1:]): 1, frozenset(old): 1}
    assert oracle.as_dict(evaluated) == right


@pytest.mark.parametrize(
    ("old", "new"),
    [([7, 8], ["007", "8"]), (["7.0", "8"], [7, 8]), ([1.5], ["1.50"]), ([7], ["tea"])],
)
def test_items_of_another_type_are_never_a_silent_zero(old, new):
    with pytest.raises(fimdist.InputError, match=r"the same item|none of the result's items"):
        fimdist.mine([old], min_count=1).evaluate([new])


def test_data_with_none_of_the_items_gets_a_remark():
    with pytest.warns(fimdist.FimdistWarning, match="such as 'tea'.* like 'tea;jam'"):
        fimdist.mine([["tea"]], min_count=1).evaluate([["tea;jam"]])


lines = st.lists(
    st.tuples(st.integers(0, 6), st.sampled_from("abcd"), st.integers(-5, 50) | st.none()),
    min_size=1,
    max_size=30,
)


@settings(max_examples=25)
@given(lines, st.booleans(), st.booleans())
def test_the_value_of_a_row_is_that_of_its_items_lines(lines, as_rules, in_pieces):
    orders, skus, prices = zip(*lines, strict=True)
    times = [order % 3 + 1 for order in orders]
    table = pa.table({"o": orders, "sku": skus, "price": pa.array(prices, pa.int64()), "n": times})
    source = fimdist.read(table, transaction="o", item="sku", weight="n", value="price * 0.5")
    result = fimdist.mine([[*"abcd"]], min_count=1)
    result = result.rules(max_consequent=2) if as_rules else result
    with in_small_pieces(in_pieces):
        evaluated = result.evaluate(source)
    for row in evaluated.to_arrow().to_pylist():
        items = {*row.get("items", ()), *row.get("antecedent", ()), *row.get("consequent", ())}
        holders = {o for o in orders if items <= {sku for own, sku, _ in lines if own == o}}
        worth = [(o % 3 + 1) * (p or 0) / 2 for o, sku, p in lines if o in holders and sku in items]
        assert row["value"] == sum(worth)
    values = evaluated.to_arrow()["value"].to_pylist()
    assert evaluated.head(1, by="value")["value"].to_pylist() == [max(values)]
    assert "value" not in evaluated.evaluate([["a"]]).schema.names


def test_the_value_of_two_products_in_real_invoices(data):
    file = data / "wild" / "online_retail_II_sample.parquet"
    orders = fimdist.read(file, transaction="Invoice", item="StockCode", value="Quantity * Price")
    evaluated = fimdist.mine(orders, min_count=5).evaluate(orders)
    (row,) = evaluated.filter(include=["82482", "82494L"], max_length=2).to_arrow().to_pylist()
    assert (row["count"], row["value"]) == (43, pytest.approx(1467.95))


def test_new_data_is_cut_at_the_stored_points(tmp_path):
    old, new = pa.table({"age": [10, 20, 30, 40]}), pa.table({"age": [29, 31, 90, 95, 99]})
    fimdist.mine(fimdist.read(old, bins={"age": 2}), min_count=1, out=tmp_path / "out")
    stored, right = fimdist.load(tmp_path / "out"), {"age<30": 1, "age>=30": 4}
    for source in (new, fimdist.read(new, layout="table"), fimdist.read(new, bins={"age": 2})):
        counts = oracle.as_dict(stored.evaluate(source).evaluate(source))
        assert counts == {frozenset([item]): count for item, count in right.items()}
    sides = (fimdist.read(table, bins={"age": 2}) for table in (old, new))
    assert sorted(fimdist.compare(*sides, min_count=1).to_arrow()["count_after"].to_pylist()) == [
        1,
        4,
    ]


def test_merged_spellings_are_merged_in_the_new_data_too():
    itemsets = fimdist.mine(fimdist.read([["Tea"], ["Tea"], ["tea"]], normalize=True), min_count=1)
    assert oracle.as_dict(itemsets.evaluate([["TEA"], ["tea"]])) == {frozenset(["Tea"]): 2}
    with pytest.raises(fimdist.OptionError, match="normalize=True"):
        itemsets.evaluate(fimdist.read([["TEA"]]))


def test_names_stay_with_their_items():
    def orders(**names):
        table = pa.table({"o": [1] * len(names), "sku": [*names], "name": [*names.values()]})
        return fimdist.read(table, transaction="o", item="sku", item_name="name")

    old, new = orders(a="Tea", b="Jam"), orders(b="Plum jam", c="Oil")
    assert fimdist.mine(old, min_count=1).evaluate([["a"]]).names == {"a": "Tea", "b": "Jam"}
    assert fimdist.compare(old, new, min_count=1).names == {"a": "Tea", "b": "Jam", "c": "Oil"}


@pytest.mark.parametrize("stage", ["_count", "_keep", "commit"])
@pytest.mark.parametrize("job", ["evaluate", "compare"])
def test_a_stopped_run_resumes(job, stage, tmp_path):
    old, new = [[1, 2, 3], [1, 2]], [[1, 2], [2, 3], [2]]
    call = partial(fimdist.compare, old, new, min_count=1)
    if job == "evaluate":
        call = partial(fimdist.mine(old, min_count=1).evaluate, new)
    owner = OutputFolder if stage == "commit" else recount
    with (
        mock.patch.object(owner, stage, side_effect=OSError),
        pytest.raises((OSError, fimdist.RunError)),
    ):
        call(out=tmp_path / "out")
    resumed = call(out=tmp_path / "out")
    assert resumed.run_report.tasks_resumed
    assert resumed.to_arrow() == call().to_arrow()


def test_on_a_cluster(client, tmp_path):
    old, new = [[1, 2, 3], [1, 2]], [[1, 2], [2, 3], [2]] * 5
    how = {"client": client, "work_dir": tmp_path}
    itemsets = fimdist.mine(old, min_count=1)
    right = itemsets.evaluate(new).to_arrow()
    assert itemsets.evaluate(new, **how).to_arrow() == right
    assert itemsets.evaluate(new, out=tmp_path / "out", **how).to_arrow() == right
    assert itemsets.matches(new, **how) == itemsets.matches(new)
    assert len(fimdist.compare(old, new, min_count=1, **how)) == 7


def test_the_halves_of_groceries(halves):
    evaluated = fimdist.mine(halves[0], min_count=10).evaluate(halves[1])
    counts = evaluated.to_arrow()["count"].to_pylist()
    assert (len(counts), sum(counts), counts.count(0)) == (5365, 107_176, 9)
