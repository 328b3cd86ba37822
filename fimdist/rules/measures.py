"""The measures of a rule X => Y, all from four counts."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules
from fimdist.core.jit.arrays import ConstFloat64s, Float64s
from fimdist.core.jit.compiler import inline, kernel

# A term this far below the sum so far, and all after it, no longer change a float.
_NEGLIGIBLE = 1e-17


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


def _ratio(above: Float64s, below: Float64s, otherwise: float) -> Float64s:
    return np.divide(above, below, out=np.full_like(above, otherwise), where=below != 0)


def _fisher_p(counts: Counts) -> Float64s:
    p = np.empty(len(counts.xy))
    _hypergeometric_tails(counts, p)
    return p


Measure = Callable[[Counts], Float64s]

STANDARD: dict[str, Measure] = {
    "support": lambda c: c.xy / c.n,
    "confidence": lambda c: c.xy / c.x,
    "lift": lambda c: c.n * c.xy / (c.x * c.y),
    "leverage": lambda c: c.excess() / c.n**2,
    "conviction": lambda c: _ratio(c.x * (c.n - c.y), c.n * (c.x - c.xy), math.inf),
}
# Where X or Y is in every transaction they are independent, and 0 / 0 stands for 0.
EXTRA: dict[str, Measure] = {
    "jaccard": lambda c: c.xy / (c.x + c.y - c.xy),
    "kulczynski": lambda c: (c.xy / c.x + c.xy / c.y) / 2,
    "certainty": lambda c: _ratio(c.excess(), c.x * (c.n - c.y), 0),
    "zhang": lambda c: _ratio(c.excess(), np.maximum(c.xy * (c.n - c.x), c.x * (c.y - c.xy)), 0),
    "chi_squared": lambda c: _ratio(
        c.n * c.excess() ** 2, c.x * c.y * (c.n - c.x) * (c.n - c.y), 0
    ),
    "fisher_p": _fisher_p,
}
MEASURES = STANDARD | EXTRA


def ranked_by(measure: str, transactions: int, rules: CodedRules) -> Iterator[np.ndarray]:
    """Scores to rank rules by, largest first. Ties go to confidence, then lift, then count."""
    counts = Counts.of(rules, transactions)
    for name in dict.fromkeys([measure, "confidence", "lift", "count"]):
        score = rules.counts if name == "count" else MEASURES[name](counts)
        yield -score if name == "fisher_p" else score


@kernel
def _hypergeometric_tails(counts: Counts, out: Float64s) -> None:
    """Fisher's one-sided p: the chance of xy or more joint transactions under independence."""
    n = counts.n
    for rule in range(len(out)):
        xy, x, y = counts.xy[rule], counts.x[rule], counts.y[rule]
        if xy * n > x * y:
            out[rule] = _upper_tail(xy, x, y, n)
        else:  # Fewer than xy with Y means over x - xy without it, which is the short tail.
            out[rule] = 1 - _upper_tail(x - xy + 1, x, n - y, n)


@inline
def _upper_tail(xy: float, x: float, y: float, n: float) -> float:
    """The sum of the hypergeometric terms from xy on, which fall since xy is above the mean."""
    if xy > min(x, y):
        return 0.0
    term = math.exp(_log_choose(y, xy) + _log_choose(n - y, x - xy) - _log_choose(n, x))
    total = 0.0
    while term > total * _NEGLIGIBLE:
        total += term
        term *= (x - xy) * (y - xy) / ((xy + 1) * (n - x - y + xy + 1))
        xy += 1
    return total


@inline
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
