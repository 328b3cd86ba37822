"""Derives rules from stored itemsets, as a hash join that spills like any other.

1. "index": each itemset goes to the bucket of its hash, and starts as the parent Z => {}.
2. "rules 1", "rules 2", ...: a bucket loads its counts and joins them to those children whose
   antecedent it holds. The confident ones are rules, and the parents of the next level.
3. "consequents", for rules that still need the count of a longer consequent or the test for
   redundancy: both happen in the bucket of the consequent.

A closed result lacks most subsets. A subset's count is that of its most frequent closed superset,
and for a closed Z less one item that is the subset itself or else Z. For longer consequents each
closed itemset also lists the sides of its rules under its own count, and the largest count wins.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.coded import CodedItemsets, CodedRules, as_rules, lengths, split, take, to_block
from fimdist.jobs.rules import routing
from fimdist.jobs.rules.join_plan import Plan, plan_join
from fimdist.options import reaches
from fimdist.rules.candidates import CANDIDATE_CODES, child_antecedents, children, whole
from fimdist.rules.counts import CountTable
from fimdist.rules.measures import MEASURES, Counts
from fimdist.rules.redundancy import WITNESS_BYTES, Sieve
from fimdist.rules.selection import Selection
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage

# A trie numbers its nodes in 32 bits.
_MOST_NODES = 1 << 30


class Request(NamedTuple):
    """What every task needs to know. `read` and `write` hide how results are stored."""

    read: Callable[[Any], Iterable[CodedItemsets]]  # a part of the itemsets
    write: Callable[[Storage, str, Iterable[CodedRules]], Any]  # gives a part of the rules, or None
    closed: bool
    item_counts: np.ndarray
    transactions: int
    selection: Selection
    antecedent_items: np.ndarray | None  # by code: whether the selection names it
    consequent_items: np.ndarray | None


@recorded
class _Written(NamedTuple):
    part: Any
    by_length: dict[int, int]


class _Job(NamedTuple):
    request: Request
    plan: Plan
    storage: Storage
    task_bytes: int


class _Bucket(NamedTuple):
    number: int
    counts: Spill
    rules: Spill


def derive(
    request: Request, parts: list, by_length: dict[int, int], run: Run
) -> tuple[list, dict[int, int]]:
    """The parts of the rules from these parts of itemsets, and how many rules have each length."""
    if max(by_length, default=0) < 2:
        return [], {}
    most, closed = request.selection.max_consequent, request.closed
    plan = run.remember("join plan", lambda: plan_join(by_length, most, closed, run))
    job = _Job(request, plan, run.storage, run.task_bytes)

    def stage(name: str, function: Callable, inputs: Iterable) -> list:
        prefix = name.replace(" ", "-")
        named = ((f"{prefix}-{n:05}", each) for n, each in enumerate(inputs))
        tasks = [Task(task, function, (job, task, each)) for task, each in named]
        return list(run.stage(name, tasks).values())

    def buckets(spills: Sequence[Spill], keys_each: int) -> Iterator[_Bucket]:
        itemsets, rules = Spill.join(counts), Spill.join(spills)
        for n in range(plan.buckets):
            keys = range(n * keys_each, (n + 1) * keys_each) if keys_each else range(1)
            yield _Bucket(n, itemsets.select(range(n, n + 1)), rules.select(keys))

    shares = [parts[n :: plan.readers] for n in range(min(plan.readers, len(parts)))]
    counts, parents = zip(*stage("index", _index, shares), strict=True)
    written: list[_Written] = []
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
        written += stage("consequents", _finish, buckets(waiting, _levels(job)))
    run.storage.delete([*counts, *waiting])
    lengths = sum((Counter(each.by_length) for each in written), Counter())
    return [each.part for each in written if each.part], dict(sorted(lengths.items()))


def _any_block(spills: Sequence[Spill]) -> bool:
    return any(len(spill.keys) for spill in spills)


def _index(job: _Job, name: str, parts: list) -> tuple[Spill, Spill]:
    request, plan = job.request, job.plan
    by_itemset = partial(routing.by_itemset, plan.buckets)
    with (
        job.storage.spill(f"{name}-counts") as counts_spill,
        job.storage.spill(f"{name}-parents") as parents_spill,
        routing.shuffle(counts_spill, by_itemset, plan.routed_codes) as counts,
        routing.shuffle(parents_spill, _parent_route(plan), plan.routed_codes) as parents,
    ):
        for itemsets in chain.from_iterable(map(request.read, parts)):
            counts.add(itemsets)
            parents.add(as_rules(_promising(request, itemsets)))
            if request.closed and plan.depth > 1:
                for rules in _descendants(as_rules(itemsets), plan.depth, request.item_counts):
                    counts.add(CodedItemsets(rules.antecedents, rules.counts))
                    counts.add(CodedItemsets(rules.consequents, rules.counts))
    return counts_spill.spill, parents_spill.spill


def _promising(request: Request, itemsets: CodedItemsets) -> CodedItemsets:
    """The itemsets that may give a wanted rule, or a witness that one is redundant."""
    if request.consequent_items is not None:
        itemsets = take(itemsets, itemsets.items.hold_any(request.consequent_items))
    if request.antecedent_items is not None and not request.selection.drop_redundant:
        itemsets = take(itemsets, itemsets.items.hold_any(request.antecedent_items))
    return itemsets


def _descendants(parents: CodedRules, depth: int, item_counts: np.ndarray) -> Iterator[CodedRules]:
    """All candidates down to this depth, confident or not, without their antecedents' counts."""
    for batch in split(parents, CANDIDATE_CODES):
        antecedents = child_antecedents(batch)
        for rules in children(batch, antecedents, batch.counts[antecedents.rows], item_counts):
            yield rules
            if depth > 1:
                yield from _descendants(rules, depth - 1, item_counts)


def _join(level: int, job: _Job, name: str, bucket: _Bucket) -> tuple[_Written, Spill, Spill]:
    """The rules with `level` items in the consequent: finished, waiting, and as next parents."""
    request, plan = job.request, job.plan
    by_consequent = partial(routing.by_consequent, plan.buckets, _levels(job))
    with (
        job.storage.spill(f"{name}-waiting") as waiting_spill,
        job.storage.spill(f"{name}-parents") as parents_spill,
        routing.shuffle(waiting_spill, by_consequent, plan.routed_codes) as waiting,
        routing.shuffle(parents_spill, _parent_route(plan), plan.routed_codes) as next_parents,
    ):

        def finished() -> Iterator[CodedRules]:
            for rules in _confident(job, bucket):
                if level < plan.depth:
                    next_parents.add(rules)
                if request.consequent_items is not None:
                    rules = take(rules, rules.consequents.hold_any(request.consequent_items))
                if level > 1 or request.selection.drop_redundant:
                    waiting.add(rules)
                else:
                    yield _lifted(request, rules)

        written = _write(job, name, finished())
    return written, waiting_spill.spill, parents_spill.spill


def _confident(job: _Job, bucket: _Bucket) -> Iterator[CodedRules]:
    table, request = _load_counts(job, bucket), job.request
    for block in routing.read(job.storage, bucket.rules, CodedRules):
        for batch in split(block, CANDIDATE_CODES):
            antecedents = child_antecedents(batch, bucket.number, job.plan.buckets)
            counts = batch.counts[antecedents.rows]
            found = np.maximum(table.look_up(batch.antecedents, antecedents), counts)
            kept = np.flatnonzero(reaches(counts / found, request.selection.min_confidence))
            yield from children(batch, antecedents.select(kept), found[kept], request.item_counts)


def _finish(job: _Job, name: str, bucket: _Bucket) -> _Written:
    rules = routing.read(job.storage, bucket.rules, CodedRules)
    if job.plan.depth > 1:
        rules = map(partial(_with_consequent_counts, _load_counts(job, bucket)), rules)
    rules = map(partial(_lifted, job.request), rules)
    if job.request.selection.drop_redundant:
        # A rule's bytes in a spill are over 4 for each node that it can add.
        nodes = min(job.task_bytes // 4 // WITNESS_BYTES, int(bucket.rules.sizes.sum()) // 4)
        rules = _not_redundant(job, name, rules, min(nodes, _MOST_NODES) + job.plan.longest + 2)
    return _write(job, name, rules)


def _not_redundant(
    job: _Job, name: str, batches: Iterable[CodedRules], nodes: int
) -> Iterator[CodedRules]:
    """Sift in as many passes as it takes for the rules that are kept to fit in memory."""
    source: list[Spill] = []
    for attempt in count():
        sieve = Sieve(nodes, len(job.request.item_counts))
        with job.storage.spill(f"{name}-pass-{attempt}") as left_over:
            for rules in batches:
                kept, undecided = sieve.sift(rules)
                if len(undecided.counts):
                    left_over.add(0, *to_block(undecided))
                yield kept
        del sieve
        job.storage.delete(source)  # No other task, or attempt at this one, knows of it.
        source = [left_over.spill]
        if not _any_block(source):
            return
        batches = routing.read(job.storage, left_over.spill, CodedRules)


def _with_consequent_counts(table: CountTable, rules: CodedRules) -> CodedRules:
    found = table.look_up(rules.consequents, whole(rules.consequents))
    return rules._replace(consequent_counts=found)


def _lifted(request: Request, rules: CodedRules) -> CodedRules:
    if request.selection.min_lift is None:
        return rules
    lift = MEASURES["lift"](Counts.of(rules, request.transactions))
    return take(rules, reaches(lift, request.selection.min_lift))


def _write(job: _Job, name: str, batches: Iterable[CodedRules]) -> _Written:
    """The antecedent filter comes last, since a rule that it drops may make others redundant."""
    by_length: Counter[int] = Counter()

    def wanted() -> Iterator[CodedRules]:
        for rules in batches:
            if job.request.antecedent_items is not None:
                rules = take(rules, rules.antecedents.hold_any(job.request.antecedent_items))
            tally = np.bincount(lengths(rules))
            by_length.update({length: n for length, n in enumerate(tally.tolist()) if n})
            yield rules

    return _Written(job.request.write(job.storage, name, wanted()), dict(by_length))


def _load_counts(job: _Job, bucket: _Bucket) -> CountTable:
    itemsets = routing.read(job.storage, bucket.counts, CodedItemsets)
    return CountTable.build(itemsets, int(bucket.counts.sizes.sum()))


def _parent_route(plan: Plan) -> routing.Route[CodedRules]:
    return routing.to_all if plan.broadcast else partial(routing.by_children, plan.buckets)


def _levels(job: _Job) -> int:
    """Only the test for redundancy needs waiting rules in the order of their lengths."""
    return job.plan.longest if job.request.selection.drop_redundant else 1
