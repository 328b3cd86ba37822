"""Looks baskets up in an index of the rules, within the memory budget, and tabulates the picks.

Rules that fit are indexed once. Others are indexed in turns, for one group of baskets at a time.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_strings
from fimdist.core.coded import Batcher, CodedRules, Lists, concatenate, no_rows, rows_in, runs, take
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.options import Resources, as_labels, check_choice, whole_number
from fimdist.results.recommend.popular import Popular
from fimdist.results.recommend.reading import BasketBatch, one_basket, read_baskets
from fimdist.rules.index import INDEX_BYTES_PER_CODE, Picks, RuleIndex
from fimdist.rules.measures import ranked_by
from fimdist.runtime.memory.budget import Budget, local_budget
from fimdist.runtime.parallel import ordered_map
from fimdist.store.contents import Contents
from fimdist.store.rows.forms import Form

T = TypeVar("T")

# An index numbers its nodes in 32 bits, and may have a few for each code.
_MOST_INDEXED_CODES = 1 << 28
# A shop's baskets often hold a rare item, and finding its nearest labels takes 2 ms.
_MOST_REMARKS = 10

ScanRules = Callable[[Callable[[CodedRules], CodedRules]], Iterator[CodedRules]]
"""Gives a function of each batch of the rules."""


class _PickOptions(NamedTuple):
    n: int
    by: str
    budget: Budget
    hide_each: bool = False  # Each item of a basket gets a list of its own, as in `score`.

    def room(self) -> int:
        """How many codes of rules an index may hold."""
        memory = self.budget.workers * self.budget.task_bytes
        return min(memory // INDEX_BYTES_PER_CODE, _MOST_INDEXED_CODES)

    def picks(self, index: RuleIndex, batch: BasketBatch) -> Picks:
        recommend = index.recommend_hiding_each if self.hide_each else index.recommend
        return recommend(batch.items, self.n)


class Recommender:
    def __init__(self, form: Form[CodedRules], scan: ScanRules, contents: Contents) -> None:
        self._form, self._scan, self._contents = form, scan, contents
        self._codes, self._labels = contents.items(), form.catalog.labels
        self._mean_length = self._codes // max(sum(contents.by_length.values()), 1) + 1
        self._whole_index: dict[str, RuleIndex] = {}
        self._has_served, self._remarks_left = False, _MOST_REMARKS

    def batches(
        self, baskets: Any, n: int, by: str, fill: bool, resources: Resources
    ) -> Iterator[pa.RecordBatch]:
        """The recommendations, in one batch or more."""
        search, labels = self._search(n, by, resources), one_basket(baskets)
        if labels is None:
            batches, naming = read_baskets(self._contents, baskets, resources)
        else:
            labels = self._respelled(labels)
            codes = self._form.label_index.codes(labels)
            if self._remarks_left and len(codes) < len(named := as_labels(labels)):
                self._remarks_left -= 1
                remark_on_infrequent(named, self._labels)
            batches, naming = iter([BasketBatch.of_one(codes)]), None

        def answer(index: RuleIndex, batch: BasketBatch) -> pa.RecordBatch:
            owners, items, rules = search.picks(index, batch)
            picked = owners, items, take(index.rules, rules)
            owners, items, reasons = self._filled(batch, *picked, search.n) if fill else picked
            rows = self._form.to_arrow(reasons).add_column(0, "item", self._form.labels(items))
            if naming is None:
                return rows
            return rows.add_column(0, "basket", naming.column(batch.numbers, batch.keys, owners))

        # For a single basket, one pass over the rules is quicker than indexing them all.
        is_lone, self._has_served = labels is not None and not self._has_served, True
        return self._answers(batches, answer, search, is_lone)

    def score(self, source: Any, n: int, by: str, resources: Resources) -> dict[str, Any]:
        search = self._search(n, by, resources)._replace(hide_each=True)
        batches, _ = read_baskets(self._contents, source, resources, for_score=True)

        def tally(index: RuleIndex, batch: BasketBatch) -> np.ndarray:
            hits = batch.items.keep(index.hits(batch.items, search.n)).lengths()
            popular_hits = self._popular.hits(batch.items, search.n)
            return np.array([batch.sizes, hits, popular_hits]) @ batch.weights

        tried = (take(batch, batch.sizes >= 2) for batch in batches)
        trials, *hits = sum(self._answers(tried, tally, search), np.zeros(3, np.int64)).tolist()
        hit_rate, popular_hit_rate = (each / trials if trials else None for each in hits)
        return {"trials": trials, "hit_rate": hit_rate, "popular_hit_rate": popular_hit_rate}

    def _respelled(self, labels: tuple) -> tuple:
        """As the rules spell them, if they were mined with `normalize`."""
        if not self._spellings:
            return labels
        keys = _folded(from_strings([str(label) for label in labels]))
        return tuple(map(self._spellings.get, keys, labels))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        if not self._contents.summary.prepared.get("normalize") or self._labels.type != pa.string():
            return {}
        return dict(zip(_folded(self._labels), self._labels.to_pylist(), strict=True))

    @cached_property
    def _popular(self) -> Popular:
        return Popular(self._form)

    def _search(self, n: int, by: str, resources: Resources) -> _PickOptions:
        check_choice("by", by, ("confidence", "lift"))
        n = min(whole_number("n", n), max(len(self._labels), 1))
        return _PickOptions(n, by, local_budget(resources))

    def _filled(
        self, batch: BasketBatch, owners: np.ndarray, items: np.ndarray, rules: CodedRules, n: int
    ) -> tuple[np.ndarray, np.ndarray, CodedRules]:
        baskets = np.arange(len(batch.weights) + 1)
        picked = Lists(np.searchsorted(owners, baskets).astype(np.int32), items)
        added = self._popular.top_up(batch.items, picked, n)
        owners = np.append(owners, np.repeat(baskets[:-1], added.lengths()))
        order = np.argsort(owners, kind="stable")
        rules = concatenate([rules, self._popular.as_rules(added.codes)])
        return owners[order], np.append(items, added.codes)[order], take(rules, order)

    def _answers(
        self,
        baskets: Iterable[BasketBatch],
        answer: Callable[[RuleIndex, BasketBatch], T],
        search: _PickOptions,
        in_turns: bool = False,
    ) -> Iterator[T]:
        """The answer to each batch, from an index that has all the rules that it would pick."""
        batches, threads = self._small_batches(baskets, search), search.budget.workers
        if not in_turns and self._codes <= search.room() and search.by not in self._whole_index:
            self._whole_index.clear()
            self._whole_index[search.by] = self._index(self._scan(lambda rules: rules), search.by)
        if index := self._whole_index.get(search.by):
            yield from ordered_map(partial(answer, index), batches, threads)
            return
        # A group and the rules that it picks take half the room, and each turn's rules the rest.
        group_size = max(1, search.room() // 2 // self._form.batch_codes)
        while group := list(islice(batches, group_size)):
            index = self._index_in_turns(group, search)
            yield from ordered_map(partial(answer, index), group, threads)

    def _small_batches(
        self, baskets: Iterable[BasketBatch], search: _PickOptions
    ) -> Iterator[BasketBatch]:
        """Each so small that it and its picks are about a batch of rules. Empty ones pass too."""
        for batch in baskets:
            lengths = batch.items.lengths()
            picks = search.n * (lengths + np.int64(1) if search.hide_each else 1)
            small = list(runs(lengths + picks * self._mean_length, self._form.batch_codes))
            yield from (rows_in(batch, run) for run in small) if len(small) > 1 else [batch]

    def _index_in_turns(self, group: list[BasketBatch], search: _PickOptions) -> RuleIndex:
        """An index of the rules that these baskets pick. Those picked so far join each turn."""
        absent = np.ones(len(self._labels), bool)
        for batch in group:
            absent[batch.items.codes] = False
        picked = no_rows(CodedRules)

        def take_turn(rules: CodedRules) -> None:
            nonlocal picked
            index = self._index([picked, rules], search.by)
            used = np.zeros(len(index.rules.counts), bool)
            for picks in ordered_map(partial(search.picks, index), group, search.budget.workers):
                used[picks.rules] = True
            picked = take(index.rules, used)

        with Batcher(take_turn, search.room() // 2) as turns:
            for rules in self._scan(lambda rules: take(rules, ~rules.antecedents.hold_any(absent))):
                turns.add(rules)
        return self._index([picked], search.by)

    def _index(self, batches: Iterable[CodedRules], by: str) -> RuleIndex:
        rules, catalog = concatenate([no_rows(CodedRules), *batches]), self._form.catalog
        scores = islice(ranked_by(by, catalog.transactions, rules), 2)
        # An evaluated rule may have no confidence or lift. It ranks last.
        ranked = [np.fmax(score, -1) for score in scores]
        return RuleIndex.build(rules, ranked, catalog.item_counts, catalog.transactions)


def _folded(labels: pa.Array) -> list[str]:
    from fimdist.core.labels.folding import folded  # It imports Arrow's compute functions.

    return folded(labels).to_pylist()
