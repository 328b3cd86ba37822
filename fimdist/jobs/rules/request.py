"""What every task of a rules job knows, and the last step that all its rules take."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import (
    CodedRules,
    Lists,
    concatenate,
    lengths,
    n_rows,
    no_rows,
    size,
    split,
    take,
)
from fimdist.errors import RunError, TooLarge
from fimdist.options import reaches
from fimdist.rules.branch_and_bound import Rank
from fimdist.rules.measures import MEASURES, Counts, top_k_scores
from fimdist.rules.selection import Selection
from fimdist.rules.subrules import Criteria
from fimdist.runtime.memory.budget import AMPLE_TASK_BYTES
from fimdist.runtime.run import Run
from fimdist.runtime.spill.batches import read_batches, spill_batches
from fimdist.runtime.spill.storage import Storage
from fimdist.store.catalog import Catalog, positions
from fimdist.store.parts import Part, WrittenPart, gather_parts, write_counted
from fimdist.store.rows import ranking
from fimdist.store.rows.forms import RuleForm

# The k best rules are held in memory, several times over while they are ranked.
_RANKING_BYTES_PER_CODE = 250
# An itemset has a rule for each of its items: 5 to 15 where itemsets are many.
_RULES_PER_ITEMSET = 10
# With ample memory, batches are so many times as large, or threads would mostly wait for the GIL.
_LARGER_BATCHES = 4


class Request(NamedTuple):
    """The selection, with its items as masks over the codes. None stands for no condition."""

    selection: Selection
    criteria: Criteria
    form: RuleForm
    antecedent: np.ndarray | None
    antecedent_from: np.ndarray | None
    consequent: np.ndarray | None
    include: list[np.ndarray]
    max_itemsets: int  # that a search for the rules may visit
    storage: Storage
    task_bytes: int
    result_catalog: Catalog  # all frequent items, where `form` may have only those searched

    @classmethod
    def of(
        cls, selection: Selection, catalog: Catalog, distinct_items: int, limit: int, run: Run
    ) -> "Request":
        form = RuleForm(catalog, selection.measures, selection.extras)
        if not run.storage.durable and run.task_bytes >= 2 * AMPLE_TASK_BYTES:
            form.batch_codes *= _LARGER_BATCHES
        antecedent, antecedent_from, consequent = (
            form.label_index.mask(labels) if labels else None
            for labels in (selection.antecedent, selection.antecedent_from, selection.consequent)
        )
        include = [form.label_index.mask([label]) for label in selection.include]
        criteria = Criteria.of(selection, catalog.transactions, distinct_items)
        masks = antecedent, antecedent_from, consequent, include
        return cls(selection, criteria, form, *masks, limit, run.storage, run.task_bytes, catalog)

    @property
    def item_counts(self) -> np.ndarray:
        return self.form.catalog.item_counts

    def by_frequency(self) -> np.ndarray:
        """The codes, the most frequent first."""
        return np.argsort(-self.item_counts, kind="stable").astype(np.uint32)

    def is_possible(self) -> bool:
        """Whether enough items are frequent, and among them those that a rule must hold."""
        masks = [self.antecedent, self.antecedent_from, self.consequent, *self.include]
        return len(self.item_counts) > 1 and all(m is None or m.any() for m in masks)

    def check_examined(self, rules: int) -> None:
        """Stop a search that has exploded."""
        if rules > self.max_itemsets * _RULES_PER_ITEMSET:
            raise TooLarge(
                f"there are more than {self.max_itemsets * _RULES_PER_ITEMSET:,} rules to examine; "
                "raise min_support or min_count, or set max_length"
            )

    def with_wanted_sides(self, rules: CodedRules) -> CodedRules:
        """These conditions also hold for a rule's subrules, so they can be applied at once."""
        if self.consequent is not None:
            rules = take(rules, rules.consequents.hold_any(self.consequent))
        if self.antecedent_from is not None:
            rules = take(rules, ~rules.antecedents.hold_any(~self.antecedent_from))
        return rules

    def wanted(self, rules: CodedRules) -> CodedRules:
        """The conditions that come last: a rule that they drop may be another's better subrule."""
        if self.selection.min_lift is not None:
            lift = MEASURES["lift"](Counts.of(rules, self.criteria.transactions))
            rules = take(rules, reaches(lift, self.selection.min_lift))
        if self.selection.min_length > 2:
            rules = take(rules, lengths(rules) >= self.selection.min_length)
        if self.antecedent is not None:
            rules = take(rules, rules.antecedents.hold_any(self.antecedent))
        for item in self.include:
            rules = take(rules, rules.antecedents.hold_any(item) | rules.consequents.hold_any(item))
        return rules


class BestRules:
    """The k best of the rules that it has been given."""

    def __init__(self, request: Request) -> None:
        self._request, self._k = request, request.selection.top_k or 0
        self._held, self._n_held = [no_rows(CodedRules)], 0
        self._codes = 0
        self._scores = partial(top_k_scores, request.selection.by, request.criteria.transactions)
        self.bound = Rank()
        """The k-th rule's rank, when it was last worked out."""

    def add(self, rules: CodedRules) -> None:
        rules = take(rules, self._scores(rules)[0] >= self.bound.score)
        self._held.append(rules)
        self._n_held, self._codes = self._n_held + n_rows(rules), self._codes + size(rules)
        if self._n_held >= self._k + self._k // 2:
            self.rules()
        if self._codes * _RANKING_BYTES_PER_CODE > self._request.task_bytes:
            raise RunError(
                f"the best {self._k:,} rules do not fit in memory; lower top_k, give more memory, "
                "or use thresholds in its place"
            )

    def rules(self) -> CodedRules:
        """Best first."""
        rules = ranking.best([concatenate(self._held)], self._scores, self._k)
        self._held, self._n_held, self._codes = [rules], n_rows(rules), size(rules)
        if self._n_held == self._k:
            score, count, shortness = (column[-1] for column in self._scores(rules))
            self.bound = Rank(float(score), int(count), -int(shortness))
        return rules


def keep(
    request: Request, name: str, batches: Iterable[CodedRules], best: BestRules | None = None
) -> WrittenPart:
    """Write those of a task's rules that are wanted. For top-k, only spill the task's best."""
    batches = map(request.wanted, batches)
    if not request.selection.top_k:
        return _write(request, name, batches)
    best = best or BestRules(request)
    for rules in batches:
        best.add(rules)
    batches = split(best.rules(), request.form.batch_codes)
    return WrittenPart(spill_batches(request.storage, f"{name}-best", batches), {})


def best_of(request: Request, written: list[WrittenPart]) -> BestRules:
    best = BestRules(request)
    for rules in read_batches(request.storage, CodedRules, (each.part for each in written)):
        best.add(rules)
    best.rules()
    return best


def parts_of(
    request: Request, written: list[WrittenPart], run: Run, best: CodedRules | None = None
) -> tuple[list[Part], dict[int, int]]:
    """The result's parts, and its rules by length. For top-k, the `best` may be known already."""
    if request.selection.top_k:
        spills, rules = [each.part for each in written], best or best_of(request, written).rules()
        written = [run.remember("best rules", lambda: _write(request, "best", [rules]))]
        if not run.storage.durable:  # A resumed run would read them again.
            run.storage.delete(spills)
    return gather_parts(written)


def _write(request: Request, name: str, batches: Iterable[CodedRules]) -> WrittenPart:
    """A part of the result, whose codes are those of all the frequent items."""
    form, catalog = request.form, request.result_catalog
    if len(catalog.labels) > len(form.catalog.labels):
        codes = positions(form.catalog.labels, catalog.labels).astype(np.uint32)
        batches = (_recoded(rules, codes) for rules in batches)
        form = RuleForm(catalog, request.selection.measures, request.selection.extras)
    return write_counted(form, request.storage, name, batches)


def _recoded(rules: CodedRules, codes: np.ndarray) -> CodedRules:
    antecedents, consequents = (
        Lists(side.offsets, codes[side.codes]) for side in (rules.antecedents, rules.consequents)
    )
    return rules._replace(antecedents=antecedents, consequents=consequents)
