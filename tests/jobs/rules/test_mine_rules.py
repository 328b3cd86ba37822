"""Rules straight from the data, by each route."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist import FimdistWarning, OptionError, RunError
from fimdist.jobs.rules import anchored, from_data, most_leverage, on_bitmaps, routes
from tests.rules import naive

pytestmark = pytest.mark.filterwarnings("ignore::fimdist.FimdistWarning")

ROUTES = ["bitmaps", "anchored", "mined"]
one_or_two = st.sets(st.sampled_from("abc"), min_size=1, max_size=2).map(sorted)


@contextmanager
def route(name):
    """Take this route wherever it can serve."""

    def suits_bitmaps(request, totals):
        return name == "bitmaps" and request.selection.max_consequent == 1

    with (
        mock.patch.object(routes, "suits_bitmaps", suits_bitmaps),
        mock.patch.object(anchored, "_MOST_SHARE", 99 if name == "anchored" else -1),
    ):
        yield


@pytest.mark.parametrize("name", ROUTES)
@settings(max_examples=80)
@given(
    naive.weighted_databases,
    st.sampled_from([1, 1, 2, 10]),
    naive.selections(include=one_or_two, exclude=st.just(["d"])),
    st.booleans(),
)
def test_every_mix_of_options_equals_mining_and_filtering(name, rows, min_count, options, weigh):
    source = baskets = naive.repeated(rows)
    if weigh:
        items, weights = zip(*rows, strict=True)
        table = pa.table({"items": pa.array(items, pa.list_(pa.string())), "times": weights})
        source = fimdist.read(table, item="items", weight="times")
    if name == "anchored" and not {"antecedent", "antecedent_from", "include"} & set(options):
        options = {"consequent": ["a", "e"]} | options
    with route(name):
        rules = fimdist.mine_rules(source, min_count=min_count, **options)
    naive.check(rules, baskets, min_count, **options)


def shop(seed, rows=2000, items=12, planted=False):
    """Independent items; if `planted`, 0 and 1 together nearly always bring 2."""
    random = np.random.default_rng(seed)
    held = random.random((rows, items)) < np.linspace(0.4, 0.1, items)
    if planted:
        held[:, 2] |= held[:, 0] & held[:, 1] & (random.random(rows) < 0.9)
    return [np.flatnonzero(row).tolist() for row in held]


def test_independent_items_seldom_give_a_significant_rule():
    found = [
        len(fimdist.mine_rules(shop(seed), top_k=100, significance=0.05)) for seed in range(20)
    ]
    assert np.count_nonzero(found) <= 1


@pytest.mark.parametrize("name", ["bitmaps", "mined"])
def test_a_planted_rule_is_found_and_nothing_beside_its_items(name):
    with route(name):
        rules = naive.rules_of(fimdist.mine_rules(shop(1, planted=True)).to_arrow())
    assert rules[0][:2] == ((0, 1), (2,))
    assert {item for rule in rules for item in rule.antecedent + rule.consequent} == {0, 1, 2}


@pytest.mark.parametrize("seed", range(6))
def test_rules_are_right_where_the_search_skipped_their_parents(seed):
    random = np.random.default_rng(seed)
    held = random.random((3000, 11)) < np.linspace(0.99, 0.45, 11)
    for item in range(7, 11):  # Each depends on three more frequent ones.
        causes = held[:, random.choice(item, 3, replace=False)].all(axis=1)
        held[:, item] = random.random(3000) < np.where(causes, 0.8, 0.1)
    baskets = [np.flatnonzero(row).tolist() for row in held]
    itemsets = fimdist.mine(baskets, min_count=20)
    for options in ({"top_k": 12}, {"min_confidence": 0.85}, {"top_k": 12, "by": "lift"}):
        options |= {"significance": 0.05} if seed % 2 else {"measures": "productive_p"}
        with route("bitmaps"):
            found = fimdist.mine_rules(baskets, min_count=20, **options)
        assert found.head(10**6) == itemsets.rules(**options).head(10**6)


def test_p_agrees_with_scipy():
    from scipy.stats import fisher_exact

    baskets = shop(1, planted=True)
    count = naive.counter(baskets)
    for rule in fimdist.mine_rules(baskets).to_arrow().to_pylist():
        left, right, tests = rule["antecedent"], tuple(rule["consequent"]), []
        for rest in (tuple(set(left) - {item}) for item in left):
            a, b = rule["count"], rule["antecedent_count"] - rule["count"]
            c = count(rest + right) - a
            table = [[a, b], [c, count(rest) - a - b - c]]
            tests.append(fisher_exact(table, alternative="greater").pvalue)
        assert rule["productive_p"] == pytest.approx(max(tests), rel=1e-8, abs=0)


def test_significance_is_compared_in_logarithms():
    def found(pairs):
        baskets = [["a", "b"]] * pairs + [["c"]] * pairs
        return len(fimdist.mine_rules(baskets, min_count=1, significance="1e-600"))

    assert (found(1000), found(1010)) == (0, 2)  # p is 1 / C(2 pairs, pairs): 5e-601, and 5e-607


def test_with_no_threshold_it_says_what_it_chose():
    with pytest.warns(FimdistWarning, match="top_k=100 and significance=0.05"):
        rules = fimdist.mine_rules(shop(1, planted=True))
    assert (rules.options["top_k"], rules.options["significance"]) == (100, "1/20")
    assert rules.head(100) == rules.to_arrow()


def test_the_search_skips_items_that_always_occur_together():
    baskets = [list(range(60))] * 30 + [[99]] * 30
    assert len(fimdist.mine_rules(baskets, min_count=1, drop_redundant=True)) == 60 * 59
    best = naive.rules_of(fimdist.mine_rules(baskets, top_k=3).to_arrow())
    assert [rule[:2] for rule in best] == [((0,), (1,)), ((0,), (2,)), ((0,), (3,))]


def test_one_rare_item_is_all_that_is_mined():
    baskets = [list(range(60))] * 30 + [[0, 1, 99]] * 2
    rules = fimdist.mine_rules(
        baskets, min_count=2, consequent=99, min_confidence=0, max_itemsets=9
    )
    assert sorted(naive.rules_of(rules.to_arrow())) == [
        (left, (99,), 2, 32, 2) for left in [(0,), (0, 1), (1,)]
    ]


@pytest.mark.parametrize("weight", [1, 3])
def test_rare_antecedents_are_counted_only_where_two_of_their_items_are(weight, tmp_path):
    baskets = [[*"abcy"]] * 3 + [[*"aby"]] * 2 + [[*"ab"], [*"bcz"], [*"az"], [*"c"]] + [["z"]] * 30
    table = pa.table({"items": baskets, "times": [weight] * len(baskets)})
    options = {"consequent": "y", "min_confidence": 0}
    spied = mock.patch.object(anchored, "recount", wraps=anchored.recount)
    with route("anchored"), spied as spy:
        source = fimdist.read(table, item="items", weight="times")
        rules = fimdist.mine_rules(source, min_count=2, **options, out=tmp_path / "rules")
    assert spy.call_args.args[3].totals.transactions == 7 * weight
    naive.check(rules, baskets * weight, 2, **options)


@pytest.mark.parametrize(("name", "limit"), [("bitmaps", 40), ("mined", 200)])
def test_a_long_search_is_announced_or_left_out(name, limit, monkeypatch):
    monkeypatch.setattr(most_leverage, "_QUICK_ITEMSETS", limit)
    monkeypatch.setattr("fimdist.jobs.mine.job._FEW_CANDIDATES", 0)
    baskets = shop(1, planted=True)
    with route(name):
        with pytest.warns(FimdistWarning, match="may take long"):
            asked = fimdist.mine_rules(baskets, top_k=100, significance=0.05)
        with pytest.warns(FimdistWarning) as remarks:
            default = fimdist.mine_rules(baskets)
        with pytest.raises(RunError, match="raise"):
            fimdist.mine_rules(baskets, top_k=100, significance=0.05, max_itemsets=limit)
    assert any("were left out" in str(remark.message) for remark in remarks)
    least = default.options["min_leverage"]
    right = [rule for rule in asked.to_arrow().to_pylist() if rule["leverage"] >= least]
    assert default.to_arrow().to_pylist() == right != []


def test_the_default_raises_a_first_threshold_that_is_too_low(monkeypatch):
    monkeypatch.setattr(most_leverage, "_QUICK_ITEMSETS", 40)
    monkeypatch.setattr(most_leverage, "_pair_support", lambda *_: 0)
    with pytest.warns(FimdistWarning) as remarks:
        rules = fimdist.mine_rules(shop(1, planted=True))
    assert not any("may take long" in str(remark.message) for remark in remarks)
    assert len(rules) and rules.options["min_leverage"] > 0


def test_the_default_ends_early_within_a_group_too(monkeypatch):
    monkeypatch.setattr(most_leverage, "_QUICK_ITEMSETS", 40)
    monkeypatch.setattr(most_leverage, "_pair_support", lambda *_: 0)
    large = shop(1, planted=True)
    table = pa.table({"items": [large[0], *large], "store": ["a"] + ["b"] * len(large)})
    with pytest.warns(FimdistWarning, match="were left out"):
        groups = fimdist.mine_rules(fimdist.read(table, group_by="store"))
    assert groups.options["min_leverage"] == groups["b"].options["min_leverage"] > 0


def test_the_default_refuses_where_no_threshold_is_quick():
    with pytest.raises(RunError, match="give max_length=3"):
        fimdist.mine_rules([list(range(25))] * 6 + [[99]] * 2, max_consequent=2)


def test_the_limit_holds_for_all_tasks_together():
    baskets = [[a, b] for a in range(40) for b in range(a)]  # 39 rules for each of 40 consequents
    options = {"min_count": 1, "top_k": 2000, "by": "lift", "max_length": 2, "workers": 2}
    with pytest.raises(RunError, match="1,000 rules to examine"):
        fimdist.mine_rules(baskets, max_itemsets=100, **options)


def test_no_threshold_is_tried_at_which_no_rule_can_be_significant():
    baskets = [
        np.flatnonzero(row).tolist() for row in np.random.default_rng(0).random((50, 300)) < 0.3
    ]
    with mock.patch.object(most_leverage, "search", wraps=routes.search) as spy:
        assert len(fimdist.mine_rules(baskets)) == 0
    # 179,400 tests at 5% need a p under 3e-7, and C(50, 5) is only 2 million.
    assert min(call.args[2].min_count for call in spy.call_args_list) == 6


def test_top_k_does_not_mine_long_rows_that_repeat():
    rows = [*np.random.default_rng(0).integers(0, 1000, (30_000, 3)).tolist(), *[[*range(400)]] * 3]
    rules = fimdist.mine_rules(rows)
    assert "mine" not in rules.run_report.seconds
    assert "min_leverage" not in rules.options


def test_a_sample_of_many_rows_saves_rounds(monkeypatch):
    baskets = shop(3, rows=40_000, planted=True)
    monkeypatch.setattr("fimdist.jobs.encode.count._MOST_ITEMS", 5000)

    def rounds_and_rules():
        with mock.patch.object(most_leverage, "search", wraps=routes.search) as spy:
            rules = fimdist.mine_rules(baskets, top_k=20, min_lift=1.5).to_arrow()
        return sum(call.args[0].totals.rows == 40_000 for call in spy.call_args_list), rules

    unsampled, right = rounds_and_rules()
    monkeypatch.setattr(most_leverage, "_SAMPLED_FROM_ROWS", 20_000)
    monkeypatch.setattr(most_leverage, "_SAMPLE_ROWS", 8000)
    assert rounds_and_rules() == (1, right)
    assert unsampled > 1


def test_a_search_that_outgrows_memory_goes_on_by_another_route(monkeypatch):
    monkeypatch.setattr(on_bitmaps, "RULE_BYTES", 400_000)
    baskets, options = shop(2, rows=200, items=7), {"min_confidence": 0.2, "drop_redundant": True}
    rules = fimdist.mine_rules(baskets, min_count=1, **options, memory="512MB", workers=2)
    assert "generators" in rules.run_report.seconds
    naive.check(rules, baskets, 1, **options)


def test_rules_for_one_item_that_explode_are_refused():
    with pytest.raises(RunError, match="max_itemsets"):
        fimdist.mine_rules([list(range(60))] * 2 + [[99]] * 3, min_count=2, consequent=0)


def test_where_and_groups():
    baskets = {
        "north": shop(4, rows=300, items=5, planted=True),
        "south": shop(5, rows=200, items=6),
    }
    lines = [
        {"shop": name, "order": number, "item": item, "units": units}
        for name, own in baskets.items()
        for number, basket in enumerate(own)
        for item, units in [*((item, 1) for item in basket), (99, -1)]
    ]
    orders = fimdist.read(
        pa.Table.from_pylist(lines),
        transaction="order",
        item="item",
        where="units > 0",
        group_by="shop",
    )
    groups = fimdist.mine_rules(orders, top_k=5, drop_redundant=True)
    for name, own in baskets.items():
        naive.check(groups[name], list(filter(None, own)), 1, top_k=5, drop_redundant=True)


OPTIONS = {"top_k": 15, "min_improvement": 0.01, "consequent": [2, 11]}


@pytest.mark.parametrize("name", ROUTES)
def test_an_interrupted_run_resumes(name, tmp_path):
    baskets, out = shop(2, rows=200, items=7, planted=True), tmp_path / "rules"
    with route(name):
        with (
            mock.patch.object(from_data, "summarize", side_effect=RunError),
            pytest.raises(RunError),
        ):
            fimdist.mine_rules(baskets, **OPTIONS, out=out)
        rules = fimdist.mine_rules(baskets, **OPTIONS, out=out)
    assert rules.run_report.tasks_resumed == rules.run_report.tasks > 2
    naive.check(fimdist.load(out), baskets, 1, **OPTIONS)
    assert len(list(out.glob("*.parquet"))) == 1


@pytest.mark.parametrize("name", ROUTES)
def test_on_a_cluster(name, client, tmp_path):
    baskets = shop(2, rows=200, items=7, planted=True)
    with route(name):
        rules = fimdist.mine_rules(baskets, **OPTIONS, client=client, work_dir=tmp_path)
    naive.check(rules, baskets, 1, **OPTIONS)


def test_dense_data_is_searched_on_bitmaps_and_large_sparse_data_is_not():
    sparse = np.random.default_rng(0).integers(0, 2000, (30_000, 2)).tolist()
    for baskets, searches in ((shop(0), True), (sparse, False)):
        with mock.patch.object(routes, "search_bitmaps", wraps=on_bitmaps.search_bitmaps) as spy:
            fimdist.mine_rules(baskets, min_count=3, drop_redundant=True)
        assert spy.called == searches


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 5, "by": "lift"}, "give min_support or min_count"),
        ({"min_count": 1, "target": "maximal"}, "maximal"),
        ({"include": "a", "exclude": "a"}, "both include and exclude"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        fimdist.mine_rules([["a", "b"]], **options)


@pytest.mark.parametrize("options", [{"min_count": 1, "min_confidence": 0.5}, {"top_k": 5}])
def test_items_that_were_not_searched_still_count_as_popular(options):
    baskets = [["bun", "milk"]] * 5 + [["tea", "jam", "milk"]] * 2 + [["tea"]]
    rules = fimdist.mine_rules(baskets, antecedent_from="tea", consequent="jam", **options)
    picks = rules.recommend(["tea"], n=3, fill="popular")
    assert picks["item"].to_pylist() == ["jam", "milk", "bun"]
    assert rules.score(baskets, n=1)["popular_hit_rate"] == 12 / 16
