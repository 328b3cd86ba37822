"""What each column of a result is called, what it means, and how its values are written."""

import math
from decimal import ROUND_FLOOR, Decimal
from typing import NamedTuple

from fimdist.options import rounded_down

PERIODS = ("_before", "_after")  # A comparison has most columns twice.


class ResultColumn(NamedTuple):
    name: str
    title: str
    meaning: str
    style: str  # "items", or a key of _STYLES
    main: bool  # shown without being asked for


# By name: the title, the meaning, the style, and whether it is a main column.
_KNOWN = {
    "group": ("Group", "shares are within it", "items", True),
    "items": ("Items", "found together in a transaction", "items", True),
    "antecedent": ("If", "a transaction holds all of these", "items", True),
    "consequent": ("Then", "it may hold these too", "items", True),
    "count": ("Transactions", "how many hold all the items", "whole", True),
    "support": ("Support", "their share of all transactions", "percent", True),
    "confidence": ("Confidence", "how often Then comes with If", "percent", True),
    "lift": ("Lift", "2\N{MULTIPLICATION SIGN} is twice as often as by chance", "times", True),
    "value": ("Value", "what these items were worth there", "money", True),
    "p": ("p-value", "how often chance alone does this", "number", True),
    "antecedent_count": ("With If", "transactions that hold If", "whole", False),
    "consequent_count": ("With Then", "transactions that hold Then", "whole", False),
    "leverage": ("Leverage", "support beyond what chance would give", "percent", False),
    "conviction": ("Conviction", "how many times rarer than usual a miss is", "number", False),
    "improvement": ("Improvement", "confidence gained over any shorter If", "percent", False),
    "jaccard": ("Jaccard", "of those with If or Then, the share with both", "percent", False),
    "kulczynski": ("Kulczynski", "the mean confidence of both directions", "percent", False),
    "cosine": ("Cosine", "the geometric mean confidence of both directions", "percent", False),
    "imbalance": ("Imbalance", "0 if If and Then are equally common, up to 1", "number", False),
    "odds_ratio": ("Odds ratio", "the odds of Then with If, over those without", "number", False),
    "certainty": ("Certainty", "the part of Then's misses that If removes", "number", False),
    "zhang": ("Zhang", "from -1, never together, to 1, Then only with If", "number", False),
    "chi_squared": ("Chi-squared", "above 3.84, unlikely to be chance", "number", False),
    "fisher_p": ("Fisher's p", "how often chance alone gives such a link", "number", False),
    "productive_p": ("Productive p", "the same, for If's least useful item", "number", False),
}


def columns_of(names: list[str]) -> list[ResultColumn]:
    """The main columns first. Before and after stand side by side."""
    columns = []
    for name in names:
        base, period = split_period(name)
        title, meaning, style, main = _KNOWN.get(base, (base, "", "number", False))
        if period:
            title = f"{title} {period[1:]}"
            main = base in ("count", "confidence" if "antecedent" in names else "support")
        columns.append(ResultColumn(name, title, meaning, style, main))
    order = {base: place for place, base in enumerate(_KNOWN)}
    return sorted(columns, key=lambda c: (not c.main, order.get(split_period(c.name)[0], math.inf)))


def split_period(name: str) -> tuple[str, str]:
    period = next(filter(name.endswith, PERIODS), "")
    return name.removesuffix(period), period


def percent(share: float) -> str:
    if abs(share) < 0.01:
        return f"{rounded_down(share, 2).normalize():%}"
    return f"{_floor(share, '0.001'):%}"


def _floor(value: float, step: str) -> Decimal:
    """Shares and lifts are rounded down, so that one copied as a threshold keeps its own row."""
    return Decimal(str(value)).quantize(Decimal(step), ROUND_FLOOR)


def _three_digits(value: float) -> str:
    if 0 < value < 0.0001:  # Many readers do not know 1e-21.
        return "under 0.0001"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


# The report's script has the same styles, for the rows that it draws.
_STYLES = {
    "whole": "{:,.0f}".format,
    "percent": percent,
    "times": lambda value: f"{_floor(value, '0.01'):,}\N{MULTIPLICATION SIGN}",
    "money": "{:,.2f}".format,
    "number": _three_digits,
}


def format_number(value: float, style: str) -> str:
    if math.isfinite(value):
        return _STYLES[style](value)
    return "\N{EN DASH}" if math.isnan(value) else "∞"
