"""Fisher's exact one-sided test, in logarithms, since p may be far below the least float."""

import math

from fimdist.core.jit.compiler import anywhere, step

# A term this far below the sum so far, and all after it, no longer change a float.
_NEGLIGIBLE = 1e-17


@step
def log_fisher_p(xy: float, x: float, y: float, n: float) -> float:
    """The chance that x of n transactions, drawn at random, hold xy or more of some y."""
    if xy * n > x * y:
        return log_upper_tail(xy, x, y, n)
    # Fewer than xy with Y means over x - xy without it, which is the short tail.
    return math.log1p(-math.exp(log_upper_tail(x - xy + 1, x, n - y, n)))


@step
def log_upper_tail(xy: float, x: float, y: float, n: float) -> float:
    """The sum of the hypergeometric terms from xy on, which must lie above the mean."""
    if xy > min(x, y):
        return -math.inf
    first = log_choose(y, xy) + log_choose(n - y, x - xy) - log_choose(n, x)
    term, total = 1.0, 0.0
    while term > total * _NEGLIGIBLE:
        total += term
        term *= (x - xy) * (y - xy) / ((xy + 1) * (n - x - y + xy + 1))
        xy += 1
    return first + math.log(total)


@anywhere
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
