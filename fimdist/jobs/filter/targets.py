"""The closed or the maximal ones among a result's itemsets.

Among all frequent itemsets, a superset that beats an itemset has just one more item. So the miner's
anti-join finds them, with every item as a pivot. Among closed itemsets the next superset may be
longer: there the join drops most, and the counter finds which of the rest lie within another.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from fimdist.core.coded import BATCH_CODES, CodedItemsets, take
from fimdist.engines.closure.anti_join import AntiJoin, Candidates
from fimdist.engines.counting import counter
from fimdist.engines.counting.itemset_trie import NODE_BYTES, build_tries
from fimdist.engines.families import Families
from fimdist.jobs.filter.conditions import RowTest
from fimdist.jobs.mine.merge import SpilledCandidates, run_anti_join, spill_candidates
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.batches import read_batches, spill_joined
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.store.parts import Part, PartReader

T = TypeVar("T")
Write = Callable[[str, Iterable[CodedItemsets]], T]


def keep_target(
    targets: tuple[str, str],
    reader: PartReader,
    parts: list[Part],
    test: RowTest,
    write: Write[T],
    run: Run,
) -> list[T]:
    """Of the rows that pass `test` and are of the first target, write those of the second."""
    tasks = (
        Task(f"{n:05}", _as_candidates, (reader, part, test, run.storage, f"{n:05}"))
        for n, part in enumerate(parts)
    )
    candidates = list(run.stage("filter", tasks).values())
    catalog = reader.form.catalog
    join = AntiJoin(0, targets[1] == "closed", len(catalog.labels))
    if targets[0] == "all":
        return run_anti_join(candidates, join, partial(_write_survivors, write), run, "merge")
    spill = partial(_write_survivors, partial(spill_joined, run.storage, max_codes=BATCH_CODES))
    survivors = run_anti_join(candidates, join, spill, run, "merge")
    args = survivors, catalog.item_counts / catalog.transactions, write, run.storage, run.task_bytes
    tasks = (Task(f"{n:05}", _write_maximal, (n, *args)) for n in range(len(survivors)))
    written = list(run.stage("supersets", tasks).values())
    run.storage.delete(survivors)
    return written


def _as_candidates(
    reader: PartReader, part: Part, test: RowTest, storage: Storage, name: str
) -> SpilledCandidates:
    kept = (take(rows, test(rows)) for rows in reader.read(part))
    candidates = (Candidates.of(Families.plain(r.items, r.counts), r.items.lengths()) for r in kept)
    return spill_candidates(storage, name, candidates)


def _write_survivors(write: Write[T], name: str, survivors: Iterator[Families]) -> T:
    return write(name, (CodedItemsets(each.items, each.counts) for each in survivors))


def _write_maximal(
    own: int,
    survivors: list[Spill],
    supports: np.ndarray,
    write: Write[T],
    storage: Storage,
    memory: int,
) -> T:
    """Take all the itemsets as transactions. A maximal one is in only one of them: itself."""

    read = partial(read_batches, storage, CodedItemsets)

    def holders(rows: CodedItemsets) -> Iterator[np.ndarray]:
        codes = np.arange(len(supports))
        for trie in build_tries(rows.items, supports, memory // 4 // NODE_BYTES):
            blocks = (
                counter.TransactionBlock(r.items, codes, np.ones_like(r.counts))
                for r in read(survivors)
            )
            yield counter.count(trie, blocks, memory // 4 // counter.CELL_BYTES)[0]

    maximal = (take(r, np.concatenate([*holders(r)]) == 1) for r in read([survivors[own]]))
    return write(f"{own:05}", maximal)
