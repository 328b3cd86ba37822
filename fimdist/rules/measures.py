"""The measures of a rule X => Y, all from four counts."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.arrow import pooled
from fimdist.core.coded import CodedRules, lengths
from fimdist.core.jit.arrays import ConstFloat64s, Float64s
from fimdist.core.jit.compiler import inline, kernel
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


class _Standard(NamedTuple):
    support: Float64s
    confidence: Float64s
    lift: Float64s
    leverage: Float64s
    conviction: Float64s


def standard_measures(counts: Counts) -> dict[str, Float64s]:
    """The measures that every rule has. One pass gives all of them as quickly as NumPy one."""
    out = _Standard._make(pooled(len(counts.xy), np.float64) for _ in _Standard._fields)
    _measure_rules(counts, out)
    return out._asdict()


def _standard(name: str, counts: Counts) -> Float64s:
    return standard_measures(counts)[name]


def _odds_ratio(c: Counts) -> Float64s:
    agree, differ = c.xy * (c.n - c.x - c.y + c.xy), (c.x - c.xy) * (c.y - c.xy)
    return np.where((differ == 0) & (agree > 0), math.inf, _association(agree, differ, c, 1))


def _log_fisher_p(counts: Counts) -> Float64s:
    logs = np.empty(len(counts.xy))
    _test_rules(counts, logs)
    return logs


Measure = Callable[[Counts], Float64s]

# Counts of zero come from evaluating rules on other data. A ratio over zero is NaN.
STANDARD: dict[str, Measure] = {name: partial(_standard, name) for name in _Standard._fields}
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


@inline
def lift(xy: float, x: float, y: float, n: float) -> float:
    return n * xy / (x * y)


@inline
def leverage(xy: float, x: float, y: float, n: float) -> float:
    return (n * xy - x * y) / (n * n)


@kernel
def _measure_rules(counts: Counts, out: _Standard) -> None:
    """Two loops, since one over so many arrays would not be vectorised."""
    n = counts.n
    for rule in range(len(counts.xy)):
        xy, x, y = counts.xy[rule], counts.x[rule], counts.y[rule]
        out.lift[rule], out.leverage[rule] = lift(xy, x, y, n), leverage(xy, x, y, n)
    for rule in range(len(counts.xy)):
        xy, x, y = counts.xy[rule], counts.x[rule], counts.y[rule]
        out.support[rule], out.confidence[rule] = xy / n, xy / x
        out.conviction[rule] = math.inf if (x == xy) & (x > 0) else x * (n - y) / (n * (x - xy))


@kernel
def _test_rules(counts: Counts, out: Float64s) -> None:
    for rule in range(len(out)):
        out[rule] = log_fisher_p(counts.xy[rule], counts.x[rule], counts.y[rule], counts.n)
