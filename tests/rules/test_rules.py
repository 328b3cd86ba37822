from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.core.coded import CodedItemsets, CodedRules, Lists, as_rules, concatenate
from fimdist.errors import OptionError, RunError
from fimdist.jobs.rules import consequents, join
from fimdist.jobs.rules.join_plan import plan_join
from fimdist.rules import generators, redundancy, subrules
from fimdist.rules.candidate_rules import Subsets, child_antecedents, confident_children, whole
from fimdist.rules.counts import CountTable
from tests.rules import naive
from tests.rules.naive import Rule, rules_of

pytestmark = pytest.mark.filterwarnings("ignore::fimdist.FimdistWarning")

plans = st.fixed_dictionaries(
    {
        "buckets": st.integers(1, 5),
        "broadcast": st.booleans(),
        "shuffle_bytes": st.sampled_from([50, 10**6]),
    }
)


def planned(**changes):
    """Force the join into a shape that only large inputs reach."""
    return mock.patch.object(join, "plan_join", lambda *args: plan_join(*args)._replace(**changes))


@settings(max_examples=200)
@given(
    naive.databases | naive.weighted_databases.map(naive.repeated),
    st.integers(1, 3),
    st.sampled_from(["all", "closed"]),
    naive.selections(),
    plans,
)
def test_rules_match_their_definition(baskets, min_count, target, selection, plan):
    with planned(**plan):
        rules = fimdist.mine(baskets, min_count=min_count, target=target).rules(**selection)
    naive.check(rules, baskets, min_count, **selection)


@pytest.fixture(scope="module")
def baskets():
    chosen = np.random.default_rng(1).random((60, 7)) < 0.7
    return [[item for item, held in zip("abcdefg", row, strict=True) if held] for row in chosen]


EVERYTHING = {
    "min_confidence": 0.5,
    "min_lift": None,
    "max_consequent": 3,
    "drop_redundant": True,
    "antecedent": [],
    "consequent": [],
}


def test_redundancy_takes_several_passes_where_memory_is_short(baskets, monkeypatch):
    monkeypatch.setattr(consequents, "RULE_BYTES", 10**15)
    spy = mock.patch.object(consequents, "RedundancyFilter", wraps=redundancy.RedundancyFilter)
    with spy as passes:
        rules = fimdist.mine(baskets, min_count=8).rules(**EVERYTHING)
    assert passes.call_count > 3
    naive.check(rules, baskets, 8, **EVERYTHING)


def test_improvement_takes_a_few_consequents_at_a_time_where_memory_is_short(baskets, monkeypatch):
    monkeypatch.setattr(consequents, "RULE_BYTES", 10**15)
    options = {"min_confidence": 0.5, "min_improvement": 0, "max_consequent": 2}
    with mock.patch.object(consequents, "Judge", wraps=subrules.Judge) as passes:
        rules = fimdist.mine(baskets, min_count=10).rules(**options)
    assert passes.call_count > 3
    naive.check(rules, baskets, 10, **options)
    with pytest.raises(RunError, match="too many to compare"):
        fimdist.mine([list(range(9))], min_count=1).rules(min_improvement=0)


@pytest.mark.parametrize("drop_redundant", [False, True])
def test_closed_itemsets_that_do_not_fit_are_streamed(baskets, drop_redundant):
    closed = fimdist.mine([[*basket, "z"] for basket in baskets], min_count=5, target="closed")
    options = {"min_confidence": 0.5, "drop_redundant": drop_redundant}
    whole = closed.rules(**options)
    with (
        mock.patch.object(generators, "CELL_BYTES", 500_000),
        mock.patch.object(generators, "_below", wraps=generators._below) as below,
    ):
        streamed = closed.rules(**options, memory="512MB", workers=2)
    assert max(len(call.args[1]) for call in below.call_args_list) >= 2
    assert sorted(rules_of(streamed.to_arrow())) == sorted(rules_of(whole.to_arrow()))


def test_closed_itemsets_give_the_rules_of_their_subsets():
    rules = fimdist.mine([["a", "b", "c"]] * 3 + [["d"]], min_count=1, target="closed").rules()
    assert rules.recommend(["a"])["item"].to_pylist() == ["b", "c"]


def test_no_rule_for_lack_of_pairs_gets_a_remark():
    with pytest.warns(fimdist.FimdistWarning, match="No itemset has two items"):
        assert not len(fimdist.mine([["a", "b"], ["a"], ["b"]], min_count=2).rules())


def test_no_rule_at_the_default_confidence_gets_a_remark():
    itemsets = fimdist.mine([["a", "b"], ["a"], ["b"]], min_count=1)
    with pytest.warns(fimdist.FimdistWarning, match="80% by default"):
        assert not len(itemsets.rules())


@pytest.mark.parametrize("target", ["all", "closed"])
def test_from_a_folder_into_a_folder(baskets, target, tmp_path):
    fimdist.mine(baskets, min_count=5, target=target, out=tmp_path / "itemsets")
    with planned(buckets=3, broadcast=False):
        first = fimdist.load(tmp_path / "itemsets").rules(**EVERYTHING, out=tmp_path / "rules")
    stored = fimdist.load(tmp_path / "rules")
    assert isinstance(stored, fimdist.Rules)
    naive.check(stored, baskets, 5, **EVERYTHING)

    again = fimdist.load(tmp_path / "itemsets").rules(**EVERYTHING, out=tmp_path / "rules")
    assert again.run_report is None
    assert again.to_arrow() == first.to_arrow()
    with pytest.raises(OptionError, match="differs in min_confidence"):
        fimdist.load(tmp_path / "itemsets").rules(
            **EVERYTHING | {"min_confidence": 0.9}, out=tmp_path / "rules"
        )
    with pytest.raises(OptionError, match="differs in input"):
        fimdist.mine(baskets[1:], min_count=5).rules(**EVERYTHING, out=tmp_path / "rules")


def test_an_interrupted_run_resumes(baskets, tmp_path):
    itemsets = fimdist.mine(baskets, min_count=5)
    with mock.patch.object(join, "_finish", side_effect=RunError), pytest.raises(RunError):
        itemsets.rules(**EVERYTHING, out=tmp_path / "rules")
    assert not (tmp_path / "rules").exists()
    rules = itemsets.rules(**EVERYTHING, out=tmp_path / "rules")
    assert rules.run_report.tasks_resumed >= 4
    naive.check(rules, baskets, 5, **EVERYTHING)


@pytest.mark.parametrize("source", ["memory", "cluster", "folder"])
def test_on_a_cluster(baskets, source, client, tmp_path):
    how = {"client": client, "work_dir": tmp_path / "work"}
    where = {"memory": {}, "cluster": how, "folder": {"out": tmp_path / "itemsets"}}[source]
    with planned(buckets=3, broadcast=False):
        rules = fimdist.mine(baskets, min_count=5, **where).rules(**EVERYTHING, **how)
    naive.check(rules, baskets, 5, **EVERYTHING)


@pytest.mark.parametrize("target", ["all", "closed"])
@pytest.mark.parametrize("limit", [{"min_count": 5, "max_length": 3}, {"top_k": 40}])
def test_results_that_are_cut_short_still_give_right_counts(baskets, target, limit):
    itemsets = fimdist.mine(baskets, target=target, **limit)
    kept = {z for items in itemsets.to_arrow()["items"].to_pylist() for z in naive.subsets(items)}
    right = [
        r for r in naive.all_rules(baskets, 1) if tuple(sorted(r.antecedent + r.consequent)) in kept
    ]
    rules = itemsets.rules(min_confidence=0, max_consequent=None)
    assert right
    assert sorted(rules_of(rules.to_arrow())) == sorted(right)


def test_confidence_is_compared_exactly():
    rules = fimdist.mine([["a", "b"]] * 4 + [["a"], ["z"]], min_count=1).rules(min_confidence=0.8)
    assert Rule(("a",), ("b",), 4, 5, 4) in rules_of(rules.to_arrow())


def test_a_filter_on_the_consequent_keeps_the_measures():
    itemsets = fimdist.mine([["a", "e"], ["a", "e"], ["a"], ["b"]], min_count=1)
    (rule,) = itemsets.rules(min_confidence="50%", consequent="e").to_arrow().to_pylist()
    assert (rule["antecedent"], rule["confidence"], rule["lift"]) == (["a"], 2 / 3, 4 / 3)


def test_filters_take_text_for_integer_labels():
    rules = fimdist.mine([[1, 2**60]] * 2, min_count=1).rules(consequent=str(2**60))
    assert rules_of(rules.to_arrow()) == [Rule((1,), (2**60,), 2, 2, 2)]


def test_all_rules_of_one_basket():
    itemsets = fimdist.mine([list(range(10))], min_count=1)
    assert len(itemsets.rules(max_consequent=None)) == 57_002
    assert len(itemsets.rules()) == 5_110


def test_a_long_closed_itemset():
    itemsets = fimdist.mine([list(range(600)), list(range(599))], min_count=1, target="closed")
    assert len(itemsets.rules(min_confidence=1, drop_redundant=True)) == 599 * 598 + 599
    assert len(itemsets.rules(min_confidence=1, max_length=2)) == 599 * 598 + 599
    with pytest.raises(RunError, match=r"more than 100,000,000 itemsets.*drop_redundant"):
        itemsets.rules()


def test_itemsets_that_no_disk_can_hold_are_refused_at_once():
    itemsets = fimdist.mine([list(range(50))], min_count=1, max_itemsets=None)
    with pytest.raises(RunError, match="GB of disk"):
        itemsets.rules()


def test_no_itemsets_give_no_rules():
    rules = fimdist.mine([["a"], ["b"]], min_support=1.0).rules()
    assert rules.to_arrow().num_rows == len(rules) == 0
    assert rules.to_arrow().column_names[:3] == ["antecedent", "consequent", "count"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "maximal"}, "maximal"),
        ({"min_length": 2}, "min_length"),
        ({"include": ["a"]}, "include"),
    ],
)
def test_results_without_the_counts_are_refused(options, cause):
    itemsets = fimdist.mine([["a", "b"], ["a", "b"], ["a"]], min_count=1, **options)
    with pytest.raises(OptionError, match=f"counts of each itemset's subsets.*{cause}"):
        itemsets.rules()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_confidence": 80}, 'did you mean min_confidence="80%"'),
        ({"min_confidence": float("nan")}, "must be a number"),
        ({"min_lift": -1}, "negative"),
        ({"max_consequent": 0}, "at least 1"),
        ({"max_length": 1}, "no room for a rule"),
        ({"significance": 0}, "above 0"),
        ({"significance": 0.05, "max_consequent": 2}, "one item on the right"),
        ({"top_k": 5, "by": "support"}, "leverage, lift, confidence"),
        ({"measures": ["gini"]}, "one of jaccard"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        fimdist.mine([["a", "b"]], min_count=1).rules(**options)


@settings(max_examples=20)
@given(naive.databases, st.sampled_from(["confidence", "lift"]))
def test_a_reported_value_keeps_exactly_the_rows_that_reach_it(baskets, measure):
    itemsets = fimdist.mine(baskets, min_count=1)
    values = itemsets.rules(min_confidence=0).to_arrow()[measure].to_numpy()
    for value in np.unique(values)[:6]:
        for bound in (value, np.nextafter(value, 0), min(np.nextafter(value, 9), values.max())):
            kept = itemsets.rules(**{"min_confidence": 0, f"min_{measure}": bound})
            assert len(kept) == (values >= bound).sum()


def test_redundancy_is_exact_for_huge_counts():
    def kept(count):
        left = Lists(np.array([0, 1, 3], np.int32), np.array([0, 0, 1], np.uint32))
        right = Lists(np.array([0, 1, 2], np.int32), np.array([2, 2], np.uint32))
        counts, antecedent_counts = np.array([2**54, count]), np.array([2**55, 2**55])
        rules = CodedRules(left, right, counts, antecedent_counts, counts)
        return len(redundancy.RedundancyFilter(10, 3).apply(rules)[0].counts)

    assert (kept(2**54), kept(2**54 + 1)) == (1, 2)


@pytest.mark.parametrize("length", [2, 16, 17, 18, 33, 40])
def test_children_of_itemsets_longer_than_a_vector(length):
    random = np.random.default_rng(length)
    sets = sorted(
        {tuple(sorted(random.choice(60, length, replace=False).tolist())) for _ in range(90)}
    )
    rules = [(items[:at] + items[at + 1 :], items[at]) for items in sets for at in range(length)]
    counts = {left: 10 + n for n, (left, _) in enumerate(rules)}

    def coded(lists, numbers):
        offsets = np.cumsum([0, *map(len, lists)], dtype=np.int32)
        return CodedItemsets(Lists(offsets, np.array(lists, np.uint32).ravel()), np.array(numbers))

    table = CountTable.build([coded([*counts], [*counts.values()])], len(counts) * 4 * (length + 3))
    parents = as_rules(coded(sets, [10] * len(sets)))
    antecedents = child_antecedents(parents)
    found = table.look_up(parents.antecedents, antecedents)
    assert found.tolist() == [counts[left] for left, _ in rules]
    assert not table.look_up(parents.antecedents, whole(parents.antecedents)).any()
    kept = concatenate([*confident_children(parents, antecedents, found, 0.1, np.arange(60), 100)])
    lefts = map(tuple, kept.antecedents.codes.reshape(-1, length - 1).tolist())
    right = [rule for rule in rules if counts[rule[0]] <= 100]
    assert list(zip(lefts, kept.consequents.codes.tolist(), strict=True)) == right


def test_a_hash_that_matches_is_not_enough():
    stored, other = (
        Lists(np.array([0, 2], np.int32), np.array(codes, np.uint32)) for codes in ([1, 2], [1, 3])
    )
    table = CountTable.build([CodedItemsets(stored, np.array([2**40]))], 100)
    assert table.look_up(stored, whole(stored)).tolist() == [2**40]
    colliding = Subsets(*whole(other)[:2], whole(stored).hashes)
    assert table.look_up(other, colliding).tolist() == [0]
