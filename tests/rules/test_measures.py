import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fimdist
from fimdist.rules.measures import MEASURES, Counts, _log_fisher_p


def measure(name, xy, x, y, n):
    return MEASURES[name](Counts(*(np.array([float(c)]) for c in (xy, x, y)), float(n)))[0]


@given(st.integers(1, 60), *[st.integers(0, 200)] * 3)
def test_fisher_p_is_the_hypergeometric_tail(both, only_x, only_y, neither):
    x, y, n = both + only_x, both + only_y, both + only_x + only_y + neither
    ways = sum(math.comb(y, k) * math.comb(n - y, x - k) for k in range(both, min(x, y) + 1))
    right = float(Fraction(ways, math.comb(n, x)))
    assert measure("fisher_p", both, x, y, n) == pytest.approx(right, rel=1e-9, abs=0)


def test_an_item_in_every_transaction_gives_no_nan():
    values = {name: measure(name, 3, 3, 5, 5) for name in MEASURES}
    assert values["conviction"] == math.inf
    assert values["lift"] == values["fisher_p"] == 1
    assert values["certainty"] == values["zhang"] == values["chi_squared"] == 0


@pytest.mark.filterwarnings("error")
def test_a_ratio_over_a_count_of_zero_is_nan():
    values = {name: measure(name, 0, 0, 2, 5) for name in MEASURES}
    known = {"support": 0, "leverage": 0, "jaccard": 0, "fisher_p": 1, "imbalance": 1}
    assert {name: value for name, value in values.items() if not math.isnan(value)} == known
    assert math.isnan(measure("support", 0, 0, 0, 0))


def test_imbalance_cosine_and_odds_ratio():
    values = [measure(name, 3, 4, 9, 20) for name in ("imbalance", "cosine", "odds_ratio")]
    assert values == [5 / 10, 3 / 6, 3 * 10 / (1 * 6)]
    assert (measure("odds_ratio", 3, 3, 9, 20), measure("odds_ratio", 3, 3, 5, 5)) == (math.inf, 1)


@pytest.mark.parametrize(
    "counts",
    [
        (30, 60, 70, 200),
        (500, 500, 600, 1200),
        (9000, 10**4, 10**4, 10**6),
        (5200, 10**4, 10**6, 2e6),
    ],
)
def test_the_logarithm_of_p_agrees_with_scipy_where_p_is_below_every_float(counts):
    from scipy.stats import hypergeom

    xy, x, y, n = counts
    (ours,) = _log_fisher_p(Counts(*(np.array([float(c)]) for c in (xy, x, y)), float(n)))
    assert ours == pytest.approx(hypergeom.logsf(xy - 1, int(n), y, x), rel=1e-8)


def test_measures_agree_with_mlxtend():
    peer = pytest.importorskip("mlxtend.frequent_patterns")
    rows = np.random.default_rng(2).random((200, 6)) < 0.5
    itemsets = fimdist.mine([np.flatnonzero(row).tolist() for row in rows], min_count=5)
    theirs = peer.association_rules(itemsets.to_mlxtend(), len(rows), min_threshold=0)
    ours = itemsets.rules(min_confidence=0, max_consequent=None, measures="all").to_mlxtend()
    both = ours.merge(theirs, on=["antecedents", "consequents"], suffixes=("", " (theirs)"))
    assert len(both) == len(ours) == len(theirs) > 100
    for name in ours.columns.intersection(theirs.columns).drop(["antecedents", "consequents"]):
        np.testing.assert_allclose(both[name], both[f"{name} (theirs)"], atol=1e-12, err_msg=name)
