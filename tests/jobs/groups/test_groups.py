"""`group_by` against pandas' groups and the oracle."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.errors import InputError, OptionError, RunError
from fimdist.jobs.groups import each, split, together
from tests import oracle
from tests.jobs.test_answers import queries
from tests.strategies import databases

KEYS = st.sampled_from([["a", "A", "", None, "b/c"], [3, -1, 2**40, None], [True, False]])


def rows_of(result):
    return sorted(map(str, result.to_arrow().to_pylist()))


def shop(n_groups, rows=20, seed=0):
    """A synthetic table of baskets, with the groups mixed."""
    rng = np.random.default_rng(seed)
    baskets = (9 * rng.random((n_groups * rows, 4)) ** 2).astype(int)
    return pa.table({"store": rng.permutation(len(baskets)) % n_groups, "items": baskets.tolist()})


def in_groups(table, column="store"):
    return {key: own["items"].map(list).tolist() for key, own in table.to_pandas().groupby(column)}


@pytest.fixture
def searches(monkeypatch):
    """The number of groups in each search that several groups share."""
    sizes, mine = [], together._by_group

    def counted(*args):
        sizes.append(len(found := mine(*args)))
        return found

    monkeypatch.setattr(together, "_by_group", counted)
    return sizes


@settings(max_examples=80)
@given(databases(), KEYS, queries(), st.sampled_from([1, 0.1, 8]), st.booleans(), st.data())
def test_each_group_is_mined_as_if_alone(baskets, keys, query, tasks, as_share, data):
    if as_share and "min_count" in query:
        query["min_support"] = query.pop("min_count") / 8
    column = [data.draw(st.sampled_from(keys)) for _ in baskets]
    table = pa.table({"key": column, "items": pa.array(baskets, pa.list_(pa.int64()))})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(each, "_TASKS_PER_WORKER", tasks)
        groups = fimdist.mine(fimdist.read(table, group_by="key"), workers=2, **query)
    assert list(groups) == sorted(set(column), key=lambda key: (key is None, key))
    for key, found in groups.items():
        own = table.filter([other == key for other in column]).select(["items"])
        alone = fimdist.mine(own, **query)
        plain = {name: value for name, value in query.items() if name != "min_support"}
        plain |= {"min_count": alone.min_count} if "min_support" in query else {}
        assert oracle.as_dict(found) == oracle.mine(own["items"].to_pylist(), **plain)
        assert rows_of(found) == rows_of(alone)
        assert found.summary == alone.summary._replace(
            first_transaction=found.summary.first_transaction
        )
        assert found.catalog.item_counts.tolist() == alone.catalog.item_counts.tolist()


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (5, 3, 1, 2)]), min_size=1, max_size=40))
def test_order_lines_in_two_columns_of_groups(tmp_path_factory, lines):
    frame = pd.DataFrame(lines, columns=["order", "sku", "year", "region"]).astype(str)
    frame.to_csv(file := tmp_path_factory.mktemp("lines") / "lines.csv", index=False)
    source = fimdist.read(file, transaction="order", item="sku", group_by=["region", "year"])
    groups, right = fimdist.mine(source, min_count=1), frame.groupby(["region", "year"])
    assert list(groups) == list(right.groups)
    for key, own in right:
        baskets = own.groupby("order")["sku"].agg(list).tolist()
        assert groups[key].n_transactions == len(baskets)
        assert oracle.as_dict(groups[key]) == oracle.mine(baskets, min_count=1)


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_small_groups_share_searches_and_tasks(searches, target):
    table = shop(400)
    source = fimdist.read(table, group_by="store")
    groups = fimdist.mine(source, min_support=0.1, target=target, exclude=[2], workers=2)
    assert sum(searches) == 400 > 20 * len(searches) and groups.run_report.tasks < 30
    for key, baskets in in_groups(table).items():
        right = oracle.mine(baskets, min_count=2, target=target, exclude=[2])
        assert oracle.as_dict(groups[key]) == right
        assert groups[key].by_length == Counter(map(len, right))
    assert fimdist.count(source, min_support=0.1, target=target, exclude=[2]) == groups.by_length


def test_groups_that_find_too_much_together_go_to_smaller_searches(searches, monkeypatch):
    monkeypatch.setattr(together, "_BYTES_PER_ITEMSET", 50_000)
    table = shop(400)
    source = fimdist.read(table, group_by="store")
    groups = fimdist.mine(source, min_count=2, workers=1, memory="512MB")
    assert sum(searches) > 390 and max(searches) < 100
    for key, baskets in in_groups(table).items():
        assert oracle.as_dict(groups[key]) == oracle.mine(baskets, min_count=2)


def test_one_large_group_among_small_ones_in_several_files(tmp_path, resources, monkeypatch):
    monkeypatch.setattr(split, "_MOST_BUCKETS_AT_ONCE", 3)
    small, large = shop(30), shop(1, rows=20_000)
    small = small.set_column(0, "store", pa.array(small["store"].to_numpy() + 1, pa.int16()))
    (folder := tmp_path / "data").mkdir()
    for name, part in {"a": small, "b": large[:9000], "c": large[9000:]}.items():
        pq.write_table(part, folder / f"{name}.parquet")
    how = {"client": resources.client, "workers": resources.workers}
    for out in (None, tmp_path / "out"):
        groups = fimdist.mine(
            fimdist.read(folder, group_by="store"), min_support=0.2, out=out, **how
        )
        assert {"mine", "groups"} <= set(groups.run_report.seconds)  # Both ways were taken.
        rules = groups.rules(min_confidence=0.6, **how)
        for key, baskets in (in_groups(small) | in_groups(large)).items():
            alone = fimdist.mine(baskets, min_support=0.2)
            assert rows_of(groups[key]) == rows_of(alone)
            assert rows_of(rules[key]) == rows_of(alone.rules(min_confidence=0.6))


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 2, "min_confidence": 0.5},
        {"min_support": 0.1, "min_confidence": 0.2, "drop_redundant": True, "exclude": 2},
        {"min_count": 2, "min_confidence": 0, "min_improvement": 0.1, "consequent": 1},
        {"min_count": 1, "max_consequent": None, "max_length": 3, "include": 3},
        {"min_count": 1, "significance": 0.9, "min_confidence": 0, "min_length": 2},
        {"min_count": 19},
        {"top_k": 5},
        {"top_k": 3, "consequent": 1},
    ],
)
def test_rules_straight_from_the_data(searches, options):
    groups = fimdist.mine_rules(fimdist.read(table := shop(20), group_by="store"), **options)
    for key, baskets in in_groups(table).items():
        found, alone = groups[key], fimdist.mine_rules(baskets, **options)
        assert (rows_of(found), found.options) == (rows_of(alone), alone.options)
        of_all_groups = {"first_transaction": None, "repeated_items": 0}
        assert found.summary._replace(**of_all_groups) == alone.summary._replace(**of_all_groups)
    assert bool(searches) != ("top_k" in options)


def test_weights_and_names():
    lines = {"order": [1, 1, 2, 3], "sku": list("abac"), "name": ["tea", "jam", "tea", "oat"]}
    table = pa.table(lines | {"n": [2, 2, 1, 5], "shop": list("xxxy")})
    columns = {"transaction": "order", "item": "sku", "item_name": "name", "weight": "n"}
    groups = fimdist.mine(fimdist.read(table, group_by="shop", **columns), min_support=0.9)
    assert [(each.n_transactions, each.names) for each in groups.values()] == [
        (3, {"a": "tea"}),
        (5, {"c": "oat"}),
    ]
    assert groups.names == {"a": "tea", "c": "oat"}


@pytest.mark.parametrize("n_groups", [2, 200])
def test_a_group_that_explodes_is_named(n_groups, tmp_path):
    long = pa.table({"store": [1] * 2, "items": [list(range(40))] * 2})
    source = fimdist.read(pa.concat_tables([shop(n_groups), long]), group_by="store")
    with pytest.raises(RunError, match=r"^in the group store = 1, there are more than 1,000,000,"):
        fimdist.mine(source, min_count=2, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_max_itemsets_holds_for_all_groups_together():
    with pytest.raises(RunError, match=r"more than 500 rows in all, of which store = \d+ has"):
        fimdist.mine(fimdist.read(shop(100), group_by="store"), min_count=2, max_itemsets=500)


def test_too_many_groups_are_refused():
    keys = np.arange(split.MAX_GROUPS + 1)
    table = pa.table({"store": keys, "order": keys, "sku": keys % 3})
    with pytest.raises(InputError, match="more than 100,000 groups"):
        fimdist.mine(fimdist.read(table, transaction=2, item=3, group_by=1), min_count=1)


def test_what_cannot_use_groups_refuses_them():
    with pytest.raises(OptionError, match="group_by works with mine"):
        fimdist.forecast(fimdist.read(shop(2), group_by="store"))
    table = shop(2).rename_columns(["count", "items"])
    with pytest.raises(OptionError, match="two columns named 'count'"):
        fimdist.mine(fimdist.read(table, group_by="count"), min_count=1)


def test_the_mushrooms_by_class(data):
    file = data / "wild/agaricus-lepiota.data"
    source = fimdist.read(file, layout="table", header=False, group_by=1)
    found = fimdist.mine(source, min_support="40%").overview().to_pydict()
    assert found["1"] == ["e", "p"]
    assert (found["transactions"], found["itemsets"]) == ([4208, 3916], [16_665, 9177])
