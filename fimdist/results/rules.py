"""The result of deriving rules."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fimdist.core.coded import CodedRules
from fimdist.core.keywords import checks_keywords
from fimdist.options import check_choice, whole_number
from fimdist.results.table import Table
from fimdist.rules.measures import MEASURES, ranked_by, top_k_scores
from fimdist.store.rows.ranking import Scores

if TYPE_CHECKING:
    from fimdist.results.recommend.recommender import Recommender


@checks_keywords
class Rules(Table[CodedRules]):
    """Association rules: a table of `antecedent`, `consequent`, their counts and the measures."""

    def to_mlxtend(self) -> Any:
        """A pandas frame with the columns that mlxtend's `association_rules` gives."""
        frame = self._frame_of(frozenset)
        del frame["count"]
        names = {"zhang": "zhangs_metric"}
        for side in ("antecedent", "consequent"):
            frame[f"{side}_count"] /= self.n_transactions
            names |= {side: f"{side}s", f"{side}_count": f"{side} support"}
        return frame.rename(columns=names)

    def recommend(
        self, baskets: Any, *, n: int = 5, by: str = "confidence", **how: Any
    ) -> pa.Table:
        """Up to `n` items that a basket lacks, best first, each with the rule that suggests it.

        Args:
            baskets: One basket, as a list of labels; or many, as lists, a frame or
                `Transactions`. For many, a first column `basket` numbers them from 0, not
                counting blank lines or rows of weight 0.
            n: The most items for each basket.
            by: Rank rules by "confidence" or by "lift".
            how: memory, workers, client, work_dir and progress, as for `mine`.
        """
        return pa.Table.from_batches(self.recommend_batches(baskets, n=n, by=by, **how))

    def recommend_batches(
        self, baskets: Any, *, n: int = 5, by: str = "confidence", **how: Any
    ) -> Iterator[pa.RecordBatch]:
        """The rows of `recommend`, a few megabytes at a time, for any number of baskets."""
        check_choice("by", by, ("confidence", "lift"))
        resources = replace(self._resources, **how)
        return self._recommender.batches(baskets, whole_number("n", n), by, resources)

    def _scores(self, by: str | None) -> Scores[CodedRules]:
        if by is None and "by" in self.options:
            return partial(top_k_scores, self.options["by"], self.n_transactions)
        check_choice("by", by := by or "lift", ("count", *MEASURES, *self._form.extras))
        if by in self._form.extras:
            at, sign = list(self._form.extras).index(by), -1 if by == "productive_p" else 1
            ties = partial(ranked_by, "leverage", self.n_transactions)
            return lambda rules: [sign * e for e in rules.extras[at : at + 1]] + list(ties(rules))
        return partial(ranked_by, by, self.n_transactions)

    @cached_property
    def _recommender(self) -> "Recommender":
        from fimdist.results.recommend.recommender import Recommender

        return Recommender(self._form, self._scan, self._contents)
