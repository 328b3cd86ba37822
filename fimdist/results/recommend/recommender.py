"""Takes baskets to an index of the rules, and its picks into a table, within the memory budget.

Rules that fit are indexed once. Others are indexed in turns, for one group of baskets at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy
from fimdist.core.coded import Batcher, CodedRules, Lists, concatenate, no_rows, runs, take
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.options import Resources, as_labels
from fimdist.results.recommend.reading import one_basket, read_baskets
from fimdist.rules.index import INDEX_BYTES_PER_CODE, RuleIndex
from fimdist.rules.measures import ranked_by
from fimdist.runtime.memory.budget import Budget, local_budget
from fimdist.runtime.parallel import ordered_map
from fimdist.store.contents import Contents
from fimdist.store.rows.forms import Form

# An index numbers its nodes in 32 bits, and may have a few for each code.
_MOST_INDEXED_CODES = 1 << 28

Scan = Callable[[Callable[[CodedRules], CodedRules]], Iterator[CodedRules]]
"""Gives a function of each batch of the rules."""


class _Search(NamedTuple):
    n: int
    by: str
    budget: Budget

    def room(self) -> int:
        """How many codes of rules an index may hold."""
        memory = self.budget.workers * self.budget.task_bytes
        return min(memory // INDEX_BYTES_PER_CODE, _MOST_INDEXED_CODES)


class _Batch(NamedTuple):
    first: int  # the number of its first basket
    baskets: Lists


class Recommender:
    def __init__(self, form: Form[CodedRules], scan: Scan, contents: Contents) -> None:
        self._form, self._scan, self._codes = form, scan, contents.items()
        self._mean_length = self._codes // max(sum(contents.by_length.values()), 1) + 1
        self._labels = form.catalog.labels
        self._whole_index: dict[str, RuleIndex] = {}
        self._has_served = False

    def batches(
        self, baskets: Any, n: int, by: str, resources: Resources
    ) -> Iterator[pa.RecordBatch]:
        """The recommendations, in one batch or more."""
        search = _Search(min(n, max(len(self._labels), 1)), by, local_budget(resources))
        labels = one_basket(baskets)
        # For a single basket, one pass over the rules is quicker than indexing them all.
        whole = self._codes <= search.room() and (labels is None or self._has_served)
        self._has_served = True
        if labels is None:
            return self._answers(read_baskets(baskets, self._labels, resources), search, whole)
        codes = self._form.codebook.codes(labels)
        if len(codes) < len(labels):
            remark_on_infrequent(as_labels(labels), self._labels)
        basket = Lists(np.array([0, len(codes)], np.int32), codes)
        return (batch.drop_columns("basket") for batch in self._answers([basket], search, whole))

    def _answers(
        self, baskets: Iterable[Lists], search: _Search, whole: bool
    ) -> Iterator[pa.RecordBatch]:
        batches = self._numbered(baskets, search.n)
        if whole and search.by not in self._whole_index:
            self._whole_index.clear()
            self._whole_index[search.by] = self._index(self._scan(lambda rules: rules), search.by)
        if index := self._whole_index.get(search.by):
            yield from self._search(index, batches, search)
            return
        # A group and the rules that it picks take half the room, and each turn's rules the rest.
        group_size = max(1, search.room() // 2 // self._form.batch_codes)
        while group := list(islice(batches, group_size)):
            yield from self._search(self._index_in_turns(group, search), group, search)

    def _numbered(self, baskets: Iterable[Lists], n: int) -> Iterator[_Batch]:
        """At least one batch, each so small that it and its picks are about a batch of rules."""
        first = 0
        for lists in baskets:
            for run in runs(lists.lengths() + n * self._mean_length, self._form.batch_codes):
                yield _Batch(first, lists.view(run))
                first += run.stop - run.start
        if not first:
            yield _Batch(0, no_rows(CodedRules).antecedents)

    def _index_in_turns(self, group: list[_Batch], search: _Search) -> RuleIndex:
        """An index of the rules that these baskets pick. Those picked so far join each turn."""
        baskets = [batch.baskets for batch in group]
        absent = np.ones(len(self._labels), bool)
        for lists in baskets:
            absent[lists.codes] = False
        picked = no_rows(CodedRules)

        def take_turn(rules: CodedRules) -> None:
            nonlocal picked
            index = self._index([picked, rules], search.by)
            used = np.zeros(len(index.rules.counts), bool)
            recommend = partial(index.recommend, n=search.n)
            for picks in ordered_map(recommend, baskets, search.budget.workers):
                used[picks.rules] = True
            picked = take(index.rules, used)

        with Batcher(take_turn, search.room() // 2) as turns:
            for rules in self._scan(lambda rules: take(rules, ~rules.antecedents.hold_any(absent))):
                turns.add(rules)
        return self._index([picked], search.by)

    def _index(self, batches: Iterable[CodedRules], by: str) -> RuleIndex:
        rules, catalog = concatenate([no_rows(CodedRules), *batches]), self._form.catalog
        scores = list(islice(ranked_by(by, catalog.transactions, rules), 2))
        return RuleIndex.build(rules, scores, catalog.item_counts)

    def _search(
        self, index: RuleIndex, batches: Iterable[_Batch], search: _Search
    ) -> Iterator[pa.RecordBatch]:
        def answer(batch: _Batch) -> pa.RecordBatch:
            picks = index.recommend(batch.baskets, search.n)
            rows = self._form.to_arrow(take(index.rules, picks.rules))
            rows = rows.add_column(0, "item", self._form.labels(picks.items))
            return rows.add_column(0, "basket", from_numpy(picks.baskets + batch.first))

        return ordered_map(answer, batches, search.budget.workers)
