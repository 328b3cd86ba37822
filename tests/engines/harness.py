"""Runs the engines on lists of integer baskets, with no job around them."""

from collections import Counter
from typing import NamedTuple, get_args

import numpy as np

from fimdist.engines.closure.anti_join import AntiJoin, Candidates
from fimdist.engines.database.projection import to_blocks
from fimdist.engines.database.rows import DROPPED
from fimdist.engines.families import Decoder
from fimdist.engines.miner import Miner, Setup
from fimdist.engines.search.state import ADAPTIVE, ALL, CLOSED, NO_LIMIT
from fimdist.engines.search.workspace import Workspace
from fimdist.engines.task import Node, SearchTask
from fimdist.options import Algorithm
from fimdist.runtime.spill.blocks import narrow

ALGORITHMS = get_args(Algorithm)


class Forcing(Workspace):
    """Its searches use one representation wherever that fits."""

    forced = ADAPTIVE

    def new_search(self, *args):
        return super().new_search(*args)._replace(forced=self.forced)


class Outcome(NamedTuple):
    itemsets: dict
    by_length: Counter
    tasks: int


def encode(baskets, weights, min_count):
    """The frequent labels in rank order, their counts, and the rows as blocks."""
    counts = Counter()
    for basket, weight in zip(baskets, weights, strict=True):
        counts.update(dict.fromkeys(basket, weight))
    labels = sorted((x for x in counts if counts[x] >= min_count), key=lambda x: (-counts[x], x))
    codes = np.full(max(counts, default=0) + 1, DROPPED)
    codes[labels] = range(len(labels))
    offsets = np.cumsum([0, *map(len, baskets)], dtype=np.uint32)
    items = np.array([item for basket in baskets for item in basket], np.uint32)
    blocks = [*map(narrow, to_blocks(offsets, np.array(weights, np.uint32), items, codes))]
    return labels, np.array([counts[label] for label in labels], np.int64), blocks


def mine(
    baskets,
    goal,
    *,
    weights=None,
    algorithm="afopt",
    memory=1 << 22,
    work=NO_LIMIT,
    forced=ADAPTIVE,
    sharded=True,
):
    weights = weights or [1] * len(baskets)
    labels, counts, blocks = encode(baskets, weights, goal.min_count)
    needs_merge = sharded and goal.target != ALL
    searched = goal._replace(max_length=min(goal.max_length + needs_merge, NO_LIMIT))
    longest = min(len(labels), max(map(len, baskets), default=0))
    setup = Setup(searched, algorithm, len(labels), longest, memory, work)
    root = Node.root(counts, (), sum(weights))._replace(sharded=sharded)
    waiting = [SearchTask.whole(root)] if labels else []
    found, by_length, tasks = [], Counter(), 0
    workspace = Forcing(memory, longest)
    workspace.forced = forced
    while waiting:
        miner = Miner(setup, lambda: blocks, workspace)
        found += miner.mine(waiting.pop())
        waiting += miner.handed_back
        by_length += miner.by_length()
        tasks += 1
    batches = [batch.families for batch in found]
    if needs_merge:
        candidates = [Candidates.of(families, len(pivots)) for families, pivots in found]
        batches = AntiJoin(0, goal.target == CLOSED, len(labels)).survivors(lambda: candidates)
    decoder = Decoder(np.array(labels, np.uint32), goal.min_length, goal.max_length)
    rows = [
        (frozenset(codes[offsets[at] : offsets[at + 1]].tolist()), int(count))
        for families in batches
        for (offsets, codes), counts, _ in decoder.expand(families, 500)
        for at, count in enumerate(counts)
    ]
    assert len(dict(rows)) == len(rows)
    return Outcome(dict(rows), by_length, tasks)
