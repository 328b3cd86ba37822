"""The rows of several results, each once: equal rows meet in a bucket of a shuffle."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from fimdist.core.coded import Lists, concatenate, take
from fimdist.core.jit.arrays import UInt32s
from fimdist.core.jit.hashing import bucket_of, mix
from fimdist.engines.counting.itemset_trie import build_tries
from fimdist.engines.counting.recoding import recode
from fimdist.jobs.encode.encoded import codes_among
from fimdist.jobs.evaluate.row_counts import Sides, all_items, sides_from_block, sides_of
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import Routes, Shuffle, Shuffled, buckets_of
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.parts import Part, PartReader

# The rows in three forms, and a trie in which nothing is shared; and buckets vary in size.
_BYTES_PER_CODE = 64
_MOST_CODES = 1 << 23  # in a bucket, so that a large union keeps several workers busy


def shuffle_rows(results: list[Contents], labels: pa.Array, run: Run) -> list[Spill]:
    """Buckets of the rows of results that this run has made, with codes that index `labels`."""
    room = min(run.task_bytes // _BYTES_PER_CODE, _MOST_CODES)
    buckets = run.remember("union", lambda: sum(each.items() for each in results) // room + 1)
    tasks = []
    for side, result in enumerate(results):
        reader = PartReader(result.form(), run.storage.parts or run.storage)
        codes = codes_among(result.catalog.labels, labels)
        args = codes, buckets, run.storage, run.task_bytes // 4
        for number, part in enumerate(result.parts):
            tasks.append(Task(f"{side}-{number:05}", _shuffle, (reader, part, *args)))
    shuffled = list(run.stage("union", tasks).values())
    return [bucket.spill for bucket in buckets_of(shuffled)]


def _shuffle(
    reader: PartReader, part: Part, codes: UInt32s, buckets: int, storage: Storage, max_bytes: int
) -> Shuffled:
    route = partial(_route, buckets)
    with storage.spill("union") as writer, Shuffle(writer, route, max_bytes, True) as shuffle:
        for rows in reader.read(part):
            shuffle.add(tuple(recode(side, codes) for side in sides_of(rows)))
    return shuffle.result()


def _route(buckets: int, sides: Sides) -> Routes:
    sums = (np.add.reduceat(mix(s.codes.astype(np.uint64)), s.offsets[:-1]) for s in sides)
    return Routes(bucket_of(mix(sum(mix(each) for each in sums)), buckets))


def distinct_rows(n_labels: int, storage: Storage, bucket: Spill) -> Iterator[Sides]:
    """Equal rows end at the same node of a trie. There a consequent has codes of its own."""
    sides = concatenate([sides_from_block(block) for block in storage.read([bucket])])
    apart = (Lists(side.offsets, side.codes + at * n_labels) for at, side in enumerate(sides))
    items = all_items(tuple(apart))
    (trie,) = build_tries(items, np.ones(2 * n_labels), len(items.codes))
    yield take(sides, np.sort(np.unique(trie.node_of, return_index=True)[1]))
