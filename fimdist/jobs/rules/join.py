"""Derives rules from itemsets that hold all their subsets, as a hash join that spills.

1. "index": each itemset goes to the bucket of its hash, and starts as the parent Z => {}.
2. "rules 1", "rules 2", ...: a bucket loads its counts and joins them to those children whose
   antecedent it holds. The confident ones are rules, and the parents of the next level.
3. "consequents", for rules that still need the count of a longer consequent or a comparison with
   their subrules: both happen in the bucket of the consequent.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.coded import CodedItemsets, CodedRules, as_rules, split, take
from fimdist.jobs.rules import consequents, join_buckets
from fimdist.jobs.rules.join_plan import JoinPlan, plan_join
from fimdist.jobs.rules.request import Request, keep
from fimdist.rules.candidate_rules import (
    CANDIDATE_CODES,
    child_antecedents,
    confident_children,
    whole,
)
from fimdist.rules.counts import CountTable
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import Shuffle
from fimdist.runtime.spill.spill_files import Spill
from fimdist.store.parts import Mined, PartReader, WrittenPart
from fimdist.store.rows.forms import ItemsetForm


class StoredItemsets(NamedTuple):
    """Itemsets in the codes of a request's catalog."""

    read: Callable[[Any], Iterable[CodedItemsets]]  # one of the parts
    parts: list
    by_length: dict[int, int]

    @classmethod
    def of(cls, mined: Mined, run: Run) -> "StoredItemsets":
        """Those that this very run has mined."""
        reader = PartReader(ItemsetForm(mined.catalog), run.storage.parts or run.storage)
        return cls(reader.read, mined.parts, mined.summary.by_length)


class _JoinJob(NamedTuple):
    request: Request
    plan: JoinPlan
    read: Callable[[Any], Iterable[CodedItemsets]]


class _JoinInput(NamedTuple):
    number: int
    counts: Spill
    rules: Spill


def spills_among(parts: list) -> list[Spill]:
    """The parts to delete after use. The others are files, which the commit leaves out."""
    return [part for part in parts if isinstance(part, Spill)]


def join(request: Request, itemsets: StoredItemsets, run: Run) -> list[WrittenPart]:
    longest = request.selection.max_length or np.inf
    by_length = {length: n for length, n in itemsets.by_length.items() if length <= longest}
    if max(by_length, default=0) < 2:
        return []
    most, parts = request.selection.max_consequent, itemsets.parts
    plan = run.remember("join plan", lambda: plan_join(by_length, most, run))
    job = _JoinJob(request, plan, itemsets.read)

    def stage(name: str, function: Callable, inputs: Iterable) -> list:
        prefix = name.replace(" ", "-")
        named = ((f"{prefix}-{n:05}", each) for n, each in enumerate(inputs))
        tasks = [Task(task, function, (job, task, each)) for task, each in named]
        return list(run.stage(name, tasks).values())

    def buckets(spills: Sequence[Spill], keys_each: int) -> Iterator[_JoinInput]:
        itemsets, rules = Spill.join(counts), Spill.join(spills)
        for n in range(plan.buckets):
            keys = range(n * keys_each, (n + 1) * keys_each) if keys_each else range(1)
            yield _JoinInput(n, itemsets.select(range(n, n + 1)), rules.select(keys))

    shares = [parts[n :: plan.readers] for n in range(min(plan.readers, len(parts)))]
    counts, parents = zip(*stage("index", _index, shares), strict=True)
    written: list[WrittenPart] = []
    waiting: list[Spill] = []
    for level in range(1, plan.depth + 1):
        inputs = buckets(parents, 0 if plan.broadcast else 1)
        done, later, next_parents = zip(
            *stage(f"rules {level}", partial(_join, level), inputs), strict=True
        )
        run.storage.delete(parents)
        written += done
        waiting += later
        if not _any_block(parents := next_parents):
            break
    if _any_block(waiting):
        written += stage("consequents", _finish, buckets(waiting, consequents.KEYS_PER_BUCKET))
    run.storage.delete([*counts, *waiting])
    return written


def _any_block(spills: Sequence[Spill]) -> bool:
    return any(len(spill.keys) for spill in spills)


def _index(job: _JoinJob, name: str, parts: list) -> tuple[Spill, Spill]:
    storage, plan = job.request.storage, job.plan
    by_itemset = partial(join_buckets.by_itemset, plan.buckets)
    with (
        storage.spill(f"{name}-counts") as counts_spill,
        storage.spill(f"{name}-parents") as parents_spill,
        Shuffle(counts_spill, by_itemset, plan.shuffle_bytes) as counts,
        Shuffle(parents_spill, _parent_route(plan), plan.shuffle_bytes) as parents,
    ):
        for batch in chain.from_iterable(map(job.read, parts)):
            itemsets = take(batch._replace(extras=()), batch.items.lengths() <= plan.longest)
            counts.add(itemsets)
            parents.add(as_rules(_promising(job, itemsets)))
    return counts_spill.spill, parents_spill.spill


def _promising(job: _JoinJob, itemsets: CodedItemsets) -> CodedItemsets:
    """The itemsets that may give a wanted rule, or a subrule that it is compared with."""
    request = job.request
    needed = [request.consequent, request.antecedent_from]
    if not consequents.compares(request):
        needed += [request.antecedent, *request.include]
    for items in needed:
        if items is not None:
            itemsets = take(itemsets, itemsets.items.hold_any(items))
    return itemsets


def _join(
    level: int, job: _JoinJob, name: str, bucket: _JoinInput
) -> tuple[WrittenPart, Spill, Spill]:
    """The rules with `level` items in the consequent: finished, waiting, and as next parents."""
    request, plan, storage = job.request, job.plan, job.request.storage
    with (
        storage.spill(f"{name}-waiting") as waiting_spill,
        storage.spill(f"{name}-parents") as parents_spill,
        Shuffle(waiting_spill, consequents.route(plan.buckets), plan.shuffle_bytes) as later,
        Shuffle(parents_spill, _parent_route(plan), plan.shuffle_bytes) as next_parents,
    ):

        def finished() -> Iterator[CodedRules]:
            for rules in _confident(job, bucket):
                if level < plan.depth:
                    next_parents.add(rules)
                rules = request.with_wanted_sides(rules)
                if level > 1 or consequents.compares(request):
                    later.add(rules)
                else:
                    yield rules

        written = keep(request, name, finished())
    return written, waiting_spill.spill, parents_spill.spill


def _confident(job: _JoinJob, bucket: _JoinInput) -> Iterator[CodedRules]:
    table, request = _load_counts(job, bucket), job.request
    least = consequents.least_confidence(request)
    for block in join_buckets.read(request.storage, bucket.rules, CodedRules):
        for batch in split(block, CANDIDATE_CODES):
            antecedents = child_antecedents(batch, bucket.number, job.plan.buckets)
            found = table.look_up(batch.antecedents, antecedents)
            yield from confident_children(
                batch, antecedents, found, least, request.item_counts, request.form.batch_codes
            )


def _finish(job: _JoinJob, name: str, bucket: _JoinInput) -> WrittenPart:
    table = _load_counts(job, bucket) if job.plan.depth > 1 else None

    def with_consequent_counts(rules: CodedRules) -> CodedRules:
        if table is None:
            return rules
        found = table.look_up(rules.consequents, whole(rules.consequents))
        return rules._replace(consequent_counts=found)

    request = job.request
    rules = consequents.compared(request, name, bucket.rules, with_consequent_counts)
    return keep(request, name, rules)


def _load_counts(job: _JoinJob, bucket: _JoinInput) -> CountTable:
    itemsets = join_buckets.read(job.request.storage, bucket.counts, CodedItemsets)
    return CountTable.build(itemsets, int(bucket.counts.sizes.sum()))


def _parent_route(plan: JoinPlan) -> join_buckets.Route[CodedRules]:
    return (
        join_buckets.to_all if plan.broadcast else partial(join_buckets.by_children, plan.buckets)
    )
