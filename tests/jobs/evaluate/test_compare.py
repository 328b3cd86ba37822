import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fimdist
from fimdist.jobs.evaluate.significance import fisher_p
from tests import oracle
from tests.jobs.evaluate.pieces import in_small_pieces
from tests.rules import naive

pytestmark = pytest.mark.filterwarnings("ignore::fimdist.FimdistWarning")

queries = st.sampled_from(
    [
        {"min_count": 2},
        {"min_count": 1, "target": "closed"},
        {"min_count": 2, "target": "maximal"},
        {"min_count": 1, "include": ["a"], "exclude": ["b"], "max_length": 3},
        {"top_k": 5, "min_length": 2},
    ]
)


def scipy_p(hits, trials):
    return stats.fisher_exact([[h, n - h] for h, n in zip(hits, trials, strict=True)]).pvalue


@settings(max_examples=30)
@given(naive.databases, naive.databases, queries, st.booleans())
def test_itemsets_of_either_side_are_counted_on_both(before, after, query, in_pieces):
    with in_small_pieces(in_pieces):
        compared = fimdist.compare(before, after, **query)
    rows = compared.to_arrow().to_pylist()
    wanted = oracle.mine(before, **query) | oracle.mine(after, **query)
    assert sorted(row["items"] for row in rows) == sorted(map(sorted, wanted))
    assert len(compared) == len(wanted)
    sizes = len(before), len(after)
    for row in rows[:20]:
        counts = [naive.counter(side)(tuple(row["items"])) for side in (before, after)]
        assert [row["count_before"], row["count_after"]] == counts
        assert [row["support_before"], row["support_after"]] == list(np.divide(counts, sizes))
        assert row["p"] == pytest.approx(scipy_p(counts, sizes))


@settings(max_examples=25)
@given(naive.databases, naive.databases, naive.selections(), st.booleans())
def test_rules_of_either_side_are_counted_on_both(before, after, options, in_pieces):
    options = {"min_confidence": 0.5} | options
    with in_small_pieces(in_pieces):
        rows = fimdist.compare(before, after, min_count=2, **options).to_arrow().to_pylist()
    wanted = {rule[:2] for side in (before, after) for rule in naive.select(side, 2, **options)}
    sides = [(tuple(row["antecedent"]), tuple(row["consequent"])) for row in rows]
    assert sorted(sides) == sorted(wanted)
    for (x, y), row in zip(sides[:20], rows, strict=False):
        for name, count in {"before": naive.counter(before), "after": naive.counter(after)}.items():
            assert row[f"count_{name}"] == count(x + y)
            assert row[f"antecedent_count_{name}"] == count(x)
            assert row[f"consequent_count_{name}"] == count(y)
            assert row[f"confidence_{name}"] == (count(x + y) / count(x) if count(x) else None)
        hits = row["count_before"], row["count_after"]
        trials = row["antecedent_count_before"], row["antecedent_count_after"]
        assert row["p"] == pytest.approx(scipy_p(hits, trials))


@pytest.mark.parametrize("scale", [3, 40, 5000, 10**6])
def test_the_two_sided_p_agrees_with_scipy(scale):
    rng = np.random.default_rng(scale)
    trials = rng.integers(0, scale + 1, (2, 100))
    trials[1, :30] = trials[0, :30]  # The two tails then have terms that tie.
    shares = rng.random(100) ** 3
    hits = rng.binomial(trials, [shares, shares * rng.choice([1, 1, 0.99, 0.7], 100)])
    ours = fisher_p(hits[0], trials[0], hits.sum(axis=0), trials.sum(axis=0), sides=2)
    right = list(map(scipy_p, hits.T, trials.T))
    assert ours == pytest.approx(right, rel=1e-6, abs=1e-300)


BEFORE, AFTER = [["a", "b"]] * 9 + [["a"]], [["a"]] * 8 + [["a", "c"]] * 2


@pytest.mark.parametrize("options", [{}, {"min_confidence": 0.1, "measures": "improvement"}])
def test_a_comparison_is_a_result(options, tmp_path):
    compared = fimdist.compare(BEFORE, AFTER, min_count=2, out=tmp_path / "out", **options)
    in_memory = fimdist.compare(BEFORE, AFTER, min_count=2, **options)
    stored, table = fimdist.load(tmp_path / "out"), compared.to_arrow()
    assert isinstance(stored, fimdist.Comparison)
    assert stored.to_arrow() == table == in_memory.to_arrow() == pq.read_table(tmp_path / "out")
    assert (stored.n_before, stored.n_after) == (10, 10)
    assert stored.head(1)["p"][0].as_py() == pytest.approx(scipy_p([9, 0], [10, 10]))
    assert "compared" in repr(stored)
    assert len(stored.filter(where="count_after = 0")) == 2
    assert (
        fimdist.compare(BEFORE, AFTER, min_count=2, out=tmp_path / "out", **options).run_report
        is None
    )
    for suffix in ("csv", "jsonl", "parquet", "txt", "html", "xlsx"):
        stored.write(tmp_path / f"x.{suffix}")
        stored.write(tmp_path / f"x.{suffix}", overwrite=True)
    assert (tmp_path / "x.csv").read_text().splitlines()[0] == ",".join(table.column_names)


def test_the_columns_of_itemsets():
    names = fimdist.compare(BEFORE, AFTER, min_count=99).schema.names
    assert names == ["items", "count_before", "count_after", "support_before", "support_after", "p"]


def test_numbers_on_one_side_and_text_on_the_other():
    rows = fimdist.compare([[9, 10]], [["9", "10"]] * 2, min_count=1, min_length=2).to_arrow()
    assert rows.select(range(3)).to_pylist() == [
        {"items": ["10", "9"], "count_before": 1, "count_after": 2}
    ]


def test_the_halves_of_groceries(halves):
    assert len(fimdist.compare(*halves, min_count=10)) == 6186


def test_options_that_were_chosen_for_the_user_are_remarked_on():
    with pytest.warns(fimdist.FimdistWarning, match="top_k=100 and significance=0.05"):
        fimdist.compare([["a", "b"]], [["a", "b"]], min_confidence=0.5)
