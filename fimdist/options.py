"""What to mine (`Query`) and with what (`Resources`), checked before any work starts."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal, get_args

from fimdist.errors import OptionError

Target = Literal["all", "closed", "maximal"]
Algorithm = Literal["afopt", "afopt-classic", "cofi"]
LayoutName = Literal["baskets", "long", "onehot", "table"]

DEFAULT_MAX_ITEMSETS = 10**9
# Numba, pyarrow and Dask take about 200 MB before any data is read, and compiling adds to that.
LEAST_MEMORY = 512 * 10**6

_THRESHOLDS = ("min_support", "min_confidence", "min_lift", "min_improvement", "significance")
_LIMITS = ("min_count", "top_k", "max_length", "max_consequent", "max_itemsets")
_ITEMS = ("include", "exclude", "antecedent", "antecedent_from", "consequent")


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which itemsets are wanted. Values may come as users type them, such as "1%"."""

    min_support: Fraction | None = None
    min_count: int | None = None
    top_k: int | None = None
    target: Target = "all"
    min_length: int = 1
    max_length: int | None = None
    include: tuple = ()
    exclude: tuple = ()
    max_itemsets: int | None = DEFAULT_MAX_ITEMSETS
    algorithm: Algorithm = "afopt"

    def __post_init__(self) -> None:
        if self.min_support is None and self.min_count is None and self.top_k is None:
            raise OptionError(
                "give min_support, min_count or top_k; "
                "a forecast shows what each threshold would find"
            )
        tidy_options(self)
        check_choice("target", self.target, get_args(Target))
        check_choice("algorithm", self.algorithm, get_args(Algorithm))
        self._check_agreement()

    def _check_agreement(self) -> None:
        if self.max_length is not None and self.min_length > self.max_length:
            raise OptionError(f"min_length={self.min_length} is above max_length={self.max_length}")
        if self.top_k is not None and self.target == "maximal":
            raise OptionError(
                "maximal itemsets are defined by a threshold: "
                "give min_support or min_count in place of top_k"
            )
        if both := [label for label in self.include if str(label) in map(str, self.exclude)]:
            raise OptionError(f"{both[0]!r} is in both include and exclude")

    def threshold(self, transactions: int) -> int:
        """The least count of a wanted itemset. Top-k may raise it."""
        return least_count(self.min_support, self.min_count, transactions)

    def as_record(self) -> dict[str, Any]:
        """The options that tell one run from another, in plain types for a manifest."""
        record = {name: as_plain(value) for name, value in vars(self).items()}
        del record["max_itemsets"]  # A run that it stopped can go on under a higher limit.
        return record


@dataclass(frozen=True, kw_only=True)
class Resources:
    """Where and within what limits a job runs. `memory` may come as text, such as "4GB"."""

    memory: int | None = None
    workers: int | None = None
    client: Any = None
    work_dir: str | None = None
    progress: bool = False
    whole_process: bool = False
    """Whether `memory` includes what the process held before the job, as for the command line."""

    def __post_init__(self) -> None:
        fields = vars(self)
        if self.memory is not None:
            fields["memory"] = _bytes(self.memory)
        if self.workers is not None:
            fields["workers"] = whole_number("workers", self.workers)
        if self.work_dir is not None:
            fields["work_dir"] = os.fspath(self.work_dir)


def tidy_options(options: Any) -> None:
    """Check the thresholds, numbers and items of a dataclass, and give each its one type."""
    values = vars(options)  # The class is frozen, so tidied values go in through its dict.
    for name, value in values.items():
        if name in _THRESHOLDS:
            values[name] = as_threshold(name, value)
        elif name in _ITEMS:
            values[name] = as_labels(value)
        elif name in _LIMITS and value is not None:
            values[name] = whole_number(name, value)
    if values["min_length"] is not None or type(options).min_length:  # None only as a default
        values["min_length"] = whole_number("min_length", values["min_length"])


def as_plain(value: Any) -> Any:
    """A tidied option in the types of a manifest."""
    if isinstance(value, tuple):
        return sorted(map(str, value))
    return str(value) if isinstance(value, Fraction) else value


def as_threshold(name: str, value: Any) -> Fraction | None:
    """The checked value of min_support, min_confidence, min_lift or the like. None stays None.

    It is the decimal that was typed: 0.07 is 7/100, and so is "7%".
    """
    if value is None:
        return None
    text = str(value).strip()
    try:
        bound = Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        rounded = float(bound)
    except (ValueError, ArithmeticError):
        raise OptionError(f'{name} must be a number such as 0.01 or "1%", not {value!r}') from None
    if name == "min_lift":
        if bound < 0:
            raise OptionError(f"min_lift cannot be negative, as {value} is")
        return bound
    takes_zero = name not in ("min_support", "significance")
    if 0 < bound <= 1 or (takes_zero and bound == 0):
        return bound
    guesses = []
    if bound > 1 and "%" not in text:
        if bound.denominator == 1 and name == "min_support":
            guesses.append(f"min_count={bound}")
        if bound <= 100:
            guesses.append(f'{name}="{rounded:g}%"')
    span = "from 0 to 1" if takes_zero else "above 0 and at most 1"
    guess = f"; did you mean {' or '.join(guesses)}?" if guesses else ""
    raise OptionError(f"{name} is a fraction {span}, not {value}{guess}")


def reaches(reported: Any, bound: Fraction | None) -> Any:
    """The rule for every threshold: the value, as a result reports it, is at least the bound.

    Both are the floats nearest to their fractions. So equal fractions pass, and so does a value
    that was copied from a result. `reported` is a float or an array of them.
    """
    return reported >= (-math.inf if bound is None else float(bound))


def least_count(min_support: Fraction | None, min_count: int | None, transactions: int) -> int:
    """The least count that `reaches` both thresholds."""
    count = math.ceil((min_support or 0) * transactions)
    if count > 1 and reaches((count - 1) / transactions, min_support):
        count -= 1
    return max(count, min_count or 1)


def rounded_down(reported: float, digits: int) -> Decimal:
    """A value to show in few significant digits. Copied as a threshold, it keeps its own row."""
    return Context(digits, ROUND_FLOOR).create_decimal(str(reported))


def whole_number(name: str, value: Any) -> int:
    """`value` as an int of at least 1. Floats such as 1e6 pass when they are whole."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or not 1 <= value < 2**63:
        raise OptionError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def as_labels(labels: Any) -> tuple:
    """None, one label or several, as a tuple without repeats. As in a search, 1 and "1" are one."""
    if labels is None:
        return ()
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        return (labels,)
    return tuple({str(label): label for label in labels}.values())


def _bytes(memory: Any) -> int:
    from dask.utils import parse_bytes

    try:
        size = parse_bytes(memory if isinstance(memory, str) else int(memory))
    except (ValueError, TypeError, OverflowError):
        raise OptionError(f'memory must be a size such as "4GB", not {memory!r}') from None
    if size < LEAST_MEMORY:
        raise OptionError(f'memory must be at least "512MB", not {memory!r}')
    return size
