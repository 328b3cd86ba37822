"""From closed itemsets to the itemsets within them, whose count is that of the most frequent one.

This is pattern growth over the closed itemsets as rows, with a maximum in place of a sum. It sets
perfect extensions aside, so it visits all *generators*, the itemsets that have no subset of equal
count, and few others. It reports each as a family of itemsets, or as the antecedent of its rules.

Items are ranks, the most frequent first, and a node adds only more frequent ones. As in LCM, each
item has one bucket of rows. The lowest item that waits goes next, so the buckets below it are free.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import (
    BATCH_CODES,
    CodedItemsets,
    CodedRules,
    Lists,
    ListsBuffer,
    concatenate,
    list_at,
    runs,
    size,
    take,
)
from fimdist.core.jit.arrays import Bytes, ConstUInt32s, Int64s, UInt32s
from fimdist.core.jit.compiler import inline, kernel
from fimdist.core.jit.runs import sort_run
from fimdist.core.jit.vectors import SLACK
from fimdist.engines.families import Families

# An item of a row, twice while batches are joined; its place in a bucket; and its row's share.
CELL_BYTES = 4 + 4 + 4 + 12
_CELLS_PER_CALL = 20_000_000  # under a tenth of a second, so that an interrupt is seen soon
_WAITING, _N_OPTIONAL = range(2)

ReadClosed = Callable[[], Iterable[CodedItemsets]]


class GeneratorGoal(NamedTuple):
    codes: ConstUInt32s  # by rank
    max_length: int  # of a node's head
    as_rules: bool
    min_confidence: float


class _Visited(NamedTuple):
    """Families; or rules, with `optional` as the consequent's code and the antecedent's count."""

    items: ListsBuffer
    optional: UInt32s
    counts: Int64s
    head_counts: Int64s


class _Stack(NamedTuple):
    state: Int64s
    waiting: UInt32s  # items, descending
    depths: Int64s  # by item that waits: its place in the head
    head: UInt32s
    optional: UInt32s
    optional_ends: Int64s  # by depth: the perfect extensions of the head before it
    is_optional: Bytes  # by item


class _Buckets(NamedTuple):
    starts: Int64s
    ends: Int64s
    rows: UInt32s
    counts: Int64s  # by item: its count with the head; all zero between nodes
    seen: UInt32s  # the items that have a count
    ordered: UInt32s


def families(
    rows: ReadClosed, branches: np.ndarray, wanted: GeneratorGoal, cells: int
) -> Iterator[Families]:
    """The itemsets whose rarest item is one of `branches`. At most `cells` items are held."""
    for items, optional, counts, _ in _below(rows, (), (), branches, wanted, cells):
        yield Families(Lists(*items), optional, counts)


def generator_rules(
    rows: ReadClosed, branches: np.ndarray, wanted: GeneratorGoal, cells: int, item_counts: Int64s
) -> Iterator[CodedRules]:
    """The confident one-item rules of those among them that may be generators."""
    for items, consequents, counts, head_counts in _below(rows, (), (), branches, wanted, cells):
        right = Lists(np.arange(len(counts) + 1, dtype=np.int32), consequents)
        yield CodedRules(Lists(*items), right, counts, head_counts, item_counts[consequents])


def _below(
    rows: ReadClosed,
    head: tuple,
    optional: tuple,
    branches: np.ndarray,
    wanted: GeneratorGoal,
    cells: int,
) -> Iterator[_Visited]:
    """Search some branches below `head`, which all the rows hold, as many at once as fit."""
    ranks = np.arange(len(wanted.codes), dtype=np.uint32)

    def holding(items: np.ndarray) -> ReadClosed:
        mask = np.isin(ranks, items)
        return lambda: (take(batch, batch.items.hold_any(mask)) for batch in rows())

    sizes, total = np.zeros(len(ranks)), 0
    for batch in holding(branches)():
        lengths, total = batch.items.lengths(), total + size(batch)
        sizes += np.bincount(batch.items.codes, np.repeat(lengths, lengths), len(ranks))
    branches = branches[sizes[branches] > 0]
    for run in runs(sizes[branches], cells if total > cells else np.inf):
        own = branches[run]
        if sizes[own[0]] <= cells:
            yield from _search(concatenate(list(holding(own)())), head, optional, own, wanted)
            continue
        # One branch does not fit. Its pairs with each item stand in for its rows, and then it
        # joins the head.
        counts = np.zeros(len(ranks), np.int64)
        for batch in holding(own)():
            np.maximum.at(counts, batch.items.codes, batch.counts.repeat(batch.items.lengths()))
        item, others = ranks[own[0]], ranks[(counts > 0) & (ranks != own[0])]
        codes = np.append(item, np.column_stack([others, np.full_like(others, item)]))
        offsets = np.arange(-1, len(codes) + 1, 2, dtype=np.int32).clip(0)
        pairs = CodedItemsets(Lists(offsets, codes), counts[np.append(item, others)])
        yield from _search(pairs, head, optional, own, wanted._replace(max_length=len(head) + 1))
        if len(head) + 1 < wanted.max_length:
            tail = np.setdiff1d(others[others < item], optional)
            perfect = counts[tail] == counts[item]
            aside = (*optional, *tail[perfect])
            yield from _below(holding(own), (*head, item), aside, tail[~perfect], wanted, cells)


def _search(
    rows: CodedItemsets, head: tuple, optional: tuple, branches: np.ndarray, wanted: GeneratorGoal
) -> Iterator[_Visited]:
    n = len(wanted.codes)
    ends = np.cumsum(np.bincount(rows.items.codes, minlength=n))
    starts = np.append(0, ends[:-1])
    buckets = _Buckets(
        starts,
        starts.copy(),
        np.empty(ends[-1], np.uint32),
        np.zeros(n, np.int64),
        *np.empty((2, n + SLACK), np.uint32),
    )
    stack = _Stack(
        np.array([len(branches), len(optional)]),
        np.resize(branches[::-1].astype(np.uint32), n),
        np.full(n, len(head)),
        np.resize(np.array(head, np.uint32), n + SLACK),
        np.resize(np.array(optional, np.uint32), n),
        np.full(n + 1, len(optional)),
        np.zeros(n, np.uint8),
    )
    stack.is_optional[list(optional)] = True
    _fill_buckets(rows.items, np.isin(np.arange(n), branches).view(np.uint8), buckets)
    longest = len(head) + len(optional) + int(rows.items.lengths().max())
    present = int(np.count_nonzero(ends - starts))
    room = BATCH_CODES + present * min(longest, wanted.max_length) + longest
    while stack.state[_WAITING]:
        lists = BATCH_CODES + n
        out = _Visited(
            ListsBuffer.allocate(lists, room + SLACK),
            np.empty(lists, np.uint32),
            *np.empty((2, lists), np.int64),
        )
        found = _advance(rows, wanted, stack, buckets, out)
        items = ListsBuffer._make(part.copy() for part in out.items.filled(found))
        yield _Visited._make([items, *(column[:found].copy() for column in out[1:])])


@kernel
def _fill_buckets(rows: Lists, is_branch: Bytes, buckets: _Buckets) -> None:
    for row in range(len(rows.offsets) - 1):
        for item in list_at(rows, row):
            if is_branch[item]:
                buckets.rows[buckets.ends[item]] = row
                buckets.ends[item] += 1


@kernel
def _advance(
    rows: CodedItemsets, wanted: GeneratorGoal, stack: _Stack, buckets: _Buckets, out: _Visited
) -> int:
    """Visit nodes until the output is full; return how many rows it has."""
    n = cells = 0
    while stack.state[_WAITING] and out.items.offsets[n] < BATCH_CODES and cells < _CELLS_PER_CALL:
        stack.state[_WAITING] -= 1
        item = stack.waiting[stack.state[_WAITING]]
        length = stack.depths[item] + 1
        stack.head[length - 1] = item
        for aside in stack.optional[stack.optional_ends[length - 1] : stack.state[_N_OPTIONAL]]:
            stack.is_optional[aside] = False
        stack.state[_N_OPTIONAL] = stack.optional_ends[length - 1]
        n_seen, read = _deliver(rows, item, buckets)
        sort_run(buckets.seen, 0, n_seen, buckets.ordered, 0)
        seen, cells = buckets.ordered[:n_seen], cells + read
        _add_children(stack, buckets, seen, length, length < wanted.max_length)
        if wanted.as_rules:
            n = _write_rules(stack, buckets, seen, length, wanted, out, n)
        else:
            n = _write_family(stack, length, buckets.counts[item], out, n)
        for other in seen:
            buckets.counts[other] = 0
    return n


@inline
def _deliver(rows: CodedItemsets, item: int, buckets: _Buckets) -> tuple[int, int]:
    """Count the items of this item's bucket, and empty it into those of the more frequent ones."""
    n_seen = read = 0
    for row in buckets.rows[buckets.starts[item] : buckets.ends[item]]:
        count, items = rows.counts[row], list_at(rows.items, row)
        read += len(items)
        for other in items:
            buckets.seen[n_seen] = other
            n_seen += buckets.counts[other] == 0
            buckets.counts[other] = max(buckets.counts[other], count)
            if other < item:
                buckets.rows[buckets.ends[other]] = row
                buckets.ends[other] += 1
    buckets.ends[item] = buckets.starts[item]
    return n_seen, read


@inline
def _add_children(stack: _Stack, buckets: _Buckets, seen: UInt32s, length: int, grow: bool) -> None:
    item, state = stack.head[length - 1], stack.state
    for at in range(len(seen) - 1, -1, -1):
        other = seen[at]
        if other >= item:
            continue
        is_perfect = buckets.counts[other] == buckets.counts[item]
        if is_perfect and not stack.is_optional[other]:
            stack.optional[state[_N_OPTIONAL]], stack.is_optional[other] = other, True
            state[_N_OPTIONAL] += 1
        if grow and not stack.is_optional[other]:
            stack.waiting[state[_WAITING]], stack.depths[other] = other, length
            state[_WAITING] += 1
        else:
            buckets.ends[other] = buckets.starts[other]
    stack.optional_ends[length] = state[_N_OPTIONAL]


@inline
def _write_family(stack: _Stack, length: int, count: int, out: _Visited, n: int) -> int:
    codes, n_optional = out.items.codes[out.items.offsets[n] :], stack.state[_N_OPTIONAL]
    for at in range(length + n_optional):
        codes[at] = stack.head[at] if at < length else stack.optional[at - length]
    out.items.offsets[n + 1] = out.items.offsets[n] + length + n_optional
    out.optional[n], out.counts[n] = n_optional, count
    return n + 1


@inline
def _write_rules(
    stack: _Stack,
    buckets: _Buckets,
    seen: UInt32s,
    length: int,
    wanted: GeneratorGoal,
    out: _Visited,
    n: int,
) -> int:
    head, codes, x = stack.head[:length], buckets.seen, buckets.counts[stack.head[length - 1]]
    for at, item in enumerate(head):
        codes[at], buckets.counts[item] = wanted.codes[item], 0
    for item in seen:
        xy = buckets.counts[item]
        if xy and xy / x >= wanted.min_confidence:
            sort_run(codes, 0, length, out.items.codes, out.items.offsets[n])
            out.items.offsets[n + 1] = out.items.offsets[n] + length
            out.optional[n], out.counts[n], out.head_counts[n] = wanted.codes[item], xy, x
            n += 1
    return n
