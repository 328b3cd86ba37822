"""Derives rules from closed itemsets: those of every itemset that lies within one of them.

Where a rule must beat its subrules, only generators can be antecedents, and their rules come
straight from the closed itemsets. Otherwise the itemsets within are listed, and joined as usual.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from fimdist.core.coded import CodedItemsets, Lists, n_rows, to_block
from fimdist.engines.families import Decoder
from fimdist.engines.search.state import ALL, NO_LIMIT, Goal
from fimdist.engines.tally import tally
from fimdist.errors import TooLarge
from fimdist.jobs.rules import consequents
from fimdist.jobs.rules.join import StoredItemsets, join
from fimdist.jobs.rules.join_plan import shuffle_bytes
from fimdist.jobs.rules.request import Request, keep
from fimdist.rules import generators
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.parallelism import LEAST_SEARCH_SECONDS
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import Shuffle
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.parts import PartReader, WrittenPart
from fimdist.store.rows.forms import ItemsetForm

# Each task reads all closed itemsets, so there are few tasks, and only one for few itemsets.
_TASKS_PER_WORKER, _FEW_ITEMSETS = 2, 5000
_SECONDS_PER_ITEMSET = 1e-5  # rough: each stands for many itemsets


def from_closed(request: Request, closed: StoredItemsets, run: Run) -> list[WrittenPart]:
    if max(closed.by_length, default=0) < 2:
        return []
    itemsets = sum(closed.by_length.values())
    seconds = max(itemsets * _SECONDS_PER_ITEMSET, LEAST_SEARCH_SECONDS)
    paying = run.parallelism.tasks(seconds, _TASKS_PER_WORKER)
    n_tasks = run.remember("shares", lambda: paying if itemsets > _FEW_ITEMSETS else 1)

    def stage(name: str, function: Callable, follow: Any = None) -> list:
        shares = ((request, closed, range(n, NO_LIMIT, n_tasks)) for n in range(n_tasks))
        tasks = (Task(f"{n:05}", function, args) for n, args in enumerate(shares))
        return list(run.stage(name, tasks, follow).values())

    if request.selection.needs_only_generators:
        spills = stage("generators", _generator_rules)
        rules, keys = Spill.join(spills), consequents.KEYS_PER_BUCKET
        buckets = (rules.select(range(n * keys, (n + 1) * keys)) for n in range(n_tasks))
        tasks = (Task(f"{n:05}", _finish, (request, f"{n:05}", b)) for n, b in enumerate(buckets))
        written = list(run.stage("consequents", tasks).values())
    else:
        longest, by_length = max(closed.by_length), Counter[int]()
        within = range(1, min(longest, request.selection.max_length or longest) + 1)
        _check_size(request, sum(math.comb(longest, length) for length in within))

        def add_up(_: str, result: tuple[Spill, dict[int, int]]) -> list[Task]:
            by_length.update(result[1])
            _check_size(request, by_length.total())
            return []

        spills = [spill for spill, _ in stage("subsets", _families, add_up)]
        decoder = Decoder(request.by_frequency(), 1, within[-1])
        reader = PartReader(
            ItemsetForm(request.form.catalog._replace(decoder=decoder)), run.storage
        )
        written = join(request, StoredItemsets(reader.read, spills, by_length), run)
    run.storage.delete(spills)
    return written


def _check_size(request: Request, itemsets: int) -> None:
    if itemsets > request.max_itemsets:
        raise TooLarge(
            f"these closed itemsets hold more than {request.max_itemsets:,} itemsets, each with "
            "its rules; set max_length, or ask for one-item consequents with drop_redundant=True, "
            "min_improvement or significance=0.05, which need few of them"
        )


def _families(request: Request, closed: StoredItemsets, share: range) -> tuple[Spill, dict]:
    longest = request.selection.max_length or NO_LIMIT
    goal, by_length = Goal(ALL, 1, 1, longest), Counter[int]()
    with request.storage.spill("subsets") as writer:
        for families in generators.families(*_search(request, closed, share, longest, False)):
            by_length += tally(goal, families)
            _check_size(request, by_length.total())
            writer.add(0, *to_block(families))
    return writer.spill, by_length


def _generator_rules(request: Request, closed: StoredItemsets, share: range) -> Spill:
    longest = min((request.selection.max_length or NO_LIMIT) - 1, consequents.KEYS_PER_BUCKET)
    search, found = _search(request, closed, share, longest, True), 0
    route, held = consequents.route(share.step), shuffle_bytes(request.task_bytes)
    with request.storage.spill("rules") as writer, Shuffle(writer, route, held) as later:
        for rules in generators.generator_rules(*search, request.item_counts):
            later.add(request.with_wanted_sides(rules))
            request.check_examined(found := found + n_rows(rules))
    return writer.spill


def _search(
    request: Request, closed: StoredItemsets, share: range, longest: int, as_rules: bool
) -> tuple[generators.ReadClosed, np.ndarray, generators.GeneratorGoal, int]:
    codes = request.by_frequency()
    ranks = np.argsort(codes).astype(np.uint32)

    def rows() -> Iterator[CodedItemsets]:
        for items, counts, _ in chain.from_iterable(map(closed.read, closed.parts)):
            check_cancelled()
            yield CodedItemsets(Lists(items.offsets, ranks[items.codes]), counts)

    wanted = generators.GeneratorGoal(
        codes, longest, as_rules, consequents.least_confidence(request)
    )
    branches = np.arange(share.start, len(codes), share.step)
    return rows, branches, wanted, request.task_bytes // 2 // generators.CELL_BYTES


def _finish(request: Request, name: str, bucket: Spill) -> WrittenPart:
    return keep(request, f"consequents-{name}", consequents.compared(request, name, bucket))
