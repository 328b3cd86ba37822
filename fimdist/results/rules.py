"""The result of deriving rules."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from fimdist.core.coded import CodedRules
from fimdist.core.keywords import checks_keywords
from fimdist.options import check_choice
from fimdist.results.evaluable import Evaluable
from fimdist.results.export.batch_file import table_or_file
from fimdist.rules.measures import MEASURES, ranked_by, top_k_scores
from fimdist.store.rows.ranking import Scores

if TYPE_CHECKING:
    from fimdist.results.recommend.recommender import Recommender


@checks_keywords
class Rules(Evaluable[CodedRules]):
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
        self,
        baskets: Any,
        *,
        n: int = 5,
        by: str = "confidence",
        fill: Literal["popular"] | None = None,
        out: str | os.PathLike | None = None,
        overwrite: bool = False,
        **how: Any,
    ) -> pa.Table:
        """Up to `n` items that a basket lacks, best first, each with the rule that suggests it.

        Args:
            baskets: One basket, as a list of labels; or many, as lists, a frame or
                `Transactions`. For many, a first column `basket` has the key of order lines, or
                else numbers the baskets from 0, not counting blank lines or rows of weight 0.
            n: The most items for each basket.
            by: Rank rules by "confidence" or by "lift".
            fill: "popular" tops a short list up with the most frequent items. Their rules have an
                empty antecedent.
            out: A .parquet file. The rows then go there, and None is returned.
            overwrite: Replace other rows at `out`.
            how: memory, workers, client, work_dir and progress, as for `mine`.
        """
        find = partial(self.recommend_batches, baskets, n=n, by=by, fill=fill, **how)
        return table_or_file(find, out, overwrite)

    def recommend_batches(
        self,
        baskets: Any,
        *,
        n: int = 5,
        by: str = "confidence",
        fill: Literal["popular"] | None = None,
        **how: Any,
    ) -> Iterator[pa.RecordBatch]:
        """The rows of `recommend`, a few megabytes at a time, for any number of baskets."""
        if fill is not None:
            check_choice("fill", fill, ("popular",))
        resources = replace(self._resources, **how)
        return self._recommender.batches(baskets, n, by, bool(fill), resources)

    def score(
        self, source: Any, *, n: int = 5, by: str = "confidence", **how: Any
    ) -> dict[str, Any]:
        """Hide each item of each basket of two or more in turn, and recommend for the rest.

        Gives the number of `trials`; the `hit_rate`, at which the hidden item is among the `n`
        recommended; and the `popular_hit_rate` of the `n` most frequent items that the rest lacks.
        With no trials the rates are None. The options are those of `recommend`.
        """
        return self._recommender.score(source, n, by, replace(self._resources, **how))

    def _scores(self, by: str | None) -> Scores[CodedRules]:
        if by is None and "by" in self.options:
            return partial(top_k_scores, self.options["by"], self.n_transactions)
        stored = ("antecedent_count", "consequent_count", *self._form.extras)
        check_choice("by", by := by or "lift", ("count", *MEASURES, *stored))
        if by not in stored:
            return partial(ranked_by, by, self.n_transactions)
        at, sign = stored.index(by), -1 if by == "productive_p" else 1

        def scores(rules: CodedRules) -> list[np.ndarray]:
            column = (rules.antecedent_counts, rules.consequent_counts, *rules.extras)[at]
            return [sign * column, *ranked_by("leverage", self.n_transactions, rules)]

        return scores

    @cached_property
    def _recommender(self) -> "Recommender":
        from fimdist.results.recommend.recommender import Recommender

        return Recommender(self._form, self._scan, self._contents)
