"""Writing the k best itemsets. Of those that tie at the last count, the shorter ones go first, and
then those with the smaller labels.

Ties can far outnumber k, so they are counted where they lie, and never sorted.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import BATCH_CODES, Batcher, CodedItemsets, Lists, to_block
from fimdist.engines.families import Families, count_members
from fimdist.engines.tally import shapes_of
from fimdist.jobs.mine.job import Job
from fimdist.jobs.mine.shards import TaskOutput, write_families
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.batches import read_batches
from fimdist.runtime.spill.spill_files import Spill

_LARGE_FAMILY = 1 << 12  # members; worth a call of its own that can stop early
_MOST_SORTED_CODES = 4 * BATCH_CODES  # 8 MB
_NO_MEMBER = 2**32 - 1  # a code that sorts last


@recorded
class Cutoff(NamedTuple):
    """The ties to keep: all shorter than `last`, and n of its length, of which it is the last."""

    last: tuple[int, ...]
    n: int
    ties: Spill


def write_best(job: Job, spills: list[Spill], n_ties: int, run: Run) -> list[TaskOutput]:
    """Write the families above the goal's count, and the first n_ties at it."""
    (cutoff,) = run.stage("select", [Task("ties", _find_cutoff, (job, spills, n_ties))]).values()
    n_tasks = run.remember("select", lambda: run.workers)
    tasks = [
        Task(
            f"{first:05}", _write, (job, f"{first:05}", spills[first::n_tasks], cutoff, first == 0)
        )
        for first in range(min(n_tasks, len(spills)))
    ]
    parts = list(run.stage("select 2", tasks).values())
    run.storage.delete([cutoff.ties] if cutoff else [])
    return parts


def _find_cutoff(job: Job, spills: list[Spill], n: int) -> Cutoff | None:
    """None if all the ties are wanted."""
    shapes: Counter[tuple[int, int]] = Counter()

    def keep(ties: Families) -> None:
        writer.add(0, *to_block(ties))
        distinct, where = shapes_of(ties)
        shapes.update(dict(zip(distinct, np.bincount(where).tolist(), strict=True)))

    with job.storage.spill("ties") as writer, Batcher(keep, BATCH_CODES) as batcher:
        for ties in _ties(job, spills):
            batcher.add(ties)
    longest = min(job.wanted.max_length, max(map(sum, shapes), default=0))
    for length in range(job.wanted.min_length, longest + 1):
        tied = sum(
            times * members
            for shape, times in shapes.items()
            for _, members in count_members(*shape, length, length)
        )
        if tied >= n:
            spill = writer.spill
            if shapes.total() > n and n * length <= _MOST_SORTED_CODES:
                spill = _contenders(job, spill, length, n)
            return Cutoff(_nth_smallest(job, [spill], length, n), n, spill)
        n -= tied
    job.storage.delete([writer.spill])
    return None


def _contenders(job: Job, ties: Spill, length: int, n: int) -> Spill:
    """Replace the ties by those that have a shorter member, or may have one of the n smallest.

    The n-th smallest of any members bounds those, and a family whose first is larger is out.
    """
    smallest = _sortable(np.full((1, length), _NO_MEMBER))
    for families in _ties(job, [ties]):
        firsts = _first_members(job, families, length)
        if len(smallest) < n or firsts[firsts.argmin()] < smallest[-1]:
            best = _leading_members(job, families.take(firsts.argmin(0, keepdims=True)), length, n)
            smallest = np.unique(np.concatenate([smallest, firsts, *map(_sortable, best)]))[:n]
    with job.storage.spill("contenders") as writer:
        for families in _ties(job, [ties]):
            shortest = np.maximum(
                families.items.lengths() - families.optional, job.wanted.min_length
            )
            kept = (shortest < length) | (_first_members(job, families, length) <= smallest[-1])
            if kept.any():
                writer.add(0, *to_block(families.take(kept)))
    job.storage.delete([ties])
    return writer.spill


def _first_members(job: Job, families: Families, length: int) -> np.ndarray:
    """Each family's smallest member of this length: its fixed items and its smallest others."""
    (offsets, items), lengths = families.items, families.items.lengths()
    family, fixed = np.repeat(np.arange(len(lengths)), lengths), lengths - families.optional
    is_optional = np.arange(len(items)) >= (offsets[:-1] + fixed)[family]
    codes = np.sort((2 * family + is_optional) << 32 | job.catalog.decoder.codes[items]) % 2**32
    has_one = (fixed <= length) & (length <= lengths)
    members = np.full((len(lengths), length), _NO_MEMBER)
    members[has_one] = np.sort(codes[offsets[:-1][has_one, None] + np.arange(length)])
    return _sortable(members)


def _sortable(rows: np.ndarray) -> np.ndarray:
    """Each row of codes as one string of bytes, which compare as the rows do."""
    return rows.astype(">u4").view(f"S{4 * rows.shape[1]}").ravel()


def _nth_smallest(job: Job, spills: list[Spill], length: int, n: int) -> tuple[int, ...]:
    """Fix its codes one at a time, each by a histogram of the ties that agree so far."""
    found: list[int] = []
    rank = n
    for position in range(length):
        histogram = np.zeros(job.setup.all_items, np.int64)
        for ties in _ties(job, spills):
            for rows in _leading_members(job, ties, length, n):
                agreeing = rows[(rows[:, :position] == found).all(axis=1), position]
                histogram += np.bincount(agreeing, minlength=len(histogram))
        found.append(int(np.searchsorted(np.cumsum(histogram), rank)))
        rank -= int(histogram[: found[-1]].sum())
    return tuple(found)


def _leading_members(job: Job, families: Families, length: int, n: int) -> Iterator[np.ndarray]:
    """Rows of codes: the members of this length, though only n or so of a large family's."""
    decoder = job.catalog.decoder._replace(min_length=length, max_length=length)
    large = families.optional >= math.log2(max(n, _LARGE_FAMILY))
    for coded in decoder.expand(families.take(np.flatnonzero(~large)), BATCH_CODES):
        yield coded.items.codes.reshape(-1, length)
    for row in np.flatnonzero(large):
        family = families.take(np.array([row]))
        # With its extensions in label order, a family's members come out in label order.
        extensions = family.items.codes[-int(family.optional[0]) :]
        extensions[:] = extensions[np.argsort(decoder.codes[extensions])]
        left = n
        for coded in decoder.expand(family, min(BATCH_CODES, n * length)):
            yield coded.items.codes.reshape(-1, length)
            if (left := left - len(coded.counts)) <= 0:
                break


def _ties(job: Job, spills: list[Spill]) -> Iterator[Families]:
    for families in read_batches(job.storage, Families, spills):
        if len(rows := np.flatnonzero(families.counts == job.wanted.min_count)):
            yield families.take(rows)


def _write(
    job: Job, name: str, spills: list[Spill], cutoff: Cutoff | None, with_ties: bool
) -> TaskOutput:
    least = job.wanted.min_count + (cutoff is not None)

    def best() -> Iterator[Families]:
        for families in read_batches(job.storage, Families, spills):
            yield families.take(np.flatnonzero(families.counts >= least))
        if cutoff and with_ties:
            items = np.argsort(job.catalog.decoder.codes).astype(np.uint32)
            for ties in _ties(job, [cutoff.ties]):
                for (offsets, codes), counts, _ in _kept_ties(job, ties, cutoff):
                    yield Families.plain(Lists(offsets, items[codes]), counts)

    return write_families(job, name, best())


def _kept_ties(job: Job, ties: Families, cutoff: Cutoff) -> Iterator[CodedItemsets]:
    length, last = len(cutoff.last), np.array(cutoff.last)
    yield from job.catalog.decoder._replace(max_length=length - 1).expand(ties, BATCH_CODES)
    for rows in _leading_members(job, ties, length, cutoff.n):
        differs_at = (rows != last).argmax(axis=1)
        kept = rows[rows[np.arange(len(rows)), differs_at] <= last[differs_at]]
        offsets = np.arange(len(kept) + 1, dtype=np.int32) * length
        yield CodedItemsets(Lists(offsets, kept.ravel()), np.full(len(kept), job.wanted.min_count))
