"""The stage that has all the rules of a consequent together, to compare each with its subrules."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count

import numpy as np

from fimdist.core.coded import CodedRules, n_rows, runs, take, to_block
from fimdist.jobs.rules import join_buckets
from fimdist.jobs.rules.request import Request
from fimdist.rules.candidate_rules import whole
from fimdist.rules.redundancy import RedundancyFilter
from fimdist.rules.subrules import LONGEST_ANTECEDENT, RULE_BYTES, Judge
from fimdist.runtime.spill.spill_files import Spill

# A bucket has a key for each length of antecedent, so that its rules are read shortest first.
KEYS_PER_BUCKET = LONGEST_ANTECEDENT + 1
# Consequents are hashed to so many slots, to be shared out where they do not fit together.
_SLOTS = 1 << 16


def compares(request: Request) -> bool:
    return request.selection.drop_redundant or bool(request.selection.extras)


def least_confidence(request: Request) -> float:
    """Of the rules that this stage needs. A subrule sets the measures even if it is not wanted."""
    return 0.0 if request.selection.extras else request.criteria.min_confidence


def route(buckets: int) -> join_buckets.Route[CodedRules]:
    return partial(join_buckets.by_consequent, buckets, KEYS_PER_BUCKET)


def compared(
    request: Request,
    name: str,
    bucket: Spill,
    completed: Callable[[CodedRules], CodedRules] = lambda rules: rules,
) -> Iterator[CodedRules]:
    """A bucket's rules that pass against their subrules, each once it has been `completed`."""

    def batches() -> Iterator[CodedRules]:
        return map(completed, join_buckets.read(request.storage, bucket, CodedRules))

    # A rule's bytes in a spill are over 4 for each node that it can add to a trie.
    most_nodes = int(bucket.sizes.sum()) // 4
    nodes = min(request.task_bytes // 3 // RULE_BYTES, most_nodes) + 2 * KEYS_PER_BUCKET
    if request.selection.extras:
        shares = [slice(0, _SLOTS)] if most_nodes < nodes else _shares(batches(), nodes)
        return _judged(request, batches, nodes, shares)
    if request.selection.drop_redundant:
        return _not_redundant(request, name, batches(), nodes)
    return batches()


def _slots(rules: CodedRules) -> np.ndarray:
    return (whole(rules.consequents).hashes % _SLOTS).view(np.int64)


def _shares(batches: Iterable[CodedRules], nodes: int) -> list[slice]:
    """Ranges of slots whose rules fit in a trie. The first of a consequent adds its items too."""
    needed = np.zeros(_SLOTS)
    for rules in batches:
        paths = (rules.antecedents.lengths() == 1) * (rules.consequents.lengths() + 1)
        needed += np.bincount(_slots(rules), 1 + paths, _SLOTS)
    return list(runs(needed, nodes - KEYS_PER_BUCKET))


def _judged(
    request: Request, batches: Callable[[], Iterator[CodedRules]], nodes: int, shares: list[slice]
) -> Iterator[CodedRules]:
    """A pass for each share of the consequents."""
    for share in shares:
        judge = Judge(request.selection, request.criteria, nodes, len(request.item_counts))
        for rules in batches():
            slots = _slots(rules)
            yield judge.wanted(take(rules, (slots >= share.start) & (slots < share.stop)))
        del judge


def _not_redundant(
    request: Request, name: str, batches: Iterable[CodedRules], nodes: int
) -> Iterator[CodedRules]:
    """Takes as many passes as the rules that are kept need to fit in memory."""
    storage = request.storage
    source: list[Spill] = []
    for attempt in count():
        redundancy = RedundancyFilter(nodes, len(request.item_counts))
        with storage.spill(f"{name}-pass-{attempt}") as left_over:
            for rules in batches:
                kept, undecided = redundancy.apply(rules)
                if n_rows(undecided):
                    left_over.add(0, *to_block(undecided))
                yield kept
        del redundancy
        storage.delete(source)  # No other task, or attempt at this one, knows of it.
        source = [left_over.spill]
        if not len(left_over.spill.keys):
            return
        batches = join_buckets.read(storage, left_over.spill, CodedRules)
