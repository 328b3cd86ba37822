"""Fisher's exact test, in logarithms, since p may be far below the least float."""

import math

from fimdist.core.jit.compiler import anywhere, step

# A term this far below the sum so far, and all after it, no longer change a float.
_NEGLIGIBLE = 1e-17
# Chances whose logarithms differ by less are equal, as in R; `lgamma` adds its own rounding.
_TIE, _LGAMMA_ERROR = 1e-7, 2e-15


@step
def log_fisher_p(xy: float, x: float, y: float, n: float) -> float:
    """The chance that x of n transactions, drawn at random, hold xy or more of some y."""
    if xy * n > x * y:
        return log_upper_tail(xy, x, y, n)
    # Fewer than xy with Y means over x - xy without it, which is the short tail.
    return math.log1p(-math.exp(log_upper_tail(x - xy + 1, x, n - y, n)))


@step
def log_two_sided_p(xy: float, x: float, y: float, n: float) -> float:
    """The chance that they hold a number of those which is no likelier than xy."""
    if xy * n < x * y:
        xy, y = x - xy, n - y
    bound = _log_chance(xy, x, y, n) + _TIE + _LGAMMA_ERROR * math.lgamma(n + 1)
    # Chances rise up to the mode, so bisection finds where the lower tail ends.
    unlikely, likely = max(0, x + y - n) - 1, min((x + 1) * (y + 1) // (n + 2), xy)
    if _log_chance(likely, x, y, n) <= bound:
        return 0.0
    while likely - unlikely > 1:
        middle = (unlikely + likely) // 2
        if _log_chance(middle, x, y, n) <= bound:
            unlikely = middle
        else:
            likely = middle
    upper, lower = log_upper_tail(xy, x, y, n), log_upper_tail(x - unlikely, x, n - y, n)
    return min(upper + math.log1p(math.exp(lower - upper)), 0.0)


@step
def log_upper_tail(xy: float, x: float, y: float, n: float) -> float:
    """The sum of the hypergeometric terms from xy on, which must lie above the mean."""
    if xy > min(x, y):
        return -math.inf
    first = _log_chance(xy, x, y, n)
    term, total = 1.0, 0.0
    while term > total * _NEGLIGIBLE:
        total += term
        term *= (x - xy) * (y - xy) / ((xy + 1) * (n - x - y + xy + 1))
        xy += 1
    return first + math.log(total)


@step
def _log_chance(xy: float, x: float, y: float, n: float) -> float:
    return log_choose(y, xy) + log_choose(n - y, x - xy) - log_choose(n, x)


@anywhere
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
