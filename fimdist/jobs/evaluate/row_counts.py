"""Which itemsets a batch of rows needs counted, and how their counts become the rows' columns.

A rule X => Y needs X + Y, X and Y. Its improvement and its productive p also need both counts of
its subrules, which have a part of X.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import (
    CodedItemsets,
    CodedRules,
    Lists,
    concatenate,
    from_block,
    lengths,
    n_rows,
)
from fimdist.core.jit.arrays import Float64s, Int64s
from fimdist.errors import OptionError
from fimdist.jobs.evaluate.significance import fisher_p
from fimdist.rules.measures import AGAINST_SUBRULES

# The subrules of one rule, 65,534 at this length, must fit a batch.
_LONGEST_FOR_IMPROVEMENT = 16

Sides = tuple[Lists, ...]
"""The items of a batch of itemsets, or the antecedents and consequents of a batch of rules."""


def sides_of(rows: tuple) -> Sides:
    return tuple(column for column in rows if isinstance(column, Lists))


def sides_from_block(block: Sequence[np.ndarray]) -> Sides:
    return tuple(from_block(Lists, block[at : at + 2]) for at in range(0, len(block), 2))


def all_items(sides: Sides) -> Lists:
    """Each row's items in one list, in no order."""
    if len(sides) == 1:
        return sides[0]
    n = n_rows(sides)
    offsets, codes = _chained(*sides).take(np.arange(2 * n).reshape(2, n).T.ravel())
    return Lists(offsets[::2].copy(), codes)


class Recounting(NamedTuple):
    """What is to be counted for each row."""

    measures: tuple[str, ...] = ()  # those that take subrules
    values: bool = False
    whole_rows: bool = False  # only X + Y of a rule, as `matches` needs; `rows` then fails

    @classmethod
    def of(cls, extras: Iterable[str], values: bool) -> "Recounting":
        """For rows that have these extra columns now."""
        return cls(tuple(name for name in extras if name in AGAINST_SUBRULES), values)

    @property
    def extras(self) -> dict[str, str]:
        """The extra columns of the counted rows."""
        return dict.fromkeys([*self.measures, *["value"] * self.values], "float64")

    def codes(self, sides: Sides) -> np.ndarray:
        """For each row, the most codes that its itemsets hold."""
        if len(sides) == 1 or self.whole_rows:
            return lengths(sides)
        return 2 * lengths(sides) * (1 + self._n_subrules(sides[0]))

    def n_itemsets(self, sides: Sides) -> int:
        if len(sides) == 1 or self.whole_rows:
            return n_rows(sides)
        return 3 * n_rows(sides) + 2 * int(self._n_subrules(sides[0]).sum())

    def itemsets(self, sides: Sides) -> Lists:
        """The first are the rows' own items, in the order of the rows."""
        if len(sides) == 1 or self.whole_rows:
            return all_items(sides)
        rules, parts = self._subrules(sides[0])
        whole = all_items((parts, sides[1].take(rules)))
        return _chained(all_items(sides), *sides, whole, parts)

    def rows(self, sides: Sides, counts: Int64s, transactions: int) -> CodedItemsets | CodedRules:
        """The rows, from the counts of their `itemsets`."""
        if len(sides) == 1:
            return CodedItemsets(sides[0], counts)
        n = n_rows(sides)
        xy, x, y = counts[: 3 * n].reshape(3, n)
        rules = CodedRules(sides[0], sides[1], xy, x, y)
        extras = (
            self._measure(name, rules, counts[3 * n :], transactions) for name in self.measures
        )
        return rules._replace(extras=tuple(extras))

    def _n_subrules(self, antecedents: Lists) -> Int64s:
        """Not counting the one with no antecedent, whose counts are known."""
        length = antecedents.lengths().astype(np.int64)
        if "improvement" not in self.measures:
            return length * (length > 1) * bool(self.measures)
        if length.max(initial=0) > _LONGEST_FOR_IMPROVEMENT:
            raise OptionError(
                f"the improvement of a rule with over {_LONGEST_FOR_IMPROVEMENT} items on the left "
                "takes too many counts; leave such rules out with filter(max_length=...)"
            )
        return (1 << length) - 2

    def _subrules(self, antecedents: Lists) -> tuple[Int64s, Lists]:
        """The rule that each belongs to, and its antecedent."""
        rules, numbers = _numbered(self._n_subrules(antecedents))
        copies = antecedents.take(rules)
        subrules, places = _numbered(copies.lengths())
        if "improvement" in self.measures:
            return rules, copies.keep((numbers[subrules] + 1) >> places & 1 == 1)
        return rules, copies.keep(places != numbers[subrules])

    def _measure(self, name: str, rules: CodedRules, counts: Int64s, transactions: int) -> Float64s:
        n = n_rows(rules)
        owners, parts = self._subrules(rules.antecedents)
        # The subrule with no antecedent joins the others.
        owners, part_lengths = np.append(owners, np.arange(n)), np.pad(parts.lengths(), (0, n))
        empty = [rules.consequent_counts, np.full(n, transactions)]
        sub_xy, sub_x = np.hstack([counts.reshape(2, -1), empty]).astype(float)
        xy, x = rules.counts[owners], rules.antecedent_counts[owners]
        if name == "improvement":
            worst = np.full(n, np.inf)
            np.minimum.at(worst, owners, (xy * sub_x - sub_xy * x) / np.maximum(x * sub_x, 1))
            return np.where(rules.antecedent_counts, worst, np.nan)
        worst, parent = np.zeros(n), part_lengths == rules.antecedents.lengths()[owners] - 1
        p = fisher_p(xy[parent], x[parent], sub_xy[parent], sub_x[parent], sides=1)
        np.maximum.at(worst, owners[parent], p)
        return worst


def _chained(*lists: Lists) -> Lists:
    return concatenate([(each,) for each in lists])[0]


def _numbered(sizes: np.ndarray) -> tuple[Int64s, Int64s]:
    """For each member of groups of these sizes: its group, and its place there."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return groups, np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]
