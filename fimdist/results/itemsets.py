"""The result of mining."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fimdist.core.coded import CodedItemsets, take
from fimdist.core.keywords import checks_keywords, fields_in
from fimdist.errors import FimdistWarning, OptionError
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.options import as_labels, check_choice
from fimdist.results import lookup
from fimdist.results.evaluable import Evaluable
from fimdist.results.result import Result
from fimdist.results.rules import Rules
from fimdist.rules.selection import Ranking, Selection
from fimdist.runtime.run import Run
from fimdist.store.contents import Contents
from fimdist.store.coverage import filtered_out, is_evaluated, subsets_lacking_since_evaluation
from fimdist.store.parts import Part, PartReader
from fimdist.store.rows.ranking import Scores

R = TypeVar("R", bound=Result)


@checks_keywords
class Itemsets(Evaluable[CodedItemsets]):
    """Frequent itemsets: a table of `items`, `count` and `support`."""

    def count_of(self, items: Any) -> int | None:
        """The count of one itemset, from all or closed itemsets; None if it is not frequent."""
        labels = as_labels(items)
        remark_on_infrequent(labels, self.catalog.labels)
        return lookup.count_of(
            labels, self._form.label_index.mask(labels), self._contents, self._scan
        )

    def to_mlxtend(self) -> Any:
        """The pandas frame that mlxtend's `association_rules` takes: `support` and `itemsets`."""
        return self._frame_of(frozenset)[["support", "items"]].rename(columns={"items": "itemsets"})

    def rules(
        self,
        *,
        min_confidence: Any = None,
        min_lift: Any = None,
        min_improvement: Any = None,
        significance: Any = None,
        drop_redundant: bool = False,
        top_k: int | None = None,
        by: Ranking = "leverage",
        min_length: int = 1,
        max_length: int | None = None,
        max_consequent: int | None = 1,
        antecedent: Any = (),
        antecedent_from: Any = (),
        consequent: Any = (),
        measures: Any = (),
        out: str | os.PathLike | None = None,
        overwrite: bool = False,
        **how: Any,
    ) -> Rules:
        """The association rules X => Y whose X and Y together lie within one of these itemsets.

        A *subrule* has the same Y and a proper part of X.

        Args:
            min_confidence: The least share of the transactions with X that hold Y too. By default
                0.8, and none with `top_k`.
            min_lift: The least ratio of that share to the support of Y.
            min_improvement: The least gain in confidence over every subrule, and over Y alone.
            significance: Keep only rules in which every item of X matters by Fisher's test, so
                that the chance of any false rule is at most this, such as 0.05.
            drop_redundant: Drop a rule if a subrule is at least as confident.
            top_k: Keep the k best of the rules that pass all other options.
            by: What is best for `top_k`: "leverage", "lift" or "confidence".
            min_length: The fewest items in X and Y together.
            max_length: The most items in X and Y together.
            max_consequent: The most items in Y; None for any number.
            antecedent: Keep only rules whose X holds one of these items.
            antecedent_from: Keep only rules whose X holds nothing but these items.
            consequent: Keep only rules whose Y holds one of these items.
            measures: Further columns: "jaccard", "kulczynski", "certainty", "zhang",
                "chi_squared", "fisher_p", "imbalance", "cosine", "odds_ratio", or "all" of
                those; and "improvement" or "productive_p", which take longer.
            out: A folder or a file for the rules, as for `mine`.
            overwrite: Replace another result at `out`.
            how: memory, workers, client, work_dir and progress, as for `mine`. Those of the run
                that mined the itemsets are the defaults, except for its client.
        """
        selection = Selection(**fields_in(locals(), Selection))
        return self._rules(self, Rules, self._derive, selection, out, overwrite, how)

    def _rules(
        self,
        origin: Result,
        kind: type[R],
        derive: Callable[[Selection, Run], Any],
        selection: Selection,
        out: str | os.PathLike | None,
        overwrite: bool,
        how: dict[str, Any],
    ) -> R:
        """The rules of `origin`: these itemsets, or the groups whose totals they are."""
        self._require_subset_counts()
        remark_on_infrequent(selection.named, self.catalog.labels)
        rules = kind.produce(
            partial(derive, selection),
            replace(self._resources, **how),
            out=out,
            overwrite=overwrite,
            identity=lambda: origin._identity() | {"options": selection.as_record()},
        )
        if not rules.by_length and max(self.by_length, default=0) > 1:
            selection.remark_on_default_confidence()
        elif not rules.by_length and self.by_length:
            remark = "No itemset has two items, so there is no rule; mine at a lower threshold."
            warnings.warn(remark, FimdistWarning, stacklevel=4)
        return rules

    def _scores(self, by: str | None) -> Scores[CodedItemsets]:
        check_choice("by", by := by or "count", tuple(self.schema.names[1:]))
        return lambda rows: [np.nan_to_num(self._form.columns(rows)[by], nan=-np.inf), rows.counts]

    def _require_subset_counts(self) -> None:
        if missing := filtered_out(self._contents):
            cause = f"{missing}; filter the rules instead"
        elif missing := subsets_lacking_since_evaluation(self._contents):
            cause = f"{missing}; derive the rules first, and evaluate those"
        elif self.options["target"] == "maximal":
            cause = 'target="maximal" leaves those out; mine with target="all" or target="closed"'
        elif self.options["min_length"] > 1:
            cause = "min_length left the short ones out; mine without min_length"
        elif self.options["include"]:
            cause = (
                "include left most out; get the rules from the data, with mine_rules() or "
                "`fimdist rules SOURCE`, which take include, antecedent and consequent"
            )
        else:
            return
        raise OptionError(f"rules need the counts of each itemset's subsets, and {cause}")

    def _derive(self, selection: Selection, run: Run) -> Contents:
        from fimdist.jobs.rules.from_itemsets import derive

        reader, parts = self._reader.share(self._contents.parts, run)
        read = partial(_occurring, reader) if is_evaluated(self._contents) else reader.read
        return derive(self._contents._replace(parts=parts), read, selection, run)


def _occurring(reader: PartReader[CodedItemsets], part: Part) -> Iterator[CodedItemsets]:
    """An evaluated itemset that never occurs gives no rules."""
    return (take(rows, rows.counts > 0) for rows in reader.read(part))
