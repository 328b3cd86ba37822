"""Room for the rules of one consequent, as a search finds them."""

from typing import NamedTuple

import numpy as np

from fimdist.core.coded import CodedRules, Lists, ListsBuffer
from fimdist.core.jit.arrays import Float64s, Int64s, UInt32s
from fimdist.core.jit.compiler import inline
from fimdist.rules.selection import Selection
from fimdist.rules.subrules import LONGEST_ANTECEDENT, Verdict, with_measures


class RuleBuffer(NamedTuple):
    antecedents: ListsBuffer
    counts: Int64s
    antecedent_counts: Int64s
    improvement: Float64s
    log_p: Float64s

    @classmethod
    def allocate(cls, rules: int) -> "RuleBuffer":
        antecedents = ListsBuffer.allocate(rules, rules * (LONGEST_ANTECEDENT + 1))
        return cls(antecedents, *np.empty((2, rules), np.int64), *np.empty((2, rules)))

    def copy_out(self, n: int, item: int, y: int, selection: Selection) -> CodedRules:
        """The first n rules, whose consequent is this item, of count y."""
        rules = CodedRules(
            Lists._make(part.copy() for part in self.antecedents.filled(n)),
            Lists(np.arange(n + 1, dtype=np.int32), np.full(n, item, np.uint32)),
            self.counts[:n].copy(),
            self.antecedent_counts[:n].copy(),
            np.full(n, y),
        )
        return with_measures(rules, selection, self.improvement[:n], self.log_p[:n])


@inline
def write_rule(
    out: RuleBuffer, n: int, items: UInt32s, counts: tuple[int, int], verdict: Verdict
) -> None:
    codes = out.antecedents.codes[out.antecedents.offsets[n] :]
    for at, item in enumerate(items):  # an insertion sort
        to = at
        while to and codes[to - 1] > item:
            codes[to], to = codes[to - 1], to - 1
        codes[to] = item
    out.antecedents.offsets[n + 1] = out.antecedents.offsets[n] + len(items)
    out.counts[n], out.antecedent_counts[n] = counts
    out.improvement[n], out.log_p[n] = verdict.improvement, verdict.log_p
