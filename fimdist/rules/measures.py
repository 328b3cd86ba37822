"""The measures of a rule X => Y, all from four counts."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, lengths
from fimdist.core.jit.arrays import ConstFloat64s, Float64s
from fimdist.core.jit.compiler import kernel
from fimdist.rules.fisher import log_fisher_p


class Counts(NamedTuple):
    """The numbers of transactions that hold X and Y, that hold X, that hold Y, and of all."""

    xy: ConstFloat64s
    x: ConstFloat64s
    y: ConstFloat64s
    n: float

    @classmethod
    def of(cls, rules: CodedRules, transactions: int) -> "Counts":
        xy, x, y = rules.counts, rules.antecedent_counts, rules.consequent_counts
        return cls(xy.astype(float), x.astype(float), y.astype(float), float(transactions))

    def excess(self) -> Float64s:
        """n times the amount by which xy exceeds what independence would give."""
        return self.n * self.xy - self.x * self.y


def _ratio(above: Any, below: Any, otherwise: Any = math.nan) -> Float64s:
    return np.divide(above, below, out=np.full_like(above, otherwise), where=below != 0)


def _association(above: Float64s, below: Float64s, c: Counts, independent: float = 0) -> Float64s:
    """X or Y in every transaction makes them independent. If one is in none, nothing is known."""
    return _ratio(above, below, np.where(c.x * c.y == 0, math.nan, independent))


def _conviction(c: Counts) -> Float64s:
    return _ratio(c.x * (c.n - c.y), c.n * (c.x - c.xy), np.where(c.x, math.inf, math.nan))


def _odds_ratio(c: Counts) -> Float64s:
    agree, differ = c.xy * (c.n - c.x - c.y + c.xy), (c.x - c.xy) * (c.y - c.xy)
    return np.where((differ == 0) & (agree > 0), math.inf, _association(agree, differ, c, 1))


def _log_fisher_p(counts: Counts) -> Float64s:
    logs = np.empty(len(counts.xy))
    _test_rules(counts, logs)
    return logs


Measure = Callable[[Counts], Float64s]

# Counts of zero come from evaluating rules on other data. A ratio over zero is NaN.
STANDARD: dict[str, Measure] = {
    "support": lambda c: _ratio(c.xy, c.n),
    "confidence": lambda c: _ratio(c.xy, c.x),
    "lift": lambda c: _ratio(c.n * c.xy, c.x * c.y),
    "leverage": lambda c: _ratio(c.excess(), c.n * c.n),
    "conviction": _conviction,
}
EXTRA: dict[str, Measure] = {
    "jaccard": lambda c: _ratio(c.xy, c.x + c.y - c.xy),
    "kulczynski": lambda c: (_ratio(c.xy, c.x) + _ratio(c.xy, c.y)) / 2,
    "certainty": lambda c: _association(c.excess(), c.x * (c.n - c.y), c),
    "zhang": lambda c: _association(
        c.excess(), np.maximum(c.xy * (c.n - c.x), c.x * (c.y - c.xy)), c
    ),
    "chi_squared": lambda c: _association(
        c.n * c.excess() ** 2, c.x * c.y * (c.n - c.x) * (c.n - c.y), c
    ),
    "fisher_p": lambda c: np.exp(_log_fisher_p(c)),
    "imbalance": lambda c: _ratio(np.abs(c.x - c.y), c.x + c.y - c.xy),
    "cosine": lambda c: _ratio(c.xy, np.sqrt(c.x * c.y)),
    "odds_ratio": _odds_ratio,
}
MEASURES = STANDARD | EXTRA
# These take the counts of other rules, so they are stored.
AGAINST_SUBRULES = ("improvement", "productive_p")


def ranked_by(measure: str, transactions: int, rules: CodedRules) -> Iterator[np.ndarray]:
    """Scores to rank rules by, largest first. Ties go to confidence, then lift, then count."""
    counts = Counts.of(rules, transactions)
    for name in dict.fromkeys([measure, "confidence", "lift", "count"]):
        if name == "fisher_p":
            yield -_log_fisher_p(counts)
        else:
            yield rules.counts if name == "count" else MEASURES[name](counts)


def top_k_scores(measure: str, transactions: int, rules: CodedRules) -> list[np.ndarray]:
    """The order of top-k, largest first. Ties go to the larger count, then to the shorter rule."""
    return [MEASURES[measure](Counts.of(rules, transactions)), rules.counts, -lengths(rules)]


@kernel
def _test_rules(counts: Counts, out: Float64s) -> None:
    for rule in range(len(out)):
        out[rule] = log_fisher_p(counts.xy[rule], counts.x[rule], counts.y[rule], counts.n)
