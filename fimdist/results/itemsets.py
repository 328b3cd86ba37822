"""The result of mining."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fimdist.core.coded import CodedItemsets
from fimdist.core.keywords import checks_keywords
from fimdist.errors import OptionError
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.options import Query, check_choice
from fimdist.results.rules import Rules
from fimdist.results.table import Table
from fimdist.rules.selection import Selection
from fimdist.runtime.run import Run
from fimdist.store.contents import Contents
from fimdist.store.parts import Mined, write_part
from fimdist.store.rows.forms import RuleForm
from fimdist.store.rows.ranking import Scores


@checks_keywords
class Itemsets(Table[CodedItemsets]):
    """Frequent itemsets: a table of `items`, `count` and `support`."""

    @staticmethod
    def contents_of(mined: Mined, query: Query) -> Contents:
        summary, catalog, parts = mined
        catalog = catalog._replace(counted_within=tuple(map(str, query.include)))
        return Contents("itemsets", query.as_record(), summary, catalog, summary.by_length, parts)

    def to_mlxtend(self) -> Any:
        """The pandas frame that mlxtend's `association_rules` takes: `support` and `itemsets`."""
        return self._frame_of(frozenset)[["support", "items"]].rename(columns={"items": "itemsets"})

    def rules(
        self,
        *,
        min_confidence: Any = 0.8,
        min_lift: Any = None,
        max_consequent: int | None = 1,
        antecedent: Any = (),
        consequent: Any = (),
        drop_redundant: bool = False,
        measures: str | Iterable[str] = (),
        out: str | os.PathLike | None = None,
        overwrite: bool = False,
        **how: Any,
    ) -> Rules:
        """The association rules X => Y for which X and Y together are one of these itemsets.

        Args:
            min_confidence: The least share of the transactions with X that hold Y too.
            min_lift: The least ratio of that share to the support of Y.
            max_consequent: The most items in Y; None for any number.
            antecedent: Keep only rules whose X holds one of these items.
            consequent: Keep only rules whose Y holds one of these items.
            drop_redundant: Drop a rule if one with the same Y and a part of X is as confident.
            measures: Further columns: "jaccard", "kulczynski", "certainty", "zhang",
                "chi_squared", "fisher_p", or "all".
            out: A folder or a file for the rules, as for `mine`.
            overwrite: Replace another result at `out`.
            how: memory, workers, client, work_dir and progress, as for `mine`. Those of the run
                that mined the itemsets are the defaults, except for its client.
        """
        selection = Selection(
            min_confidence=min_confidence,
            min_lift=min_lift,
            max_consequent=max_consequent,
            antecedent=antecedent,
            consequent=consequent,
            drop_redundant=drop_redundant,
            measures=measures,  # type: ignore[arg-type]
        )
        self._require_subset_counts()
        remark_on_infrequent(selection.antecedent + selection.consequent, self.catalog.labels)
        return Rules.produce(
            partial(self._derive, selection),
            replace(self._resources, **how),
            out=out,
            overwrite=overwrite,
            identity=lambda: self._identity() | {"options": selection.as_record()},
        )

    def _scores(self, by: str | None) -> Scores[CodedItemsets]:
        check_choice("by", by := by or "count", tuple(self.schema.names[1:]))
        return lambda rows: [np.nan_to_num(self._form.columns(rows)[by], nan=-np.inf), rows.counts]

    def _require_subset_counts(self) -> None:
        if self.options["target"] == "maximal":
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
        from fimdist.jobs.rules.derive import Request, derive

        shelf, parts = self._shelf.share(self._contents.parts, run)
        codebook = self._form.codebook
        request = Request(
            read=shelf.read,
            write=partial(write_part, RuleForm(self.catalog, selection.measures)),
            closed=self.options["target"] == "closed",
            item_counts=self.catalog.item_counts,
            transactions=self.n_transactions,
            selection=selection,
            antecedent_items=codebook.mask(selection.antecedent) if selection.antecedent else None,
            consequent_items=codebook.mask(selection.consequent) if selection.consequent else None,
        )
        rule_parts, by_length = derive(request, parts, self.by_length, run)
        options = self.options | selection.as_record()
        return Contents("rules", options, self.summary, self.catalog, by_length, rule_parts)
