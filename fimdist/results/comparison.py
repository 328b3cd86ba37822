"""The result of comparing two sets of transactions."""

from typing import Any

import numpy as np

from fimdist.core.coded import Rows
from fimdist.core.keywords import checks_keywords
from fimdist.core.wording import counted
from fimdist.errors import OptionError
from fimdist.options import check_choice
from fimdist.results.table import Table
from fimdist.store.rows.ranking import Scores
from fimdist.store.summary import Summary


@checks_keywords
class Comparison(Table[Rows]):
    """Itemsets or rules with each count and measure twice, as in `count_before` and `count_after`.

    `p` is Fisher's two-sided test of the change in support, or for rules in confidence.
    """

    @property
    def summary_after(self) -> Summary:
        """What was read and found in the later data. `summary` is of the earlier."""
        assert self._contents.after
        return self._contents.after

    @property
    def n_before(self) -> int:
        return self.summary.transactions

    @property
    def n_after(self) -> int:
        return self.summary_after.transactions

    def to_mlxtend(self) -> Any:
        raise OptionError("mlxtend has no table for a comparison; use to_pandas()")

    def _title(self) -> str:
        rows = "rule" if "antecedent" in self._form.lists else "itemset"
        return (
            f"{counted(len(self), rows)} compared, "
            f"in {counted(self.n_before, 'transaction')} before and {self.n_after:,} after"
        )

    def _scores(self, by: str | None) -> Scores[Rows]:
        """By default the smallest p. Ties, as among those too small for a float, go by change."""
        check_choice("by", by := by or "p", tuple(self.schema.names[len(self._form.lists) :]))
        tested = "confidence" if "antecedent" in self._form.lists else "support"
        sign = -1 if "p" in by.split("_") else 1

        def scores(rows: Rows) -> list[np.ndarray]:
            columns = self._form.columns(rows)
            change = columns[f"{tested}_after"] - columns[f"{tested}_before"]
            return [sign * columns[by], np.abs(change)]

        return scores
